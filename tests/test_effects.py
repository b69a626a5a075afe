"""Tables that a referee would accept, and other packages' answers for them."""

import numpy as np
import pandas as pd
import pytest
from command import pcfs

from pcfs_nb import PCFS, PCFSClassifier, PCFSRegressor, Population, compare
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.model.families import Poisson
from pcfs_nb.selection.predictors import load_model

pytestmark = pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")


def trial(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    arm = pd.Categorical.from_codes(rng.choice(3, n, p=[0.2, 0.3, 0.5]), ["placebo", "low", "high"])
    X = pd.DataFrame({"arm": arm, "age": rng.normal(size=n), "noise": rng.normal(size=n)})
    return X, 0.6 * arm.codes + 0.5 * X.age.to_numpy() - 0.8, rng


def dummies(X):
    return pd.get_dummies(X, drop_first=True, dtype=float)[["arm_low", "arm_high", "age", "noise"]]


@pytest.mark.parametrize("task", ["classification", "regression", "count"])
def test_the_plain_fit_is_that_of_statsmodels(task):
    sm, (X, score, rng) = pytest.importorskip("statsmodels.api"), trial()
    years, terms = rng.uniform(1, 4, len(X)), dummies(X).assign(one=1)
    if task == "count":
        y = rng.poisson(years * np.exp(score) * rng.gamma(2, 0.5, len(X)))
        theirs = sm.GLM(y, terms, sm.families.Poisson(), exposure=years).fit(cov_type="HC0")
    else:
        y = score + rng.logistic(size=len(X))
        y = y if task == "regression" else y > 0
        theirs = (sm.OLS if task == "regression" else sm.Logit)(y, terms).fit(disp=0)
    selector = PCFS(task=task).fit(X, y, exposure=years if task == "count" else None)
    ours = selector.coefficients("plain")
    np.testing.assert_allclose(ours.coefficient, theirs.params[:4], atol=1e-4)
    np.testing.assert_allclose(ours.standard_error, theirs.bse[:4], rtol=1e-3)
    assert selector.coefficients("dropped").term.tolist() == ["noise"]


@pytest.mark.parametrize("task", ["classification", "count"])
def test_a_long_table_gets_the_fit_of_all_its_rows(task):
    sm, rng = pytest.importorskip("statsmodels.api"), np.random.default_rng(0)
    X = rng.normal(size=(80_000, 36))
    X[:, 0] = np.arange(len(X)) < 12  # a level that a start on some of the rows hardly sees
    score = X[:, :3] @ [1, 0.5, -0.5] - 1
    y = rng.poisson(np.exp(score)) if task == "count" else score + rng.logistic(size=len(X)) > 0
    family = sm.families.Poisson() if task == "count" else sm.families.Binomial()
    theirs = sm.GLM(y, np.c_[X, np.ones(len(X))], family).fit()
    ours = PCFS(task=task, screen=False, curves=False, pairs=False).fit(X, y).coefficients("plain")
    assert (abs(ours.coefficient - theirs.params[:-1]) < 0.02 * theirs.bse[:-1]).all()


def test_grades_get_the_odds_ratio_of_a_conditional_logit():
    models, (X, score, rng) = (
        pytest.importorskip("statsmodels.discrete.conditional_models"),
        trial(400),
    )
    grades = (np.outer(score, range(3)) + rng.gumbel(size=(400, 3))).argmax(1)
    y = pd.Series(pd.Categorical.from_codes(grades, ["none", "mild", "severe"], ordered=True))
    step, person = np.tile(range(3), 400), np.arange(1200) // 3
    terms = np.c_[dummies(X).to_numpy()[person] * step[:, None], step == 1, step == 2]
    theirs = models.ConditionalLogit(1 * (step == grades[person]), terms, groups=person).fit(disp=0)
    selector = PCFS().fit(X, y)
    ours = selector.coefficients("plain")
    np.testing.assert_allclose(ours.coefficient, theirs.params[:4], atol=2e-3)
    np.testing.assert_allclose(ours.standard_error, theirs.bse[:4], rtol=0.01)
    assert selector.task_ == "ordinal" and not selector.uneven_


def test_one_ratio_that_does_not_fit_every_step_is_named():
    X, score, rng = trial()
    logits = np.outer(score, range(3)) + np.outer(X.age, [0, 1.5, 0])
    selector = PCFS(task="ordinal").fit(X, (logits + rng.gumbel(size=logits.shape)).argmax(1))
    assert selector.uneven_ == ["age"]


@pytest.mark.parametrize("task", ["count", Poisson(), "ordinal"])
def test_counts_and_grades_reach_the_predictors_their_files_and_the_checks(task, tmp_path):
    X, score, rng = trial(600)
    y, site = rng.poisson(np.exp(score)).clip(max=3), np.arange(600) % 2
    model = (PCFSClassifier if task == "ordinal" else PCFSRegressor)(task=task, random_state=0)
    model.fit(X, y, environments=site, population=Population(trial(600, 1)[0]))
    far, opened = X.assign(age=X.age - 3), load_model(model.save(tmp_path / "model.json"))
    np.testing.assert_allclose(opened.predict(far), model.predict(far), rtol=1e-6)
    assert model.predict(far).min() >= 0 and "age" in model.selector_.get_feature_names_out()
    scores = compare(X, y, task=task, environments=site, peers=False)["mean"]
    assert scores["PCFS"] > (0.6 if task == "ordinal" else 0.15)


@pytest.mark.parametrize("design", [("strata",), ("groups",), ("strata", "groups")])
def test_standard_errors_are_those_of_a_survey_package(design, data_dir):
    polars, svy = pytest.importorskip("polars"), pytest.importorskip("svy")
    schools = pd.read_csv(data_dir / "shift/api_schools.csv.gz")
    rows = schools[schools.in_apistrat == 1]
    rows = schools.sample(900, random_state=0) if "groups" in design else rows
    rows = rows.assign(w=rows.stype.map({"E": 44.2, "M": 20.4, "H": 15.1}), y=1.0 * rows.api_high)
    rows = rows.assign(psu=rows.county + (rows.stype if "strata" in design else ""))
    theirs = {"strata": {"stratum": "stype"}, "groups": {"psu": "psu"}}
    described = svy.Design(wgt="w", **{k: v for each in design for k, v in theirs[each].items()})
    columns = {
        name: rows[name].tolist() for name in ["api00", "y", "meals", "ell", "w", "stype", "psu"]
    }
    survey = svy.Sample(polars.DataFrame(columns), described)
    about = {each: rows["stype" if each == "strata" else "psu"] for each in design}
    for label, family in ("api00", "gaussian"), ("y", "binomial"):
        fit = survey.glm.fit(y=label, x=["meals", "ell"], family=family).fitted
        ours = (
            PCFS().fit(rows[["meals", "ell"]], rows[label], rows.w, **about).coefficients("plain")
        )
        expected = [(each.est, each.se) for each in fit.coefs[1:]]
        np.testing.assert_allclose(ours[["coefficient", "standard_error"]], expected, rtol=0.01)


def test_a_p_value_and_its_interval_never_disagree():
    tables = []
    for seed in range(12):
        X, score, rng = trial(250, seed)
        selector = PCFS(screen=False).fit(X, score + rng.logistic(size=250) > 0)
        tables += [selector.coefficients(which) for which in ("kept", "dropped", "plain")]
    table = pd.concat(filter(len, tables))
    assert table.p_value.between(0.02, 0.1).sum() > 3
    assert ((table.p_value < 0.05) == (table.lower * table.upper > 0)).all()


def test_the_event_and_the_reference_are_the_users(tmp_path):
    X, score, rng = trial()
    ill = score + rng.logistic(size=len(X)) > 0
    y = pd.Series(pd.Categorical.from_codes(1 * ill, ["control", "case"]))
    table = PCFS().fit(X, y).coefficients().set_index("term")
    assert (table.event == "case").all() and table.reference["arm = high"] == "placebo"
    other = PCFS(event="control", reference={"arm": "high"}).fit(X, y).coefficients()
    assert other.set_index("term").odds_ratio["arm = placebo"] == pytest.approx(
        table.odds_ratio["arm = high"], rel=0.02
    )
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    done = pcfs(
        "select", tmp_path / "t.csv", "-t", "y", "--event", "case", "--reference", "arm=low"
    )
    assert "for y = case" in done.out and "against low" in done.out
    with pytest.raises(InputError, match="event='ill' is not a class"):
        PCFS(event="ill").fit(X, y)


def test_counted_rows_give_the_answer_of_the_expanded_ones():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((9000, 3)) < 0.4, columns=["sex", "smokes", "town"])
    y = 0.4 * X.sex + X.smokes + rng.logistic(size=9000) > 1
    cells = X.assign(y=y).value_counts().reset_index()
    counted = PCFS().fit(cells[X.columns], cells.y, counts=cells["count"])
    expanded = PCFS().fit(X, y)
    pd.testing.assert_frame_equal(counted.coefficients(), expanded.coefficients(), rtol=2e-3)
    assert counted.summary().verdict.equals(expanded.summary().verdict) and len(cells) == 16
    with pytest.warns(PCFSWarning, match="give the weights as counts"):
        PCFS().fit(cells[X.columns], cells.y, cells["count"])


