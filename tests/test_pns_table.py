"""pns_table against simulations with known potential outcomes, and the conditions that it reads."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from scipy.special import expit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from pcfs_nb import PNSFilter, pns_bounds, pns_table
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.data._conditions import read_condition
from pcfs_nb.reporting.pns_report import plot_bounds

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
MEASURES = ["pn", "ps", "pns"]


def world(common=lambda a, b: a + b, *, n=10_000, effect=1.0, monotonic=True, above=np.inf, seed=0):
    """A table, its label, and the true PN, PS and PNS of its column x."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=n), rng.choice([-0.5, 0.5], n)
    x, luck = (rng.random(n) < expit(common(a, b))) | (a > above), rng.random((2, n))
    with_x = luck[0] < expit(common(a, b) - 0.5 + effect)
    without = luck[0 if monotonic else 1] < expit(common(a, b) - 0.5)
    caused = with_x & ~without
    true = np.array([caused[x & with_x].mean(), caused[~x & ~without].mean(), caused.mean()])
    return pd.DataFrame({"x": x, "a": a, "b": b}), np.where(x, with_x, without), true


def ask(X, y, condition="x", **options):
    return pns_table(X, y, [condition], **options).iloc[0]


def ends(row, end):
    return row[[f"{name}_{end}" for name in MEASURES]].to_numpy(float)


@pytest.mark.parametrize(
    "common", [lambda a, b: a + b, lambda a, b: 0.7 * (a * a - 1), lambda a, b: 2 * a * b]
)
def test_lower_bounds_are_the_truth_where_the_raw_ones_miss(common):
    X, y, true = world(common)
    row = ask(X, y)
    assert ends(row, "lower") == pytest.approx(true, abs=0.04)
    assert row["adjusted_with"] - row["adjusted_without"] == pytest.approx(true[2], abs=0.03)
    assert (ends(ask(X, y, adjust_for=[]), "ci_low") > true + 0.05).all()


def test_the_upper_bound_is_the_truth_when_luck_is_reversed():
    rng = np.random.default_rng(0)
    a, luck = rng.normal(size=10_000), rng.random(10_000)
    x, with_x, without = rng.random(10_000) < expit(a), luck < expit(a + 1), 1 - luck < expit(a)
    caused = with_x & ~without
    true = [caused[x & with_x].mean(), caused[~x & ~without].mean(), caused.mean()]
    row = ask(pd.DataFrame({"x": x, "a": a}), np.where(x, with_x, without))
    assert ends(row, "upper") == pytest.approx(true, abs=0.03)


def test_with_no_adjustment_it_is_the_theorem_on_the_raw_rates():
    X, y, _ = world(n=500)
    row, rates = ask(X, y, adjust_for=[]), (y[X.x].mean(), y[~X.x].mean())
    assert row[["n_rows", "n_without"]].tolist() == [X.x.sum(), (~X.x).sum()]
    assert row.filter(regex="^(rate|adjusted)_with").tolist() == pytest.approx(rates * 2)
    assert row.filter(regex="lower|upper").tolist() == pytest.approx(np.ravel(pns_bounds(*rates)))


def test_the_condition_s_own_columns_are_not_held_fixed():
    X, y, _ = world(n=500)
    table = pns_table(X, y, ["x", "a > 0", "a > 0 and b > 0"], adjust_for=["A", "b"])
    assert table["adjusted_for"].tolist() == ["a, b", "b", ""]


def test_a_model_adjusts_for_what_the_default_misses():
    X, y, true = world(lambda a, b: 2 * b * np.sign(abs(a) - 0.7) + 0.3 * a)
    row = ask(X, y, model=DecisionTreeClassifier(min_samples_leaf=100))
    assert ends(row, "lower") == pytest.approx(true, abs=0.05)
    assert ask(X, y)["pn_lower"] > true[0] + 0.1


def test_weights_undo_sampling_on_the_outcome():
    X, y, true = world(n=25_000)
    chance = np.where(X.x & y, 0.8, 0.25)
    asked = np.random.default_rng(1).random(len(y)) < chance
    X, y, weights = X[asked], y[asked], 1 / chance[asked]
    assert ends(ask(X, y, sample_weight=weights), "lower") == pytest.approx(true, abs=0.05)
    assert ask(X, y)["pn_ci_low"] > true[0] + 0.1


def test_weights_have_no_scale_and_zero_leaves_a_row_out():
    X, y, _ = world(n=600)
    weights = 7.0 * (np.arange(600) < 400)
    pd.testing.assert_series_equal(ask(X, y, sample_weight=weights), ask(X[:400], y[:400]))


