"""The models that people bring: corrected, scored for the population, and explained."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from pcfs_nb import Corrected, Population, compare, explain_row, pns_model
from pcfs_nb.core.errors import InputError

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("ignore:The label may have been over- or under-sampled")


@cache
def world(label, n=3000):
    """A sample that has too many high labels, and the population."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1.7, 1.7, (60_000, 2)), columns=["a", "b"])
    X["plan"] = pd.Categorical(rng.choice(["tin", "gold", "lead"], len(X)), ["tin", "gold", "lead"])
    score = X.a + 0.5 * X.b + 0.7 * (X.plan == "gold")
    y = (
        rng.poisson(np.exp(0.7 * score - 1))
        if label == "count"
        else (score + rng.logistic(size=len(X)) > 3).to_numpy() * 1
    )
    chances = np.where(y > 0, 6.0, 1) if label == "risk" else 1.4**y
    rows = rng.choice(40_000, n, replace=False, p=chances[:40_000] / chances[:40_000].sum())
    return X.iloc[rows], y[rows], X[40_000:], y[40_000:]


def encoded(model, pipeline=make_pipeline):
    plans = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["plan"]), remainder="passthrough"
    )
    return pipeline(plans, *model) if isinstance(model, list) else pipeline(plans, model)


def heavy(package, build, label="risk"):
    return pytest.param(
        label,
        lambda: build(pytest.importorskip(package)),
        marks=pytest.mark.slow,
        id=f"{package} {label}",
    )


def resampled(imblearn):
    from imblearn.pipeline import make_pipeline

    return encoded(
        [imblearn.over_sampling.SMOTE(random_state=0), LogisticRegression()], make_pipeline
    )


def unencoded(estimator):
    """XGBoost and CatBoost cannot read the categories of polars 2 themselves."""
    return {"cat_features": None} if "cat_features" in estimator.get_params() else {}


def light(name, build, label="risk"):
    return pytest.param(label, build, id=name)


