"""The columns that are kept because they help to predict, with every label, design and consumer."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from scipy import sparse
from second_device import second_device
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from pcfs_nb import PCFS, PCFSRegressor, PNSFilter, Population
from pcfs_nb.bias.findings import Findings
from pcfs_nb.core.errors import InputError
from pcfs_nb.data.benchmarks import load_amazon_review, load_office_caltech
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.model._helpful import find_helpful
from pcfs_nb.model.problem import make_problem
from pcfs_nb.reporting.report import write_report

pytestmark = pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
FORMATS = Path(__file__).parent / "formats"
WEAK = slice(1, 31)


def world(n=600, effect=0.2, seed=0):
    """One strong cause, 30 weak ones and 20 idle columns; the label's score; and the generator."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 51))).add_prefix("c")
    return X, X.c0.to_numpy() + X.iloc[:, WEAK].to_numpy() @ np.resize([effect, -effect], 30), rng


def fit(X, y, settings=None, **known):
    """Without the one-table check and the search for shapes, which take most of the time."""
    return PCFS(screen=False, curves=False, pairs=False, **settings or {}).fit(X, y, **known)


@pytest.fixture(scope="module")
def table():
    X, score, rng = world()
    return X, pd.Series(score + rng.logistic(size=600) > 0, name="ill")


@pytest.fixture(scope="module")
def selector(table):
    return PCFS().fit(*table)


LABELS = {
    "classification": lambda s, rng: s + rng.logistic(size=len(s)) > 0,
    "three classes": lambda s, rng: (
        np.outer(s, [-0.6, 0, 0.6]) + rng.gumbel(size=(len(s), 3))
    ).argmax(1),
    "ordinal": lambda s, rng: np.digitize(s + rng.logistic(size=len(s)), [-2, 0, 2]),
    "regression": lambda s, rng: 50 + 10 * (s + 2 * rng.normal(size=len(s))),
    "count": lambda s, rng: rng.poisson(np.exp(0.4 * s)),
}


@pytest.mark.parametrize("label", LABELS)
def test_weak_causes_are_kept_for_every_kind_of_label(label):
    X, score, rng = world()
    settings = {"task": label.replace("three classes", "classification")}
    fits = [fit(X, LABELS[label](score, rng), settings) for _ in range(6)]
    kept = np.mean([found.support_ for found in fits], axis=0)
    assert kept[WEAK].sum() >= 20 and kept[31:].mean() < kept[WEAK].mean()
    assert all(len(found.helpful_) >= 10 and 0.02 < found.helpful_gain_ < 0.3 for found in fits)


@pytest.mark.parametrize("label", LABELS)
def test_nothing_is_added_when_the_shown_columns_are_all_there_is(label):
    settings, n_added = {"task": label.replace("three classes", "classification")}, 0
    for seed in range(4):
        X, score, rng = world(effect=0, seed=seed)
        n_added += len(fit(X, LABELS[label](1.5 * score, rng), settings).helpful_)
    assert n_added == 0


def test_a_label_of_pure_noise_seldom_finds_help():
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(100):
        X = rng.normal(size=(200, 20)) + rng.normal(size=(200, 1))
        problem = make_problem(X, rng.random(200) < 0.3, device="cpu")
        n_found += not find_helpful(problem, [], range(20)).effects.empty
    assert n_found <= 4


def test_the_stated_gain_is_real_on_new_rows():
    X, score, rng = world(n=10_600)
    y = score + 2 * rng.normal(size=10_600)
    models = [PCFSRegressor(kept_only=True, threshold=t) for t in ("significant", "auto")]
    shown, both = (m.fit(X[:600], y[:600]).score(X[600:], y[600:]) for m in models)
    assert both - shown > models[1].selector_.helpful_gain_ > 0.02


def test_the_held_out_figures_are_those_of_new_rows_if_the_fixed_columns_were_not_selected():
    found = []
    for seed in range(5):
        X, score, rng = world(seed=seed)
        problem = make_problem(X, score + 2 * rng.normal(size=600), device="cpu")
        found.append(find_helpful(problem, [0], range(1, 51))[1:])
    # Of a variance of 6.2, c0 explains 1 and the weak causes 1.2. Estimating them costs about 0.35.
    np.testing.assert_allclose(np.mean(found, axis=0), [1 / 6.2, 1.85 / 6.2], atol=0.03)


