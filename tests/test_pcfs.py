"""The PCFS estimator as a scikit-learn user meets it."""

import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from pcfs_nb import PCFS
from pcfs_nb.core.errors import InputError, MemoryBudgetError, PCFSWarning
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.reporting.report import write_report


@pytest.fixture(scope="module")
def sample():
    return make_biased_sample("few", n_samples=1000, n_features=10, shuffle=False, random_state=0)


@pytest.fixture(scope="module")
def mixed():
    rng, n = np.random.default_rng(0), 1500
    X = pd.DataFrame(
        {
            "id": np.arange(n),
            "age": rng.normal(50, 10, n),
            "city": rng.choice(["Oslo", "Lima", "Pune"], n),
            "smokes": pd.array(rng.random(n) < 0.4, dtype="boolean"),
            "colour": pd.Categorical(rng.choice(["red", "green", "blue"], n)),
            "visits": pd.array(rng.poisson(3, n), dtype="Int64"),
            "country": "NO",
            "seen": pd.date_range("2020-01-01", periods=n),
        }
    )
    score = (X.age - 50) / 10 + 2 * (X.city == "Lima") - 2 * X.smokes.astype(float)
    y = np.where(score + rng.logistic(size=n) > 0, "sick", "well")
    for name in ("age", "city", "smokes", "visits"):
        X.loc[rng.random(n) < 0.05, name] = None
    return X.assign(months=12 * X.age), y


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@parametrize_with_checks([PCFS()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_mixed_table_is_reported_by_its_own_names(mixed):
    X, y = mixed
    selector = PCFS(random_state=0).fit(X, y)
    summary = selector.summary()
    assert list(selector.get_feature_names_out()) == ["age", "city", "smokes"]
    assert summary.reason[["id", "country", "seen", "months"]].tolist() == [
        "identifier",
        "constant",
        "date",
        "duplicate",
    ]
    assert "'age'" in summary.evidence["months"]
    # The effects are on "well", the later class: two standard deviations of age, and smoking.
    assert summary.effect[["age", "smokes"]].tolist() == pytest.approx([-2, 2], abs=0.5)
    assert selector.transform(X).shape == (len(X), 3)
    kept = selector.set_output(transform="pandas").transform(X)
    pd.testing.assert_frame_equal(kept, X[["age", "city", "smokes"]])


def test_fit_leaves_its_input_alone(mixed):
    X, y = mixed
    before = X.copy()
    PCFS(n_rounds=1).fit(X, y)
    pd.testing.assert_frame_equal(X, before)


def test_works_in_a_grid_search_and_after_pickling(sample):
    pipeline = make_pipeline(PCFS(n_rounds=1, random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"pcfs__max_features": [1, None]}, cv=2).fit(sample.X, sample.y)
    assert search.best_params_ == {"pcfs__max_features": None}
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    shifted = sample.environment(0.9)
    assert restored.score(shifted.X, shifted.y) > 0.85
    assert clone(PCFS.paper("real")).get_params() == PCFS.paper("real").get_params()


def test_saved_estimator_of_format_1_opens_whole(tmp_path):
    selector = pickle.loads((Path(__file__).parent / "formats" / "pcfs-v1.pickle").read_bytes())
    row = pd.DataFrame([range(10)], columns=list("abcdefghij"))
    assert selector.transform(row).tolist() == [[0, 1, 2]]
    assert selector.summary().reason["j"] == "tied to the label"
    assert len(selector.sample_weight_) == 400 and len(selector.history_) == selector.n_iter_
    assert list(selector.balance()) == ["before", "after"]
    assert clone(selector).get_params()["random_state"] == 0
    assert selector.task_ == "classification" and selector.summary().verdict["j"] == "tied"
    assert write_report(selector, tmp_path / "report.html").stat().st_size > 10_000
    with pytest.raises(InputError, match="Fit it again"):
        selector.coefficients()


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_inverse_transform_takes_what_transform_returned(mixed, output):
    X, y = mixed
    selector = PCFS(n_rounds=1, random_state=0).set_output(transform=output).fit(X, y)
    back = pd.DataFrame(selector.inverse_transform(selector.transform(X)), columns=X.columns)
    assert back.city.isna().equals(X.city.isna()) and back.age.astype(float).equals(X.age)
    assert (back.colour == 0).all()
    with pytest.raises(InputError, match="3 column"):
        selector.inverse_transform(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_inverse_transform_keeps_gaps_in_numbers(sample, form):
    X = sample.X.astype(float)
    X[0, 0] = np.nan
    selector = PCFS(n_rounds=1, random_state=0).fit(form(X), sample.y)
    back = selector.inverse_transform(selector.transform(form(X)))
    np.testing.assert_array_equal(sparse.csr_array(back).toarray(), X * selector.support_)


def test_seed_fixes_the_result_and_global_state_is_untouched(sample):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before = states()
    first, again, other, _ = (
        PCFS(balancing="moments", random_state=s).fit(sample.X, sample.y) for s in (1, 1, 2, None)
    )
    assert states() == before
    assert np.array_equal(first.sample_weight_, again.sample_weight_)
    assert not np.array_equal(first.sample_weight_, other.sample_weight_)


def test_units_do_not_matter():
    sample = make_biased_sample("few", continuous=True, n_features=10, random_state=0)
    plain = PCFS(random_state=0).fit(sample.X, sample.y)
    scaled = PCFS(random_state=0).fit(sample.X * np.geomspace(1e-30, 1e200, 10), sample.y)
    assert np.array_equal(plain.support_, sample.causes)
    np.testing.assert_allclose(scaled.effects_, plain.effects_, rtol=0.02)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_input_gives_the_dense_answer(sample, form):
    dense, thin = (PCFS(random_state=0).fit(X, sample.y) for X in (sample.X, form(sample.X)))
    assert np.array_equal(thin.support_, sample.causes)
    np.testing.assert_allclose(thin.effects_, dense.effects_, rtol=0.02)
    assert sparse.issparse(thin.transform(form(sample.X)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, np.ones(len(y))), "only one class"),
        (lambda X, y: (X, np.arange(len(y)).astype(str)), "looks continuous or like an id"),
        (lambda X, y: (X, y[:-1]), "1000 rows and 999 labels"),
        (lambda X, y: (X, np.where(X[:, 0], y, np.nan)), "y is missing"),
        (lambda X, y: (X, [None, *y[1:].astype(str)]), "y is missing"),
        (lambda X, y: (np.where(X, np.inf, 0), y), "Column 'x0' holds infinity"),
        (lambda X, y: (sparse.csr_array(np.where(X, -np.inf, 0)), y), "holds infinity"),
        (lambda X, y: (pd.DataFrame(X[:, :2], columns=["a", "a"]), y), "both named 'a'"),
    ],
)
def test_bad_data_is_named(sample, change, message):
    with pytest.raises(InputError, match=message):
        PCFS().fit(*change(sample.X, sample.y))


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "ranking"},
        {"screen": "yes"},
        {"penalty": -1},
        {"penalty": "l1"},
        {"threshold": np.nan},
        {"step": 1.5},
        {"moment": 3},
        {"n_rounds": 0},
        {"representation": "vae"},
        {"min_features": 11},
        {"max_features": 1, "min_features": 2},
        {"always_keep": ["nothing"]},
        {"always_keep": [10]},
        {"memory_budget": "lots"},
        {"random_state": "seed"},
        {"device": "tpu"},
    ],
    ids=str,
)
def test_bad_setting_is_named(sample, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        PCFS(**settings).fit(sample.X, sample.y)


def test_missing_device_is_an_error(sample):
    with pytest.raises(InputError, match="'cuda:63' is not available"):
        PCFS(device="cuda:63").fit(sample.X, sample.y)


def test_failed_refit_leaves_no_stale_selection(sample):
    selector = PCFS(n_rounds=1).fit(sample.X, sample.y)
    with pytest.raises(InputError):
        selector.fit(sample.X[:, :3], np.ones(1000))
    with pytest.raises(NotFittedError):
        selector.summary()


def test_keeping_nothing_warns_with_a_cure(sample):
    with pytest.warns(PCFSWarning, match="No column was selected.*min_features"):
        selector = PCFS(penalty=1.0).fit(sample.X, sample.y)
    assert selector.transform(sample.X).shape == (1000, 0)
    with pytest.warns(PCFSWarning, match="none is usable"):
        PCFS().fit(np.ones((1000, 2)), sample.y)


def test_running_out_of_steps_warns_with_a_cure(sample):
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        selector = PCFS(max_iter=1).fit(sample.X, sample.y)
    assert any("lasso did not converge" in message for message in selector.warnings_)


def test_idle_weights_warn():
    sample = make_biased_sample("many", random_state=0)
    with pytest.warns(PCFSWarning, match="achieved nothing.*weight_variance_penalty"):
        PCFS(screen=False, balancing="moments", weight_variance_penalty=10.0, n_rounds=1).fit(
            sample.X, sample.y
        )


def test_bounds_on_the_number_of_columns(sample):
    def fit(**settings):
        return PCFS(random_state=0, **settings).fit(sample.X, sample.y).summary()

    two = fit(max_features=2)
    assert list(two.index[two.selected]) == ["x1", "x2"]  # the largest coefficients
    assert (two.reason == "max_features").sum() == 3
    seven = fit(min_features=7)
    assert seven.selected.sum() == 7 and not seven.selected[sample.biased].any()
    assert fit(min_features=10).selected.all()


def test_always_keep_overrides_the_screen_and_the_column_kinds(sample):
    X = pd.DataFrame(sample.X).add_prefix("c").assign(id=range(1000), twin=sample.X[:, 2])
    selector = PCFS(always_keep=["c9", "id", "twin"], max_features=4, random_state=0)
    summary = selector.fit(X, sample.y).summary()
    assert list(summary.index[summary.selected]) == ["c1", "c9", "id", "twin"]
    assert (
        summary.reason["c2"] == "duplicate" and "how the rows were chosen" in summary.evidence["c9"]
    )


def test_cv_keeps_weak_predictors_that_the_tests_do_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 40))
    y = 0.2 * X[:, :30].sum(axis=1) + rng.logistic(size=600) > 0
    strict = PCFS(threshold="significant").fit(X, y).support_
    wide = PCFS(penalty="cv", random_state=0).fit(X, y).support_
    assert strict[:30].sum() < 15 and wide[:30].sum() >= 25


