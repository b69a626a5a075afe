"""PNSFilter against simulated models whose true PN, PS and PNS are known, and as an estimator."""

import pickle
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pcfs_nb import PNSFilter, pns_bounds
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.data.reading import read_table, split_target
from pcfs_nb.reporting.pns_report import write_pns_report

pytestmark = pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")


def fit(X, y, **options):
    return PNSFilter(**{"random_state": 0, **options}).fit(X, y)


def kept(selector):
    return selector.get_feature_names_out().tolist()


def confounded(effect, *, monotonic=True, n=20_000, seed=0):
    """A table, its label, and each row's outcome with `x` and without."""
    rng = np.random.default_rng(seed)
    level, flag = rng.normal(size=n), rng.random(n) < 0.4
    background = 1.5 * level + 2 * flag - 1
    x, idle = rng.random((2, n)) < expit(background)
    luck = rng.random((2, n))
    with_x = luck[0] < expit(background + effect)
    without = luck[0 if monotonic else 1] < expit(background)
    X = pd.DataFrame({"x": x, "level": level, "flag": flag, "idle": idle})
    return X, np.where(x, with_x, without), with_x, without


def true_values(x, with_x, without):
    caused = with_x & ~without
    return {
        "pn": caused[x & with_x].mean(),
        "ps": caused[~x & ~without].mean(),
        "pns": caused.mean(),
    }


def coins(n=600, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.random((n, p)) < 0.3).astype(float)
    return X, rng.random(n) < expit(3 * X[:, 0] - 2 * X[:, 1])


@pytest.mark.parametrize("effect", [1.0, -1.0])
def test_lower_bounds_are_the_true_values_of_a_monotonic_confounded_model(effect):
    errors = []
    for seed in range(6):
        X, y, with_x, without = confounded(effect, seed=seed)
        x = X["x"].to_numpy()
        if effect < 0:
            x, with_x, without = ~x, without, with_x
        true, summary = true_values(x, with_x, without), fit(X, y, n_permutations=19).summary()
        row = summary.loc["x"]
        errors.append([row[f"{measure}_lower"] - value for measure, value in true.items()])
        assert row["condition"] == f"= {effect > 0}" and row["selected"]
        assert (
            summary.loc["idle", "pns_lower"] < 0.02 < 0.2 < abs(summary.loc["idle", "unadjusted"])
        )
        assert row["unadjusted"] == pytest.approx(y[x].mean() - y[~x].mean())
        assert abs(pns_bounds(y[x].mean(), y[~x].mean()).pns.lower - true["pns"]) > 0.1
    assert np.abs(np.mean(errors, axis=0)).max() < 0.015 and np.abs(errors).max() < 0.05


def test_bounds_hold_without_monotonicity_where_the_raw_bounds_miss():
    X, y, with_x, without = confounded(1.0, monotonic=False)
    x = X["x"].to_numpy()
    true, row = true_values(x, with_x, without), fit(X, y, n_permutations=39).summary().loc["x"]
    for measure, value in true.items():
        assert row[f"{measure}_lower"] + 0.02 < value < row[f"{measure}_upper"]
    assert pns_bounds(y[x].mean(), y[~x].mean()).pns.lower > true["pns"] + 0.1


def test_a_continuous_column_is_scored_between_its_halves():
    rng = np.random.default_rng(0)
    dose, luck = rng.normal(size=(20_000, 1)), rng.random(20_000)
    high, low = np.abs(dose[:, 0]), -np.abs(rng.normal(size=20_000))
    true = np.mean((luck < expit(high)) & ~(luck < expit(low)))
    selector = fit(dose, luck < expit(dose[:, 0]), n_permutations=19)
    assert selector.scores_[0] == pytest.approx(true, abs=0.02)


