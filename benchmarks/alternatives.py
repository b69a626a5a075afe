"""Whether each kept column's set of alternatives holds a cause, beside susieR's credible sets.

    OMP_NUM_THREADS=1 python benchmarks/alternatives.py [STUDY ...]

The study `susie` needs Rscript on the PATH, with the package susieR. Each study writes
results/alternatives_STUDY.csv, from which nbs/guide/intervals.ipynb draws.
"""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from runner import Job, Study, grid, main
from scipy.special import expit

from pcfs_nb import PCFS

CAUSES, SEEDS = {2, 7, 12, 17}, range(1000, 1200)
SUSIE = """
for (file in commandArgs(TRUE)) {
  table <- as.matrix(read.csv(file))
  sets <- susieR::susie(table[, -1], table[, 1], L = 10, coverage = 0.95)$sets$cs
  lists <- sapply(sets, function(s) paste0("[", toString(s - 1), "]"))
  cat("[", paste(lists, collapse = ","), "]\\n")
}"""


def draw(rows: int, correlation: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty columns in a chain, of which four each raise the log-odds by 0.5 a unit."""
    rng, apart = np.random.default_rng(seed), np.abs(np.subtract.outer(range(20), range(20)))
    X = rng.normal(size=(rows, 20)) @ np.linalg.cholesky(correlation**apart).T
    return X, rng.random(rows) < expit(0.5 * X[:, sorted(CAUSES)].sum(1))


def judged(method: str, fits: Iterable[list[list[int]]]) -> Job:
    fits = list(fits)
    false = [[CAUSES.isdisjoint(each) for each in sets] for sets in fits]
    found = [len(CAUSES & {j for each in sets for j in each}) for sets in fits]
    return {
        "method": method,
        "fits": len(fits),
        "any false": np.mean([any(each) for each in false]),
        "share false": np.mean([np.mean(each or 0) for each in false]),
        "median size": np.median([len(each) for sets in fits for each in sets]),
        "causes found": np.mean(found),
        "causes found, sd": np.std(found),
    }


def ours(rows: int, correlation: float, fdr: float | None) -> list[Job]:
    fits = [PCFS(fdr=fdr).fit(*draw(rows, correlation, seed)).alternatives_ for seed in SEEDS]
    sets = [[[int(x[1:]) for x in (kept, *rest)] for kept, rest in each.items()] for each in fits]
    return [judged("sets", sets), judged("kept alone", ([s[:1] for s in each] for each in sets))]


def susie(rows: int, correlation: float) -> Job:
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{seed}.csv") for seed in SEEDS]
        for seed, file in zip(SEEDS, files, strict=True):
            X, y = draw(rows, correlation, seed)
            pd.DataFrame(np.c_[y, X]).to_csv(file, index=False)
        (script := Path(folder, "susie.R")).write_text(SUSIE)
        lines = subprocess.check_output(["Rscript", script, *files], text=True).splitlines()
    return judged("susieR", map(json.loads, lines))


SETTINGS = {"rows": (300, 1000), "correlation": (0.0, 0.5, 0.9)}
STUDIES: dict[str, Study] = {
    "sets": (ours, list(grid(**SETTINGS, fdr=(None, 0.1)))),
    "susie": (susie, list(grid(**SETTINGS))),
}

if __name__ == "__main__":
    main("alternatives", __doc__, STUDIES)
