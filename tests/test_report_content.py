"""What a report says: its first screen, and that its words, plots and tables agree."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from command import pcfs
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from scipy import special

from pcfs_nb import PCFS, compare
from pcfs_nb.core.errors import InputError
from pcfs_nb.reporting.plots import plot_elimination
from pcfs_nb.reporting.report import write_report

pytestmark = pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")


def patients(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=["age", "scan", "chol", "weekend"])
    X["sex"], X["smokes"] = rng.choice(["F", "M"], n), rng.choice(["never", "ever"], n)
    ill = X.age + 2 * X.scan + 1.5 * (X.sex == "M") + rng.logistic(size=n) > 1
    X = X.assign(age=50 + 10 * X.age, scan=X.scan.mask(np.arange(n) % 3 > 0), chol=X.chol + 9)
    X.loc[:39, "chol"] = -999
    return X, pd.Series(np.where(ill, "yes", "no"), name="ill")


def read(path):
    """The page, and the text and the figures' descriptions under each heading, folded or not."""
    page, parts = BeautifulSoup(Path(path).read_text(encoding="utf-8"), "html.parser"), {}
    for heading in page(["h2", "summary"]):
        words = []
        for tag in (heading.parent if heading.name == "summary" else heading).find_next_siblings():
            if tag.name in ("h2", "details"):
                break
            images = [tag] if tag.name == "img" else tag("img")
            words += [tag.get_text(" "), *(image["alt"] for image in images)]
        parts[heading.text] = " ".join(" ".join(words).split()) or parts.get(heading.text, "")
    return page, parts


@pytest.fixture(scope="module")
def fitted():
    X, y = patients()
    return PCFS(random_state=0).fit(X, y), X, y


@pytest.fixture(scope="module")
def report(fitted, tmp_path_factory):
    selector, X, y = fitted
    path, scores = (
        tmp_path_factory.mktemp("report") / "r.html",
        compare(X, y, random_state=0),
    )
    return *read(write_report(selector, path, X=X, y=y, scores=scores)), scores


def test_the_answer_comes_first_then_the_evidence_then_the_data(report):
    page, parts, _ = report
    assert list(parts)[:3] == ["What matters", "How far to trust it", "What to do next"]
    assert page.select(".answer img") and {"The data", "Methods"} < {
        t.text for t in page("summary")
    }


def test_an_effect_has_its_level_and_one_value_throughout(fitted, report):
    terms, parts = fitted[0].coefficients().set_index("column"), report[1]
    quoted = re.search(r"sex, against (\w), (\w): (\S+)", parts["What matters"])
    assert {quoted[1], quoted[2]} == {"F", "M"} and (float(quoted[3]) > 1) == (quoted[2] == "M")
    assert float(quoted[3]) == pytest.approx(terms.odds_ratio["sex"], rel=0.04)
    per_ten = re.search(r"age, per 10 more: (\S+)", parts["What matters"])[1]
    assert float(per_ten) == pytest.approx(terms.odds_ratio["age"] ** 10, rel=0.02)
    assert f"age: per 10 more 10 less {per_ten} " in parts["Every term"]


def test_gaps_codes_and_the_base_rate_are_told(fitted, report):
    parts, ill = report[1], fitted[2] == "yes"
    assert "scan (67% of rows)" in parts["How far to trust it"]
    assert "chol (-999 in 40 rows)" in parts["The data"]
    assert f"yes {ill.sum()} {ill.mean():.0%}" in parts["The data"]


def test_held_out_scores_have_the_all_columns_row(report):
    _, parts, scores = report
    every = f"{scores['mean']['all columns']:.3f}"
    assert f"against {every} with all columns" in parts["How far to trust it"]
    assert f"all columns {every}" in parts["Scores on held-out rows"]


def test_a_leak_is_a_doubt_and_the_next_step(tmp_path):
    X, y = patients()
    X["treated"] = (y == "yes") ^ (np.arange(len(y)) < 5)
    _, parts = read(write_report(PCFS(random_state=0).fit(X, y), tmp_path / "r.html", X=X, y=y))
    assert "leak: treated" in parts["How far to trust it"] and "treated" in parts["What to do next"]


def test_weights_that_fail_to_balance_are_not_said_to(tmp_path):
    X, y = patients()
    X["twin"] = X.age + np.random.default_rng(1).normal(0, 3, len(X))
    selector = PCFS.paper("real", random_state=0).fit(X, y)
    page, parts = read(write_report(selector, tmp_path / "r.html"))
    worst = selector.balance()["after"].max()
    assert worst > 0.3 and "stay above the usual mark" in parts["Weights"]
    assert f"{worst:.2f} after" in parts["Weights"] and "is within" not in parts["Weights"]
    assert "may be noise" in parts["How far to trust it"] and "Linked" not in parts["What matters"]
    assert "the limit is" not in page.text and "round dropped" not in page.text


def test_each_label_of_the_rounds_points_at_its_own_line():
    selector = PCFS.paper("real", random_state=0).fit(*patients())
    ax = plot_elimination(selector, ax=Figure().subplots())
    ends = {each.get_text(): each.xy[1] for each in ax.texts if isinstance(each, Annotation)}
    path = pd.DataFrame(selector.effect_path_, columns=selector.feature_names_in_).abs()
    assert ends == pytest.approx(path.ffill().iloc[-1].to_dict())


