"""Each kind of knowledge about a population, as a user gives it to the estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from town import picked, town

from pcfs_nb import PCFS, PCFSClassifier, PCFSRegressor, Population, compare
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.selection.stability import stability_selection

pytestmark = pytest.mark.filterwarnings("ignore:The label may have been over- or under-sampled")
FLAGGED = ["tied", "unstable", "corrected"]


@pytest.fixture(scope="module")
def population():
    return town(6000, 9)


@pytest.fixture(scope="module")
def study():
    """Every case, and a fifth of the rest."""
    X, y, _ = town(5000, 0)
    rows = y | (np.arange(5000) % 5 == 0)
    return X[rows], y[rows]


@pytest.fixture(scope="module")
def distorted():
    """`weekend` gains an effect, that of `age` is reversed, and cases are over-sampled."""
    X, y, _ = town(9000, 0)
    rows = picked(X, y, 1.2 * X.weekend - 1.5 * X.age + 1)
    return X[rows], y[rows]


def predictor(**settings):
    return PCFSClassifier(screen=False, curves=False, pairs=False, random_state=0, **settings)


def error(model, population):
    return np.abs(model.predict_proba(population[0])[:, 1] - special.expit(population[2])).mean()


def some_labels(y, count=400):
    return np.where(np.arange(len(y)) < count, y, None)


def by_group(X, y):
    groups = {f"ward == {each}": X.ward == each for each in "abc"}
    for name in X.columns[:4]:
        groups |= {f"{name} < -0.5": X[name] < -0.5, f"{name} > 0.5": X[name] > 0.5}
    return {text: y[rows].mean() for text, rows in groups.items()}


KNOWN = {
    "mean and rows": lambda X, y: Population(X, label_mean=y.mean()),
    "design": lambda X, y: Population(X, selected_on=["age", "weekend"]),
    "groups": lambda X, y: Population(label_mean=y.mean(), label_means=by_group(X, y)),
    "labels": lambda X, y: Population(X, labels=some_labels(y, 1500)),
}


@pytest.mark.parametrize("kind", KNOWN)
def test_each_kind_of_evidence_corrects_the_level_and_the_effects(kind, distorted, population):
    X, y, _ = population
    model = predictor().fit(*distorted, population=KNOWN[kind](X, y))
    selector = model.selector_
    assert error(model, population) < 0.05
    assert selector.summary().verdict["age"] == "corrected"
    assert selector.summary().verdict["weekend"] in ("tied", "corrected")
    age = selector.corrections().query("term == 'age'").set_index("effect_in")
    assert age.upper["sample"] < 0 < age.lower["population"] < 0.8 < age.upper["population"]
    (mean,) = selector.population_mean().itertuples()
    assert mean.identified and mean.lower - 1e-6 <= y.mean() <= mean.upper + 1e-6
    assert mean.sample == pytest.approx(distorted[1].mean())
    moments = np.c_[distorted[1], distorted[1] * distorted[0].weekend]
    restored = np.average(moments, axis=0, weights=selector.sample_weight_)
    np.testing.assert_allclose(restored, [y.mean(), (y * X.weekend).mean()], atol=0.05)


def test_rows_alone_correct_slopes_and_hold_the_level(distorted, population):
    X = population[0]
    model = predictor().fit(*distorted, population=X)
    selector, plain = model.selector_, predictor().fit(*distorted)
    assert selector.summary().verdict[["age", "weekend"]].tolist() == ["corrected", "tied"]
    assert model.predict_proba(X).mean(0) == pytest.approx(plain.predict_proba(X).mean(0), abs=0.01)
    means = selector.population_mean().sort_values("selection_ratio")
    assert not means.identified.any() and means.estimate.is_monotonic_decreasing
    assert means.estimate.min() < population[1].mean() < means.estimate.max()
    assert "label_mean=" in selector.advice_ and "assumes" in selector.population_note_


def test_rows_alone_leave_a_case_control_sample_as_it_is_and_say_what_to_give(study, population):
    with pytest.warns(PCFSWarning, match=r"label_mean=.*selected_on=\[\]"):
        told = predictor().fit(*study, population=population[0])
    assert error(told, population) == error(predictor().fit(*study), population) > 0.15


@pytest.mark.parametrize(
    "known",
    [
        lambda X, y: Population(label_mean=y.mean()),
        lambda X, y: Population(X, selected_on=[]),
        lambda X, y: Population(selected_on=[], margins=X[["dose", "age"]].mean()),
    ],
)
def test_a_case_control_sample_gets_the_populations_level(known, study, population):
    model = predictor().fit(*study, population=known(*population[:2]))
    assert error(model, population) < 0.05 and model.selector_.population_mean().identified.all()
    pd.testing.assert_frame_equal(
        model.selector_.coefficients(), predictor().fit(*study).selector_.coefficients()
    )


@pytest.mark.parametrize("label", ["three", "quantity"])
@pytest.mark.parametrize("kind", ["mean", "labels", "design"])
def test_every_kind_of_label_is_corrected(label, kind):
    (X, y, _), (new, truth, _) = town(7000, 0, label), town(4000, 9, label)
    rows = picked(X, y, 1.5 * X.weekend + 1)
    if label == "three":
        y, truth = (np.array(["low", "mid", "high"])[each] for each in (y, truth))
    mean = truth.mean() if label == "quantity" else pd.Series(truth).value_counts(normalize=True)
    known = {
        "mean": {"label_mean": mean},
        "labels": {"labels": some_labels(truth)},
        "design": {"selected_on": ["weekend"]},
    }
    model = (PCFSRegressor if label == "quantity" else PCFSClassifier)(**predictor().get_params())
    model.fit(X[rows], y[rows], population=Population(new, **known[kind]))
    assert model.selector_.summary().verdict["weekend"] in FLAGGED
    means = model.selector_.population_mean()
    if label == "quantity":
        assert model.predict(new).mean() == pytest.approx(mean, abs=0.2) != means["sample"][0]
    else:
        np.testing.assert_allclose(model.predict_proba(new).mean(0), means.estimate, atol=0.02)
        reach = 0.75 * (means.upper - means.lower) + 1e-6  # three standard errors
        assert (np.abs(means.estimate - mean[means["class"]].to_numpy()) < reach).all()


def test_a_mean_shrinks_the_effects_on_a_label_whose_spread_grows():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, size=(20_000, 2))
    y = X.sum(1) * rng.gamma(6, 1 / 6, len(X))
    rows = rng.random(len(y)) < np.exp(0.25 * (y - 16))
    plain, told = (
        PCFS(screen=False, curves=False).fit(X[rows], y[rows], population=each).coefficients()
        for each in (None, Population(label_mean=y.mean()))
    )
    assert ((told.coefficient - 1).abs() < (plain.coefficient - 1).abs() / 2).all()


@pytest.mark.parametrize(
    "chance", [lambda X: X.dose + X.age, lambda X: 2 * np.sign(X.dose - 0.5), lambda X: 0 * X.age]
)
def test_selection_on_the_columns_alone_changes_no_prediction(population, chance):
    X, y, _ = town(7000, 0)
    rows = np.random.default_rng(1).random(7000) < special.expit(chance(X))
    told, plain = (
        predictor().fit(X[rows], y[rows], population=each) for each in (population[0], None)
    )
    np.testing.assert_allclose(told.predict_proba(X), plain.predict_proba(X))
    assert abs(np.average(X.dose[rows], weights=told.selector_.sample_weight_)) < 0.1


@pytest.mark.parametrize("seed", range(2))
def test_selection_on_what_lies_behind_the_label_convicts_no_cause(seed):
    rng = np.random.default_rng(seed)
    X = 0.6 * rng.normal(size=(45_000, 1)) + rng.normal(size=(45_000, 6))
    wealth = X @ [1.2, 1, 0.8, 0.6, 0.5, 0.4] + rng.logistic(size=len(X))
    rows = (rng.random(len(X)) < 0.04 + special.expit(1.5 * (wealth - 8))) & (
        np.arange(45_000) > 5000
    )
    selector = PCFS().fit(X[rows], wealth[rows] > 4, population=X[:5000])
    assert selector.support_.all() and not selector.population_mean().identified.any()


def test_a_column_is_tied_only_if_little_is_shown_to_be_left(population):
    X, y, _ = town(5000, 0)
    rows, (new, truth, _) = picked(X, y, 2.5 * X.noise), population
    few, many = (
        PCFS(screen=False).fit(X[rows], y[rows], population=Population(new[:n], labels=truth[:n]))
        for n in (100, 6000)
    )
    assert many.summary().loc["noise", ["selected", "verdict"]].tolist() == [False, "tied"]
    assert few.summary().loc["noise", ["selected", "verdict"]].tolist() == [True, "corrected"]
    left = few.coefficients().set_index("term").loc["noise"]
    assert left.lower < 0 < left.upper
    capped = few.set_params(max_features=2)
    assert (
        capped.fit(
            X[rows], y[rows], population=Population(new[:100], labels=truth[:100])
        ).support_.sum()
        == 2
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_curved_cause_that_is_selected_on_keeps_its_curve(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12_000, 5))
    y = 0.8 * X[:, 1:].sum(1) + 0.6 * X[:, 0] ** 2 - 0.6 + rng.logistic(size=12_000) > 0
    rows = picked(X, y, 1.5 * X[:, 0], seed=5) & (np.arange(12_000) >= 5000)
    selector = PCFS(screen=False).fit(X[rows], y[rows], population=X[:5000])
    assert selector.summary().verdict["x0"] == "corrected" and selector.curves_ == ["x0"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("tied", "n_labels"), [("x3", 6000), ("x0", 300)])
def test_labelled_rows_give_a_curve_its_shape_in_the_population(tied, n_labels, seed):
    def shape(x):
        return 0.7 * x**2 + 0.5 * x

    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(12_000, 4)) + rng.normal(0, 0.5, (12_000, 1))).add_prefix("x")
    y = (shape(X.x0) + 0.8 * (X.x1 + X.x2) + rng.logistic(size=12_000) > 1.7).astype(float)
    rows = np.flatnonzero(rng.logistic(size=6000) < ((2 * y - 1) * X[tied] + y)[:6000])
    known = Population(X[6000:], labels=y[6000:].where(np.arange(6000) < n_labels))
    curve = PCFS().fit(X.iloc[rows], y.iloc[rows], population=known).curve("x0")
    curve = curve.query("abs(value) < 1.8")
    truth = shape(curve.value) - shape(X.x0.iloc[rows].median())
    assert np.mean((curve.effect - truth) ** 2) ** 0.5 < 0.45


def test_a_population_cannot_clear_a_column_when_nothing_else_predicts(population):
    X, y, _ = town(3000, 0)
    selector = PCFS().fit(X[["dose", "noise"]], y, population=population[0][["dose", "noise"]])
    assert (
        selector.summary().verdict["dose"] == "unverified"
        and "could not decide" in selector.screen_note_
    )


def test_a_design_that_the_rows_contradict_is_not_believed(distorted, population):
    with pytest.warns(PCFSWarning, match=r"selected_on was not used.*(age|weekend)"):
        selector = PCFS().fit(*distorted, population=Population(population[0], selected_on=[]))
    assert not selector.population_mean().identified.any()
    assert selector.summary().verdict["age"] == "corrected"


def test_a_design_alone_clears_no_column(distorted):
    selector = PCFS(screen=False).fit(
        *distorted, population=Population(selected_on=["age", "weekend"])
    )
    assert selector.summary().verdict[["dose", "age"]].tolist() == ["unverified", "unverified"]
    assert "could not be corrected" in selector.population_note_


def test_a_surveys_rows_count_by_their_weights_and_are_not_used_without_them():
    (X, y, _), (others, labels, _) = town(8000, 0), town(12_000, 1)
    rows, chance = picked(X, y, 1.2 * X.noise), special.expit((2 * labels - 1) * 1.2 * others.noise)
    survey = others.assign(wgt=1 / chance)[np.random.default_rng(2).random(12_000) < chance]
    weighted = PCFS(screen=False).fit(
        X[rows], y[rows], population=Population(survey, weights="wgt")
    )
    assert weighted.summary().verdict["noise"] in ("tied", "corrected") and not weighted.warnings_
    with pytest.warns(PCFSWarning, match=r"not used.*'wgt' may hold survey weights"):
        selector = PCFS(screen=False).fit(X[rows], y[rows], population=survey)
    assert selector.summary().verdict["noise"] == "unverified"


def test_a_column_that_the_sample_lacks_is_named(study, population):
    with pytest.warns(PCFSWarning, match=r"not used: 'ill'.*labels="):
        PCFS().fit(*study, population=population[0].assign(ill=population[1]))


@pytest.mark.parametrize(
    ("levels", "written"),
    [(["02134", "10001", "7"], [2134, 10001, 7]), (["a", "b", "c"], [" A", "B ", "c"])],
)
def test_levels_that_are_spelled_another_way_give_the_same_fit(levels, written, study, population):
    X, others = (
        each.assign(ward=each.ward.map(dict(zip("abc", levels, strict=True))))
        for each in (study[0], population[0])
    )
    respelled = others.assign(ward=others.ward.map(dict(zip(levels, written, strict=True))))
    facts = {"label_means": {f"ward == {levels[0]}": 0.4}, "margins": {"ward": {levels[1]: 1 / 3}}}
    clean, other = (
        PCFS().fit(X, study[1], population=Population(each, **facts))
        for each in (others, respelled)
    )
    pd.testing.assert_frame_equal(clean.summary(), other.summary())
    np.testing.assert_allclose(clean.sample_weight_, other.sample_weight_)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda X: X.assign(age=12 * X.age), "age"),
        (lambda X: X.assign(age=X.age / 100), "age"),
        (lambda X: X.assign(ward="ward " + X.ward), "ward"),
        (lambda X: X.assign(dose=np.nan), "dose"),
    ],
)
def test_other_units_levels_or_gaps_are_named_and_nothing_is_corrected(population, change, name):
    X, y, _ = town(1500, 0)
    with pytest.warns(PCFSWarning, match=f"'{name}'.*units.*was not used"):
        selector = PCFS(n_rounds=1).fit(X, y, population=change(population[0]))
    assert "hardly overlap" in selector.screen_note_ and selector.support_[[0, 1, 4]].all()


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (lambda X, y: Population(), "holds nothing"),
        (lambda X, y: {"label_mean": 0.1}, r"Use Population\("),
        (lambda X, y: Population(label_mean=12), "outside the range 0 to 1"),
        (lambda X, y: Population(label_mean=0.0), "no share"),
        (lambda X, y: Population(label_mean=np.nan), "Give a number"),
        (lambda X, y: Population(label_mean={"maybe": 0.1}), "class 'maybe'"),
        (lambda X, y: Population(label_mean={True: 0.5, False: 0.7}), "add up to 1.2"),
        (lambda X, y: Population(label_means=0.3), "must be a mapping"),
        (lambda X, y: Population(label_means={"agee > 0": 0.3}), "Did you mean 'age'"),
        (lambda X, y: Population(label_means={"age > 9": 0.3}), "No row of the sample"),
        (
            lambda X, y: Population(label_mean=0.5, label_means={"age > 0": 0.1, "age <= 0": 0.2}),
            "contradict each other",
        ),
        (
            lambda X, y: Population(
                X, label_mean=0.2, label_means={"age > 0": 0.1, "age <= 0": 0.8}
            ),
            "rows contradict label_mean",
        ),
        (lambda X, y: Population(X, labels=y, label_mean=0.1), "rows contradict label_mean"),
        (lambda X, y: Population(X, margins={"age": 0.8}), r"rows contradict margins\['age'\]"),
        (
            lambda X, y: Population(margins={"age > 0": 0.7, "age <= 0": 0.7}),
            "contradict each other",
        ),
        (lambda X, y: Population(margins={"age": 47}), "no rows on one side"),
        (lambda X, y: Population(margins={"ward": 0.3}), "column of categories"),
        (lambda X, y: Population(margins={"height": 170}), "no column 'height'"),
        (lambda X, y: Population(selected_on=["sex"]), "selected_on holds 'sex'"),
        (lambda X, y: Population(X, weights=-X.age.abs()), "never negative"),
        (lambda X, y: Population(X, weights="age"), "column of X too"),
        (lambda X, y: Population(X, weights=[1, 2]), "each of the 6,000 rows"),
        (lambda X, y: Population(X, weights="wt"), "no column 'wt'"),
        (lambda X, y: Population(X, labels=y[:300]), "NaN or None"),
        (lambda X, y: Population(X, labels=some_labels(y, 5)), "at least 20"),
        (lambda X, y: Population(X, labels=np.where(y, True, None)), "all the same"),
        (lambda X, y: Population(labels=y), "no rows"),
    ],
)
def test_bad_knowledge_is_refused_by_name(known, message, study, population):
    with pytest.raises(InputError, match=message):
        PCFS().fit(*study, population=known(*population[:2]))


def test_a_flag_may_be_written_as_yes_and_no(study, population):
    X, others = (each.assign(noise=each.noise > 0) for each in (study[0], population[0]))
    written = others.assign(noise=np.where(others.noise, "Yes", "no"))
    known = (Population(each, label_means={"noise": 0.5}) for each in (others, written))
    clean, other = (PCFS().fit(X, study[1], population=each).sample_weight_ for each in known)
    np.testing.assert_allclose(clean, other)


def test_a_table_with_no_usable_column_still_gets_the_level(study, population):
    X, others = (each[["dose"]] * 0 for each in (study[0], population[0]))
    model = predictor().fit(X, study[1], population=Population(others, label_mean=0.2))
    assert model.predict_proba(others)[0, 1] == pytest.approx(0.2)


def test_true_facts_that_the_samples_labels_cannot_meet_are_no_contradiction():
    X = pd.DataFrame({"a": np.arange(400) % 2, "b": np.arange(400) // 2 % 2})
    y = np.where(X.a == X.b, X.a, np.arange(400) // 4 % 2)  # a and b always, and neither never
    known = Population(
        label_means={"a and b": 0.6, "a": 0.3, "a and not b": 0.1}, margins={"a and b": 0.2}
    )
    assert PCFS().fit(X, y, population=known).effective_sample_size_ > 20


def test_a_bare_mean_must_be_possible_and_unambiguous(study):
    X, y = study
    with pytest.raises(InputError, match="which class it counts"):
        PCFS().fit(X, np.where(y, "case", "control"), population=Population(label_mean=0.1))
    with pytest.raises(InputError, match=r"outside the range.*unit"):
        PCFS().fit(X, X.dose + y, population=Population(label_mean=50))


def test_weighted_means_and_raking_agree_with_a_survey_package():
    polars, svy = pytest.importorskip("polars"), pytest.importorskip("svy")
    X, y, _ = town(900, 0, "quantity")
    X, w, groups = (
        X.assign(old=np.where(X.age > 0, "yes", "no")),
        np.exp(X.dose / 2),
        np.arange(900) // 3,
    )
    table = polars.DataFrame(
        {"y": y, "w": w.to_numpy(), "psu": groups, "ward": X.ward.tolist(), "old": X.old.tolist()}
    )
    theirs = svy.Sample(table, svy.Design(wgt="w", psu="psu")).estimation.mean("y").estimates[0]
    ours = PCFS().fit(X, y, w, groups=groups).population_mean().iloc[0]
    assert (ours.estimate, ours.standard_error) == pytest.approx((theirs.est, theirs.se), rel=1e-4)

    survey = svy.Sample(table, svy.Design(wgt="w"))
    theirs, other = survey.estimation.mean("y").estimates[0], town(900, 1, "quantity")
    known = Population(X.drop(columns="old"), weights=w, labels=y)
    ours = PCFS().fit(*other[:2], population=known).population_mean().iloc[0]
    assert (ours.estimate, ours.standard_error) == pytest.approx((theirs.est, theirs.se), rel=1e-3)

    shares = {"ward": {"a": 0.5, "b": 0.3, "c": 0.2}, "old": {"yes": 0.3, "no": 0.7}}
    raked = survey.weighting.rake(shares=shares, tol=1e-9).data["rk_wgt"].to_numpy()
    selector = PCFS().fit(X, y, w, population=Population(margins=shares))
    np.testing.assert_allclose(selector.sample_weight_, raked / raked.mean(), rtol=1e-4)
    assert selector.population_mean().estimate[0] == pytest.approx(
        np.average(y, weights=raked), abs=1e-4
    )


def test_groups_and_their_sizes_give_the_mean(study):
    known = Population(label_means={"age > 0": 0.3, "age <= 0": 0.1}, margins={"age > 0": 0.25})
    (mean,) = PCFS().fit(*study, population=known).population_mean().itertuples()
    assert mean.identified and mean.estimate == pytest.approx(0.15, abs=1e-4)
    known = Population(label_means={"age > 0": 0.3})
    assert not PCFS().fit(*study, population=known).population_mean().identified.any()


def test_sensitivity_needs_no_population_and_no_particular_unit(study):
    X, y = study
    selector = PCFS().fit(X, y)
    table, odds = (
        selector.sensitivity().set_index("term"),
        selector.coefficients().set_index("term"),
    )
    level = next(term for term in table.index if term == "ward = b" or odds.reference[term] == "b")
    root = max(ratio := odds.odds_ratio[level], 1 / ratio) ** 0.25  # The outcome is common.
    assert table.e_value[level] == pytest.approx(root + np.sqrt(root * (root - 1)))
    assert ((table.e_value_limit == 1) == (odds.lower * odds.upper < 0)).all()
    assert table.e_value["dose"] > table.e_value["age"] > table.e_value_limit["age"] > 1
    rescaled = PCFS().fit(X.assign(age=-1000 * X.age), y).sensitivity()
    np.testing.assert_allclose(rescaled.e_value, table.e_value, rtol=1e-3)


def test_the_e_value_is_of_a_risk_ratio_whatever_the_label():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"treated": rng.integers(0, 2, 20_000)})
    score = np.log(4) * (X.treated - 0.5) + rng.logistic(size=20_000)
    common, whole, rare = (
        PCFS().fit(X, y).sensitivity().iloc[0] for y in (score > 0, score, score > 3)
    )
    assert common.e_value == pytest.approx(whole.e_value, rel=0.05)
    root = rare.ratio**0.5
    assert rare.e_value == pytest.approx(root + np.sqrt(root * (root - 1)))


def test_an_effect_that_nothing_could_check_is_not_called_the_populations(study):
    selector = PCFS().fit(*study, population=Population(label_mean=0.3))
    assert set(selector.corrections().effect_in) == {"sample", "not corrected"}


def test_a_bare_share_is_of_yes_in_any_order_of_the_classes(study):
    y = pd.Categorical(np.where(study[1], "yes", "no"), ["yes", "no"])
    (mean,) = (
        PCFS()
        .fit(study[0], y, population=Population(label_mean=0.12))
        .population_mean()
        .to_dict("records")
    )
    assert (mean["class"], mean["estimate"]) == ("no", pytest.approx(0.88))


def test_named_classes_reach_resamples_comparisons_and_sparse_tables(study, population):
    X, y = study[0][:900], np.where(study[1][:900], "ill", "well")
    known = Population(label_mean={"ill": 0.3}, label_means={"x0 > 0": {"ill": 0.5}})
    selector = PCFS().fit(sparse.csr_array(X.drop(columns="ward")), y, population=known)
    assert np.average(y == "ill", weights=selector.sample_weight_) == pytest.approx(0.3, abs=1e-4)
    assert pickle.loads(pickle.dumps(selector)).population_mean().equals(selector.population_mean())
    known = Population(label_mean={"ill": 0.3})
    assert stability_selection(PCFS(), X, y, population=known, n_resamples=2).frequency["dose"] == 1
    X, y, _ = town(1500, 0, "quantity")
    rows = picked(X, y, 2 + 0 * y)
    scores = compare(X[rows], y[rows], population=Population(label_mean=y.mean()), n_folds=2)
    assert (
        scores.attrs["weighted"] and scores["mean"]["PCFS"] > scores["mean"]["all columns"] + 0.03
    )


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("seed", [1, 3])
def test_a_tie_that_could_be_on_either_of_two_columns_is_not_guessed(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12_000, 4))
    y = X[:, 0] + rng.logistic(size=len(X)) > 0
    taken = (rng.logistic(size=len(X)) < 0.72 * X[:, 1] * (2 * y - 1)) & (np.arange(len(X)) < 5000)
    selector = PCFS(screen=False).fit(X[taken], y[taken], population=X[5000:8000])
    assert selector.support_[0] and selector.summary().verdict.iloc[0] not in ("tied", "corrected")
    assert "would explain the rows as well" in selector.population_note_ + selector.screen_note_
