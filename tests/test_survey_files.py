"""Survey files as they come, and files in which only some rows have a label."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from command import pcfs
from worlds import everyone, sample

from pcfs_nb import PCFS, Population
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.data.reading import read_table

AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


@pytest.fixture
def answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["a", "b"])
    return X, np.digitize(X.a + rng.logistic(size=1200), [-2, -0.7, 0.7, 2]), rng


def selected(*arguments):
    done = pcfs("select", *arguments, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


@pytest.mark.parametrize("word", ["Don't know", "Refused", "9. Not applicable"])
def test_no_answer_is_no_grade(answers, word):
    X, grade, rng = answers
    answered = rng.random(1200) > 0.12
    y = pd.Series(pd.Categorical.from_codes(np.where(answered, grade, 5), [*AGREEMENT, word], True))
    with pytest.warns(PCFSWarning, match="That is no grade"):
        found = PCFS().fit(X, y).coefficients().coefficient[0]
    assert found == pytest.approx(
        PCFS(task="ordinal").fit(X[answered], grade[answered]).coefficients().coefficient[0]
    )
    X.assign(y=y).to_csv("t.csv", index=False)
    result = selected("t.csv", "-t", "y", "--order", ",".join(AGREEMENT))
    assert result["coefficients"][0]["coefficient"] == pytest.approx(found)


@pytest.mark.parametrize("ordered", [False, True])
def test_the_alphabet_is_no_order_of_grades(answers, ordered):
    y = pd.Series(pd.Categorical(np.array(AGREEMENT)[answers[1]], ordered=ordered))
    with pytest.raises(InputError, match="no known order"):
        PCFS(task="ordinal").fit(answers[0], y)


@pytest.mark.parametrize("stem", ["PWGTP", "w_"])
def test_replicate_weights_are_no_causes(answers, stem):
    X, grade, rng = answers
    weights = np.where(grade > 2, 10, 40) * rng.uniform(0.7, 1.3, 1200)
    replicates = pd.DataFrame(weights[:, None] * rng.choice([0.5, 1.5], (1200, 20))).add_prefix(
        stem
    )
    with pytest.warns(PCFSWarning, match="Replicate weights were set aside"):
        summary = PCFS().fit(X.join(replicates), grade > 2, weights).summary()
    assert summary.verdict[2:].eq("unusable").all() and summary.selected["a"]


def test_strata_of_one_cluster_are_collapsed(answers):
    X, grade, _ = answers
    cluster = np.arange(1200) // 30
    with pytest.warns(PCFSWarning, match="40 of the 40 strata have only one cluster"):
        lonely = PCFS().fit(X, grade > 2, groups=cluster, strata=cluster)
    without = PCFS().fit(X, grade > 2, groups=cluster)
    assert lonely.support_.tolist() == [True, False]
    pd.testing.assert_frame_equal(lonely.population_mean(), without.population_mean())


@pytest.mark.filterwarnings("ignore:Some values lie apart")
def test_the_plain_fit_has_one_term_for_a_column_with_wild_values(answers):
    X, _, rng = answers
    X = X.assign(b=X.b.mask(X.index < 8, 99))
    y = X.a + 0.01 * X.b + rng.normal(size=1200)
    plain = PCFS().fit(X, y).coefficients("plain")
    np.testing.assert_allclose(
        plain.coefficient, np.linalg.lstsq(X.assign(one=1), y, rcond=None)[0][:2], rtol=1e-3
    )


@pytest.mark.parametrize(("other", "expected"), [("1.5", "1,2"), ("1,5", 1.2), ("15", 1.2)])
def test_two_lists_of_ticks_are_not_decimals_beside_decimal_points(other, expected):
    text = "ticks;x\n" + "".join(f"{cell};{other}\n" for cell in ["1,2", "1", "2", "3", "2,3"] * 4)
    assert read_table(io.StringIO(text))["ticks"][0] == expected


@pytest.mark.parametrize("name", ["année", "Höhe", "niño", "região", "Preis €", "qualità"])
def test_a_western_file_with_one_accent_is_read_as_typed(name):
    answers = [
        f"{work};{opinion}"
        for work in ("Self-employed", "Private", "Not working")
        for opinion in AGREEMENT
    ]
    content = f"{name};work;opinion\n" + "".join(f"{k};{answers[k % 15]}\n" for k in range(300))
    with pytest.warns(PCFSWarning, match="not Unicode"):
        assert read_table(io.BytesIO(content.encode("cp1252"))).columns[0] == name


@pytest.fixture
def applicants(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = everyone("two").take(slice(6000))
    accepted = np.random.default_rng(0).random(6000) < 0.8 - X.age / 100
    ids = {
        "person_id": [f"{k:05}" for k in range(6000)],
        "email": [f"p{k}@example.org" for k in range(6000)],
    }
    X.assign(bad=y.where(accepted), **ids).to_csv("all.csv", index=False)
    return X, y, accepted


def test_rows_without_labels_are_the_rest_of_the_population(applicants):
    X, y, accepted = applicants
    flags = ["all.csv", "-t", "bad", "--blank-labels", "population", "--ignore", "person_id"]
    result = selected(*flags, "--ignorable", "--weights", "w.csv")
    first = result["population_mean"][0]
    expected = PCFS().fit(X[accepted], y[accepted], population=Population(X, ignorable=True))
    assert first["estimate"] == pytest.approx(expected.population_mean().estimate[0])
    assert first["identified"] and first["sample"] < first["lower"] < y.mean() < first["upper"]
    assert not any("Dropped" in warning for warning in result["warnings"])
    assert not selected(*flags)["population_mean"][0]["identified"]

    weights = pd.read_csv("w.csv", dtype={"person_id": str})
    assert list(weights) == ["row", "weight", "person_id", "email"]
    assert weights.person_id.tolist() == [f"{k:05}" for k in np.flatnonzero(accepted)]
    for command in ("pns", "--when", "smokes == yes"), ("compare", "--folds", 2):
        assert pcfs(command[0], *flags, "--ignorable", *command[1:]).code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--blank-labels population --population-labels", "Leave out --population"),
        ("--ignorable", "--population"),
        ("--blank-labels population --ignorable --case-control", "Give the one that is true"),
        ("--population all.csv --population-labels", "sample's own"),
        ("--population-counts people", "Add --population FILE"),
        ("--by regoin", "Did you mean 'region'"),
    ],
)
def test_flags_that_cannot_hold_are_refused(applicants, flags, message):
    done = pcfs("select", "all.csv", "-t", "bad", *flags.split())
    assert done.code and message in " ".join(done.err.split())


def test_a_census_file_gives_each_groups_mean_on_the_terminal_and_in_the_report(answers):
    (X, y, _), people = sample("two", "margins", "plain"), everyone("two")
    X.assign(y=y, region=X.region.replace("east", "<b>east</b>")).to_csv("poll.csv", index=False)
    bands = pd.cut(people.X.age, [0, 39, 59, 99], labels=["under 40", "40 to 59", "60 and over"])
    pd.crosstab(bands, people.X.smokes).stack().rename("people").to_csv("census.csv")
    flags = (
        "poll.csv -t y --population census.csv --population-counts people --ignorable --by region"
    )
    flags = [*flags.split(), "--strata-column", "region"]
    means = pd.DataFrame(selected(*flags)["group_means"])
    truth = people.y.groupby(people.X.region).mean().to_numpy()
    assert (abs(means.estimate - truth) < 3 * means.standard_error).all() and means.identified.all()

    done = pcfs("select", *flags, "--report", "poll.html", "--no-compare")
    assert f"{means.estimate[1]:.1%} ({means.lower[1]:.1%} to" in done.out
    page = BeautifulSoup(Path("poll.html").read_text(encoding="utf-8"), "html.parser")
    assert (
        "<b>east</b>" in page.get_text()
        and f"north, population: {means.estimate[1]:.1%}" in str(page)
    )
