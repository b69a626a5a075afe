"""The label's mean, overall and by group: its intervals, and the forms that evidence comes in."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from worlds import everyone, known, sample

from pcfs_nb import PCFS, PCFSClassifier, PCFSRegressor, Population
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.selection.predictors import load_model

pytestmark = pytest.mark.filterwarnings("ignore:No column was selected")
LIMITS = ["estimate", "lower", "upper"]


def quick(**settings):
    return PCFS(screen=False, curves=False, pairs=False, threshold="significant", **settings)


def mean(X, y, population, **about):
    return quick().fit(X, y, population=population, **about).population_mean().iloc[0]


@pytest.fixture(scope="module")
def poll():
    X, y, _ = sample("two", "margins", "plain")
    return X, y


@pytest.mark.parametrize(
    ("label", "evidence"),
    [("two", "margins"), ("amount", "ignorable"), ("two", "labels"), ("two", "mean and cells")],
)
def test_intervals_of_groups_hold_the_truth(label, evidence):
    by, people, held = ["region", "age", "noise"], everyone(label), []
    truth = people.y.groupby([people.X[name] for name in by]).mean()
    for seed in range(6):
        X, y, _ = sample(label, evidence, "plain", seed)
        fit = quick().fit(X, y, population=known(label, evidence, seed=seed))
        means = fit.population_mean(by=by).set_index(by)
        held += list(truth.between(means.lower, means.upper))
    assert len(held) == 6 * 54 and np.mean(held) > 0.91
    assert np.mean(held) < 0.995 or evidence == "mean and cells"  # which allows for an unequal say


@pytest.mark.parametrize("label", ["two", "amount"])
@pytest.mark.parametrize("raked", [False, True])
def test_groups_agree_with_a_survey_package(label, raked):
    polars, svy = pytest.importorskip("polars"), pytest.importorskip("svy")
    X, y, _ = sample(label, "margins", "plain")
    alike = (y + np.random.default_rng(0).normal(0, 3 * y.std(), len(y))).rank().astype(int) - 1
    design = {
        "w": 1 + X.dose / 2,
        "psu": alike // 10,
        "stratum": alike // 10 % 12 // 2 + alike // 1250 * 6,
    }
    table = polars.DataFrame(
        {name: list(column) for name, column in X.assign(y=y, **design).items()}
    )
    survey = svy.Sample(table, svy.Design(wgt="w", psu="psu", stratum="stratum"))
    shares = {"smokes": {"yes": 0.3, "no": 0.7}}
    survey = survey.weighting.rake(shares=shares, tol=1e-9) if raked else survey
    theirs = sorted(survey.estimation.mean("y", by="region").estimates, key=lambda e: e.by_level)

    about = {"groups": design["psu"], "strata": design["stratum"]}
    fit = quick().fit(
        X, y, design["w"], **about, population=Population(margins=shares) if raked else None
    )
    ours = fit.population_mean(by="region")
    np.testing.assert_allclose(ours.estimate, [each.est for each in theirs], rtol=1e-4)
    np.testing.assert_allclose(ours.standard_error, [each.se for each in theirs], rtol=5e-3)
    np.testing.assert_allclose(
        ours.upper - ours.lower, [each.uci - each.lci for each in theirs], rtol=0.02
    )


def test_by_takes_a_column_several_conditions_or_a_series(poll):
    X, y = poll
    fit = quick().fit(X.assign(smokes=X.smokes.mask(X.noise == 0, X.smokes.str.title())), y)
    forms = "smokes", ["smokes == no", "smokes == yes"], X.smokes, X.smokes.to_numpy()
    for by in forms:
        np.testing.assert_allclose(fit.population_mean(by=by).estimate, y.groupby(X.smokes).mean())
    cells = fit.population_mean(by=["region", "noise"])
    assert list(cells)[:3] == ["region", "noise", "class"] and cells.n_rows.sum() == len(y)
    assert not cells.identified.any() and "no say" in cells.assumption[0]

    gaps = quick().fit(X.assign(sample=X.region.where(X.noise > 0)), y).population_mean(by="sample")
    assert gaps["sample (group)"].isna().tolist() == [False] * 3 + [True]
    numbers = quick().fit(sparse.csr_array(X[["dose", "noise"]]), y).population_mean(by="x1")
    np.testing.assert_allclose(numbers.estimate, y.groupby(X.noise).mean())


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("regoin", "Did you mean 'region'"),
        ([], "by is empty"),
        ("age > 200", "No row meets"),
        (np.arange(5), "one for each of the 2,500"),
        (np.arange(2500), "Cut a number by conditions"),
    ],
)
def test_bad_groups_are_refused(poll, by, message):
    with pytest.raises(InputError, match=message):
        quick().fit(*poll).population_mean(by=by)


def test_the_rows_behind_the_groups_are_never_saved(poll):
    X, y = poll[0].assign(note=[f"secret {k}" for k in range(2500)]), poll[1]
    fit = quick().fit(X, y, population=Population(X[::2], ignorable=True))
    saved = pickle.dumps(fit)
    assert b"secret" not in saved and len(copy.deepcopy(fit).population_mean(by="region")) == 3
    assert pickle.loads(saved).population_mean().equals(fit.population_mean())
    with pytest.raises(InputError, match="not saved with a fit"):
        pickle.loads(saved).population_mean(by="region")


def test_a_stated_group_is_exact_and_one_without_rows_is_not_identified(poll):
    X, y = poll
    fit = quick().fit(X, y, population=Population(label_means={"smokes": {"yes": 0.5, "no": 0.25}}))
    stated = fit.population_mean(by="smokes")
    np.testing.assert_allclose(stated[LIMITS], [[0.25] * 3, [0.5] * 3])
    assert stated.identified.all()

    young = X.age < 70
    with pytest.warns(PCFSWarning, match="values that the other never has"):
        fit = quick().fit(X[young], y[young], population=Population(X, ignorable=True))
    *seen, unseen = fit.population_mean(by="age").itertuples()
    assert all(each.identified and each.standard_error < 0.05 for each in seen)
    assert not unseen.identified and unseen.lower < y[~young].mean() < unseen.upper


def test_a_census_gives_one_answer_as_cells_or_rows_and_in_any_unit(poll):
    people = everyone("two").X
    cells = people.value_counts().reset_index()
    forms = [
        Population(cells, counts="count"),
        Population(cells, weights="count"),
        Population(cells.drop(columns="count"), counts=cells["count"][::-1] / len(people)),
        Population(people),
    ]
    found = [mean(*poll, each).estimate for each in forms]
    np.testing.assert_allclose(found[1:3], found[0], rtol=1e-6)
    assert found[3] == pytest.approx(found[0], abs=0.003)


def test_cells_of_some_columns_in_bands_post_stratify(poll):
    (X, y), people = poll, everyone("two").X

    def cells(table):
        return table[["smokes"]].assign(age=pd.cut(table.age, [0, 39, 99], labels=["18-39", "40+"]))

    census = cells(people).value_counts()
    weights = (census / cells(X).value_counts())[pd.MultiIndex.from_frame(cells(X))]
    found = mean(X, y, Population(census.reset_index(), counts="count", ignorable=True))
    assert found.identified and found.estimate == pytest.approx(
        np.average(y, weights=weights), abs=1e-5
    )


@pytest.mark.parametrize("unlisted", ["refused", None])
def test_an_unlisted_or_empty_level_leaves_the_others_as_they_are(poll, unlisted):
    X, y = poll[0].assign(region=poll[0].region.mask(poll[0].dose > 2, unlisted)), poll[1]
    shares = {"east": 0.1, "north": 0.2, "south": 0.7}
    fit = quick().fit(X, y, population=Population(margins={"region": shares | {"abroad": 0}}))
    totals = pd.Series(fit.sample_weight_).groupby(X.region.where(X.dose <= 2)).sum()
    assert fit.sample_weight_[X.dose > 2].mean() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(totals / totals.sum(), list(shares.values()), atol=1e-4)


@pytest.mark.parametrize("n_thin", [0, 2])
def test_a_thin_level_widens_the_mean_and_not_the_other_groups(poll, n_thin):
    X, y = poll[0].assign(region=poll[0].region.mask(poll[0].index < n_thin, "isles")), poll[1]
    shares = {"east": 35, "north": 21, "south": 14, "isles": 30}
    with pytest.warns(PCFSWarning, match=r"too few rows.*isles"):
        fit = quick().fit(X, y, population=Population(margins={"region": shares}))
    assert 0.1 < fit.population_mean().standard_error[0] < 0.16
    assert fit.sample_weight_.max() < 51
    assert fit.population_mean(by="region").set_index("region").standard_error["east"] < 0.02


@pytest.mark.parametrize(
    ("margins", "message"),
    [
        ({"region": {"East": 0.5, "nort": 0.3, "south": 0.2}}, "no value 'nort'"),
        ({"region": {"east": 5.2, "north": 3.1}}, "percentages or head counts"),
        ({"region": {"east": 0.5, "north": 0.3, "south": 0.1}}, "add up to 0.9"),
        ({"age": {"20-50": 0.5, "40+": 0.5}}, "overlap"),
        ({"smokes == yes": 30, "age > 40": 0.5}, "0.12 for 12%"),
    ],
)
def test_unclear_margins_are_refused(poll, margins, message):
    with pytest.raises(InputError, match=message):
        mean(*poll, Population(margins=margins))


@pytest.mark.parametrize("wrong", ["the model", "the weights"])
def test_an_ignorable_mean_is_right_if_the_model_or_the_weights_are(wrong):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (20_000, 3)), columns=list("abc"))
    odd = X.a * X.b * X.c  # which neither the model nor the weights have a term for
    y = X.a + odd * (wrong == "the model") + rng.normal(size=len(X))
    chance = (
        np.exp(0.5 * X.sum(axis=1) - 3) if wrong == "the model" else special.expit(X.a + odd - 1)
    )
    taken = rng.random(len(X)) < chance
    means = (
        quick().fit(X[taken], y[taken], population=Population(X, ignorable=True)).population_mean()
    )
    first = means.iloc[0]
    assert abs(first.estimate - y.mean()) < 2.5 * first.standard_error < first["sample"] - y.mean()
    assert means.identified.tolist() == [True] + [False] * 4 and "cannot check" in first.assumption
    assert means.sort_values("selection_ratio").estimate.is_monotonic_decreasing


@pytest.mark.filterwarnings("ignore:Many rows of the population")
@pytest.mark.parametrize("design", [{"selected_on": ["a"]}, {"ignorable": True}])
def test_a_sample_of_the_eligible_alone_invents_nothing_and_admits_its_doubt(design):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.normal(size=(16_000, 1)) / 2 + rng.normal(size=(16_000, 3)), columns=list("abc")
    )
    y, taken = 0.7 * X.sum(axis=1) + rng.logistic(size=len(X)) > 1.5, (X.a > 0) & (X.index < 8000)
    plain, told = (
        PCFSClassifier(screen=False, random_state=0).fit(X[taken], y[taken], population=each)
        for each in (None, Population(X[8000:], **design))
    )
    assert not told.selector_.curves_
    assert np.abs(told.predict_proba(X) - plain.predict_proba(X)).mean() < 0.03
    first = told.selector_.population_mean().iloc[0]
    assert first.lower < y.mean() < first.upper


def test_labels_that_are_unfair_in_another_unit_or_without_their_exposure_are_refused():
    (X, y, _), people = sample("amount", "mean", "plain"), everyone("amount").take(slice(3000))
    with pytest.raises(InputError, match=r"differ from its other rows in age.*ignorable"):
        mean(X, y, Population(people.X, labels=people.y.where(people.X.age > 40)))
    with pytest.raises(InputError, match="same unit"):
        mean(X, y, Population(people.X, labels=people.y / 100))
    with pytest.raises(InputError, match="the Population's exposure"):
        mean(X, y, Population(people.X, labels=people.y), exposure=1 + X.noise)


def test_a_supposed_tilt_of_a_long_tail_has_an_interval_of_its_own():
    tables = []
    for rng in map(np.random.default_rng, range(5)):
        years = rng.uniform(0.2, 3, 5000)
        visits = rng.poisson(years * rng.gamma(1, 2, 5000))
        tables.append(
            quick().fit(rng.normal(size=(5000, 1)), visits, exposure=years).population_mean()
        )
    limits = pd.concat(tables).groupby("selection_ratio")
    assert (limits.lower.max() < limits.upper.min()).all()


def test_an_amount_is_predicted_above_zero_by_its_scale_and_saved_so(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    y = rng.poisson(np.exp(0.7 * X[:, 0] - 0.5)) * 10.0
    taken = rng.random(len(y)) < 0.02 * np.exp(np.minimum(y, 50) / 15)
    model = PCFSRegressor(curves=False, random_state=0)
    model.fit(X[taken], y[taken], population=Population(label_mean=y.mean()))
    predicted = model.predict(line := np.c_[np.linspace(-4, 2, 50), np.zeros(50)])
    assert predicted[0] > 0 and (np.diff(predicted) > 0).all()
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.1)
    np.testing.assert_allclose(load_model(model.save(tmp_path / "model")).predict(line), predicted)