def test_repeating_each_subject_adds_no_certainty():
    X, y, _ = world(n=400)
    rows = np.arange(400).repeat(10)
    once = ask(X, y, adjust_for=[])
    grouped, naive = (ask(X.iloc[rows], y[rows], adjust_for=[], groups=g) for g in (rows, None))
    assert ends(grouped, "ci_low") == pytest.approx(ends(once, "ci_low"), abs=0.015)
    assert (ends(naive, "ci_low") > ends(once, "ci_low") + 0.05).all()


@pytest.mark.parametrize(("p1", "p0", "n"), [(0.5, 0.5, 30), (0.06, 0.01, 100), (0.7, 0.4, 200)])
def test_intervals_hold_the_truth_as_often_as_they_say(p1, p0, n):
    rng, x = np.random.default_rng(0), pd.DataFrame({"x": np.arange(2 * n) < n})
    labels = rng.random((80, 2 * n)) < np.where(x["x"], p1, p0)
    lows = np.array([ends(ask(x, y, confidence=0.8), "ci_low") for y in labels if y.any()])
    missed = (lows > [each.lower for each in pns_bounds(p1, p0)]).sum(axis=0)
    assert missed.max() <= 15  # 80 draws at 10% exceed 15 about once in 200 times
    assert missed.max() > 0 or p0 < 0.1


def test_poor_overlap_warns_and_widens_the_bounds():
    X, y, true = world(above=0.3, n=5000)
    with pytest.warns(PCFSWarning, match="Poor overlap for 'x'.* most in 'a'"):
        row = ask(X, y)
    assert row["comparable_with"] < 0.6 and row["pn_lower"] < true[0] - 0.05 < row["pn_upper"]


def test_a_copy_of_the_condition_leaves_no_answer():
    X, y, _ = world(n=600)
    with pytest.warns(PCFSWarning, match="most in 'price'"):
        row = ask(X.assign(price=10 * X.x + X.b), y)
    assert row[["pn_lower", "pn_upper"]].tolist() == [0, 1] and np.isnan(row["adjusted_with"])
    assert "cannot tell" in row["sentence"]


@pytest.mark.parametrize(
    ("effect", "words"),
    [(1.5, "between {:.0f} and {:.0f} would not"), (-1.5, "less likely"), (0, "cannot tell")],
)
def test_the_sentence_claims_what_the_table_shows(effect, words):
    X, y, _ = world(n=1500, effect=effect)
    row = ask(X, pd.Series(y * 1.0, name="won"))
    assert words.format(1000 * row["pn_ci_low"], 1000 * row["pn_ci_high"]) in row["sentence"]
    assert "won = 1" in row["sentence"] and "won = 1.0" not in row["sentence"]


@pytest.mark.parametrize(
    ("change", "condition", "options", "message"),
    [
        (lambda X: X.assign(x=X.index < 3), "x", {}, "only 3 independent"),
        (lambda X: X, "x", {"groups": np.arange(400) % 4}, "only 4 independent"),
        (lambda X: X.assign(a=X.a.mask(X.index < 9, 999)), "a > 0", {}, r"'a' \(999 in 9 row"),
        (lambda X: X.assign(id=range(400)), "x", {}, "not be held fixed: 'id'"),
        (lambda X: X.assign(shop=[f"s{i % 99}" for i in X.index]), "x", {}, "'shop' have rare"),
    ],
)
def test_a_doubtful_result_warns(change, condition, options, message):
    X, y, _ = world(n=400)
    with pytest.warns(PCFSWarning) as caught:
        table = pns_table(change(X), y, condition, **options)
    assert table.attrs["warnings"] == [str(each.message) for each in caught]
    assert pd.Series(table.attrs["warnings"]).str.contains(message).any()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_arrays_give_the_result_of_a_data_frame(container):
    X, y, _ = world(n=500)
    ours = ask(container(X.to_numpy(float)), y, "x0 == 1")
    assert ends(ours, "lower") == pytest.approx(ends(ask(X, y), "lower"), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": []}, "one or more texts"),
        ({"conditions": [np.ones(100, bool)]}, "one or more texts"),
        ({"conditions": "a > 99"}, "holds in 0 of the 100 rows"),
        ({"y": np.arange(100) % 3}, "3 classes: 0, 1, 2"),
        ({"y": np.linspace(0, 1, 100)}, "yes-or-no question"),
        ({"outcome": "won"}, "not a class"),
        ({"adjust_for": ["c"]}, "no column 'c'"),
        ({"adjust_for": False}, "must list columns"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"sample_weight": -np.ones(100)}, "never negative"),
        ({"groups": [1, 2]}, "each of the 100 rows"),
        ({"groups": np.ones(100)}, "only one group"),
        ({"model": "forest"}, "predict_proba"),
        ({"model": KNeighborsClassifier(), "sample_weight": np.ones(100)}, "no sample_weight"),
        ({"X": np.eye(100, 2500), "conditions": "x0"}, "at most 2,000"),
    ],
)
def test_bad_input_is_refused(options, message):
    X, y, _ = world(n=100)
    with pytest.raises(InputError, match=message):
        pns_table(**{"X": X, "y": y, "conditions": "x"} | options)


