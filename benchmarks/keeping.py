"""What a selection loses of the prediction from all columns, beside a lasso, Boruta and mRMR.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/keeping.py [STUDY ...]

Each study writes results/keeping_STUDY.csv. The page nbs/guide/keeping.ipynb gives the method and
draws from the results.
"""

import time
import warnings
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import filters
import numpy as np
import pandas as pd
import peers
import speed
import tables
from runner import Job, Study, grid, main
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from pcfs_nb import PCFS, PNSFilter
from pcfs_nb.experiments._transfer_study import _domains

TABLES = [*tables.SHIFT, *filters.TABLES]
CUTS = {"heart": 1, "wine": 6}  # the usual yes/no forms of these labels
MAX_TEST_ROWS = 10_000
MRMR_SHARES = (0.1, 0.25, 0.5, 0.75)
BORUTA_SEEDS = 3  # It takes longer than everything else together.


def load(name: str) -> tuple[pd.DataFrame, np.ndarray, str]:
    if name in tables.SHIFT:
        X, y, _, task = tables.load(name)
        return X, y, task
    X, y = filters.load(name)
    X = X.astype({column: str for column in X if not pd.api.types.is_numeric_dtype(X[column])})
    return X, np.asarray(y >= CUTS[name] if name in CUTS else y), "classification"


def lasso(terms: np.ndarray, y: np.ndarray, task: str, seed: int) -> np.ndarray:
    if task == "regression":
        return LassoCV().fit(terms, y).coef_ != 0
    model = LogisticRegressionCV(
        Cs=np.geomspace(0.01, 10, 7),
        l1_ratios=(1,),
        solver="liblinear",
        scoring="neg_log_loss",
        tol=1e-3,
        random_state=seed,
    )
    fits = OneVsRestClassifier(model).fit(terms, y).estimators_
    return np.any([each.coef_[0] != 0 for each in fits], axis=0)


def our_selections(X: Any, y: np.ndarray, task: str, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    selectors = {"PCFS": PCFS(task=task)}
    if task == "classification":
        selectors["PNSFilter"] = PNSFilter(random_state=seed)
    for name, selector in selectors.items():
        kept = selector.fit(X, y).support_
        yield name, kept
        yield f"{name}, significant", kept & ~selector.summary().index.isin(selector.helpful_)


def peer_selections(
    terms: np.ndarray, owner: np.ndarray, y: np.ndarray, task: str, seed: int, *, boruta: bool
) -> Iterator[tuple[str, np.ndarray]]:
    """The peers choose among terms, and a column is kept if any of its terms is."""
    columns, classes = np.arange(owner.max() + 1), task == "classification"
    yield "lasso", np.isin(columns, owner[lasso(terms, y, task, seed)])
    order = pd.unique(owner[peers.mrmr(terms, y, classes=classes)])
    for share in MRMR_SHARES:
        yield f"mRMR, {share:.0%}", np.isin(columns, order[: int(np.ceil(share * len(columns)))])
    if boruta:
        kept = peers.boruta(terms, y, seed, classes=classes, max_iter=50)
        yield "Boruta", np.isin(columns, owner[kept])


def models(task: str) -> dict[str, Any]:
    boosting = {"max_depth": 3, "max_iter": 300, "early_stopping": True, "random_state": 0}
    kind = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    return {
        "linear": tables.ridge(task),
        "boosting": make_pipeline(tables.preparation(), kind(validation_fraction=0.2, **boosting)),
    }


def score_table(name: str, seed: int, n_rows: int | None = None) -> list[Job]:
    """The held-out share of the deviance that each selection explains."""
    X, y, task = load(name)
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [n_rows or int(0.7 * len(y))])
    test = test[:MAX_TEST_ROWS]

    def loss(model: Any, table: pd.DataFrame) -> float:
        model.fit(table.iloc[train], y[train])
        if task == "regression":
            return mean_squared_error(y[test], model.predict(table.iloc[test]))
        return log_loss(y[test], model.predict_proba(table.iloc[test]))

    null = loss(DummyRegressor() if task == "regression" else DummyClassifier(), X)

    @cache
    def explained(kept: tuple[bool, ...]) -> Job:
        return {
            kind: 1 - loss(model, X.loc[:, list(kept)]) / null if any(kept) else 0.0
            for kind, model in models(task).items()
        }

    selections = {"all columns": np.ones(X.shape[1], dtype=bool)}
    selections |= our_selections(X.iloc[train], y[train], task, seed)
    if n_rows:
        parts = [tables.preparation().fit_transform(X.iloc[train][[column]]) for column in X]
        owner = np.repeat(range(len(parts)), [part.shape[1] for part in parts])
        boruta = seed < BORUTA_SEEDS
        selections |= peer_selections(np.hstack(parts), owner, y[train], task, seed, boruta=boruta)
    return [
        {"method": method, "kept": kept.sum()} | explained(tuple(kept))
        for method, kept in selections.items()
    ]


