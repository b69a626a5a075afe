"""Necessity and sufficiency for a model, beside SHAP; and for a population, on study designs.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/pns_model.py [STUDY ...]

The study `adult` needs the package shap. Each study writes results/pns_model_STUDY.csv, from
which nbs/guide/conditions.ipynb draws.
"""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import planted
import samples
import speed
from runner import Job, Study, grid, main
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.inspection import permutation_importance

from pcfs_nb import pns_model, pns_table


def boosted(seed: int) -> tuple[Any, pd.DataFrame, np.ndarray]:
    """A model of two thirds of Adult, and the other third."""
    X, y, *_ = planted.real("adult")
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "if"})
    held = np.random.default_rng(seed).random(len(y)) < 1 / 3
    model = HistGradientBoostingClassifier(categorical_features="from_dtype", random_state=seed)
    return model.fit(X[~held], y[~held]), X[held], y[held]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def score_adult(seed: int) -> list[Job]:
    import shap

    model, X, y = boosted(seed)
    ours, seconds = timed(lambda: pns_model(model, X))
    shuffled, shuffling = timed(lambda: permutation_importance(model, X, y, random_state=seed))
    # shap's fast tree method does not read scikit-learn's categorical splits.
    codes = X.apply(lambda each: each.cat.codes if each.dtype == "category" else each)

    def log_odds(rows: np.ndarray) -> np.ndarray:
        frame = pd.DataFrame(rows, columns=X.columns)
        for name in X.select_dtypes("category"):
            frame[name] = pd.Categorical.from_codes(frame[name].astype(int), dtype=X[name].dtype)
        return model.decision_function(frame)

    explainer = shap.PermutationExplainer(log_odds, codes[-50:].to_numpy(), seed=seed)
    values, explaining = timed(lambda: explainer(codes[:500].to_numpy(), max_evals=60, silent=True))
    table = ours.reset_index().set_index("column")[["condition", "n_rows", "pn", "ps", "pns"]]
    table = table.assign(
        share=table.pop("n_rows") / len(X),
        permutation=pd.Series(shuffled.importances_mean, X.columns),
        shap=pd.Series(np.abs(values.values).mean(0), X.columns),
        ours_seconds=seconds,
        permutation_seconds=shuffling,
        shap_seconds=explaining,
        rows=len(X),
    )
    return table.reset_index().to_dict("records")


def score_cost(rows: int, seed: int) -> Job:
    """The time of `pns_model` over the time spent in the model, and its growth in memory."""
    model, X, _ = boosted(seed)
    X, spent = X.sample(rows, replace=True, random_state=seed), []

    def predict(part: pd.DataFrame) -> np.ndarray:
        answers, seconds = timed(lambda: model.predict(part))
        spent.append(seconds)
        return answers

    (_, _, peak), seconds = timed(lambda: speed.timed(lambda: pns_model(predict, X, outcome=1)))
    return {"ratio": seconds / sum(spent), "seconds": seconds, "peak_mb": peak}


@cache
def population_bounds(name: str, columns: tuple[str, ...], condition: str) -> pd.Series:
    X, y, *_ = planted.real(name)
    return pns_table(X[list(columns)], y, [condition]).iloc[0]


def score_designs(name: str, design: str, seed: int) -> list[Job]:
    """The conditions are the upper halves of the table's first two numeric columns."""
    case = samples.study(name, design, seed)
    X, known = case.whole.X, samples.evidence(case)["group means"]
    numeric = [column for column in X if X[column].dtype.kind in "if" and X[column].nunique() > 9]
    conditions, found = [f"`{each}` > {X[each].median()}" for each in numeric[:2]], []
    for method, population in {"corrected": known, "uncorrected": None}.items():
        table = pns_table(case.sample.X, case.sample.y, conditions, population=population)
        for condition, row in table.iterrows():
            truth = population_bounds(name, tuple(X), condition)
            held = {
                k: row[f"{k}_ci_low"] <= truth[f"{k}_lower"]
                and truth[f"{k}_upper"] <= row[f"{k}_ci_high"]
                for k in ("pn", "ps", "pns")
            }
            found.append({"method": method, "condition": condition} | held)
    return found


TABLES = ("adult", "nhanes_diabetes", "ist_stroke")
STUDIES: dict[str, Study] = {
    "adult": (score_adult, list(grid(seed=range(3)))),
    "cost": (
        score_cost,
        [*grid(rows=[10_000, 100_000], seed=range(3)), {"rows": 10**6, "seed": 0}],
    ),
    "designs": (score_designs, list(grid(seed=range(3), name=TABLES, design=samples.DESIGNS))),
}

if __name__ == "__main__":
    main("pns_model", __doc__, STUDIES, real=STUDIES)