def test_significant_and_fdr_keep_only_what_is_shown(table, selector):
    strict = PCFS(threshold="significant").fit(*table)
    helpful = selector.summary().verdict == "helpful"
    assert set(selector.helpful_) == set(helpful.index[helpful]) and helpful.sum() >= 10
    np.testing.assert_array_equal(strict.support_, selector.support_ & ~helpful)
    pd.testing.assert_frame_equal(strict.coefficients(), selector.coefficients())
    assert strict.alternatives_ == selector.alternatives_
    assert strict.helpful_ == PCFS(fdr=0.1).fit(*table).helpful_ == []
    assert "does not cover" in selector.guarantee_ and "does not cover" not in strict.guarantee_


def test_the_tables_agree_on_the_helpful_columns(selector):
    summary, kept = selector.summary(), selector.support_
    assert ((selector.ranking_ == 1) == kept).all() and ((selector.effects_ != 0) == kept).all()
    assert sorted(selector.ranking_[~kept]) == list(range(2, 2 + (~kept).sum()))
    assert summary.round_dropped[kept].isna().all()
    parts = [selector.coefficients(which).column for which in ("kept", "helpful", "dropped")]
    assert sorted(pd.concat(parts)) == sorted(summary.index)
    assert set(parts[1]) == set(selector.helpful_)
    assert selector.coefficients().attrs["helpful"] == selector.helpful_note_


def test_order_units_seed_and_sparseness_leave_them_alone(table, selector):
    (X, y), rng = table, np.random.default_rng(1)
    rows = rng.permutation(600)
    changed = X.iloc[rows, rng.permutation(51)] * rng.lognormal(0, 3, 51)
    assert PCFS(random_state=5).fit(changed, y[rows]).helpful_ == selector.helpful_
    flags = (X > 0.5).to_numpy(dtype=float)
    dense, thin = (fit(form(flags), y) for form in (np.asarray, sparse.csr_array))
    assert dense.helpful_ and dense.helpful_ == thin.helpful_


@pytest.mark.parametrize("extra", [0, 1, 8])
def test_max_features_bounds_them_too(table, selector, extra):
    n_shown = int(selector.support_.sum()) - len(selector.helpful_)
    bounded = PCFS(max_features=n_shown + extra).fit(*table)
    assert len(bounded.helpful_) <= extra and bounded.support_.sum() >= n_shown + (extra > 1)
    assert bounded.helpful_gain_ < selector.helpful_gain_


@pytest.mark.parametrize("verdict", ["tied", "unstable", "doubtful"])
def test_a_column_that_a_check_accused_never_comes_back(table, selector, verdict):
    accused = table[0].columns.get_indexer(selector.helpful_[:3])

    def check(problem):
        return Findings("own check", pd.DataFrame({"verdict": verdict}, index=accused))

    found = PCFS(screen=check).fit(*table)
    assert found.helpful_ and not set(found.helpful_) & set(selector.helpful_[:3])


def test_a_small_biased_sample_gains_causes_and_no_tied_column():
    sample = make_biased_sample("few", n_samples=500, n_features=40, random_state=1)
    found = PCFS().fit(sample.X, sample.y)
    helpful = (found.summary().verdict == "helpful").to_numpy()
    assert helpful[sample.causes].sum() >= 3 and not found.support_[sample.biased].any()


def test_columns_that_only_recognise_a_subject_do_not_help():
    rng, subject = np.random.default_rng(0), np.arange(600) // 6
    X, y = rng.normal(size=(100, 40))[subject], rng.normal(size=100)[subject]
    X, y = X + 0.3 * rng.normal(size=X.shape), y + 0.3 * rng.normal(size=600)
    assert not find_helpful(make_problem(X, y, device="cpu"), [], range(40)).effects.empty
    assert not fit(X, y, groups=subject).support_.any()


