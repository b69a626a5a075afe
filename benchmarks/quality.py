"""How well the default PCFS finds the causes.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/quality.py [STUDY ...]

Each study writes results/quality_STUDY.csv, and resumes from its .part file if it was stopped.
The page nbs/guide/defaults.ipynb gives the method and draws from the results.
"""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
from runner import Job, Study, grid, main

from pcfs_nb import PCFS
from pcfs_nb.data.benchmarks import load_amazon_review
from pcfs_nb.data.reading import read_table, split_target
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.experiments.metrics import average_error, environment_errors
from pcfs_nb.selection.screen import bias_screen

SEEDS = range(5)
WIDTHS = (20, 40, 60)
BIASES = ("many", "few", "diffuse", "correlated", "few, continuous")
VARIATIONS = {
    "n = 2000": {},
    "n = 300": {"n_samples": 300},
    "n = 500": {"n_samples": 500},
    "n = 20,000": {"n_samples": 20_000},
    "5% positives": {"class_shares": (0.95, 0.05)},
    "three classes": {"class_shares": (1 / 3, 1 / 3, 1 / 3)},
}
METHODS = {
    "weights alone": lambda X, y, seed: (
        PCFS(screen=False, balancing="moments", random_state=seed).fit(X, y).support_
    ),
    "paper": lambda X, y, seed: PCFS.paper("synthetic", random_state=seed).fit(X, y).support_,
    "lasso": peers.lasso,
    "Boruta": peers.boruta,
}
TABLES = {
    "adult": ("adult_train.csv", "income", lambda y: y == ">50K"),
    "bank": ("bank-additional.csv", "y", lambda y: y.astype(bool)),
    "wine": ("winequality-red.csv", "quality", lambda y: y >= 6),
}


def synthetic_jobs(method: str, variation: str, rates: tuple[float, ...]) -> Iterator[Job]:
    fixed = {"method": [method], "variation": [variation], "p": WIDTHS, "seed": SEEDS}
    yield from grid(**fixed, bias=BIASES, r=rates)
    yield from grid(**fixed, bias=["none"], r=[0.5])


def draw(variation: str, bias: str, p: int, r: float, seed: int) -> Any:
    kind = "few" if bias == "none" else bias.split(",")[0]
    options = {"continuous": "continuous" in bias, **VARIATIONS[variation]}
    return make_biased_sample(kind, n_features=p, bias_rate=r, random_state=seed, **options)


@cache
def error_of(support: tuple[bool, ...], **setting: Any) -> float:
    return average_error(environment_errors(draw(**setting), np.array(support)))


def score_synthetic(method: str, **setting: Any) -> Job:
    sample, more = draw(**setting), {}
    if method == "PCFS":
        selector = PCFS().fit(sample.X, sample.y)
        kept = selector.support_
        shown = kept & ~selector.summary().index.isin(selector.helpful_)
        more = {"error_if_significant": error_of(tuple(shown), **setting)}
    else:
        kept = METHODS[method](sample.X, sample.y, setting["seed"])
    return more | {
        "error": error_of(tuple(kept), **setting),
        "oracle": error_of(tuple(sample.causes), **setting),
        "causes_kept": kept[sample.causes].mean(),
        "biased_kept": kept[sample.biased].mean(),
    }


def score_noise(variation: str, p: int, seed: int) -> Job:
    """The columns of one sample against the labels of another."""
    X, y = draw(variation, "many", p, 0.15, seed).X, draw(variation, "many", p, 0.15, 1000 + seed).y
    return {"n_selected": int(PCFS().fit(X, y).support_.sum())}


@cache
def table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    file, target, positive = TABLES[name]
    X, y = split_target(read_table(Path(os.environ["PCFS_DATA"], "tables", file)), target)
    return X, np.asarray(positive(y), dtype=bool)


def score_planted(name: str, seed: int) -> Job:
    """Add a coin flip, and keep rows so that it agrees with the label 85% of the time."""
    (X, y), rng = table(name), np.random.default_rng(seed)
    coin = rng.random(len(y)) < 0.5
    rows = (coin == y) | (rng.random(len(y)) < 0.15 / 0.85)
    plain, planted = (
        PCFS(random_state=seed).fit(columns[rows], y[rows]).summary()
        for columns in (X, X.assign(coin=coin))
    )
    before = plain.index[plain["selected"] & (plain["verdict"] != "helpful")]
    return {
        "agreement": (coin == y)[rows].mean(),
        "coin_dropped": not planted["selected"]["coin"],
        "n_selected": len(before),
        "n_lost": int((~planted["selected"][before]).sum()),
    }


def score_amazon(domain: str, binary: bool, seed: int) -> Job:
    """The one-table check on a random two-thirds of the reviews."""
    X, y = load_amazon_review(domain, binary=binary)
    rows = np.random.default_rng(seed).permutation(len(y))[:1333]
    screen = bias_screen(X[rows], y[rows])
    return {"abstained": bool(screen.abstained), "n_tied": int(screen.columns["tied"].sum())}


DOMAINS = ("books", "dvd", "electronics", "kitchen")
RATES = (0.15, 0.25, 0.85)
MAIN, *OTHERS = VARIATIONS
STUDIES: dict[str, Study] = {
    "bias": (
        score_synthetic,
        [
            job
            for method in ("PCFS", "lasso", "paper")
            for job in synthetic_jobs(method, MAIN, RATES)
        ]
        + list(
            grid(method=["Boruta"], variation=[MAIN], p=[20], seed=range(3), bias=BIASES, r=[0.15])
        )
        + [job for job in synthetic_jobs("weights alone", MAIN, RATES) if job["bias"] == "many"],
    ),
    "variations": (
        score_synthetic,
        [job for variation in OTHERS for job in synthetic_jobs("PCFS", variation, (0.15,))],
    ),
    "noise": (
        score_noise,
        [
            *grid(variation=[MAIN], p=WIDTHS, seed=range(34)),
            *grid(variation=OTHERS, p=WIDTHS, seed=range(10)),
        ],
    ),
    "planted": (score_planted, list(grid(name=TABLES, seed=range(10)))),
    "amazon": (score_amazon, list(grid(domain=DOMAINS, binary=[True, False], seed=range(10)))),
}


if __name__ == "__main__":
    main("quality", __doc__, STUDIES, real=["planted", "amazon"])