def test_necessity_and_sufficiency_rank_differently():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((5000, 2)) < [0.9, 0.1], columns=["oxygen", "petrol"])
    y = X["oxygen"] & (X["petrol"] | (rng.random(5000) < 0.3))
    assert kept(fit(X, y, k=1, measure="pn")) == ["oxygen"]
    assert kept(fit(X, y, k=1, measure="ps")) == ["petrol"]


@pytest.mark.parametrize(
    ("n", "p", "shares"), [(200, 8, [0.5, 0.5]), (25, 30, [0.8, 0.2]), (150, 6, [0.8, 0.15, 0.05])]
)
@pytest.mark.slow
def test_pure_noise_is_kept_no_more_often_than_alpha(n, p, shares):
    runs = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = (rng.random((n, p)) < np.linspace(0.03, 0.5, p)) * 1.0
        X[:, -1] = rng.standard_cauchy(n)
        y = rng.choice(len(shares), n, p=shares)
        runs.append(fit(X, y, alpha=0.1, n_permutations=19, random_state=rng).support_.any())
    assert sum(runs) <= 12  # 60 draws at 10% exceed 12 about once in 200 times


def test_a_mixed_table_is_reported_in_its_own_terms():
    rng = np.random.default_rng(0)
    n = 3000
    age, city = rng.integers(20, 81, n), rng.choice(["Oslo", "Lima", "Pune"], n, p=[0.5, 0.3, 0.2])
    smokes, untested = rng.random((2, n)) < 0.3
    X = pd.DataFrame(
        {
            "id": range(n),
            "age": pd.Series(age, dtype="Int64").mask(rng.random(n) < 0.1),
            "city": pd.Categorical(city),
            "smokes": np.where(smokes, "yes", "no"),
            "abstains": ~smokes,
            "test": np.where(untested, np.nan, rng.normal(size=n)),
            "colour": rng.choice(["red", "blue", "green", None], n),
            "country": "NO",
        }
    )
    chance = expit((age - 50) / 15 + 1.5 * (city == "Oslo") - 1.5 * smokes + 1.5 * untested)
    y = np.where(rng.random(n) < chance, "well", "sick")
    selector = fit(X, y).set_output(transform="pandas")
    summary = selector.summary()
    assert summary.loc[summary["selected"], "condition"].to_dict() == {
        "age": f"> {X['age'].median():.0f}",
        "city": "= Oslo",
        "smokes": "= no",
        "test": "missing",
    }
    assert set(summary["outcome"].dropna()) == {"well"}
    unused = summary.loc[["id", "abstains", "country"]]
    assert unused["kind"].tolist() == ["identifier", "duplicate", "constant"]
    assert unused["pns_lower"].isna().all() and "smokes" in unused.loc["abstains", "reason"]
    pd.testing.assert_frame_equal(selector.transform(X), X[["age", "city", "smokes", "test"]])

    sick = fit(X, y, outcome="sick").summary()
    assert sick.loc["smokes", "condition"] == "= yes"
    assert sick.loc["smokes", "pns_lower"] == pytest.approx(summary.loc["smokes", "pns_lower"])


def test_each_column_is_scored_on_the_class_that_it_affects():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3)) < 0.5
    y = np.where(rng.random(2000) < 0.1 + 0.5 * X[:, 0], 7, rng.choice([8, 9], 2000))
    y = np.where((y == 8) & X[:, 1] & (rng.random(2000) < 0.6), 9, y)
    selector = fit(X, y)
    assert kept(selector) == ["x0", "x1"]
    assert selector.summary().loc["x0", "outcome"] == 7
    assert selector.scores_[0] == pytest.approx(0.5, abs=0.05)
    assert kept(fit(X, y, outcome=7)) == ["x0"]


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_dense_result(container):
    X, y = coins()
    X[:, 0] *= np.random.default_rng(1).integers(1, 4, len(X))
    ours, expected = fit(container(X), y), fit(X, y)
    assert kept(expected) == ["x0", "x1"] and sparse.issparse(ours.transform(container(X)))
    pd.testing.assert_frame_equal(ours.summary(), expected.summary(), atol=0.011)