def test_columns_that_help_only_in_rows_of_little_weight_do_not_help():
    X, score, rng = world(n=1200, effect=0.15)
    light = np.arange(1200) < 800
    y = np.where(light, score, X.c0) + rng.normal(size=1200) * 1.5
    assert fit(X, y).helpful_ and not fit(X, y, sample_weight=np.where(light, 1, 100)).helpful_


def test_counted_cells_give_what_their_rows_give():
    X, score, rng = world(n=400, effect=0.12)
    y, counts = score + rng.logistic(size=400) > 0, rng.integers(1, 3, 400)
    rows = np.arange(400).repeat(counts)
    counted, listed = (
        fit(X, y, counts=counts),
        fit(X.iloc[rows], y[rows], groups=np.arange(len(rows))),
    )
    assert counted.helpful_ and set(counted.helpful_) == set(listed.helpful_)


def test_a_rate_is_judged_with_its_exposure():
    X, score, rng = world(effect=0)
    years = np.exp(0.15 * X.iloc[:, WEAK].sum(axis=1))
    events = rng.poisson(years * np.exp(0.3 * score))
    assert fit(X, events, {"task": "count"}).support_[WEAK].sum() >= 20
    assert fit(X, events, exposure=years).get_feature_names_out().tolist() == ["c0"]


@pytest.mark.parametrize(
    "signs, helps", [((1, 1, 1), True), ((2, 0, 0), False), ((1.5, 1.5, -1.5), False)]
)
def test_only_what_carries_over_to_another_site_helps(signs, helps):
    X, score, rng = world(n=900, effect=0.12)
    site = np.arange(900) % 3
    y = X.c0 + np.array(signs)[site] * (score - X.c0) + 3 * site + 1.5 * rng.normal(size=900)
    assert bool(fit(X, y, environments=site).helpful_) == helps


def test_columns_that_only_tell_the_sites_apart_do_not_help():
    X, score, rng = world(n=900, effect=0)
    site = np.arange(900) % 6
    X.iloc[:, WEAK] += 0.1 * site[:, None]
    y = score + 0.4 * site + 2 * rng.normal(size=900)
    assert fit(X, y).helpful_ and not fit(X, y, environments=site).helpful_


def test_columns_that_help_only_in_an_oversampled_group_do_not_help_the_population():
    X, score, rng = world(n=1200, effect=0.15)
    X["rare"] = np.arange(1200) < 800
    y = np.where(X.rare, score, X.c0) + rng.normal(size=1200) * 1.5
    known = Population(margins={"rare": {True: 0.03, False: 0.97}})
    assert fit(X, y).helpful_ and not fit(X, y, population=known).helpful_


def test_a_case_control_study_keeps_them_with_its_prevalence():
    X, score, rng = world(n=4000)
    y = score + rng.logistic(size=4000) > 3
    rows = y | (rng.random(4000) < 0.12)
    found = fit(X[rows], y[rows], population=Population(label_mean=y.mean()))
    assert found.support_[WEAK].sum() >= 20 and found.helpful_


def test_a_long_table_keeps_every_row_of_a_rare_class():
    X, score, rng = world(n=40_000, effect=0.15)
    y = score + rng.logistic(size=40_000) > 6.3
    assert y.sum() < 250 and fit(X, y).support_[WEAK].sum() >= 20


def test_a_second_device_finds_the_same_ones(table):
    known = {"environments": np.arange(600) % 3}
    with second_device():
        other = fit(*table, {"device": "mps"}, **known)
    assert other.helpful_ and set(other.helpful_) == set(fit(*table, **known).helpful_)


def test_the_filter_keeps_them_unless_told_not_to(table):
    found = PNSFilter(random_state=0).fit(*table)
    strict = PNSFilter(threshold="significant", random_state=0).fit(*table)
    assert found.support_[WEAK].sum() >= 20 > strict.support_.sum() and strict.helpful_ == []
    assert set(found.get_feature_names_out()) == {*strict.get_feature_names_out(), *found.helpful_}
    assert (found.summary().reason[found.helpful_] == "helpful").all()
    assert found.ranking_[found.support_].max() == found.support_.sum()
    assert PNSFilter(min_size=0, random_state=0).fit(*table).helpful_ == []


