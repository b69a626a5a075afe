"""PNSFilter's default: beside mutual information, among copies, and with damaged columns.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/pns_filter.py [matched] [copies] [damage]

Each study writes results/pns_filter_STUDY.csv. The page nbs/guide/filters.ipynb draws on them.
"""

import filters
import numpy as np
import runner
import tables
from sklearn.preprocessing import StandardScaler

from pcfs_nb import PNSFilter

CLASSIC = ["adult", "bank", "heart", "wine", "cancer", "amazon"]
LONG = ["acs_gov_income", "diabetes_readmission", "hotel_bookings", "ist_stroke"]
LONG += ["nhanes_diabetes", "support2"]
SMALL = ["bank", "heart", "wine", "cancer"]  # their scores vary most, so they get more seeds
MAX_ROWS = 15_000  # of the long tables
DAMAGE = {
    "none": lambda x, rng: x,
    "one cell of 9999": lambda x, rng: np.r_[9999, x[1:]],
    "9999 in 5%": lambda x, rng: np.where(rng.random(len(x)) < 0.05, 9999, x),
    "-1 in 30%": lambda x, rng: np.where(rng.random(len(x)) < 0.3, -1, x),
    "999 in 70%": lambda x, rng: np.where(rng.random(len(x)) < 0.7, 999, x),
    "5% a hundred times too large": lambda x, rng: np.where(rng.random(len(x)) < 0.05, 100 * x, x),
    "log-normal, sigma 3": lambda x, rng: np.exp(0.3 * x),
}


def matched(data, seed):
    """Each filter with as many columns as PNSFilter's default keeps."""
    X, y = filters.load(data) if data in CLASSIC else tables.load(data)[:2]
    if data in LONG:
        rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
        X, y = X.iloc[rows], y[rows]
    X, _, y, _ = parts = filters.split(X, y, seed)
    ours = PNSFilter(random_state=seed).fit(X, y).get_feature_names_out().tolist()
    theirs = filters.CLASSIC["mutual information"](X, y, seed).nlargest(len(ours)).index.tolist()
    return {
        "columns": X.shape[1],
        "kept": len(ours),
        "pns": filters.held_out(ours, *parts, StandardScaler),
        "information": filters.held_out(theirs, *parts, StandardScaler),
    }


def copies(label, measurements, correlation, runs):
    """Eight hidden quantities, each measured several times. Four are causes, or none is."""
    kept = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        hidden, noise = rng.normal(size=(600, 8)), rng.normal(size=(600, 8 * measurements))
        X = correlation**0.5 * hidden.repeat(measurements, 1) + (1 - correlation) ** 0.5 * noise
        y = (label == "causes") * hidden[:, :4].sum(axis=1) + rng.logistic(size=600) > 0
        selector = PNSFilter(threshold="significant", random_state=rng).fit(X, y)
        kept.append(selector.support_.reshape(8, -1).sum(axis=1))
    causes, idle = np.split(np.array(kept), [4 * (label == "causes")], axis=1)
    return {
        "causes_kept": np.mean(causes > 0) if causes.size else np.nan,
        "columns_a_cause": causes.mean() if causes.size else np.nan,
        "runs_with_idle": idle.any(axis=1).mean(),
    }


def damage(kind, runs):
    """Three causes among eight columns. The first, which is 50 ± 10, is then damaged."""
    found = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1500, 8))
        y = X[:, :3] @ [1, -1.5, 1.2] + rng.logistic(size=1500) > 0
        X[:, 0] = DAMAGE[kind](50 + 10 * X[:, 0], rng)
        selector = PNSFilter(threshold="significant", random_state=rng).fit(X, y)
        found.append([selector.support_[0], selector.support_[3:].any(), selector.scores_[0]])
    kept, idle, scores = np.transpose(found)
    return {
        "cause_kept": kept.mean(),
        "runs_with_idle": idle.mean(),
        "score": scores.mean(),
        "score_sd": scores.std(ddof=1),
    }


STUDIES = {
    "matched": (
        matched,
        [
            job
            for job in runner.grid(data=CLASSIC + LONG, seed=range(20))
            if job["seed"] < 5 or job["data"] in SMALL
        ],
    ),
    "copies": (
        copies,
        [
            job | {"runs": 100 if job["label"] == "noise" else 25}
            for job in runner.grid(
                label=["causes", "noise"], measurements=[2, 6], correlation=[0.6, 0.8, 0.99]
            )
        ],
    ),
    "damage": (damage, list(runner.grid(kind=DAMAGE, runs=[30]))),
}

if __name__ == "__main__":
    runner.main("pns_filter", __doc__, STUDIES, real=["matched"])
