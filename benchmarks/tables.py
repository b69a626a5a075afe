"""The real tables with environments, as the manifest in PCFS_DATA/shift describes them."""

import json
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SHIFT = (
    "acs_gov_income",
    "api_schools",
    "bike_hourly",
    "communities_crime",
    "diabetes_readmission",
    "hotel_bookings",
    "ist_stroke",
    "light_tunnel",
    "nhanes_diabetes",
    "sachs",
    "star_kindergarten",
    "support2",
)


class Table(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    environment: np.ndarray
    task: str


@cache
def load(name: str) -> Table:
    folder = Path(os.environ["PCFS_DATA"], "shift")
    about = json.loads((folder / "manifest.json").read_text())[name]
    rows = pd.read_csv(folder / f"{name}.csv.gz", low_memory=False)
    rows = rows.dropna(subset=[about["target"], about["environment"]]).reset_index(drop=True)
    X = rows[about["features"]].copy()
    for column in about.get("integer_coded_categories", []):
        X[column] = X[column].map(str, na_action="ignore")
    return Table(
        X,
        rows[about["target"]].to_numpy(),
        rows[about["environment"]].to_numpy(dtype=str),
        about["task"],
    )


def preparation() -> object:
    """The usual scikit-learn encoding, which shares no code with ours."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def ridge(task: str) -> Pipeline:
    """A cross-validated ridge on all columns."""
    if task == "regression":
        return make_pipeline(preparation(), RidgeCV(np.geomspace(1e-3, 1e4, 22)))
    model = LogisticRegressionCV(
        Cs=np.geomspace(1e-3, 10, 9), scoring="neg_log_loss", solver="newton-cholesky", cv=3
    )
    return make_pipeline(preparation(), model)


def score(model: Pipeline, X: pd.DataFrame, y: np.ndarray) -> float:
    """AUC for two classes, and R² for a quantity."""
    if hasattr(model, "predict_proba"):
        return roc_auc_score(y, model.predict_proba(X)[:, 1])
    return r2_score(y, model.predict(X))
