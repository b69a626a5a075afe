"""`coefficients()` against statsmodels, and against the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pcfs_nb import PCFS
from pcfs_nb.core.errors import InputError, PCFSWarning

N = 4000


@pytest.fixture(scope="module")
def study():
    rng, clinic = np.random.default_rng(0), np.arange(N) // 8
    X = pd.DataFrame(
        {
            "grams": rng.normal(70_000, 9000, N),
            "beds": rng.normal(200, 40, N // 8)[clinic],
            "sex": rng.choice(["f", "m"], N),
            "ward": rng.choice(["lung", "heart", "skin"], N, p=[0.5, 0.3, 0.2]),
            "dose": rng.choice([10, 30], N),
            "noise": rng.normal(size=N),
        }
    )
    design = (
        X[["grams", "beds"]]
        .assign(
            **{
                "sex = m": X.sex == "m",
                "ward = heart": X.ward == "heart",
                "ward = skin": X.ward == "skin",
            },
            dose=X.dose,
        )
        .astype(float)
    )
    score = (design - design.mean()) @ [1e-4, 0.025, 1, 1.2, -1, 0.05] + rng.normal(size=N // 8)[
        clinic
    ]
    return X, design, score + rng.logistic(size=N), rng.uniform(1, 5, N), clinic


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning")
@pytest.mark.filterwarnings("ignore:Rows repeat")
@pytest.mark.parametrize("classes", [True, False], ids=["classes", "quantity"])
@pytest.mark.parametrize("weighted", [False, True], ids=["equal", "weighted"])
@pytest.mark.parametrize("clustered", [False, True], ids=["rows", "clusters"])
def test_estimates_and_intervals_are_those_of_statsmodels(study, classes, weighted, clustered):
    X, design, latent, weights, clinic = study
    y, weights = (latent > 0).astype(int) if classes else 40 * latent, weights if weighted else None
    ours = (
        PCFS(screen=False, random_state=0)
        .fit(X, y, weights, groups=clinic if clustered else None)
        .coefficients()
    )
    family = sm.families.Binomial() if classes else sm.families.Gaussian()
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": clinic if clustered else np.arange(N)}}
    model = sm.GLM(y, sm.add_constant(design), family, var_weights=weights)
    theirs = model.fit(**(robust if weighted or clustered or not classes else {}))

    assert ours.term.tolist() == list(design)
    assert ours.reference.fillna("").tolist() == ["", "", "f", "lung", "lung", ""]
    np.testing.assert_allclose(ours.coefficient, theirs.params[1:], rtol=0.005)
    np.testing.assert_allclose((ours.upper - ours.lower) / 3.92, theirs.bse[1:], rtol=0.02)
    if classes:
        np.testing.assert_allclose(ours.odds_ratio, np.exp(theirs.params[1:]), rtol=0.005)
    assert ("odds_ratio" in ours) == classes


def test_several_classes_are_compared_with_the_first(study):
    X, design, latent, *_ = study
    y = pd.cut(latent, [-np.inf, -1, 1, np.inf], labels=["a", "b", "c"]).astype(str)
    ours = (
        PCFS(screen=False, random_state=0).fit(X.drop(columns="beds"), y).coefficients(shrink=False)
    )
    theirs = sm.MNLogit(y, sm.add_constant(design.drop(columns="beds"))).fit(disp=False)
    assert ours["class"].tolist() == ["b"] * 5 + ["c"] * 5
    np.testing.assert_allclose(ours.coefficient, theirs.params[1:].T.to_numpy().ravel(), rtol=0.01)
    np.testing.assert_allclose(
        np.log(ours.p_value), np.log(theirs.pvalues[1:].T.to_numpy().ravel()), rtol=0.02
    )


def test_a_large_table_gives_the_same_in_blocks(study):
    X, _, latent, weights, clinic = study
    whole, blocks = (
        PCFS(screen=False, memory_budget=budget)
        .fit(X, latent > 0, weights, groups=clinic)
        .coefficients()
        for budget in (None, "10.5MB")
    )
    pd.testing.assert_frame_equal(
        whole.drop(columns="p_value"), blocks.drop(columns="p_value"), rtol=2e-3
    )


def test_a_weak_column_says_how_large_its_effect_could_be(study):
    X, design, latent, *_ = study
    evidence = PCFS(screen=False).fit(X, 40 * latent).summary().evidence["noise"]
    fit = sm.OLS(40 * latent, sm.add_constant(design.assign(noise=X.noise))).fit()
    expected = 2 * X.noise.std() * fit.conf_int().loc["noise"].abs().max()
    assert float(evidence.split("up to ")[1]) == pytest.approx(expected, rel=0.05)


def test_a_gap_is_compared_with_the_median(study):
    X, _, latent, *_ = study
    gaps = np.arange(N) % 5 == 0
    table = (
        PCFS(screen=False).fit(X[["grams"]].mask(gaps[:, None]), latent + 3 * gaps).coefficients()
    )
    assert table.term.tolist() == ["grams", "grams is missing"]
    assert float(table.reference[1]) == pytest.approx(70_000, rel=0.01)
    assert table.lower[1] < 3 < table.upper[1]


@pytest.mark.filterwarnings("ignore:No column was selected")
@pytest.mark.slow
def test_few_events_are_warned_of_and_the_winners_curse_is_reduced():
    plain, shrunk = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.random((400, 4)) < 0.3
        y = -3.25 + np.log(2.5) * X[:, 0] + rng.logistic(size=400) > 0
        with pytest.warns(PCFSWarning, match="Few events"):
            selector = PCFS(threshold="significant").fit(X, y)
        if selector.support_[0]:
            plain.append(selector.coefficients(shrink=False).odds_ratio[0])
            shrunk.append(selector.coefficients().odds_ratio[0])
            assert np.exp(selector.effects_[0]) == pytest.approx(shrunk[-1])
    assert len(plain) > 10 and np.median(plain) > 3.5 and 2 < np.median(shrunk) < 3.2


def test_a_label_that_a_column_decides_has_finite_limits():
    X = np.random.default_rng(0).integers(2, size=(300, 3))
    table = PCFS(screen=False, random_state=0).fit(X, X[:, 1]).coefficients()
    assert table.term.tolist() == ["x1"] and 3 < table.lower[0] < table.upper[0] < 30


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
def test_nothing_kept_is_an_empty_table_and_too_much_is_refused():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 60)), rng.normal(size=40)
    assert PCFS(random_state=0).fit(X, y).coefficients().shape == (0, 8)
    with pytest.raises(InputError, match="max_features"):
        PCFS(min_features=50).fit(X, y).coefficients()
