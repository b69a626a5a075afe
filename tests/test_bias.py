"""Environments and one table, alone and beside a population, as a user gives them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from scipy import sparse, special
from town import picked, town

from pcfs_nb import PCFS, PCFSClassifier, PCFSRegressor, Population, compare
from pcfs_nb.bias import _table
from pcfs_nb.bias.findings import Findings
from pcfs_nb.core.errors import InputError
from pcfs_nb.data._graphs import chance_of, pull_of, random_world
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.model._sample import WorkingSample
from pcfs_nb.model.problem import make_problem
from pcfs_nb.selection.stability import stability_selection

CONVICTED = ["tied", "unstable"]


@pytest.fixture(scope="module")
def population():
    return town(6000, 9)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (lambda X: {"population": X.drop(columns="age")}, "lacks the column.*'age'"),
        (lambda X: {"population": X.to_numpy()[:, :3]}, "3 columns"),
        (lambda X: {"population": X.head(3)}, "at least 50"),
        (lambda X: {"population": X.assign(age="old")}, "In population: Column 'age'"),
        (lambda X: {"environments": ["north"] * 300}, "one value"),
        (lambda X: {"environments": [0, 1]}, "each of the 300 rows"),
        (lambda X: {"environments": X.age}, "as groups"),
        (lambda X: {"environments": X.ward.mask(X.age > 1)}, "environments is missing"),
    ],
)
def test_bad_evidence_is_named(known, message):
    X, y, _ = town(300, 0)
    with pytest.raises(InputError, match=message):
        PCFS().fit(X, y, **known(X))


def sites(strengths, n=9000, label="binary", column="weekend"):
    X, y, _ = town(n, 0, label)
    site = np.arange(n) % len(strengths)
    rows = picked(X, y, np.take(strengths, site) * X[column])
    return X[rows], y[rows], site[rows]


@pytest.mark.parametrize("label", ["binary", "three", "quantity"])
def test_an_effect_that_reverses_between_sites_is_unstable(label):
    X, y, site = sites([2, 1.5, -0.7], label=label)
    selector = PCFS(screen=False, random_state=0).fit(X, y, environments=site)
    verdicts = selector.summary().verdict
    assert verdicts["weekend"] == "unstable" and selector.support_[[0, 1, 4]].all()
    assert (
        verdicts["dose"] == "stable" or label == "quantity"
    )  # whose spread the selection changes too
    effects = (
        selector.environment_effects().query("column == 'weekend'").groupby("environment").last()
    )
    assert effects.lower[0] > 0 > effects.upper[2]


def test_a_cause_that_sites_select_on_keeps_what_they_share():
    X, y, site = sites([2, 1, 0], column="age")
    selector = PCFS(random_state=0).fit(X, y, environments=site)
    age = selector.coefficients().set_index("term").loc["age"]
    assert selector.summary().verdict["age"] == "corrected" and age.lower < 0.8 < age.upper < 1.2


def test_many_small_sites_with_a_column_missing_or_constant_in_some():
    X, y, site = sites(np.linspace(-1, 2.5, 60), n=6000)
    X = X.assign(age=X.age.mask(site == 3), dose=X.dose.mask(site == 4, 1.0))
    selector = PCFS(screen=False, random_state=0).fit(X, y, environments=site)
    assert selector.get_support(indices=True).tolist() == [0, 1, 4]
    effects = selector.environment_effects().set_index(["term", "environment"]).coefficient
    assert effects["age"].isna().tolist() == [k == 3 for k in range(60)]


def test_sites_that_share_a_bias_do_not_clear_it():
    X, y, site = sites([1.5, 1.5, 1.5])
    selector = PCFS(screen=False, random_state=0).fit(X, y, environments=site)
    assert (
        selector.summary().verdict["weekend"] == "unverified" and "population" in selector.advice_
    )


def test_a_quantity_that_grows_between_years_is_left_alone():
    X, y, _ = town(6000, 0, "quantity")
    year = np.arange(6000) % 3
    model = PCFSRegressor(random_state=0).fit(X, y * (1 + year), environments=year)
    assert not model.selector_.summary().verdict.isin([*CONVICTED, "corrected"]).any()


def test_no_column_is_corrected_twice(population):
    X, y, site = sites([2.5, 1.5, 0.5], column="age")
    selector = PCFS(random_state=0).fit(X, y, environments=site, population=population[0])
    assert selector.coefficients().set_index("term").coefficient["age"] == pytest.approx(
        0.8, abs=0.3
    )


@pytest.mark.slow
def test_evidence_reaches_resamples_comparisons_and_sparse_tables(population):
    X, y, site = sites([2, 1.5, -1.5], n=4500)
    numbers = X.drop(columns="ward")
    assert (
        stability_selection(PCFS(screen=False), X, y, environments=site, n_resamples=2).frequency[
            "weekend"
        ]
        == 0
    )
    selector = PCFS(screen=False).fit(
        sparse.csr_array(numbers),
        y,
        np.resize([1, 2], len(y)),
        groups=np.arange(len(y)) // 2,
        environments=site,
        population=sparse.csr_array(population[0].drop(columns="ward")),
    )
    assert selector.get_support(indices=True).tolist() == [0, 1]
    X, y, site = sites([2.5, 0, 2.5, -2], n=4000)
    scores = compare(X, y, environments=site)
    assert scores[3]["PCFS"] > scores[3]["all columns"] + 0.05


def test_one_table_convicts_on_sparse_graphs_and_clears_their_causes():
    tied, causes = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y, true = random_world(4000, rng)
        planted = rng.choice(X.columns.drop(true), 2, replace=False)
        rows = rng.random(4000) < chance_of(y, pull_of(X, planted, rng), 1.2)
        verdicts = PCFS(n_rounds=1, random_state=0).fit(X[rows], y[rows]).summary().verdict
        tied, causes = [*tied, *verdicts[planted]], [*causes, *verdicts[true]]
    assert tied.count("tied") >= 10 and "tied" not in causes and causes.count("stable") >= 30


@pytest.mark.filterwarnings("ignore:.*could not decide")
def test_correlated_causes_are_seldom_convicted():
    convicted = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        shared = rng.uniform(0, 0.6, 6)
        X = rng.normal(size=(2000, 1)) * shared + rng.normal(size=(2000, 6)) * np.sqrt(
            1 - shared**2
        )
        y = X @ rng.uniform(0.4, 1, 6) + rng.logistic(size=2000) > 0
        convicted += (PCFS().fit(X, y).summary().verdict == "tied").any()
    assert convicted <= 2


@pytest.mark.parametrize("seed", range(2))
def test_a_second_sensor_of_the_labels_causes_is_not_cleared(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(3000, 7))).add_prefix("x")
    flow = X.x0 * special.expit(3 * X.x1) + np.sin(2 * X.x2)
    y = flow + X.x3 + X.x4 + X.x5 + 0.1 * rng.normal(size=3000)
    summary = PCFS().fit(X.assign(sensor=flow + 0.2 * rng.normal(size=3000)), y).summary()
    assert summary.verdict["sensor"] == "unverified" and summary.verdict["x4"] == "stable"
    assert "assuming that few columns depend on each other" in summary.evidence["x4"]


@pytest.mark.filterwarnings("ignore:.*could not decide")
@pytest.mark.parametrize("shape", ["U", "pair", "none"])
def test_a_column_that_is_selected_on_is_dropped_only_if_it_has_no_real_shape(shape):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(7000, 9))
    real = {"U": X[:, 0] ** 2 - 1, "pair": 1.2 * X[:, 0] * X[:, 6], "none": 0}[shape]
    y = 0.8 * X[:, 1:6].sum(1) + real + rng.logistic(size=7000) > 0
    rows = picked(X, y, 1.2 * X[:, 0])
    selector = PCFS().fit(X[rows], y[rows])
    assert selector.summary().verdict["x0"] == ("tied" if shape == "none" else "unverified")
    assert selector.curves_ == ["x0"] * (shape == "U")


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("evidence", ["table", "sites", "labels"])
def test_a_straight_model_does_not_make_a_curved_cause_look_biased(evidence, pairs):
    rng, site = np.random.default_rng(0), np.arange(12_000) % 3
    X = rng.normal(size=(12_000, 9))
    X[:, 0] += (site - 1) * (evidence == "sites")
    y = X[:, 0] ** 2 - 1 + 0.8 * X[:, 1:6].sum(1) + rng.logistic(size=12_000) > 0
    rows, known = np.arange(7000), {}
    if evidence == "table":
        rows = rows[picked(X[rows], y[rows], 1.2 * X[rows, 0])]
    elif evidence == "sites":
        known = {"environments": site[rows]}
    else:  # The column alone decides who is sampled, which distorts no effect.
        rows = rows[rng.logistic(size=7000) < 1.5 * X[rows, 0]]
        known = {"population": Population(X[7000:], labels=y[7000:])}
    model = PCFSClassifier(curves=False, pairs=pairs, random_state=0).fit(X[rows], y[rows], **known)
    assert not model.selector_.summary().verdict.isin([*CONVICTED, "corrected"]).any()
    assert not model.selector_.curves_


def test_a_check_of_ones_own_is_obeyed_and_worded():
    X, y, _ = town(600, 0)
    columns = pd.DataFrame({"verdict": ["tied"], "day": ["Sunday"]}, index=[1])
    selector = PCFS(
        screen=lambda problem: Findings("diary", columns, {"tied": "written on {day}"})
    ).fit(X, y)
    assert selector.summary().loc["age", ["selected", "evidence"]].tolist() == [
        False,
        "written on Sunday",
    ]
    with pytest.raises(InputError, match="must return Findings"):
        PCFS(screen=lambda problem: columns).fit(X, y)


def test_the_command_takes_both_and_says_what_would_settle_the_rest(
    population, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    X, y, site = sites([2, 1.5, 1])
    X.assign(site=site, ill=y).to_csv("sample.csv", index=False)
    population[0].iloc[:, ::-1].to_csv("all.csv", sep=";", decimal=",", index=False)
    flags = "sample.csv -t ill --environment site --population all.csv"
    flags += " --out r.json --save m --report r.html --no-compare"
    done, result = pcfs("select", *flags.split()), json.loads(Path("r.json").read_text())
    verdicts = {row["column"]: row["verdict"] for row in result["columns"]}
    assert (
        verdicts["weekend"] == "tied"
        and "site" not in verdicts
        and "how the rows were chosen: weekend" in done.out
    )
    assert {row["environment"] for row in result["environment_effects"]} == {0, 1, 2}
    assert (
        "--population"
        in pcfs("select", "sample.csv", "-t", "ill", "--no-screen").out.split("Next:")[1]
    )
    population[0].drop(columns="age").to_csv("all.csv", index=False)
    assert "population file: There is no column 'age'" in pcfs("select", *flags.split()).err


@pytest.mark.slow
def test_the_light_tunnel_holds_in_the_strong_experiments(data_dir):
    about = json.loads((data_dir / "shift/manifest.json").read_text())["light_tunnel"]
    table = pd.read_csv(data_dir / "shift/light_tunnel.csv.gz")
    train = table[~table.experiment.str.endswith("strong")]
    model = PCFSRegressor(random_state=0).fit(
        train[about["features"]], train.ir_3, environments=train.experiment
    )
    for _, rows in table.drop(train.index).groupby("experiment"):
        assert model.score(rows[about["features"]], rows.ir_3) > 0.85


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.slow
def test_real_causes_in_real_tables_are_not_convicted(data_dir):
    heart = pd.read_csv(data_dir / "tables/heart_disease_uci.csv").query("dataset != 'Cleveland'")
    adult = pd.read_csv(data_dir / "tables/adult_train.csv")
    about = json.loads((data_dir / "shift/manifest.json").read_text())["ist_stroke"]
    stroke = pd.read_csv(data_dir / "shift/ist_stroke.csv.gz")
    tables = [
        (heart.drop(columns="num"), heart.num > 0),
        (stroke[about["features"]], stroke[about["target"]]),
    ]
    tables += [
        (rows.drop(columns="income"), rows.income) for rows in (adult[:5000], adult[5000:10_000])
    ]
    for X, y in tables:
        assert not PCFS().fit(X, y).summary().verdict.isin(CONVICTED).any()


@pytest.mark.parametrize("elsewhere", [0, 0.005, 1])
def test_a_column_that_one_site_measures_is_not_cleared_by_the_others(elsewhere):
    X, y, site = sites([2, 1.5, -0.7])
    measured = (site == 0) | (np.random.default_rng(0).random(len(y)) < elsewhere)
    X = X.assign(dose=X.dose.where(measured))
    selector = PCFS(screen=False, random_state=0).fit(X, y, environments=site)
    assert selector.summary().verdict["dose"] == ("stable" if elsewhere == 1 else "unverified")


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("settings", [{"penalty": "cv"}, {"threshold": 0.01}])
def test_noise_that_is_kept_without_a_test_is_not_called_stable(settings):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 500)), rng.random(1000) < 0.5
    selector = PCFS(random_state=0, **settings).fit(X, y)
    assert selector.support_.any() and "stable" not in selector.summary().verdict.tolist()
    y = X[:, :4].sum(1) + rng.logistic(size=1000) > 0
    assert (selector.fit(X[:, :20], y).summary().verdict[:4] == "stable").all()


@pytest.mark.parametrize("seed", [10, 13])
def test_a_close_call_is_decided_as_a_very_long_run_decides_it(seed, monkeypatch):
    sample = make_biased_sample("correlated", n_samples=300, n_features=12, random_state=seed)
    pairs = _table.Pairs(WorkingSample(make_problem(sample.X, sample.y)))
    usual = _table.posterior(pairs).tied
    monkeypatch.setattr(_table, "_STAGES", (50, 400))
    long = _table.posterior(pairs).tied
    assert abs(long - 0.75).min() < 0.1
    assert ((usual > 0.75) == (long > 0.75)).all()
