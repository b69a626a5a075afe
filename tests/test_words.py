"""Each kind of sentence, against a fit in which it would be false; and each cure, as typed."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from bs4 import BeautifulSoup
from command import pcfs
from sklearn.linear_model import LogisticRegression

import pcfs_nb
from pcfs_nb import PCFS, Corrected, PCFSClassifier, PCFSRegressor, Population, compare, pns_table
from pcfs_nb.cli._main import app
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.data.reading import read_table
from pcfs_nb.reporting._answer import FitView, first_screen, headline
from pcfs_nb.reporting.plots import plot_forest
from pcfs_nb.reporting.pns_report import plot_necessity, write_pns_report
from pcfs_nb.selection.predictors import load_model

pytestmark = pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")


def patients(n=900, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(20, 80, n), "sex": rng.choice(["f", "m"], n)})
    X["ward"], X["noise"] = rng.choice(list("abc"), n), rng.normal(size=n)
    risk = (X.age - 50) / 15 + 0.6 * (X.sex == "m") + (X.ward == "c")
    return X, (risk + rng.logistic(size=n) > 1).rename("ill")


def text_of(path):
    return " ".join(BeautifulSoup(path.read_text("utf-8"), "html.parser").body.text.split())


@pytest.mark.parametrize("settings", [{}, {"always_keep": ["sex", "noise"]}, {"min_features": 4}])
def test_a_term_has_one_p_value(settings):
    selector = PCFS(**settings).fit(*patients())
    summary, terms = selector.summary(), selector.coefficients()
    single = terms.drop_duplicates("column", keep=False).set_index("column")
    assert "sex" in single.index
    np.testing.assert_allclose(single.p_value, summary.p_value[single.index], rtol=1e-12)
    assert f"p = {single.p_value['sex']:.2g} " in summary.evidence["sex"]
    assert "as a whole" in summary.evidence["ward"] and "whole" not in summary.evidence["sex"]
    assert "not conditional on selection" in selector.methods_


@pytest.mark.parametrize(
    "use",
    [
        lambda X, y, known: PCFSClassifier().fit(X, y, population=known),
        lambda X, y, known: Corrected(LogisticRegression()).fit(X, y, population=known),
        lambda X, y, known: compare(X, y, population=known, peers=False, n_folds=2),
        lambda X, y, known: pns_table(X, y, "age > 50", population=known),
    ],
    ids=["predictor", "Corrected", "compare", "PNS"],
)
def test_no_risk_keeps_the_level_that_a_stated_design_says_is_wrong(use):
    X, y = patients(400)
    X = X[["age", "noise"]]
    with pytest.raises(InputError, match=r"level in the population is not known.*label_mean="):
        use(X, y, Population(selected_on=[]))
    use(X, y, Population(selected_on=[], label_mean=0.05))


def test_the_selector_still_answers_under_such_a_design_and_promises_no_prediction():
    with pytest.warns(PCFSWarning, match="level in the population is not known"):
        selector = PCFS().fit(*patients(), population=Population(selected_on=[]))
    assert selector.summary().selected["age"]
    assert "keep the sample's level" not in selector.population_note_


@pytest.mark.parametrize(
    "facts",
    [
        {"margins": {"age": {"under 50": 0.7, "50+": 0.3}}},
        {"margins": {"age >= 50": 0.3}},
        {"label_means": {"age >= 50": 0.5, "age < 50": 0.1}},
        {"label_means": {"age": {"50+": 0.5, "under 50": 0.1}}},
    ],
)
def test_a_code_for_no_answer_is_in_no_band(facts):
    X, y = patients()
    refused = X.index < 120
    coded, clean = (
        PCFS().fit(X.assign(age=X.age.mask(refused, mark)), y, population=Population(**facts))
        for mark in (999, np.nan)
    )
    np.testing.assert_allclose(coded.sample_weight_, clean.sample_weight_, rtol=0.02)
    for fit in coded, clean:
        assert fit.population_mean(by=["age >= 50"]).n_rows[0] == (X.age[~refused] >= 50).sum()


def test_a_code_is_no_part_of_a_mean_or_of_a_condition():
    X, y = patients()
    X["age"] = X.age.mask(X.index < 30, 999)
    with pytest.raises(InputError, match=r"999 in 30 row.*NaN"):
        PCFS().fit(X, y, population=Population(margins={"age": 45}))
    table = pns_table(X, y, ["age >= 65", "age == 999"], adjust_for=[])
    assert table.n_unknown.tolist() == [30, 0] and table.n_rows["age == 999"] == 30


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_cure_for_a_code_changes_only_its_column(tmp_path, suffix):
    X, y = patients()
    table = X.assign(age=X.age.mask(X.index < 60, 0) + 100.0 * (X.index >= 60), ill=1 * y)
    path = tmp_path / f"t.{suffix}"
    getattr(table, f"to_{suffix}")(path, index=False)
    assert "--missing COLUMN=VALUE" in pcfs("select", path, "-t", "ill").err
    done = pcfs("select", path, "-t", "ill", "--missing", "age=0", "--save", tmp_path / "m.json")
    assert done.code == 0 and "codes" not in done.err
    read = read_table(path, missing=["age=0"])
    assert read.isna().sum().to_dict() == dict.fromkeys(read, 0) | {"age": 60}
    model = load_model(tmp_path / "m.json")
    row = X.head(1).assign(age=150, noise=0)
    assert (
        model.predict_proba(row.assign(age=0)) == model.predict_proba(row.assign(age=np.nan))
    ).all()


@pytest.mark.parametrize("cells", [("80 kg", "176"), ("$5", "500"), ("40%", "0.4")])
def test_a_bare_number_is_not_given_the_unit_of_the_others(tmp_path, cells):
    (tmp_path / "t.csv").write_text("size,y\n" + f"{cells[0]},1\n{cells[1]},0\n" * 10)
    with pytest.raises(InputError, match=r"'size' has numbers with .* and without"):
        read_table(tmp_path / "t.csv")


def test_every_flag_that_a_message_names_exists():
    commands = typer.main.get_command(app).commands.values()
    options = [option for command in commands for option in command.params]
    flags = {"--help", "--version"}
    flags |= {flag for option in options for flag in option.opts + option.secondary_opts}
    named = {
        flag
        for path in Path(pcfs_nb.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]+", node.value)
    }
    assert len(named) > 30 and named - flags == set()


@pytest.fixture(scope="module")
def curved():
    """The pair's columns are in another order than their strengths."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 4)) * [0.2, 10, 1, 1], columns=["ph", "age", "u", "v"])
    return X, X.ph + X.age / 5 + X.ph * X.age / 2 + X.u**2 + rng.normal(size=1500)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_pair_is_given_in_its_columns_steps_and_explained(curved, order):
    X, y = curved
    fit = FitView(PCFS().fit(X.iloc[:, order], y), "y")
    (pair,) = headline(fit, 8).query("group.str.endswith('together')").itertuples()
    assert pair.label in ("per 0.2 × 10", "per 10 × 0.2") and abs(pair.value - 1) < 0.1
    (said,) = (each for each in first_screen(fit).holds if "other's effect" in each)
    assert "0.2 more ph" in said and "10 more age" in said and f"adds {pair.text[:4]}" in said