SEARCH = {"logisticregression__C": [0.1, 1]}
MODELS = [
    light("logistic", lambda: encoded(LogisticRegression())),
    light("balanced", lambda: encoded(LogisticRegression(class_weight="balanced"))),
    light("forest", lambda: encoded(RandomForestClassifier(25, random_state=0))),
    light("boosting", lambda: HistGradientBoostingClassifier(max_iter=40, learning_rate=0.25)),
    light(
        "threshold", lambda: FixedThresholdClassifier(encoded(LogisticRegression()), threshold=0.1)
    ),
    light(
        "tuned",
        lambda: TunedThresholdClassifierCV(encoded(LogisticRegression()), cv=2, thresholds=20),
    ),
    light("search", lambda: GridSearchCV(encoded(LogisticRegression()), SEARCH, cv=2)),
    light("Poisson", lambda: encoded(PoissonRegressor(alpha=0)), "count"),
    light("linear", lambda: encoded(LinearRegression()), "count"),
    light(
        "boosted count", lambda: HistGradientBoostingRegressor(max_iter=30, loss="poisson"), "count"
    ),
    heavy("imblearn", resampled),
    heavy("lightgbm", lambda m: encoded(m.LGBMClassifier(verbose=-1, n_jobs=1, is_unbalance=True))),
    heavy(
        "lightgbm",
        lambda m: encoded(m.LGBMRegressor(verbose=-1, n_jobs=1, objective="poisson")),
        "count",
    ),
    heavy(
        "xgboost", lambda m: m.XGBClassifier(enable_categorical=True, n_jobs=1, scale_pos_weight=3)
    ),
    heavy(
        "xgboost", lambda m: m.XGBRegressor(enable_categorical=True, n_jobs=1, max_depth=3), "count"
    ),
    heavy(
        "catboost",
        lambda m: m.CatBoostClassifier(
            60, cat_features=("plan",), verbose=0, allow_writing_files=False
        ),
    ),
    heavy(
        "catboost",
        lambda m: m.CatBoostRegressor(
            60, cat_features=("plan",), verbose=0, allow_writing_files=False
        ),
        "count",
    ),
]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("library", "with_rows"),
    [
        ("pandas", False),
        ("polars", True),
        pytest.param("pandas", True, marks=pytest.mark.slow),
        pytest.param("polars", False, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(("label", "build"), MODELS)
def test_each_model_gets_the_stated_mean_and_keeps_its_settings(label, build, library, with_rows):
    (X, y, people, truth), estimator = world(label, 6000), build()
    if type(estimator).__module__.startswith(("xgboost", "catboost")) and library == "polars":
        estimator = encoded(type(estimator)(**estimator.get_params() | unencoded(estimator)))
    as_given = pl.from_pandas if library == "polars" else lambda table: table
    register = people[:5000].assign(plan=people.plan[:5000].astype(str).str.upper())
    known = Population(register if with_rows else None, label_mean=truth.mean())
    model = Corrected(estimator).fit(as_given(X), y, population=known)

    new = as_given(people)
    predicted = model.predict(new) if label == "count" else model.predict_proba(new)[:, 1]
    assert predicted.mean() == pytest.approx(truth.mean(), rel=0.05)
    assert predicted.min() >= 0 and (label == "count" or predicted.max() <= 1)
    assert repr(model.estimator_.get_params(deep=False)) == repr(estimator.get_params(deep=False))
    if isinstance(estimator, FixedThresholdClassifier):
        assert model.threshold_ == 0.1 and np.array_equal(model.predict(new), predicted >= 0.1)
    if isinstance(estimator, TunedThresholdClassifierCV):
        assert np.mean(model.predict(new) == model.estimator_.predict(new)) > 0.99

    outcome, rows = "> 1" if label == "count" else 1, as_given(X[:600])
    assert pns_model(model.estimator_, rows, outcome=outcome).column.iloc[0] == "a"
    sets = explain_row(model.estimator_, rows, int((X.a + X.b)[:600].argmax()), outcome)
    assert "a" in sets["columns"][0]


def test_class_weights_are_undone_by_rows_alone():
    *_, X, y = world("risk")
    model = Corrected(encoded(LogisticRegression(class_weight="balanced")))
    model.fit(X[:4000], y[:4000], population=Population(X[4000:8000]))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y[:4000].mean(), rel=0.05)


def test_boosting_on_few_rows_gets_its_level_from_rows_that_it_has_not_seen():
    X, y, people, truth = world("risk", 850)
    model = Corrected(HistGradientBoostingClassifier()).fit(
        X, y, population=Population(label_mean=truth.mean())
    )
    assert model.predict_proba(people)[:, 1].mean() == pytest.approx(truth.mean(), rel=0.1)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_weights_reach_a_search(routing):
    X, y, *_ = world("risk")
    about = {"groups": np.arange(len(y)) // 6, "sample_weight": np.where(y, 1.0, 6)}
    with sklearn.config_context(enable_metadata_routing=routing):
        last, scoring = LogisticRegression(), lambda model, X, y: model.score(X, y)
        last = last.set_fit_request(sample_weight=True) if routing else last
        search = GridSearchCV(
            encoded(last), SEARCH, cv=GroupKFold(2), scoring=scoring, error_score="raise"
        )
        model = Corrected(search).fit(X, y, **about, population=Population(label_mean=0.1))
    plain = encoded(LogisticRegression(C=model.estimator_.best_params_["logisticregression__C"]))
    plain.fit(X, y, logisticregression__sample_weight=about["sample_weight"])
    np.testing.assert_allclose(model.estimator_.predict_proba(X), plain.predict_proba(X))


def test_a_search_routes_the_population_to_it():
    X, y, *_ = world("risk")
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            Corrected(encoded(LogisticRegression())), {}, cv=2, error_score="raise"
        )
        search.fit(X, y, population=Population(label_mean=0.1))
    assert search.best_estimator_.population_mean().estimate[0] == pytest.approx(0.1)


@pytest.mark.parametrize("form", ["polars", "sparse", "texts"])
def test_the_model_gets_the_populations_rows_in_its_own_form(form):
    X, y, people, truth = world("risk")
    convert, first, register = {
        "polars": (pl.from_pandas, lambda t: t.select(pl.col("a") * 1), lambda t: t),
        "sparse": (
            lambda t: sparse.csr_array(t[["a", "b"]]),
            lambda t: t.toarray(),
            lambda t: t[["a", "b"]].to_numpy(),
        ),
        "texts": (
            lambda t: [f"note {k} says word{round(a) + 2}" for k, a in enumerate(t.a)],
            None,
            None,
        ),
    }[form]
    step = FunctionTransformer(first) if first else CountVectorizer(token_pattern=r"word\d")
    known = Population((register or convert)(people[:4000]), label_mean=truth.mean())
    estimator = make_pipeline(step, LogisticRegression())
    model = Corrected(estimator).fit(convert(X), y, population=known)
    assert model.predict_proba(convert(people))[:, 1].mean() == pytest.approx(
        truth.mean(), rel=0.05
    )
    scores = compare(
        convert(X), y, population=known, models={"mine": estimator}, peers=False, n_folds=2
    )
    assert scores.log_loss["mine, corrected"] < scores.log_loss["mine"]


@pytest.mark.parametrize("evidence", ["labels", "groups", "rows", "nothing"])
def test_compare_scores_a_model_for_the_population_or_gives_a_range(evidence):
    (X, y, people, truth), mine = world("risk"), encoded(LogisticRegression())
    known = {
        "labels": Population(people[:3000], labels=pd.Series(truth[:300], people.index[:300])),
        "groups": Population(
            label_mean=truth.mean(), label_means={"a > 0": truth[people.a > 0].mean()}
        ),
        "rows": Population(people[:3000]),
    }.get(evidence)
    scores = compare(X, y, population=known, models={"mine": mine}, peers=False, n_folds=3)
    fitted, line = Corrected(mine).fit(X, y, population=known), scores.loc["mine"]
    assert scores.attrs["identified"] == (evidence in ("labels", "groups"))
    assert line.lower < line["mean"] < line.upper < line.lower + 0.2
    if evidence == "nothing":
        assert (
            "mine, corrected" not in scores.index
            and "like the sample's" in scores.attrs["assumption"]
        )
        assert line.log_loss_lower < log_loss(y, fitted.predict_proba(X)) < line.log_loss_upper
        return
    assert ("fourfold" in scores.attrs["assumption"]) == (evidence == "rows")
    for name, model in {"mine": fitted.estimator_, "mine, corrected": fitted}.items():
        lower, upper = scores.loc[name, ["log_loss_lower", "log_loss_upper"]]
        margin = 0.05 if evidence == "rows" else 0  # The real say was sixfold.
        assert lower - margin < log_loss(truth, model.predict_proba(people)) < upper
        assert (upper - lower > 0.2) == (evidence == "rows")


def test_compare_takes_regressors_and_refuses_a_mixture():
    X, y, _, truth = world("count")
    models, known = {"mine": encoded(PoissonRegressor())}, Population(label_mean=truth.mean())
    scores = compare(X, y, population=known, models=models, peers=False, n_folds=2)
    assert scores.squared_error["mine, corrected"] < scores.squared_error["mine"]
    with pytest.raises(InputError, match="all be classifiers, or all regressors"):
        compare(X, y, models=models | {"other": LogisticRegression()})
    with pytest.raises(InputError, match="names other than"):
        compare(X, y, models={"PCFS": LogisticRegression()})


@pytest.mark.parametrize(
    ("fault", "message"), [("NaN", "gave NaN"), ("error", "failed to predict")]
)
def test_a_model_that_fails_or_gives_nan_is_named(fault, message):
    class Broken(LinearRegression):
        def predict(self, X):
            return np.full(len(X), np.nan) if fault == "NaN" else X.absent

    X, y, *_ = world("count")
    with pytest.raises(InputError, match=message):
        Corrected(Broken()).fit(X[["a"]], y, population=Population(label_mean=0.5))
