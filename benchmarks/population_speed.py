"""What a population adds to the time and memory of a fit, each in a fresh process.

    OMP_NUM_THREADS=1 python benchmarks/population_speed.py

It writes results/population_speed.csv, for nbs/guide/population.ipynb.
"""

import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import speed
from runner import RESULTS

from pcfs_nb import PCFS, Population
from pcfs_nb.data.synthetic import make_biased_sample

WORK = {  # the rows, the columns and the seeds
    "2000 x 40": (2000, 40, 7),
    "50,000 x 40": (50_000, 40, 3),
    "1,000,000 x 100": (1_000_000, 100, 1),
}
KNOWN = (
    "nothing",
    "the mean",
    "margins",
    "margins, and 1,000 groups' means",
    "group means and margins",
    "rows",
)


def measure(n_rows: int, n_columns: int, seed: int, known: str) -> tuple[float, float]:
    """The population has as many rows as the sample, and no bias."""
    warnings.simplefilter("ignore")
    sample = make_biased_sample("few", n_samples=n_rows, n_features=n_columns, random_state=seed)
    fair = sample.environment(0.5, n_samples=n_rows)
    mean = fair.y.mean()
    margins = {f"x{j}": fair.X[:, j].mean() for j in range(5)}
    groups = {f"x{j} == 1": fair.y[fair.X[:, j] == 1].mean() for j in range(5)}
    population = {
        "the mean": Population(label_mean=mean),
        "margins": Population(margins=margins),
        "margins, and 1,000 groups' means": Population(margins=margins),
        "group means and margins": Population(label_mean=mean, label_means=groups, margins=margins),
        "rows": Population(fair.X),
    }.get(known)
    PCFS().fit(sample.X[:300, :10], sample.y[:300], population=Population(label_mean=mean))
    by = np.arange(n_rows) % 1000 if "1,000" in known else None

    def work() -> np.ndarray:
        selector = PCFS().fit(sample.X, sample.y, population=population)
        return selector.population_mean(by=by)["estimate"].to_numpy()

    return speed.timed(work)[1:]


if __name__ == "__main__":
    rows = []
    for work, (n_rows, n_columns, n_seeds) in WORK.items():
        for seed in range(n_seeds):
            for known in KNOWN:
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    found = pool.submit(measure, n_rows, n_columns, seed, known).result()
                rows.append((work, seed, known, *found))
                print(*rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["work", "seed", "known", "seconds", "peak_mb"])
    table.to_csv(RESULTS / "population_speed.csv", index=False, float_format="%.4g")