@pytest.mark.parametrize("marked", [True, False])
def test_subjects_that_the_table_shows_are_allowed_for(marked):
    kept, person = 0, np.arange(480) // 8
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(60, 8))[person] + rng.normal(0, 0.1, (480, 8)))
        X = X.add_prefix("x").assign(**{"subject_id": person} if marked else {})
        selector = PCFS().fit(X, (rng.random(60) < 0.5)[person])
        assert "counted as one subject" in selector.warnings_[0]
        kept += selector.support_.any()
    assert kept <= 1


def test_a_causes_neighbour_comes_with_the_cause_among_its_alternatives():
    alone = as_sets = 0
    for seed in range(16):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(250, 1)) + 0.15 * rng.normal(size=(250, 4))
        found = PCFS(screen=False).fit(X, 0.7 * X[:, 1] + rng.logistic(size=250) > 0).alternatives_
        alone += any(name != "x1" for name in found)
        as_sets += any("x1" not in (name, *others) for name, others in found.items())
    assert as_sets <= 2 and alone >= 5


def test_neither_the_order_of_rows_nor_a_weight_of_almost_zero_changes_the_answer():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"week": np.arange(400), "dose": rng.normal(size=400)})
    y, weights = X.week / 80 + X.dose**2 + rng.normal(size=400), rng.uniform(1e3, 9e3, 400)
    for rows in (X.index, rng.permutation(400)):
        assert PCFS().fit(X.loc[rows], y[rows]).support_.all()
    zero, tiny = (PCFS().fit(X, y, np.r_[first, weights[1:]]) for first in (0, 5e-79))
    pd.testing.assert_frame_equal(zero.coefficients(), tiny.coefficients())


def test_refusal_codes_and_a_misspelt_class_do_not_reach_the_effects():
    X, score, rng = trial()
    rating = (5 + score + rng.normal(size=len(X))).round().clip(0, 10)
    coded = np.where(np.arange(len(X)) % 30, rating, rng.choice([77, 88, 99], len(X)))
    assert PCFS(task="regression").fit(
        X, coded
    ).coefficients().coefficient.tolist() == pytest.approx([0.6, 1.2, 0.5], abs=0.2)
    y = np.where(rating > 5, "well", "ill").astype(object)
    y[(y == "well").argmax()] = "WELL"
    assert PCFS().fit(X, y).classes_.tolist() == ["ill", "well"]