def test_history_ranking_and_path_tell_one_story():
    sample = make_biased_sample("few", n_features=40, random_state=0)
    selector = PCFS(balancing="moments", random_state=0).fit(sample.X, sample.y)
    summary, history = selector.summary(), selector.history_
    start = 40 - (summary.reason == "tied to the label").sum()
    counts = [start, start - 3, start - 6]  # a tenth, rounded down
    assert history.n_columns.tolist() == counts
    for number, dropped in history.dropped.items():
        assert set(dropped) == set(summary.index[summary.round_dropped.fillna(-1) == number])
    assert np.isfinite(selector.effect_path_).sum(axis=1).tolist() == counts
    assert np.array_equal(selector.ranking_ == 1, selector.support_)
    assert sorted(selector.ranking_[sample.biased]) == [selector.ranking_.max() - k for k in (1, 0)]
    assert selector.sample_weight_.mean() == pytest.approx(1, abs=1e-5)
    assert selector.largest_weights(3).tolist() == sorted(selector.sample_weight_)[:-4:-1]


@pytest.mark.parametrize(
    "settings",
    [
        {"representation": "raw"},
        {"representation": "pca"},
        {"moment": 2},
        {"moment": 4},
        {"n_layers": 1},
        {"n_layers": 4},
        {"representation": lambda x, y: torch.nn.Linear(x.shape[1], 3)},
        {"balancing": lambda treated, control: (treated - control).square().sum(1).log1p().sum()},
    ],
)
def test_variants_improve_balance_and_find_the_causes(sample, settings):
    state = torch.get_rng_state()
    selector = PCFS(random_state=0, **{"balancing": "moments"} | settings).fit(sample.X, sample.y)
    assert np.array_equal(selector.support_, sample.causes)
    assert (selector.history_.imbalance_after < 0.8 * selector.history_.imbalance_before).all()
    assert torch.get_rng_state().equal(state)


