"""Curves, pairs, wild values, leaks and error rates: what a straight line would miss.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/columns.py [STUDY ...]

Each study writes results/columns_STUDY.csv. The page nbs/guide/columns.ipynb gives the method and
draws from the results.
"""

import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import planted
import statsmodels.api as sm
import tables
from runner import Job, Study, grid, main
from sklearn.datasets import load_breast_cancer
from statsmodels.stats.multitest import multipletests

from pcfs_nb import PCFS

Draw = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


def of_one(draw: Callable[..., np.ndarray], effect: Callable[[np.ndarray], np.ndarray]) -> Draw:
    return lambda rng, n: ((x := draw(rng, (n, 1))), effect(x[:, 0]))


def of_two(draw: Callable[..., np.ndarray], effect: Callable[..., np.ndarray]) -> Draw:
    return lambda rng, n: ((x := draw(rng, (n, 2))), effect(*x.T))


def normal(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=size)


def whole(count: int) -> Callable[..., np.ndarray]:
    return lambda rng, size: rng.integers(count, size=size)


def spoiled(share: float, bad: Callable[..., np.ndarray | float]) -> Draw:
    def draw(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        age = rng.normal(50, 10, n).round()
        return np.where(rng.permutation(n) < share * n, bad(rng, age), age)[:, None], age

    return draw


CAUSES: dict[str, Draw] = {
    "straight": of_one(normal, lambda x: x),
    "U": of_one(normal, np.square),
    "V": of_one(normal, np.abs),
    "threshold": of_one(normal, lambda x: x > 1.2),
    "band": of_one(normal, lambda x: abs(x) < 0.5),
    "daily cycle": of_one(whole(24), lambda x: np.cos(x * np.pi / 12)),
    "two rush hours": of_one(whole(24), lambda x: np.isin(x, [7, 8, 17, 18])),
    "exclusive or": of_two(whole(2), np.not_equal),
    "product": of_two(normal, np.multiply),
    "opposite signs": of_two(normal, lambda a, b: a * b < 0),
    "epistasis": of_two(lambda rng, size: rng.binomial(2, 0.5, size), lambda a, b: (a + b) % 2),
    "one 9999": spoiled(0.0005, lambda rng, age: 9999),
    "10% are -999": spoiled(0.1, lambda rng, age: -999),
    "2% in other units": spoiled(0.02, lambda rng, age: age * 12),
    "heavy skew": of_one(lambda rng, size: rng.lognormal(0, 3, size), np.log),
    "Cauchy": of_one(lambda rng, size: rng.standard_cauchy(size), np.arctan),
}


def score_cause(cause: str, size: float, seed: int) -> Job:
    """One such cause, whose effect has the SD `size`, among 4 straight ones and noise."""
    rng, n_rows = np.random.default_rng([seed, *cause.encode()]), 2000
    own, effect = CAUSES[cause](rng, n_rows)
    count = own.shape[1]
    rest = rng.normal(size=(n_rows, (20 if count == 1 else 100) - count))
    logit = size * (effect - effect.mean()) / effect.std() + rest[:, :4] @ [1, -0.8, 0.6, 0.5]
    X, y = np.c_[own, rest], logit + rng.logistic(size=n_rows) > 0
    ours = PCFS(threshold="significant").fit(X, y)
    straight = PCFS(threshold="significant", curves=False, pairs=False, screen=False).fit(X, y)
    return {
        "found": ours.support_[:count].all(),
        "shaped": ("x0", "x1") in ours.pairs_ or "x0" in ours.curves_,
        "straight_alone": straight.support_[:count].all(),
        "any_false": ours.support_[count + 4 :].any(),
        "false_shapes": len({*ours.curves_, *ours.pairs_} - {"x0", ("x0", "x1")}),
    }


def score_errors(columns: str, n_causes: int, seed: int) -> list[Job]:
    """300 rows and 20 columns, against tests on one logistic regression of them all."""
    rng = np.random.default_rng([n_causes, seed])
    correlation = 0.5 * (columns == "correlated")
    X = (
        rng.normal(size=(300, 20))
        @ np.linalg.cholesky(correlation ** abs(np.subtract.outer(range(20), range(20)))).T
    )
    X = (X > 0) * 2.0 if columns == "flags" else X
    causes = rng.permutation(20) < n_causes
    logit = (X - X.mean(0))[:, causes] @ (
        np.resize([0.9, 0.7, 0.5, 0.4], n_causes) * rng.choice([-1, 1], n_causes)
    )
    y = logit + rng.logistic(size=300) > 0
    p_values = sm.Logit(y, sm.add_constant(X)).fit(disp=0).pvalues[1:]
    kept = {
        "PCFS": PCFS(threshold="significant").fit(X, y).support_,
        "Bonferroni": multipletests(p_values, 0.05, "bonferroni")[0],
        "PCFS, fdr=0.1": PCFS(fdr=0.1).fit(X, y).support_,
        "Benjamini-Hochberg": multipletests(p_values, 0.1, "fdr_bh")[0],
    }
    return [
        {"method": name, "true": int(each[causes].sum()), "false": int(each[~causes].sum())}
        for name, each in kept.items()
    ]


def score_order(name: str) -> Job:
    """Eight fits, each with its own order of rows and columns, units and seed."""
    if name == "breast cancer":
        (X, y), task = load_breast_cancer(return_X_y=True, as_frame=True), "classification"
    else:
        X, y, task, _ = planted.real(name)
    rows, answers = np.random.default_rng(0).permutation(len(y))[:3000], set()
    for seed in range(8):
        rng = np.random.default_rng(seed)
        order = rng.permutation(rows)
        table = X.iloc[order, rng.permutation(X.shape[1])]
        numbers = table.select_dtypes("number")
        table[numbers.columns] = numbers * rng.lognormal(0, 2, numbers.shape[1])
        selector = PCFS(task=task, random_state=seed).fit(table, np.asarray(y)[order])
        answers.add(frozenset(selector.get_feature_names_out()))
    return {"answers": len(answers), "columns": len(answers.pop())}


def score_leaks(name: str) -> list[Job]:
    """The table's features, with every column that its manifest lists as a leak."""
    folder = Path(os.environ["PCFS_DATA"], "shift")
    about = json.loads((folder / "manifest.json").read_text())[name]
    rows = pd.read_csv(folder / f"{name}.csv.gz", low_memory=False).dropna(subset=about["target"])
    rows = rows.sample(min(len(rows), 5000), random_state=0)
    X = rows[about["features"] + about["leaks"]]
    named = PCFS(task=about["task"]).fit(X, rows[about["target"]]).leaks_
    return [
        {"column": column, "listed": column in about["leaks"], "named": column in named}
        for column in dict.fromkeys(about["leaks"] + named)
    ]


STUDIES: dict[str, Study] = {
    "causes": (score_cause, list(grid(seed=range(20), size=[0.5, 0.3], cause=CAUSES))),
    "errors": (
        score_errors,
        list(
            grid(seed=range(200), columns=["independent", "correlated", "flags"], n_causes=[0, 4])
        ),
    ),
    "order": (score_order, list(grid(name=["breast cancer", "adult", "bank", *tables.SHIFT]))),
    "leaks": (score_leaks, list(grid(name=tables.SHIFT))),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main("columns", __doc__, STUDIES, real=["order", "leaks"])
