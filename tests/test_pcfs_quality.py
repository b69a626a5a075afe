"""What the defaults promise, on fewer seeds than benchmarks/quality.py and on other generators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from pcfs_nb import PCFS
from pcfs_nb.core.errors import PCFSWarning
from pcfs_nb.data.benchmarks import load_amazon_review
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.experiments.metrics import average_error, environment_errors
from pcfs_nb.selection.screen import bias_screen


@pytest.mark.parametrize(
    ("bias", "options", "excess", "causes", "biased"),
    [
        ("many", {}, 0.01, 0.95, 0.02),
        ("few", {}, 0.01, 0.95, 0.02),
        ("few", {"bias_rate": 0.5}, 0.01, 0.95, 1),
        ("few", {"continuous": True}, 0.02, 0.9, 0.1),
        ("diffuse", {}, 0.02, 0.9, 0.1),
        ("correlated", {}, 0.02, 0.9, 0.1),
    ],
)
def test_defaults_match_the_oracle(bias, options, excess, causes, biased):
    rows = []
    for seed, p in enumerate((20, 40, 60)):
        sample = make_biased_sample(bias, n_features=p, random_state=seed, **options)
        kept = PCFS(random_state=seed).fit(sample.X, sample.y).get_support()
        ours, oracle = (average_error(environment_errors(sample, s)) for s in (kept, sample.causes))
        rows.append([ours - oracle, kept[sample.causes].mean(), kept[sample.biased].mean()])
    means = np.mean(rows, axis=0)
    assert means[0] <= excess and means[1] >= causes and means[2] <= biased


@pytest.mark.parametrize(
    ("p", "limit"), [(20, 0.28), pytest.param(40, 0.30, marks=pytest.mark.slow)]
)
def test_published_algorithm_reaches_the_papers_error(p, limit):
    errors = []
    for seed in range(5):
        sample = make_biased_sample("many", n_features=p, random_state=seed)
        kept = PCFS.paper("synthetic", random_state=seed).fit(sample.X, sample.y).get_support()
        errors.append(average_error(environment_errors(sample, kept)))
    assert np.mean(errors) <= limit


@pytest.mark.filterwarnings("ignore:No column was selected")
def test_noise_label_selects_nothing():
    rng = np.random.default_rng(0)
    counts = [
        PCFS(n_rounds=1, random_state=0)
        .fit(rng.normal(size=(500, 20)), rng.random(500) < 0.3)
        .support_.sum()
        for _ in range(100)
    ]
    assert np.mean(np.equal(counts, 0)) >= 0.9


def test_screen_handles_rejection_sampling_with_classes_and_categories():
    rng, n = np.random.default_rng(0), 12_000
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=["a", "b", "c", "noise", "light"])
    X["breed"], X["place"] = rng.choice(list("pqr"), (2, n))
    scores = np.c_[X.a + X.b, X.c - X.a, 2.0 * (X.breed == "q")]
    y = (1.5 * scores + rng.gumbel(size=(n, 3))).argmax(axis=1)
    chance = np.where(X.place == np.array(list("pqr"))[y], 1, 0.2)
    rows = rng.random(n) < chance * np.where((X.light > 0) == (y == 0), 1, 0.3)
    summary = PCFS(random_state=0).fit(X[rows], y[rows]).summary()
    assert list(summary.index[summary.selected]) == ["a", "b", "c", "breed"]
    assert list(summary.index[summary.reason == "tied to the label"]) == ["light", "place"]


@pytest.mark.parametrize("correlation", [0.1, 0.3, 0.6])
def test_screen_spares_causes_whose_correlation_hides_their_competition(correlation):
    lost = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.multivariate_normal(np.zeros(8), correlation + (1 - correlation) * np.eye(8), 2000)
        lost += bias_screen(X, X.sum(axis=1) + rng.logistic(size=2000) > 0).columns.tied.sum()
    assert lost <= 1


def test_a_lone_cause_is_kept_with_a_warning():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=2000)
    y = 2 * cause + rng.logistic(size=2000) > 0
    with pytest.warns(PCFSWarning, match="collider bias.*x1"):
        selector = PCFS(random_state=0).fit(np.c_[cause, y == (rng.random(2000) < 0.85)], y)
    assert selector.support_.all() and "could not decide" in selector.screen_note_


@pytest.mark.filterwarnings("ignore:1 kept column")
@pytest.mark.parametrize("seed", range(3))
def test_a_label_that_a_column_decides_keeps_that_column(seed):
    X = np.random.default_rng(seed).integers(2, size=(200, 6))
    assert PCFS(random_state=0).fit(X, X[:, 2]).get_support(indices=True).tolist() == [2]


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_small_collinear_tables_keep_something_that_predicts(load):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    X, y = load(return_X_y=True)
    kept = PCFS(random_state=0).fit_transform(X, y)
    assert LinearDiscriminantAnalysis().fit(kept, y).score(kept, y) > 0.92


def with_coin(path, target, positive, n_rows=None):
    X = pd.read_csv(path, sep=None, engine="python", nrows=n_rows)
    y, rng = X.pop(target).isin(positive).to_numpy(), np.random.default_rng(0)
    coin = rng.random(len(y)) < 0.5
    rows = (coin == y) | (rng.random(len(y)) < 0.15 / 0.85)
    return X.assign(coin=coin)[rows], y[rows]


def test_planted_coin_in_a_quarter_of_adult_is_dropped_or_warned_of(data_dir):
    X, y = with_coin(data_dir / "tables" / "adult_train.csv", "income", [">50K"], 8000)
    selector = PCFS(random_state=0).fit(X, y)
    coin = selector.summary().loc["coin"]
    assert "chance that selection" in coin.evidence and coin.verdict in ("tied", "unverified")
    assert not coin.selected or any("coin" in each for each in selector.warnings_)


@pytest.mark.parametrize(
    ("file", "target", "positive"),
    [
        pytest.param("adult_train.csv", "income", [">50K"], marks=pytest.mark.slow),
        ("bank-additional.csv", "y", ["yes"]),
        ("winequality-red.csv", "quality", [6, 7, 8]),
    ],
)
def test_planted_coin_is_dropped_from_real_tables(data_dir, file, target, positive):
    X, y = with_coin(data_dir / "tables" / file, target, positive)
    plain, planted = (PCFS(random_state=0).fit(t, y) for t in (X.drop(columns="coin"), X))
    assert planted.summary().reason["coin"] == "tied to the label"
    assert plain.support_.sum() >= 3 and (plain.support_ & ~planted.support_[:-1]).sum() <= 1


@pytest.mark.parametrize("domain", ["books", "dvd", "electronics", "kitchen"])
def test_screen_leaves_review_words_alone(data_dir, domain):
    assert bias_screen(*load_amazon_review(domain)).columns.tied.mean() < 0.03


@pytest.mark.parametrize("seed, n_words", [(0, 400), (3, 400), (3, 40)])
def test_the_one_table_check_abstains_on_word_counts(data_dir, seed, n_words):
    X, y = load_amazon_review("kitchen", binary=False)
    rows = np.random.default_rng(seed).permutation(len(y))[:1333]
    screen = bias_screen(X[rows, :n_words], y[rows])
    assert "depend on each other" in screen.abstained
    assert not screen.columns[["tied", "doubtful"]].any(axis=None)


def test_the_one_table_check_abstains_on_weak_columns_with_common_topics():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        y, topics = rng.random(1500) < 0.5, rng.normal(size=(1500, 4))
        X = topics @ rng.normal(0, 0.15, (4, 60)) + rng.normal(size=(1500, 60))
        screen = bias_screen(X + np.outer(y, rng.normal(0, 0.25, 60)), y)
        assert "depend on each other" in screen.abstained


def test_the_papers_weights_alone_come_close_to_its_preset():
    gaps = []
    for seed in range(3):
        sample = make_biased_sample("many", n_features=40, random_state=seed)
        switch = PCFS(screen=False, balancing="moments", random_state=seed)
        ours, preset = (
            average_error(environment_errors(sample, each.fit(sample.X, sample.y).support_))
            for each in (switch, PCFS.paper("synthetic", random_state=seed))
        )
        gaps.append(ours - preset)
    assert np.mean(gaps) < 0.03


def test_tied_columns_that_hide_every_cause_are_found_in_turn():
    sample = make_biased_sample("many", n_samples=300, n_features=40, random_state=102)
    tied = bias_screen(sample.X, sample.y).columns.tied
    assert tied[sample.biased].mean() > 0.9 and not tied[sample.causes].any()


@pytest.mark.parametrize("noise", [0.3, 2])
def test_causes_that_hide_their_own_causes_are_not_accused(noise):
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(3000, 15))
    causes = roots[:, :8].sum(1, keepdims=True) / 8**0.5 + noise * rng.normal(size=(3000, 6))
    y = 3 * causes.sum(1) / causes.sum(1).std() + rng.logistic(size=3000) > 0
    assert not bias_screen(np.c_[causes, roots], y).columns.tied.any()
