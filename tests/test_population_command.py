"""The population's flags, and the real pairs through the estimators and the command."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from command import pcfs
from sklearn.metrics import log_loss
from town import town

from pcfs_nb import PCFSClassifier, Population
from pcfs_nb.selection.predictors import load_model


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A case-control sample, and a survey that over-sampled cases too but has its weights."""
    monkeypatch.chdir(tmp_path)
    for name, seed in ("sample", 0), ("survey", 1):
        X, y, _ = town(3000, seed)
        table = X.assign(ill=np.where(y, "yes", "no"), wt=np.where(y, 1, 4))
        table = table[y | (np.arange(3000) % 4 == 0)]
        table.drop(columns=["wt"] * (name == "sample")).to_csv(f"{name}.csv", index=False)
    Path("facts.toml").write_text(
        'label_mean = 0.5\n[margins]\nward = { a = 0.33 }\n"age > 0" = 0.5\n'
    )


@pytest.mark.parametrize(
    "flags",
    [
        "--label-mean 0.5",
        "--label-mean no=0.5",
        "--facts facts.toml",
        "--population survey.csv --population-weight wt --population-labels",
        "--population survey.csv --population-weight wt --case-control",
        "--population survey.csv --population-weight wt --selected-on ill,age",
    ],
)
def test_each_flag_reaches_the_result_and_the_model(files, flags):
    done = pcfs(*f"select sample.csv -t ill -q --out r.json --save m.json {flags}".split())
    result = json.loads(Path("r.json").read_text())
    (mean,) = result["population_mean"]
    assert mean["estimate"] == pytest.approx(0.5, abs=0.06) and mean["sample"] > 0.75
    assert (
        f"ill = yes is {mean['sample']:.1%} in the sample, and {mean['estimate']:.1%}" in done.out
    )
    risk = load_model("m.json").predict_proba(town(3000, 5)[0])[:, 1]
    assert risk.mean() == pytest.approx(0.5, abs=0.06)
    assert ("not used: 'ill'" in done.err) == ("survey" in flags and "labels" not in flags)


def test_the_samples_weight_column_weighs_the_population_too(files):
    X, y, _ = town(3000, 2)
    X.assign(ill=y, wt=1).to_csv("fair.csv", index=False)
    flags = "select fair.csv -t ill --json -q --weight-column wt --population survey.csv"
    assert json.loads(pcfs(*flags.split()).out)["population_mean"][0]["estimate"] == pytest.approx(
        0.5, abs=0.04
    )


@pytest.mark.parametrize(
    ("flags", "facts", "message"),
    [
        ("--label-mean 12%", "", "could not be read"),
        ("--population-labels", "", "Add --population"),
        ("--case-control --selected-on age", "", "Leave it or --selected-on out"),
        ("--selected-on agee", "", "Did you mean 'age'"),
        ("--facts f.toml --label-mean 0.1", "label_mean = 0.2", "Both a flag and f.toml"),
        ("--facts f.toml", "prevalence = 0.2", "unknown key(s) 'prevalence'"),
        ("--facts f.toml", "age > 0 = 0.2", "not TOML"),
        ("--facts f.toml --out f.toml.json --save f.toml", "label_mean = 0.2", "input"),
        ("--facts gone.toml", "", "gone.toml"),
    ],
)
def test_bad_flags_and_facts_are_named(files, flags, facts, message):
    Path("f.toml").write_text(facts)
    done = pcfs(*f"select sample.csv -t ill -q {flags}".split())
    assert done.code == 1 and message in done.err and "Traceback" not in done.err


def test_compare_takes_the_flags(files):
    done = pcfs(
        *["compare", "sample.csv", "-t", "ill", "-q", "--folds", "2", "--label-mean", "0.5"]
    )
    assert "weighted to stand for the population" in done.out


def pair(data_dir, name):
    about = json.loads((data_dir / "pairs/manifest.json").read_text())[name]
    sample, others = (
        pd.read_csv(data_dir / f"pairs/{name}/{each}.csv.gz") for each in ("sample", "population")
    )
    weights = others[about["weight"]] if about["weight"] else pd.Series(1.0, others.index)
    return about["features"], sample, others, weights


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize(
    ("name", "label", "gain"),
    [
        ("framingham_stayers", "DEATH", 0.01),
        ("framingham_stayers", "CVD", -0.01),
        ("cces_turnout", "voted", 0.15),
        ("scf_wealth", "millionaire", -0.01),
        pytest.param("coat_ratings", "liked", 0, marks=pytest.mark.slow),
        pytest.param("swiss_trees", "swi06", 0.02, marks=pytest.mark.slow),
    ],
)
def test_a_real_sample_is_corrected_and_never_harmed(data_dir, name, label, gain):
    features, sample, others, weights = pair(data_dir, name)
    told = np.random.default_rng(7).random(len(others)) < 0.5
    rows, test, y = others.loc[told, features], others[~told], others.loc[told, label]

    def loss(**known):
        population = Population(rows, weights=weights[told], **known) if known else None
        model = PCFSClassifier(random_state=0).fit(
            sample[features], sample[label], population=population
        )
        assert not known or "tied" not in model.selector_.summary().verdict.tolist()
        return log_loss(
            test[label], model.predict_proba(test[features]), sample_weight=weights[~told]
        )

    plain = loss()
    assert loss(labels=None) < plain + 0.001
    assert loss(label_mean=np.average(y, weights=weights[told])) < plain - gain
    assert loss(labels=y.where(np.arange(len(y)) % (len(y) // 300) == 0)) < plain - gain


@pytest.mark.parametrize(
    ("name", "flags", "rates"),
    [
        (
            "framingham_stayers",
            "-t CVD --ignore DEATH --label-mean 0.26",
            r"and 26\.0% in the population",
        ),
        (
            "scf_wealth",
            "-t millionaire --ignore log_income --population-weight weight",
            "is not known",
        ),
    ],
)
def test_the_command_reports_on_a_real_pair(data_dir, tmp_path, name, flags, rates):
    folder, report, model = data_dir / "pairs" / name, tmp_path / "r.html", tmp_path / "m.json"
    files = "--population", folder / "population.csv.gz", "--report", report, "--save", model
    done = pcfs(
        "select", *map(str, (folder / "sample.csv.gz", *files)), "--no-compare", *flags.split()
    )
    text = BeautifulSoup(report.read_text(encoding="utf-8"), "html.parser").get_text(" ")
    assert done.code == 0 and re.search(rates, text) and load_model(model).support_.any()
    assert (
        "rows of the population by more than" in text and "before and after the correction" in text
    )
