"""Curves, pairs, wild values, twins, leaks, order and error rates."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from pcfs_nb import PCFS, PCFSClassifier, PCFSRegressor
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.reporting.plots import plot_curve
from pcfs_nb.selection.predictors import load_model


def table(n=2000, p=8, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("c"), rng


def kept(selector):
    return set(selector.get_feature_names_out())


SHAPES = {
    "U": lambda x: 0.6 * x**2 - 0.6,
    "threshold": lambda x: 2.5 * (x > 1),
    "cycle": lambda x: np.cos(4 * x),
}


@pytest.mark.parametrize("shape", [lambda x: 0.7 * x**2, lambda x: 1.5 * abs(x)], ids=["U", "V"])
def test_the_intervals_of_a_curve_hold_the_true_curve(shape):
    held = []
    for seed in range(30):  # A curve's points hit or miss together, so it takes many curves.
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 3))
        y = shape(X[:, 0]) + X[:, 1] + rng.logistic(size=3000) > 1
        curve = PCFS(screen=False).fit(X, y).curve("x0").query("0.2 < abs(value) < 2")
        truth = shape(curve.value) - shape(np.median(X[:, 0]))
        held.append(truth.between(curve.lower, curve.upper).mean())
    assert np.mean(held) > 0.88


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_curved_cause_is_found_and_its_shape_is_right(shape):
    X, rng = table()
    X["c0"] = 50 + 10 * (x := X.c0)
    selector = PCFS().fit(X, shape(x) + X.c1 + rng.normal(size=len(X)))
    assert kept(selector) == {"c0", "c1"} and selector.curves_ == ["c0"]
    curve = selector.curve("c0").query("32 < value < 68")
    assert np.corrcoef(curve.effect, shape((curve.value - 50) / 10))[0, 1] > 0.93
    assert (curve.lower <= curve.effect).all() and (curve.effect <= curve.upper).all()
    assert selector.coefficients().query("column == 'c1'").coefficient.item() == pytest.approx(
        1, abs=0.07
    )
    assert "curve" in selector.summary().evidence["c0"]
    assert plot_curve(selector, "c0").get_xlabel() == "c0"
    with pytest.raises(InputError, match=r"No curve was found for 'c1'.*c0"):
        selector.curve("c1")


def test_a_curve_is_found_among_three_classes():
    X, rng = table()
    y = (np.c_[X.c0**2, X.c1, -X.c1] + rng.gumbel(size=(len(X), 3))).argmax(1)
    selector = PCFS().fit(X, y)
    assert selector.curves_ == ["c0"] and len(plot_curve(selector, "c0").get_legend().texts) == 2
    assert (selector.curve("c0").query("abs(value) > 1.5").effect < -1).all()


@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_array])
def test_an_exclusive_or_is_found_among_100_columns(form):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 100)) < 0.5
    y = 1.5 * (X[:, 17] ^ X[:, 83]) + rng.logistic(size=2000) > 0.75
    selector = PCFS().fit(form(X), y)
    assert selector.get_support(indices=True).tolist() == [17, 83] and len(selector.pairs_) == 1
    product = selector.coefficients().iloc[-1]
    assert "×" in product.term and product.lower < -3 < product.upper
    assert "only among" not in selector.guarantee_


def test_a_wide_table_says_which_pairs_were_sought():
    X, rng = table(600, 130)
    selector = PCFS().fit(X, X.c0 + X.c1 + X.c0 * X.c1 + rng.normal(size=600))
    assert selector.pairs_ == [("c0", "c1")] and "100 of 130 columns" in selector.guarantee_


def test_curves_and_pairs_can_be_turned_off():
    X, rng = table()
    y = X.c0**2 + X.c1 * X.c2 + X.c3 + rng.logistic(size=len(X)) > 1
    assert kept(PCFS(curves=False).fit(X, y)) == {"c1", "c2", "c3"}
    assert kept(PCFS(pairs=False).fit(X, y)) == {"c0", "c3"}
    assert kept(PCFS(max_features=1).fit(X, y)) == {"c0"}


def test_predictors_use_and_save_the_shapes(tmp_path):
    X, rng = table(3000)
    X["kind"] = rng.choice(list("abc"), 3000)
    y = X.c0**2 + X.c1 * (X.kind == "b") * 2 + X.c2 + 0.5 * rng.normal(size=3000)
    X.loc[::50, "c2"] = -999
    with pytest.warns(PCFSWarning, match="-999"):
        model = PCFSRegressor(random_state=0).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.92
    path = model.save(tmp_path / "model.json")
    assert len(json.loads(path.read_text())["shapes"]) == 2
    for opened in (load_model(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(opened.predict(X), model.predict(X), atol=1e-9)
    assert model.predict(X[:0]).shape == (0,)


def test_a_curved_cause_is_not_called_unstable_when_sites_see_different_parts_of_it():
    X, rng = table(3000, 5)
    site = np.arange(3000) % 3
    X["c0"] = 0.6 * X.c0 + site - 1
    y = X.c0**2 + X.c1 - X.c2 + rng.normal(size=3000)
    verdicts = PCFS().fit(X, y, environments=site).summary().verdict
    assert verdicts[:3].isin(["stable", "unverified"]).all()


@pytest.mark.parametrize(
    ("rows", "value", "named"),
    [
        (1, 9999, "9999 in 1 "),
        (200, -999, "-999 in 200 "),
        (300, 0, "0 in 300 "),
        (3, 1e30, "above 178 in 3 "),
    ],
)
def test_a_wild_value_is_named_and_leaves_the_slope_alone(rows, value, named):
    X, rng = table()
    y = X.c0 + X.c1 + rng.logistic(size=len(X)) > 0
    X["c0"] = (60 + 10 * X.c0).round()
    X.loc[: rows - 1, "c0"] = value
    with pytest.warns(PCFSWarning, match=f"'c0' .{named}"):
        selector = PCFS().fit(X, y)
    assert selector.coefficients().iloc[0].coefficient == pytest.approx(0.1, abs=0.02)
    assert kept(selector) == {"c0", "c1"} and not selector.curves_


def test_a_real_outlier_does_not_bend_a_straight_effect():
    X, rng = table(500, 3)
    X.loc[:1, "c0"] = 40, 90
    with pytest.warns(PCFSWarning, match="above 11.8 in 2 "):
        found = PCFS().fit(X, 2 * X.c0 + 5 * rng.normal(size=500)).coefficients(shrink=False)
    assert ((found.lower < 2) & (found.upper > 2)).tolist() == [True, True]


def test_heavy_skew_does_not_hide_a_cause():
    X, rng = table()
    y = 0.6 * X.c0 + X.c1 + rng.logistic(size=len(X)) > 0
    assert kept(PCFS().fit(X.assign(c0=np.exp(4 * X.c0)), y)) == {"c0", "c1"}


def test_ranks_are_used_and_a_counter_is_not_dropped_in_silence():
    X, rng = table()
    y = X.c0 + rng.logistic(size=len(X)) > 0
    with pytest.warns(PCFSWarning, match="set aside: 'line'"):
        selector = PCFS().fit(X.assign(c0=X.c0.rank().astype(int), line=range(len(X))), y)
    assert kept(selector) == {"c0"}


def test_twins_are_redundant_and_name_what_they_repeat():
    X, rng = table()
    y = X.c0 + X.c1**2 + X.c2 + rng.logistic(size=len(X)) > 1
    X = X.assign(rest=100 - X.c0, rough=(2 * X.c1).round(), band=pd.qcut(X.c2, 4).astype(str))
    selector = PCFS().fit(X, y)
    (bent,) = selector.curves_
    (other,) = {"c1", "rough"} - {bent}
    assert selector.twins_ == {"rest": ["c0"], other: [bent], "band": ["c2"]}
    assert bent == "c1" or "c1" in selector.alternatives_[bent]
    summary = selector.summary()
    assert (summary.verdict[list(selector.twins_)] == "redundant").all()
    assert "'c2'" in summary.evidence["band"] and summary.verdict["c5"] == "weak"


def test_leaks_are_named_and_a_strong_cause_is_not():
    X, rng = table()
    score = 3 * X.c0 + rng.logistic(size=len(X))
    y = score > 2
    X = X.assign(salary=np.exp(score / 3), since=X.c1.where(y & (X.c2 < 0.5)))
    with pytest.warns(PCFSWarning, match="Possible leak: 'salary'.*'since' .whether it is missing"):
        assert PCFSClassifier().fit(X, y).selector_.leaks_ == ["salary", "since"]
    with pytest.warns(PCFSWarning, match="the label decides it"):
        assert PCFS().fit(X[["c1", "c2"]].assign(high=y), score).leaks_ == ["high"]


def test_order_units_and_seed_leave_the_selection_alone():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    answers = set()
    for seed in range(4):
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(y))
        changed = X.iloc[rows, rng.permutation(30)] * rng.lognormal(0, 3, 30)
        answers.add(frozenset(kept(PCFS(random_state=seed).fit(changed, y[rows]))))
    assert len(answers) == 1 and len(answers.pop()) > 1


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("settings", [{"n_steps": 41}, {"moment": 2}])
def test_weights_that_go_unused_change_nothing(settings):
    X, y = load_breast_cancer(return_X_y=True)
    default, other = PCFS().fit(X, y), PCFS(**settings).fit(X, y)
    assert not default.weights_used_
    pd.testing.assert_frame_equal(default.summary(), other.summary())


def test_fdr_finds_more_and_states_its_promise():
    X, rng = table(500, 40)
    y = 0.16 * X.iloc[:, :20].sum(axis=1) + rng.normal(size=500)
    strict, loose = PCFS(threshold="significant").fit(X, y), PCFS(fdr=0.1).fit(X, y)
    assert kept(strict) < kept(loose) and loose.support_[20:].sum() <= 0.15 * loose.support_.sum()
    assert "5%" in strict.guarantee_ and "10%" in loose.guarantee_


@pytest.mark.parametrize("settings", [{"fdr": 0}, {"fdr": 10}, {"fdr": 0.1, "penalty": "cv"}])
def test_a_wrong_fdr_is_refused(settings):
    with pytest.raises(InputError, match="fdr"):
        PCFS(**settings).fit(np.eye(4), [0, 1, 0, 1])


@pytest.mark.slow
def test_skew_rare_events_and_uneven_noise_make_no_shapes():
    found = 0
    for seed in range(6):
        X, rng = table(1500, 12, seed)
        X.iloc[:, 4:8], X.iloc[:, 8:] = np.exp(X.iloc[:, 4:8]), 1.0 * (X.iloc[:, 8:] > 2)
        rare = X.c0 + rng.logistic(size=1500) > 3.5
        uneven = X.c0 + X.c4 + X.c4 * rng.standard_t(4, size=1500)
        found += sum(len(s.curves_ + s.pairs_) for s in (PCFS().fit(X, y) for y in (rare, uneven)))
    assert found == 0


def test_a_perfect_leak_is_not_mistaken_for_repeated_rows():
    rng = np.random.default_rng(0)
    ward = rng.integers(13, size=1500)
    y = rng.random(1500) < 0.15 + 0.6 * (ward % 2)
    selector = PCFS().fit(
        pd.DataFrame({"ward_id": ward, "outcome": np.where(y, "died", "home")}), y
    )
    assert selector.leaks_ == ["outcome"] and "Rows repeat" not in str(selector.warnings_)


def test_the_luck_of_undeclared_classes_is_not_taken_for_shapes():
    found = 0
    for seed in range(4):
        rng, room = np.random.default_rng(seed), np.arange(3000) // 20
        X = pd.DataFrame({"years": rng.integers(25, size=150)[room], "age": rng.normal(size=3000)})
        for name in ("size", "degree", "rung"):
            X[name] = rng.choice(list("abc"), 150)[room]
        selector = PCFS().fit(X, X.age + 0.6 * rng.normal(size=150)[room] + rng.normal(size=3000))
        found += len(selector.curves_ + selector.pairs_)
    assert found <= 1


def test_a_saved_model_falls_back_on_straight_lines_as_the_fitted_one_does(tmp_path):
    X, rng = table(800, 3)
    model = PCFSRegressor(random_state=0).fit(X, X.iloc[:, 0] * X.iloc[:, 1] + rng.normal(size=800))
    saved, far = load_model(model.save(tmp_path / "model.json")), 0 * X[:1] + 30
    assert np.array_equal(saved.predict(3 * X), model.predict(3 * X))
    assert abs(saved.predict(far)[0]) < 10 and saved.predict(far / 30)[0] > 0.7