def test_a_wide_sparse_table_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 300), density=0.01, format="csr", rng=rng) > 0
    y = rng.random(20_000) < 0.2 + 0.6 * (X[:, [0, 1]].sum(axis=1) > 0)
    tracemalloc.start()
    try:
        selector = fit(X, y, n_permutations=19)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert kept(selector) == ["x0", "x1"] and peak < 4 * 20_000 * 300


def test_units_do_not_matter():
    X, y, *_ = confounded(1.0, n=1000)
    rescaled = X.assign(level=X["level"] * 1e6 + 5e7)
    np.testing.assert_allclose(fit(rescaled, y).scores_, fit(X, y).scores_, atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_an_outcome_model_finds_columns_that_act_only_together(container):
    rng = np.random.default_rng(0)
    X = rng.random((800, 4)) < 0.5
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(800) < 0.05)
    tree = DecisionTreeClassifier(min_samples_leaf=10)
    selector = fit(container(X), y, outcome_model=tree, n_permutations=19)
    assert kept(selector) == ["x0", "x1"] and kept(fit(X, y)) == []
    assert selector.scores_[:2] == pytest.approx([0.45, 0.45], abs=0.05)
    assert not hasattr(tree, "tree_") and tree.random_state is None


def test_an_outcome_model_copes_with_a_class_of_one_row():
    X, y = coins(200, 3)
    y = np.r_[2, y[1:]]
    selector = fit(X, y, outcome_model=LogisticRegression(), k=1, n_permutations=1)
    assert kept(selector) == ["x0"]


def test_k_and_threshold_follow_the_scores():
    X, y = coins()
    top = fit(X, y, k=3)
    assert top.ranking_[:2].tolist() == [1, 2] and top.support_.sum() == 3
    assert top.scores_[top.support_].min() >= top.scores_[~top.support_].max()
    assert kept(fit(X, y, threshold=top.scores_[:2].mean())) == ["x0"]


def test_a_lucky_rare_level_does_not_outrank_a_real_effect():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice(45, 2000).astype(str), "cause": rng.random(2000) < 0.5})
    X["shop"] = "shop " + X["shop"]
    selector = fit(X, rng.random(2000) < 0.4 + 0.11 * X["cause"], k=1)
    assert selector.scores_[0] > selector.scores_[1] and kept(selector) == ["cause"]


def three_causes(seed=0, n=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("c")
    y = X.c0 - 1.5 * X.c1 + 1.2 * X.c2 + rng.logistic(size=n) > 0
    return X.assign(c0=(50 + 10 * X.c0).round()), y, rng


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda x, u: x.mask(x.index == 0, 9999), "'c0' (9999 in 1 row(s))"),
        (lambda x, u: x.mask(u < 0.3, -1), "'c0' (-1 in "),
        (lambda x, u: x.mask(u < 0.6, 999), "'c0' (999 in "),
        (lambda x, u: x.mask(u < 0.05, 100 * x), ""),
        (lambda x, u: np.exp(0.3 * x), ""),
    ],
)
def test_wild_values_hide_no_cause_and_are_named(damage, named):
    X, y, rng = three_causes()
    clean, selector = fit(X, y), fit(X.assign(c0=damage(X.c0, rng.random(len(X)))), y)
    assert kept(selector) == ["c0", "c1", "c2"] and not clean.warnings_
    assert selector.scores_[0] == pytest.approx(clean.scores_[0], abs=0.06)
    assert named in " ".join(selector.warnings_)


def test_a_column_of_ranks_is_used_however_the_rows_are_sorted():
    X, y, _ = three_causes()
    X["c1"] = X["c1"].rank().astype(int)
    assert "c1" in kept(fit(X, y))
    X = X.sort_values("c1")
    assert "c1" in kept(fit(X, y[X.index]))