def test_sites_and_a_population_each_get_their_section(tmp_path):
    X, y = patients(6000)
    site, side = np.arange(len(y)) % 3, np.where(y == "yes", 1, -1)
    chance = special.expit(side * X.weekend * np.take([2, 1.5, -0.7], site))
    rows = np.random.default_rng(1).random(len(y)) < chance * np.where(X.sex == "M", 0.5, 1)
    X, y, population = X[rows], y[rows], patients(3000, seed=2)[0]
    selector = PCFS(random_state=0).fit(X, y, environments=site[rows], population=population)
    _, parts = read(write_report(selector, tmp_path / "r.html", X=X, y=y, population=population))
    assert (
        re.search("(Corrected|Distorted) [^.]*: weekend", parts["How far to trust it"])
        and "weekend" in parts["Effects site by site"]
    )
    assert re.search(r"sex share of \w (3\d|6\d)%", parts["The sample against the population"])


def test_the_score_on_the_first_screen_is_that_of_the_kept_columns(report, tmp_path):
    X, y = patients()
    selector = PCFS(max_features=1).fit(X, y)
    scores = compare(X, y, selector=selector, random_state=0)
    parts = read(write_report(selector, tmp_path / "r.html", scores=scores))[1]
    one, several = (each["mean"]["kept columns"] for each in (scores, report[2]))
    assert one < several - 0.03 and f"AUC of {one:.3f}, against" in parts["How far to trust it"]


def test_a_page_with_a_population_names_only_the_weights_that_it_has(tmp_path):
    (X, y), population = patients(), patients(3000, seed=2)[0]
    X, y = X[X.age > 42], y[X.age > 42]
    selector = PCFS().fit(X, y, population=population)
    page, parts = read(write_report(selector, tmp_path / "r.html", X=X, y=y, population=population))
    assert "the population weights" in parts["Weights"] and "were not used" in parts["Weights"]
    assert (
        "survey weights" not in page.text.lower()
        and "rows of the population" not in parts["What to do next"]
    )


def test_a_bound_on_an_effect_is_on_the_scale_of_the_page(fitted, report):
    bound = re.search(
        r"odds ratio could still be up to ([\d.]+)", fitted[0].summary().evidence["weekend"]
    )
    row = fitted[0].coefficients("dropped").set_index("term").loc["weekend"]
    assert float(bound[1]) == pytest.approx(np.exp(2 * max(-row.lower, row.upper)), rel=0.1)
    assert bound[0] in report[1]["Dropped columns"]


def test_a_gap_that_marks_a_site_is_said_to(tmp_path):
    X, y = patients()
    site = pd.Series(np.where(X.scan.isna(), "north", "south"), name="clinic")
    y = y.mask((site == "north") & (X.index % 2 == 0), "yes")
    selector = PCFS().fit(X, y, environments=site)
    page, parts = read(write_report(selector, tmp_path / "r.html", X=X, y=y))
    assert re.search("'clinic' apart[^.]*: whether scan is missing", parts["How far to trust it"])
    assert not re.search("convict|abstain|environments|a quantity", page.text.split("Settings")[0])


def test_the_terminal_gives_the_answer_on_one_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = patients(600)
    X.assign(ill=y).to_csv("t.csv", index=False)
    lines = pcfs("select", "t.csv", "-t", "ill").out.splitlines()
    assert len(lines) <= 24 and "for ill = yes" in lines[0] and "=" not in "".join(lines[-2:])


def test_inputs_from_another_table_are_refused(fitted, tmp_path):
    selector, X, y = fitted
    for inputs, message in [
        ({"X": X[:900], "y": y[:900]}, "other rows, columns or classes"),
        ({"X": X.drop(columns="age"), "y": y}, "other rows, columns or classes"),
        ({"X": X}, "both X and y"),
        ({"population": X}, "Give X and y too"),
        ({"scores": X}, "not the result of compare"),
    ]:
        with pytest.raises(InputError, match=message):
            write_report(selector, tmp_path / "r.html", **inputs)
    assert not list(tmp_path.iterdir())


def test_a_long_table_has_one_fold_scored_and_the_page_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pcfs_nb.cli._select._SCORED_ROWS", 100)
    X, y = patients(600)
    X.assign(ill=y).to_csv("t.csv", index=False)
    assert pcfs("select", "t.csv", "-t", "ill", "--report", "r.html").code == 0
    said = read("r.html")[1]["Scores on held-out rows"]
    assert "One random fold" in said and "nan" not in said.lower()


def test_the_command_keeps_a_files_own_words_and_can_skip_the_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = patients(600)
    male = X.pop("sex").map({"M": "TRUE", "F": "FALSE"}).mask(np.arange(600) < 30)
    X.assign(male=male, ill=y).to_csv("t.csv", index=False)
    assert pcfs("select", "t.csv", "-t", "ill", "--report", "r.html", "--no-compare").code == 0
    _, parts = read("r.html")
    assert "male, against FALSE, TRUE" in parts["What matters"]
    assert "skipped" in parts["Scores on held-out rows"]
    assert "Add --report" in pcfs("select", "t.csv", "-t", "ill", "--compare").err
