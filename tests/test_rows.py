"""Continuous labels, survey weights and groups, through a whole fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

from pcfs_nb import PCFS
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.selection.stability import stability_selection

pytestmark = pytest.mark.filterwarnings("ignore:No column was selected")


def linear(n=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 8))).add_prefix("c")
    return X, X.c0 - X.c1 + 0.6 * X.c2 + rng.normal(size=n)


def kept(selector):
    return selector.get_support(indices=True).tolist()


@pytest.mark.parametrize(
    ("label", "task"),
    [
        (lambda y: y, "regression"),
        (lambda y: (50 + 3 * y).round().astype(int), "regression"),
        (lambda y: 1e200 * y, "regression"),
        (lambda y: 1e9 + y, "regression"),
        (lambda y: pd.qcut(y, 3, labels=False), "classification"),
        (lambda y: np.where(y > 0, 2.5, 0.5), "classification"),
    ],
)
def test_auto_names_the_task_and_finds_the_causes(label, task):
    X, y = linear()
    selector = PCFS(random_state=0).fit(X, label(y))
    assert selector.task_ == task and kept(selector) == [0, 1, 2] and not selector.warnings_
    assert (
        ("continuous outcome" in selector.task_note_)
        == (task == "regression")
        != hasattr(selector, "classes_")
    )


def test_whole_numbers_that_could_be_codes_stay_classes_with_a_warning():
    X, y = linear()
    codes = pd.qcut(y, 12, labels=False)
    with pytest.warns(PCFSWarning, match="12 classes.*task='regression'"):
        assert PCFS(n_rounds=1).fit(X, codes).task_ == "classification"
    assert not PCFS(task="regression").fit(X, codes).warnings_


@pytest.mark.parametrize(
    "selector",
    [
        PCFS(),
        PCFS(penalty="cv"),
        PCFS(representation="pca"),
        PCFS.paper("synthetic", n_steps=20, n_rounds=1),
    ],
)
def test_effects_on_a_quantity_are_in_its_units(selector):
    X, y = linear()
    effects = selector.set_params(random_state=0).fit(X, 1000 * y).effects_
    np.testing.assert_allclose(effects[:3], [2000, -2000, 1200], rtol=0.25)


def test_a_column_tied_to_a_quantity_is_dropped():
    X, y = linear(6000)
    rows = np.random.default_rng(1).random(6000) < 1 / (1 + np.exp(-1.5 * y * X.c7))
    selector = PCFS(random_state=0).fit(X[rows], y[rows])
    assert kept(selector) == [0, 1, 2] and selector.summary().verdict["c7"] == "tied"
    assert PCFS(screen=False, random_state=0).fit(X[rows], y[rows]).support_[7]


def test_only_the_ratios_of_weights_matter_and_zero_leaves_a_row_out():
    X, y = linear()
    weights = np.random.default_rng(0).uniform(1, 5, 600)
    spoiled = pd.concat([X, X + 1e6]), pd.concat([y, -y]), np.append(1e12 * weights, 0 * weights)
    plain, padded = (PCFS(random_state=0).fit(*data) for data in ((X, y, weights), spoiled))
    pd.testing.assert_frame_equal(plain.coefficients(), padded.coefficients(), rtol=1e-4)
    assert not padded.sample_weight_[600:].any() and padded.sample_weight_.mean() == pytest.approx(
        1
    )
    equal, none = (PCFS(random_state=0).fit(X, y > 0, w) for w in (np.full(600, 7), None))
    pd.testing.assert_frame_equal(equal.summary(), none.summary())


def test_survey_weights_undo_a_known_selection():
    X, y = linear(8000)
    chance = np.where((X.c7 > 0) == (y > 0), 0.6, 0.1)
    rows = np.random.default_rng(1).random(8000) < chance
    blind, informed = (
        PCFS(screen=False, random_state=0).fit(X[rows], y[rows] > 0, w)
        for w in (None, 1 / chance[rows])
    )
    assert blind.support_[7] and kept(informed) == [0, 1, 2]


def people(seed, quantity=False):
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(60), 10)
    X, y = rng.normal(size=(60, 10))[person], rng.normal(size=60)[person]
    return X, y if quantity else y > 0, person


@pytest.mark.filterwarnings("ignore:Few events")
@pytest.mark.parametrize("quantity", [False, True])
@pytest.mark.slow
def test_groups_keep_noise_out(quantity):
    tables = [people(seed, quantity) for seed in range(12)]
    fits = [PCFS(n_rounds=1, random_state=0).fit(X, y, groups=person) for X, y, person in tables]
    assert sum(each.support_.any() for each in fits) <= 2


def test_rare_levels_without_events_are_not_discoveries_under_weights():
    found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.random((2000, 20)) < 0.005, rng.random(2000) < 0.04
        found += PCFS(n_rounds=1, random_state=0).fit(X, y, rng.uniform(1, 4, 2000)).support_.any()
    assert found <= 2


@pytest.mark.parametrize(
    "change",
    [
        lambda X, person, rng: X,
        lambda X, person, rng: X > 0,
        lambda X, person, rng: np.c_[X, rng.normal(size=600)],
        lambda X, person, rng: (
            pd.DataFrame(X + rng.normal(size=X.shape)).add_prefix("c").assign(patient_id=person)
        ),
    ],
    ids=["copies", "yes/no copies", "one column varies", "an id"],
)
def test_rows_that_plainly_repeat_are_warned_of(change):
    (X, y, person), rng = people(0), np.random.default_rng(1)
    order = rng.permutation(600)
    table = pd.DataFrame(change(X, person, rng)).iloc[order]
    with pytest.warns(PCFSWarning, match="600 rows form .. sets.*groups"):
        PCFS(n_rounds=1).fit(table, y[order])


@pytest.mark.parametrize("bias", ["many", "few", "correlated"])
def test_rows_that_coincide_by_nature_are_not(bias):
    sample = make_biased_sample(bias, n_features=10, bias_rate=0.05, random_state=0)
    assert not any("repeat" in text for text in PCFS(n_rounds=1).fit(sample.X, sample.y).warnings_)


def test_resamples_keep_subjects_whole_and_the_label_a_quantity():
    X, y, person = people(0, quantity=True)
    y = (y + 2 * X[:, 0]) * 3 // 1
    for groups in (None, person):
        found = stability_selection(PCFS(), X, y, groups=groups, n_resamples=6, random_state=0)
        assert found.frequency["x0"] > 0.8 and found.frequency[1:].mean() < 0.05


def test_weights_and_groups_are_routed():
    (X, y), weights, person = linear(), np.resize([1.0, 0.0, 3.0], 600), np.arange(600) // 3
    with config_context(enable_metadata_routing=True):
        selector = PCFS(n_rounds=1).set_fit_request(sample_weight=True, groups=True)
        last = (
            LogisticRegression()
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=True)
        )
        known = {"sample_weight": weights, "groups": person}
        found = cross_validate(
            make_pipeline(selector, last),
            X,
            y > 0,
            cv=GroupKFold(2),
            params=known,
            return_estimator=True,
        )
    assert (found["estimator"][0][0].sample_weight_ == 0).sum() == 100


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"sample_weight": np.r_[1, -1, np.ones(598)]}, "never negative, but row 1"),
        ({"sample_weight": np.r_[np.inf, np.ones(599)]}, "finite"),
        ({"sample_weight": np.r_[np.nan, np.ones(599)]}, "sample_weight is missing in 1 row"),
        ({"sample_weight": np.zeros(600)}, "zero in every row"),
        ({"sample_weight": np.ones(599)}, "each of the 600 rows"),
        ({"sample_weight": ["heavy"] * 600}, "other than numbers"),
        ({"groups": np.arange(601)}, "each of the 600 rows"),
        ({"groups": ["ann"] * 600}, "only one group"),
        ({"groups": [None, *range(599)]}, "groups is missing"),
    ],
)
def test_bad_weights_and_groups_are_named(known, message):
    with pytest.raises(InputError, match=message):
        PCFS().fit(*linear(), **known)


def test_few_groups_are_warned_of():
    with pytest.warns(PCFSWarning, match="only 3 groups"):
        PCFS().fit(*linear(), groups=np.arange(600) % 3)
