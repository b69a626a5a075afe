"""What the predictors cost on real tables, where the environments differ but little is biased.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/prediction.py

Writes results/prediction_shift.csv, from which nbs/guide/prediction.ipynb draws.
"""

import warnings

import numpy as np
import pandas as pd
import tables
from runner import Job, Study, grid, main
from scipy import special
from sklearn.linear_model import LogisticRegression

from pcfs_nb import PCFSClassifier, PCFSRegressor

TRAINING_ROWS = 3000
SMALLEST = 30  # rows in an environment that is scored


def calibration(probabilities: np.ndarray, y: np.ndarray) -> Job:
    """The slope of the label on the predicted log-odds, and the mean gap over ten bins."""
    slope = (
        LogisticRegression(C=1e6)
        .fit(special.logit(probabilities.clip(1e-9, 1 - 1e-9))[:, None], y)
        .coef_.item()
    )
    bins = pd.Series(y - probabilities).groupby(pd.qcut(probabilities, 10, duplicates="drop"))
    return {"slope": slope, "gap": bins.mean().abs().mean()}


def hold_out(table: tables.Table, place: str, seed: int) -> Job:
    X, y, environment, task = table
    test, rng = environment == place, np.random.default_rng(seed)
    train, spare = np.split(rng.permutation(np.flatnonzero(~test)), [TRAINING_ROWS])
    kind = PCFSRegressor if task == "regression" else PCFSClassifier
    rows = X.iloc[train], y[train]
    told = kind(random_state=seed).fit(*rows, environments=environment[train])
    acted = told.selector_.summary()["verdict"].isin(["tied", "unstable", "corrected"]).any()
    models = {
        "ridge": tables.ridge(task).fit(*rows),
        "ours": kind(random_state=seed).fit(*rows) if acted else told,  # which is then the same
        "with environments": told,
    }
    found = {name: tables.score(model, X[test], y[test]) for name, model in models.items()}
    found["acted"] = acted
    if task == "classification":  # on other rows of the training environments
        found |= calibration(models["ours"].predict_proba(X.iloc[spare])[:, 1], y[spare])
    return found


def score_table(name: str, seed: int) -> Job:
    table = tables.load(name)
    sizes = pd.Series(table.environment).value_counts()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the peer's coming changes of default, and empty columns
        found = pd.DataFrame(
            [hold_out(table, place, seed) for place in sizes.index[sizes >= SMALLEST]]
        )
    return {"task": table.task, "environments": len(found), **found.mean()}


STUDIES: dict[str, Study] = {"shift": (score_table, list(grid(seed=range(3), name=tables.SHIFT)))}

if __name__ == "__main__":
    main("prediction", __doc__, STUDIES, real=STUDIES)
