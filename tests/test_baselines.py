import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from pcfs_nb.baselines._base import NOTHING, GSquared, make_family
from pcfs_nb.baselines.bamb import BAMB
from pcfs_nb.baselines.cvs import CVS
from pcfs_nb.baselines.eamb import EAMB
from pcfs_nb.baselines.eemb import EEMB
from pcfs_nb.baselines.fcbf import FCBF
from pcfs_nb.baselines.lufs import LUFS, _solve
from pcfs_nb.core.errors import InputError, PCFSWarning

BLANKET_METHODS = [BAMB, EEMB, EAMB]
METHODS = [FCBF, LUFS, CVS, *BLANKET_METHODS]


def chain(seed, n_rows=600, n_columns=7):
    """Columns of two to four levels, each of which often copies its neighbour."""
    rng = np.random.default_rng(seed)
    levels = rng.integers(2, 5, n_columns)
    codes = rng.integers(levels, size=(n_rows, n_columns))
    for j in range(1, n_columns):
        copies = rng.random(n_rows) < 0.4
        codes[copies, j] = codes[copies, j - 1] % levels[j]
    return codes


@given(seed=st.integers(0, 2**16), n_rows=st.integers(5, 200))
def test_g_squared_adds_up_scipy_over_the_parts(seed, n_rows):
    codes = chain(seed, n_rows)
    sets = [[2, 3], [4, NOTHING], [NOTHING, NOTHING]]
    outcome = GSquared(codes, rows_per_cell=0)([0, 5, 6], 1, sets)
    for index, (a, members) in enumerate(zip([0, 5, 6], [[2, 3], [4], []], strict=True)):
        statistic, freedom = 0, 0
        for key in np.unique(codes[:, members], axis=0):
            part = codes[(codes[:, members] == key).all(1)]
            table = stats.contingency.crosstab(part[:, a], part[:, 1]).count
            result = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
            statistic, freedom = statistic + result.statistic, freedom + result.dof
        assert outcome.statistic[index] == pytest.approx(statistic, abs=1e-8)
        expected = stats.chi2.sf(max(statistic, 0), freedom) if freedom else 1
        assert outcome.p_value[index] == pytest.approx(expected, abs=1e-6)


def test_g_squared_agrees_with_causal_learn():
    cit = pytest.importorskip("causallearn.utils.cit", reason="needs the crosscheck extra")
    codes = chain(0, n_rows=1500)
    ours, theirs = GSquared(codes, rows_per_cell=0), cit.CIT(codes, "gsq")
    p_values = [
        (ours(a, b, members).p_value[0], theirs(a, b, members))
        for a, b in combinations(range(7), 2)
        for size in range(4)
        for members in combinations(sorted({*range(7)} - {a, b}), size)
    ]
    found, expected = np.transpose(p_values)
    assert 0.1 < np.mean(expected < 0.01) < 0.9
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-300)


def test_a_test_with_too_few_rows_decides_nothing():
    codes = np.random.default_rng(0).integers(2, size=(2000, 9))
    sets = [[2, 3, 4, 5, 6, 7, NOTHING], [2, 3, 4, 5, 6, 7, 8]]
    outcome = GSquared(codes)(0, 1, sets)
    assert list(outcome.dependent | outcome.independent) == [True, False]


@pytest.mark.parametrize("seed", range(3))
def test_fcbf_agrees_with_the_fcbf_package(seed):
    package = pytest.importorskip("fcbf", reason="needs the fcbf package")
    table = pd.DataFrame(chain(seed, n_columns=11)).add_prefix("x")
    y = table.pop("x5")
    relevant, _, scores = package.fcbf(table, y)
    selector = FCBF().fit(table, y)
    assert 1 < len(relevant) < 10
    assert set(selector.get_feature_names_out()) == set(relevant)
    np.testing.assert_allclose(selector.scores_, [scores[name] for name in table], atol=1e-9)


@pytest.mark.filterwarnings("ignore:No column was selected")
@pytest.mark.parametrize("method", BLANKET_METHODS)
@pytest.mark.parametrize(
    ("file", "graph", "least_precision", "least_recall"),
    [("lucas0.csv", "lucas0", 0.95, 0.95), ("alarm_5000.csv", "alarm", 0.85, 0.75)],
)
@pytest.mark.slow
def test_blankets_match_the_known_graph(
    data_dir, method, file, graph, least_precision, least_recall
):
    table = pd.read_csv(data_dir / "tables" / file, keep_default_na=False)
    table = table.apply(lambda column: pd.factorize(column)[0])
    truth = json.loads((data_dir / "tables" / f"{graph}_truth.json").read_text())
    found, true = set(), set()
    for name in table:
        selected = method().fit(table.drop(columns=name), table[name]).get_feature_names_out()
        found |= {(name, member) for member in selected}
        true |= {(name, member) for member in truth[name]["markov_blanket"]}
    precision, recall = len(found & true) / len(found), len(found & true) / len(true)
    print(f"precision {precision:.2f}, recall {recall:.2f}")
    assert precision >= least_precision and recall >= least_recall