def test_progress_goes_to_standard_error(sample, capsys):
    PCFS(progress=True).fit(sample.X, sample.y)
    printed = capsys.readouterr()
    assert "PCFS rounds" in printed.err and not printed.out


def test_a_job_too_large_is_refused_before_it_starts():
    huge = np.broadcast_to(np.uint8(0), (100_000, 10_000_000))
    with pytest.raises(MemoryBudgetError, match=r"needs about [\d,]+ MB.*sample of the rows"):
        PCFS().fit(huge, np.arange(100_000) % 2)


def test_categories_count_towards_the_budget(monkeypatch):
    X = pd.DataFrame({f"c{j}": (np.arange(20_000) % (40 + j)).astype(str) for j in range(10)})
    monkeypatch.setattr("pcfs_nb.model.problem.encode_table", None)  # must not be reached
    with pytest.raises(MemoryBudgetError, match="Raise memory_budget"):
        PCFS(memory_budget="50MB").fit(X, np.arange(20_000) % 2)


def test_the_callers_torch_modes_are_respected_and_harmless(sample):
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            selector = PCFS(random_state=0).fit(sample.X, sample.y)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert np.array_equal(selector.support_, sample.causes)


def test_a_small_budget_gives_the_same_answer():
    sample = make_biased_sample("many", n_samples=12_000, random_state=0)
    roomy, tight = (
        PCFS(balancing="moments", memory_budget=budget, n_rounds=1, random_state=0).fit(
            sample.X, sample.y
        )
        for budget in (None, "14MB")
    )
    assert np.array_equal(tight.support_, sample.causes)
    assert tight.sample_weight_.shape == (12_000,) and tight.sample_weight_.std() > 0.005
    np.testing.assert_allclose(tight.sample_weight_, roomy.sample_weight_, atol=0.02)