def test_the_filter_prefers_weak_causes_to_their_followers():
    X, score, rng = world(n=1000, effect=0.17)
    followers = (0.7 * X.iloc[:, WEAK] + 0.7 * rng.normal(size=(1000, 30))).add_prefix("follows ")
    found = PNSFilter(random_state=0).fit(X.join(followers), score + rng.logistic(size=1000) > 0)
    assert found.support_[WEAK].sum() > found.support_[51:].sum()
    assert sum(name.startswith("follows") for name in found.helpful_[:10]) <= 3


def test_people_read_the_shown_columns_first_and_one_line_on_the_rest(table, selector, tmp_path):
    table[0].join(table[1]).to_csv(file := tmp_path / "table.csv", index=False)
    line, last = selector.helpful_note_, selector.helpful_[-1]
    outputs = [
        pcfs("select", file, "-t", "ill", *more).out
        for more in ([], ["--threshold", "significant"])
    ]
    default, strict = (" ".join(each.split()) for each in outputs)
    assert line in default and "helpful" not in strict and f"{last} " not in default
    assert len(default.split()) < len(strict.split()) + 70
    assert (
        json.loads(pcfs("select", file, "-t", "ill", "--json").out)["helpful"] == selector.helpful_
    )
    assert "Kept as helpful" in pcfs("pns", file, "-t", "ill").out
    assert "helpful" not in pcfs("pns", file, "-t", "ill", "--threshold", "significant").out
    page = write_report(selector, tmp_path / "report.html").read_text()
    assert page.index("c0") < page.index("Kept as helpful") < page.index("Helpful columns")
    assert f"A further {len(selector.helpful_)} variables" in selector.methods_


def test_a_fit_with_only_helpful_columns_says_that_none_is_shown(tmp_path):
    X, score, rng = world(n=400, effect=0.1)
    found = PCFS().fit(X.iloc[:, 1:], score - X.c0 + rng.normal(size=400) * 1.2)
    assert found.support_.sum() == len(found.helpful_) > 0 and found.coefficients().empty
    assert "refitted" not in found.methods_ and not found.warnings_
    assert "Shown to matter: no column" in write_report(found, tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"balancing": "auto"}, "None for no weights"),
        ({"threshold": "significant", "penalty": "cv"}, "Leave penalty out"),
    ],
)
def test_settings_that_cannot_work_name_their_cure(table, settings, message):
    with pytest.raises(InputError, match=message):
        PCFS(**settings).fit(*table)


@pytest.mark.parametrize("version", [2, 3, 4, 5])
def test_an_older_selector_has_no_helpful_columns_and_can_be_refitted(version, table):
    old = pickle.loads((FORMATS / f"pcfs-v{version}.pickle").read_bytes())
    assert old.helpful_ == [] and old.balancing != "auto" and old.multiclass == "softmax"
    unnamed = {"event": None, "reference": None, "always_keep": None, "task": "auto"}
    assert clone(old).set_params(**unnamed).fit(*table).support_[0]


@pytest.mark.parametrize("name", ["pcfs-v6", "pcfs-v7", "pns-filter-v3"])
def test_a_stored_selector_keeps_its_helpful_columns(name):
    stored = pickle.loads((FORMATS / f"{name}.pickle").read_bytes())
    assert stored.helpful_ and set(stored.helpful_) < set(stored.get_feature_names_out())
    assert stored.helpful_[0] in stored.helpful_note_ and stored.helpful_gain_ > 0


@pytest.mark.parametrize("selector", [PCFS(), PNSFilter(random_state=0)], ids=type)
@pytest.mark.parametrize(
    "load, source, target, least",
    [
        (load_amazon_review, "kitchen", "electronics", 0.80),
        (load_office_caltech, "dslr", "webcam", 0.70),
    ],
)
def test_the_default_predicts_another_domain(data_dir, selector, load, source, target, least):
    model = make_pipeline(clone(selector), LogisticRegression(max_iter=1000)).fit(*load(source))
    assert model.score(*load(target)) > least