@pytest.mark.parametrize("seed", range(3))
def test_one_of_kilograms_and_pounds_is_kept_and_the_other_says_why(seed):
    X, y, _ = three_causes(seed)
    summary = fit(X.assign(lb=(2.2046 * X.c0).round()), y).summary().loc[["c0", "lb"]]
    (winner,) = summary.index[summary["selected"]]
    assert summary["reason"].drop(winner).tolist() == [f"it repeats {winner!r}"]
    assert summary.loc[winner, "pns_lower"] == pytest.approx(fit(X, y).scores_[0], abs=0.02)


def test_each_cause_keeps_one_of_its_four_measurements():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 6)).repeat(4, axis=1) + 0.15 * rng.normal(size=(600, 24))
    y = 1.5 * X[:, :16:4].sum(axis=1) + rng.logistic(size=600) > 0
    assert fit(X, y).support_.reshape(6, 4).sum(axis=1).tolist() == [1, 1, 1, 1, 0, 0]


def test_breast_cancer_keeps_columns_that_predict_as_well_as_mutual_information_s():
    X, y = load_breast_cancer(return_X_y=True)
    ours = make_pipeline(PNSFilter(random_state=0), StandardScaler(), LogisticRegression())
    gains = []
    for train, test in KFold(4, shuffle=True, random_state=0).split(X):
        k = ours.fit(X[train], y[train])[0].support_.sum()
        best = SelectKBest(partial(mutual_info_classif, random_state=0), k=k)
        theirs = make_pipeline(best, StandardScaler(), LogisticRegression()).fit(X[train], y[train])
        gains.append(ours.score(X[test], y[test]) - theirs.score(X[test], y[test]))
        assert 1 <= k - len(ours[0].helpful_) <= 8 and k <= 15
    assert np.mean(gains) > -0.01


def test_columns_that_only_share_their_gaps_are_not_copies():
    X, y, rng = three_causes()
    X.loc[rng.random(len(X)) < 0.2, ["c0", "c3"]] = np.nan
    summary = fit(X, y).summary()
    assert summary.loc["c0", "selected"] and "repeats" not in summary.loc["c3", "reason"]
    gap_matters = fit(
        X, np.where(X.c0.isna(), rng.random(len(X)) < 0.95, X.c1 + rng.logistic(size=len(X)) > 1)
    )
    assert gap_matters.support_[[0, 3]].any()


def test_a_significant_column_can_be_too_small_to_keep():
    rng = np.random.default_rng(0)
    X = rng.random((40_000, 2)) < 0.5
    y = rng.random(40_000) < 0.2 + X @ [0.4, 0.025]
    selector = fit(X, y, n_permutations=39)
    assert kept(selector) == ["x0"] and "too small" in selector.summary().loc["x1", "reason"]
    assert kept(fit(X, y, n_permutations=39, min_size=0)) == ["x0", "x1"]


def test_a_few_rows_make_no_condition():
    X, y = coins()
    X = np.c_[X, y & (y.cumsum() <= 3)]
    summary = fit(X, y).summary()
    assert summary.loc["x6", "reason"].startswith("rare") and summary["n_rows"].min() >= 20
    assert fit(X, y, min_group_size=1).summary().loc["x6", "n_rows"] == 3


def test_real_tables_get_the_conditions_that_a_person_would_pick(data_dir):
    def analyse(file, target):
        return fit(*split_target(read_table(data_dir / "tables" / file), target))

    bank = analyse("bank-additional.csv", "y").summary()
    assert bank.loc["poutcome", ["selected", "condition"]].tolist() == [True, "= success"]
    heart = analyse("heart_disease_uci.csv", "num")
    assert "missing" not in heart.summary().loc["restecg", "condition"]
    assert "'chol' (0 in 172 row(s))" in " ".join(heart.warnings_)
    adult = kept(analyse("adult_train.csv", "income"))
    assert len(adult) <= 9 and "fnlwgt" not in adult and {"education", "education-num"} & {*adult}


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_filter_still_opens(version, tmp_path):
    path = Path(__file__).parent / f"formats/pns-filter-v{version}.pickle"
    selector, (X, y) = pickle.loads(path.read_bytes()), coins()
    np.testing.assert_array_equal(selector.transform(X), X[:, :2])
    assert selector.summary().loc["x1", "condition"] == "= 0" and "PNSFilter" in repr(selector)
    assert "Kept 2 of 6" in write_pns_report(selector, tmp_path / "old.html").read_text()
    assert kept(selector.fit(X, y)) == ["x0", "x1"]


