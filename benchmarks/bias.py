"""Whether planted bias is found and undone, and whether clean tables are left alone.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/bias.py [STUDY ...]

Each study writes results/bias_STUDY.csv. The page nbs/guide/bias.ipynb gives the method and draws
from the results.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import planted
import rivals
from runner import Job
from sklearn.metrics import log_loss

from pcfs_nb import PCFSClassifier, PCFSRegressor

CONVICTED = ("tied", "unstable")


def loss(predicted: np.ndarray, y: np.ndarray) -> float:
    """Log-loss; for a quantity, its equivalent under normal errors: half the log of the MSE."""
    if predicted.ndim == 1:
        return np.log(np.mean((predicted - y) ** 2)) / 2
    return log_loss(y, predicted.clip(1e-4, 1) / predicted.clip(1e-4, 1).sum(1, keepdims=True))


def verdict_counts(verdicts: pd.Series, case: planted.Case, biased: bool) -> Job:
    tied = verdicts.index.isin(case.planted) & biased
    found = {
        "n_tied": tied.sum(),
        "tied_found": verdicts[tied].isin([*CONVICTED, "corrected"]).sum(),
        "tied_kept": verdicts[tied].isin(["stable", "unverified"]).sum(),
        "tied_stable": (verdicts[tied] == "stable").sum(),
        "wrongly_convicted": verdicts[~tied].isin(CONVICTED).sum(),
        "wrongly_corrected": (verdicts[~tied] == "corrected").sum(),
    }
    if case.population.causes:
        causes = verdicts[verdicts.index.isin(case.population.causes) & ~tied]
        found |= {
            "n_causes": len(causes),
            "causes_kept": causes.isin(["stable", "unverified", "corrected"]).sum(),
            "causes_stable": (causes == "stable").sum(),
        }
    return {name: int(count) for name, count in found.items()}


def score(evidence: str, name: str, seed: int, peers: bool = True, **selection: Any) -> Job:
    """Damage is the loss on unbiased rows, above that of a ridge fitted to as many unbiased rows."""
    case = planted.draw(name, seed, n_rows=3600, sites=evidence == "sites", **selection)
    X, y, task, _ = case.population
    rows = X.iloc[case.sample], y[case.sample]
    known = {
        "population": {"population": X.iloc[case.unlabelled]},
        "sites": {"environments": case.site},
    }.get(evidence, {})
    kind, test = PCFSRegressor if task == "regression" else PCFSClassifier, X.iloc[case.test]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours = kind(random_state=seed).fit(*rows, **known)
        predictions = {
            "PCFS": rivals.predicted(ours, test),
            **rivals.predictions(*rows, task, test, seed, peers, **known),
        }
        clean = rivals.all_columns(X.iloc[case.unbiased], y[case.unbiased], task, test, seed)
    damage = {
        method: loss(each, y[case.test]) - loss(clean, y[case.test])
        for method, each in predictions.items()
    }
    biased = selection["strength"] > 0 and selection["shape"] != "columns"
    return damage | verdict_counts(ours.selector_.summary()["verdict"], case, biased)
