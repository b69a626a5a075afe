"""How the preset should read Eq. 7 for ten classes: the Office study with parts changed.

    python benchmarks/office_trace.py [CACHE_FOLDER]

The variants are compared with the paper's printed tables. None is a recommendation.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from pcfs_nb import PCFS
from pcfs_nb.experiments.studies import reproduce

OUTPUT = Path(__file__).parents[1] / "nbs" / "experiments" / "results" / "office_trace.csv"


class EachClass(BaseEstimator):
    """The whole algorithm, weights and all, once for each class against the rest."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> "EachClass":
        preset = PCFS.paper("real", random_state=self.random_state)
        self.support_ = np.any([preset.fit(X, y == each).support_ for each in np.unique(y)], axis=0)
        return self

    def get_support(self) -> np.ndarray:
        return self.support_


VARIANTS = {
    "one softmax": PCFS.paper("real", multiclass="softmax"),
    "a whole run for each class": EachClass(),
    "no weights": PCFS.paper("real", balancing=None),
}

if __name__ == "__main__":
    out = sys.argv[1] if len(sys.argv) > 1 else None
    tables = reproduce("office", extra_methods=VARIANTS, only=[], out=out).tables
    sizes = tables["fits"][["method", "source", "seed", "n_selected"]]
    tables["scores"].merge(sizes).to_csv(OUTPUT, index=False)
