"""`Corrected` around the estimators that users bring."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from town import picked, town

from pcfs_nb import Corrected, Population
from pcfs_nb.core.errors import InputError

FORMATS = Path(__file__).parent / "formats"


def pipeline(model):
    wards = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    return make_pipeline(wards, model)


@parametrize_with_checks([Corrected(LogisticRegression()), Corrected(Ridge(solver="cholesky"))])
def test_it_passes_the_estimator_checks(estimator, check):
    check(estimator)


def test_boosting_in_a_pipeline_loses_a_tie_and_gains_the_level():
    (X, y, _), (new, labels, score) = town(9000, 0), town(5000, 9)
    rows, boosting = picked(X, y, 1.5 * X.weekend + 1), HistGradientBoostingClassifier(max_depth=2)
    known = Population(new.assign(ward=new.ward.str.upper()), label_mean={"ill": labels.mean()})
    model = Corrected(pipeline(boosting)).fit(
        X[rows], np.where(y, "ill", "well")[rows], population=known
    )
    before, after = (each.predict_proba(new)[:, 0] for each in (model.estimator_, model))
    assert (
        np.abs(after - special.expit(score)).mean()
        < 0.06
        < 0.15
        < np.abs(before - special.expit(score)).mean()
    )
    assert after.mean() == pytest.approx(labels.mean(), abs=1e-4)
    assert np.array_equal(model.predict(new) == "ill", after > 0.5)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(new)[:, 0], after)
    assert not hasattr(clone(model), "estimator_")


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight="balanced"),
        RandomForestClassifier(60, min_samples_leaf=3, random_state=0),
    ],
)
def test_a_prevalence_alone_sets_the_level(model):
    (X, y, _), (new, labels, _) = town(4000, 0), town(3000, 9)
    rows = y | (np.arange(4000) % 5 == 0)
    model = Corrected(pipeline(model)).fit(
        X[rows], y[rows], population=Population(label_mean=labels.mean())
    )
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(labels.mean(), abs=0.04)


def test_a_regressor_and_three_classes_work_in_a_search_with_weights():
    for label, model, grid in [
        ("quantity", Ridge(), "ridge__alpha"),
        ("three", LogisticRegression(), "logisticregression__C"),
    ]:
        (X, y, _), (new, labels, _) = town(1500, 0, label), town(1000, 9, label)
        rows, known = picked(X, y, 1 + 0 * y), Population(new, labels=labels)
        search = GridSearchCV(
            Corrected(pipeline(model)), {f"estimator__{grid}": [1.0]}, cv=2, error_score="raise"
        )
        search.fit(
            X[rows], y[rows], sample_weight=np.resize([1.0, 2.0], rows.sum()), population=known
        )
        best = search.best_estimator_
        assert best.score(new, labels) > best.estimator_.score(new, labels) + 0.02
        assert best.population_mean().identified.all()


def test_it_says_what_it_cannot_do():
    X, y = np.arange(100.0)[:, None] % 7, np.arange(100) % 2
    with pytest.raises(InputError, match="CalibratedClassifierCV"):
        Corrected(SVC()).fit(X, y, population=Population(label_mean=0.1))
    model = Corrected(LogisticRegression()).fit(X, y)
    with pytest.raises(InputError, match="No population"):
        model.population_mean()
    with pytest.raises(InputError, match="outside the range"):
        model.fit(X, y, population=Population(label_mean=2))
    assert not hasattr(model, "estimator_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_one_predicts_as_it_did(version):
    saved = json.loads((FORMATS / f"corrected-v{version}-predictions.json").read_text())
    model = pickle.loads((FORMATS / f"corrected-v{version}.pickle").read_bytes())
    np.testing.assert_allclose(
        model.predict(pd.DataFrame(saved["rows"])), saved["predictions"], rtol=1e-5
    )
