"""What else one might do about a biased sample. Each gives predictions for the `test` rows."""

from typing import Any

import numpy as np
import pandas as pd

from pcfs_nb import PCFSClassifier, PCFSRegressor


def predicted(model: Any, X: Any) -> np.ndarray:
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def all_columns(
    X: pd.DataFrame, y: np.ndarray, task: str, test: pd.DataFrame, seed: int, weights: Any = None
) -> np.ndarray:
    kind = PCFSRegressor if task == "regression" else PCFSClassifier
    return predicted(kind(screen=False, random_state=seed).fit(X, y, weights), test)


def predictions(X, y, task, test, seed, peers, **known):
    return {"all columns": all_columns(X, y, task, test, seed)}