@pytest.mark.parametrize("method", [BAMB, EEMB])
def test_a_descendant_that_shares_a_parent_with_the_child_is_evicted(method):
    rng = np.random.default_rng(0)
    label, spouse = rng.integers(2, size=(2, 20_000))
    child = (label | spouse) ^ (rng.random(20_000) < 0.1)
    descendant = (child & ~spouse) ^ (rng.random(20_000) < 0.1)
    X = np.column_stack([child, spouse, descendant])
    assert GSquared(np.c_[X, label])(2, 3, [0]).dependent[0]
    assert list(method().fit(X, label).support_) == [True, True, False]


@pytest.mark.parametrize("method", [BAMB, EEMB])
def test_a_spent_budget_is_reported(method):
    X, y = make_family(3000, seed=0)
    with pytest.warns(PCFSWarning, match="stopped at max_subsets=1"):
        assert method(max_subsets=1).fit(X, y).n_truncated_searches_ > 0
    with pytest.warns(PCFSWarning, match="left unexamined at max_total_subsets=1"):
        assert method(max_total_subsets=1).fit(X, y).n_unexamined_ > 0
    unlimited = method(max_subsets=None, max_total_subsets=None).fit(X, y)
    assert unlimited.n_truncated_searches_ == unlimited.n_unexamined_ == 0


def test_lufs_reaches_the_minimum_that_a_general_optimiser_finds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 4)) + 0.3 * rng.normal(size=(30, 4))
    M, a, b = rng.normal(size=(30, 4)), 8.0, 0.1

    def objective(flat):
        W = flat.reshape(4, 4)
        residual, rows = (np.sqrt((each**2).sum(1) + 1e-12).sum() for each in (X - X @ W, W))
        return residual + a * rows + b * np.sqrt((M @ W) ** 2 + 1e-12).sum()

    best = optimize.minimize(objective, np.full(16, 0.1), method="BFGS").fun
    assert best < 0.9 * min(objective(np.zeros(16)), objective(np.eye(4)))
    assert objective(_solve(X, M, a, b, 5000, 1e-7)[0]) == pytest.approx(best, rel=1e-3)


def test_lufs_warns_when_it_runs_out_of_steps():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        LUFS(max_iter=1).fit(chain(0, n_rows=50))


def test_lufs_refuses_a_table_that_would_take_hours():
    with pytest.raises(InputError, match="Fit it on a sample"):
        LUFS().fit(chain(0, n_rows=10_001))


def test_cvs_takes_its_seed_by_name():
    X, y = make_family(3000, seed=0)
    selector = CVS(seed_feature="father", n_features_to_select=2).fit(X, y)
    assert list(selector.get_feature_names_out()) == ["mother", "father"]


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("method", METHODS)
def test_scikit_learn_estimator_checks_pass(method):
    check_estimator(method(), on_skip=None)


@pytest.mark.parametrize("method", METHODS)
def test_sparse_and_dense_input_select_the_same(method):
    X, y = make_family(300, seed=0)
    X = X.to_numpy(dtype=float)
    assert list(method().fit(sparse.csr_array(X), y).support_) == list(method().fit(X, y).support_)


@pytest.mark.parametrize("method", [FCBF, *BLANKET_METHODS])
def test_text_gaps_and_measurements_are_read_as_levels(method):
    rng = np.random.default_rng(0)
    city, size = rng.choice(["Oslo", "Lima", None], 1000), rng.normal(size=1000)
    y = np.where(pd.isna(city) | (size > 0.7), "yes", "no")
    X = pd.DataFrame({"id": range(1000), "city": city, "size": size, "same": 1})
    assert list(method().fit(X, y).get_feature_names_out()) == ["city", "size"]


@pytest.mark.parametrize(
    "selector",
    [
        BAMB(alpha=2),
        EEMB(max_subsets=0),
        EEMB(max_subset_size=1.5),
        EAMB(recall_share=-1),
        FCBF(threshold="high"),
        CVS(seed_feature="uncle"),
        CVS(seed_feature=7),
        CVS(n_features_to_select=0),
        LUFS(n_features_to_select=1.5),
        LUFS(n_neighbors=0),
    ],
    ids=repr,
)
def test_a_bad_setting_is_named(selector):
    setting = repr(selector).partition("(")[2].partition("=")[0]
    with pytest.raises(InputError, match=f"^{setting}="):
        selector.fit(*make_family(50, seed=0))