def test_the_kept_columns_are_set_against_all_columns_like_for_like(curved):
    scores = compare(*curved, n_scored=1)["mean"]
    assert scores["all columns"] == pytest.approx(scores["kept columns"], abs=0.01)
    assert scores["all columns"] > scores["lasso"] + 0.1


def test_survey_weights_alone_are_not_called_a_population():
    X, y = patients(400)
    options = {"sample_weight": 1.0 + (X.sex == "m"), "peers": False, "n_folds": 2}
    assert not compare(X, y, **options).attrs["weighted"]
    assert compare(X, y, **options, population=Population(label_mean=0.1)).attrs["weighted"]


def test_no_line_runs_through_a_forest_plots_words():
    ax = plot_forest(PCFS().fit(*patients()))
    ax.figure.canvas.draw()
    marks = [ax.transData.transform(each.get_segments()[0])[:, 1] for each in ax.collections]
    boxes = [text.get_window_extent() for text in ax.texts]
    assert marks and all(len(set(line.get_ydata())) == 1 for line in ax.lines)
    assert not any(
        min(mark) < box.y1 - 1 and max(mark) > box.y0 + 1 for mark in marks for box in boxes
    )


def test_drift_says_where_the_values_are_now_and_what_that_means(tmp_path):
    X, y = patients(3000)
    PCFSClassifier().fit(X, y).save(model := tmp_path / "m.json")
    (new := X.assign(age=1.5 * X.age)).to_csv(tmp_path / "new.csv", index=False)
    assert pcfs("predict", model, tmp_path / "new.csv", "--report", tmp_path / "r.html").code == 0
    said = text_of(tmp_path / "r.html")
    assert (
        f"{(new.age > X.age.max()).mean():.0%} lie outside the training range of 20 to 79" in said
    )
    ends = re.search(r"most values are now ([\d.]+) to ([\d.]+\d)", said).groups()
    np.testing.assert_allclose(list(map(float, ends)), new.age.quantile([0.05, 0.95]), rtol=0.06)
    assert "predictions are unreliable" in said


def test_a_code_that_training_had_too_is_not_shown_as_a_change(tmp_path):
    X, y = patients()
    X["age"] = X.age.mask(X.index < 180, 999)
    PCFSClassifier().fit(X, y).save(model := tmp_path / "m.json")
    X.to_csv(tmp_path / "new.csv", index=False)
    assert pcfs("predict", model, tmp_path / "new.csv", "--report", tmp_path / "r.html").code == 0
    said = text_of(tmp_path / "r.html")
    assert "Nothing has moved" in said and "20% (was 20%)" in said and "999" not in said


def test_drift_shows_no_value_of_a_few_rows():
    X, y = patients()
    model = PCFSRegressor().fit(X, X.age + y)
    said = model.drift(X.head(4).assign(age=[4321, 4322, 4323, 4324]))["age"]
    assert "4 of 4" in said and "432" not in said


def test_each_condition_has_one_next_step_and_it_works(tmp_path):
    X, y = patients(3000)
    X["retired"] = (X.age >= 60) ^ (X.index % 200 == 0)
    table = pns_table(X, y, ["age >= 60", "noise > 2.3", "sex == m", "sex == f"])
    steps = ["Stop holding 'retired' fixed", "more rows", "Add columns", "opposite"]
    assert [step in said for step, said in zip(steps, table.next_step, strict=True)] == [True] * 4
    said = text_of(write_pns_report(table, tmp_path / "r.html"))
    assert all(said.count(step) == 1 for step in steps[:3]) and "More rows" not in said
    cured = pns_table(X.drop(columns="retired"), y, "age >= 60")
    assert cured.pn_ci_low.item() > table.pn_ci_low["age >= 60"] + 0.3
    ends = {end for line in plot_necessity(table).lines for end in line.get_xdata()}
    assert set(table.pn_ci_low) <= ends
