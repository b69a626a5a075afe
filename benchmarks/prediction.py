"""How well the predictors do on real tables, where the environments differ but little is biased.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/prediction.py [STUDY ...]

Each study writes results/prediction_STUDY.csv, from which nbs/guide/prediction.ipynb draws.
"""

import warnings

import numpy as np
import pandas as pd
import planted
import tables
from runner import Job, Study, grid, main
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline

from pcfs_nb import PCFSClassifier, PCFSRegressor
from pcfs_nb.data.benchmarks import load_amazon_review, load_office_caltech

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
        "straight": kind(curves=False, pairs=False, random_state=seed).fit(*rows),
    }
    found = {name: tables.score(model, X[test], y[test]) for name, model in models.items()}
    found["acted"] = acted
    if task == "classification":  # on other rows of the training environments
        found |= calibration(models["ours"].predict_proba(X.iloc[spare])[:, 1], y[spare])
    return found


def score_table(name: str, seed: int) -> Job:
    table = tables.load(name)
    sizes = pd.Series(table.environment).value_counts()
    found = pd.DataFrame([hold_out(table, place, seed) for place in sizes.index[sizes >= SMALLEST]])
    return {
        "task": table.task,
        "environments": len(found),
        **found.mean(),
        "median gain": (found.ours - found.ridge).median(),
    }


def score_boosting(name: str, seed: int) -> Job:
    """Train on 5,000 random rows, or two thirds of a smaller table, and score the others."""
    X, y, task, _ = planted.real(name)
    order, size = np.random.default_rng(seed).permutation(len(y)), min(5000, len(y) * 2 // 3)
    train, test = order[:size], order[size : size + 10_000]
    ours, boosting = (
        (PCFSRegressor, HistGradientBoostingRegressor)
        if task == "regression"
        else (PCFSClassifier, HistGradientBoostingClassifier)
    )
    trees = boosting(early_stopping=True, learning_rate=0.05, max_iter=500, random_state=seed)
    models = {
        "straight": ours(curves=False, pairs=False, random_state=seed),
        "ours": ours(random_state=seed),
        "boosting": make_pipeline(tables.preparation(), trees),
    }
    return {
        method: tables.score(model.fit(X.iloc[train], y[train]), X.iloc[test], y[test])
        for method, model in models.items()
    }


WIDE = {
    "Amazon Review": (load_amazon_review, ["books", "dvd", "electronics", "kitchen"]),
    "Office-Caltech10": (load_office_caltech, ["caltech", "amazon", "webcam", "dslr"]),
}


def score_wide(name: str, source: int, seed: int) -> Job:
    """Train on one domain, and take the mean accuracy on the other three."""
    load, domains = WIDE[name]
    targets = [load(domain) for domain in domains]
    rows, model = targets.pop(source), PCFSClassifier(random_state=seed)
    ridge = LogisticRegressionCV(Cs=np.geomspace(0.01, 10, 7), scoring="neg_log_loss", max_iter=500)
    found = {
        method: np.mean([(fitted.predict(X) == y).mean() for X, y in targets])
        for method, fitted in [("ridge", ridge.fit(*rows)), ("ours", model.fit(*rows))]
    }
    return found


STUDIES: dict[str, Study] = {
    "shift": (score_table, list(grid(seed=range(3), name=tables.SHIFT))),
    "boosting": (score_boosting, list(grid(seed=range(3), name=[*tables.SHIFT, "adult", "bank"]))),
    "wide": (score_wide, list(grid(seed=range(3), name=WIDE, source=range(4)))),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' coming changes of default, and empty columns
    main("prediction", __doc__, STUDIES, real=STUDIES)