@settings(max_examples=15, phases=[Phase.generate])  # Shrinking would take minutes.
@given(st.data(), st.integers(2, 12))
def test_any_small_table_gives_nested_intervals(data, n):
    def column(*values):
        return data.draw(st.lists(st.sampled_from(values), min_size=n, max_size=n))

    X = pd.DataFrame({"x": [0, 1, *column(0, 1, None)], "a": [0, 0, *column(-1e9, 0, 2, None)]})
    with warnings.catch_warnings(action="ignore", category=PCFSWarning):
        row = ask(X, [*column(0, 1), 0, 1], sample_weight=[1, 1, *column(0.1, 1, 30)])
    nested = np.array([ends(row, end) for end in ("ci_low", "lower", "upper", "ci_high")])
    assert not (np.diff(nested, axis=0, prepend=0, append=1) < 0).any()
    assert np.isfinite(nested[[0, 3]]).all() and np.isfinite(nested[:, 2]).all()


PEOPLE = pd.DataFrame(
    {
        "age": [17, 40, None, 65],
        "chest pain": ["atypical angina", "none", "O'Neil's", None],
        "income": [">50K", "<=50K", ">50K", "R and D"],
        "smokes": pd.array([True, False, None, True]),
        "size": pd.Categorical(["S", "L", "M", "S"], ["S", "M", "L"], ordered=True),
        "joined": ["2020-01-31", "2021-03-01", None, "2019-12-01"],
        "seen": pd.to_datetime(["2020-01-31", "2021-03-01", None, "2019-12-01"], utc=True),
        "emp.var-rate": np.float32([0.1, -1.5, 0.2, 0.1]),
        "ward": pd.Categorical([1, 2, 10, 1]),
    }
)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("age>=40", "01?1"),
        ("AGE != 40.0", "10?1"),
        ("18 <= age < 65", "01?0"),
        ("age is missing", "0010"),
        ("age not missing", "1101"),
        ("chest pain = Atypical Angina", "100?"),
        ("chest pain == O'Neil's", "001?"),
        ("`chest pain` not in [none, \"O'Neil's\"]", "100?"),
        ("income in ('>50K', 'R and D')", "1011"),
        ("smokes", "10?1"),
        ("not smokes", "01?0"),
        ("smokes == no", "01?0"),
        ("size >= M", "0110"),
        ("joined < 2020-02-01", "10?1"),
        ("seen == 2021-03-01", "01?0"),
        ("emp.var-rate <= 0.1", "1101"),
        ("emp.var-rate == -1.5", "0100"),
        ("ward > 1", "0110"),
        ("age > 30 and size == S", "0001"),
        ("size == M or smokes & age > 30", "0011"),
    ],
)
def test_a_condition_finds_its_rows(text, rows):
    found = read_condition(text, PEOPLE)
    assert "".join(np.where(found.known, np.where(found.met, "1", "0"), "?")) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("aeg > 3", "Did you mean 'age'"),
        ("chest pain == non", "Did you mean 'none'"),
        ("age == 41", "no value 41"),
        ("age > old", "holds numbers"),
        ("age > nan", "holds numbers"),
        ("chest pain > none", "have an order"),
        ("joined > ''", "have an order"),
        ("income == >50K", "in quotes"),
        ("age", "could not be read"),
        ("", "could not be read"),
        ("smokes and", "could not be read"),
        ("(smokes or age > 3) and size == S", "without brackets"),
        ("age > 1 + 1", "holds numbers"),
        ("print('hello')", "could not be read"),
        ("smokes or " * 500, "2,000 characters"),
    ],
)
def test_a_condition_that_cannot_be_read_says_why(text, message):
    with pytest.raises(InputError, match=message):
        read_condition(text, PEOPLE)


def test_the_plot_draws_a_filter_best_first_and_refuses_other_tables():
    X, y, _ = world(n=800)
    selector = PNSFilter(random_state=0).fit(X, y)
    axes = plot_bounds(selector, max_rows=2, axes=Figure().subplots(1, 3))
    assert [bar.get_x() for bar in axes[2].patches] == sorted(selector.scores_)[:0:-1]
    assert "2 of 3" in axes[1].get_xlabel()
    with pytest.raises(InputError, match="result of pns_table"):
        plot_bounds(X)