def test_a_small_alpha_gets_enough_shuffles():
    assert kept(fit(*coins(), alpha=0.001)) == ["x0", "x1"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda X: X[:, 2:], {}, "Raise alpha, or set k"),
        (lambda X: X, {"threshold": 0.99}, "Lower threshold"),
        (lambda X: X, {"k": 7}, "only 6 column"),
        (lambda X: 0 * X, {}, "No column could be used"),
        (lambda X: np.c_[X, X[:, 0] + X[:, 1]], {"k": 2}, "almost determine 'x0', 'x1', 'x6'"),
    ],
)
def test_a_doubtful_result_warns(change, options, message):
    X, y = coins()
    with pytest.warns(PCFSWarning, match=message) as caught:
        selector = fit(change(X), y, **options)
    assert selector.warnings_ == [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "PNS-FI"}, "measure must be"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"threshold": 5}, "threshold must be"),
        ({"threshold": "mean"}, "threshold must be"),
        ({"k": 2, "threshold": 0.1}, "only one"),
        ({"alpha": 0}, "alpha must be"),
        ({"min_size": 5}, "min_size must be"),
        ({"min_group_size": 0}, "min_group_size must be"),
        ({"n_permutations": 10}, "at least 19"),
        ({"outcome": "yes"}, "Choose from False, True"),
        ({"outcome_model": LinearSVC()}, "predict_proba"),
        ({"outcome_model": LogisticRegression}, "predict_proba"),
        ({"random_state": "seed"}, "cannot seed"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(*coins(), **options)


@pytest.mark.parametrize("model", [None, RandomForestClassifier(2)])
def test_a_seed_fixes_the_result_and_global_state_is_left_alone(model):
    X, y = coins(200, 3)
    options = {"outcome_model": model, "k": 1, "n_permutations": 2}
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    fit(X, y, random_state=None, **options)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    pd.testing.assert_frame_equal(fit(X, y, **options).summary(), fit(X, y, **options).summary())


def test_it_can_be_tuned_in_a_pipeline_and_pickled():
    X, y = coins()
    pipeline = make_pipeline(PNSFilter(random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"pnsfilter__k": [1, 2]}, cv=3, scoring="neg_log_loss")
    restored = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert kept(restored.best_estimator_[0]) == ["x0", "x1"]
    np.testing.assert_array_equal(restored.predict_proba(X), search.predict_proba(X))


CELLS = [
    st.sampled_from([0.0, 1.0, np.nan]),
    st.sampled_from([-1e12, -1.5, 0.0, 0.0, 1e-9, 2.0, np.nan]),
    st.sampled_from(["a", "a", "b", "c", None]),
    st.sampled_from([True, False, None]),
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.data(), st.integers(2, 30))
def test_any_small_table_gives_ordered_bounds(data, n):
    kinds = data.draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    X = pd.DataFrame(
        {j: data.draw(st.lists(k, min_size=n, max_size=n)) for j, k in enumerate(kinds)}
    )
    y = [0, 1, *data.draw(st.lists(st.integers(0, 2), min_size=n - 2, max_size=n - 2))]
    summary = fit(X, y, n_permutations=19).summary()
    usable = summary[summary["kind"].isin(["binary", "continuous", "categorical"])]
    assert usable["p_value"].between(0.05, 1).all()
    for measure in ("pn", "ps", "pns"):
        assert usable[f"{measure}_lower"].between(0, usable[f"{measure}_upper"]).all()


@parametrize_with_checks([PNSFilter()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)