def score_transfer(data_set: str, source: str, seed: int) -> list[Job]:
    """Accuracy on the paper's other three domains. A seed leaves out 2% of the source's rows."""
    targets = _domains(data_set, quick=False)
    X, y = targets.pop(source)
    rows = np.random.default_rng(seed).random(len(y)) > 0.02
    X, y, columns = X[rows].astype(float), y[rows], np.arange(X.shape[1])
    selections = {"all columns": columns >= 0} | dict(our_selections(X, y, "classification", seed))
    if seed == 0:
        selections |= peer_selections(X, columns, y, "classification", seed, boruta=True)
    classifiers = {"linear": LogisticRegression(max_iter=1000)}
    if seed == 0:
        classifiers["boosting"] = HistGradientBoostingClassifier(max_depth=3, min_samples_leaf=5)

    def accuracy(model: Any, kept: np.ndarray) -> float:
        model = (model if kept.any() else DummyClassifier()).fit(X[:, kept], y)
        return 100 * np.mean([model.score(x[:, kept], labels) for x, labels in targets.values()])

    return [
        {"method": method, "kept": kept.sum()}
        | {kind: accuracy(model, kept) for kind, model in classifiers.items()}
        for method, kept in selections.items()
    ]


def words(domain: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    return _domains("amazon", quick=False)[domain]


TIMED = {
    "2000 x 40": partial(speed.many, 2000, 40),
    "20,000 x 40": partial(speed.many, 20_000, 40),
    "500 x 40": partial(speed.many, 500, 40),
    "Amazon books": partial(words, "B"),
    "Amazon kitchen": partial(words, "K"),
}


def score_time(work: str, seed: int) -> Job:
    X, y = TIMED[work](seed)[:2]
    default = PCFS()
    fits = {
        "default": partial(default.fit, X, y),
        "significant": partial(PCFS(threshold="significant").fit, X, y),
        "lasso": partial(peers.lasso, X, y, seed),
    }
    seconds = {}
    for name, fit in [*fits.items()] * 2:  # The first time is a warm-up.
        start = time.process_time()
        fit()
        seconds[name] = time.process_time() - start
    return seconds | {"n_helpful": len(default.helpful_)}


STUDIES: dict[str, Study] = {
    "small": (partial(score_table, n_rows=500), list(grid(seed=range(5), name=TABLES))),
    "full": (score_table, list(grid(seed=range(3), name=TABLES))),
    "transfer": (
        score_transfer,
        [
            *grid(seed=range(5), data_set=["amazon"], source="BDEK"),
            *grid(seed=range(5), data_set=["office"], source="CAWD"),
        ],
    ),
    "time": (score_time, list(grid(work=TIMED, seed=range(5)))),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' coming changes of default
    main("keeping", __doc__, STUDIES, real=STUDIES)
