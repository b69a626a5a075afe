"""What else one might do about a biased sample. Each gives predictions for the `test` rows."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import tables
from scipy import stats
from sklearn.linear_model import (
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
)
from sklearn.multiclass import OneVsRestClassifier

from pcfs_nb import PCFS


def predicted(model: Any, X: Any) -> np.ndarray:
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


class Rivals:
    """Every rival sees the same terms: scikit-learn's usual encoding of the sample."""

    def __init__(self, X: pd.DataFrame, y: np.ndarray, task: str, test: pd.DataFrame) -> None:
        self.table, self.y, self.classes = X, y, task == "classification"
        self.encoder = tables.preparation().fit(X)
        self.x, self.test, self.test_table = (
            self.encoder.transform(X),
            self.encoder.transform(test),
            test,
        )
        self.model = tables.ridge(task)[-1].fit(self.x, y)

    def _ridge(self) -> Any:
        """The ridge at the strength that cross-validation chose for all columns."""
        if self.classes:
            return LogisticRegression(C=np.ravel(self.model.C_)[0], solver="newton-cholesky")
        return Ridge(self.model.alpha_)

    def on_columns(self, kept: np.ndarray) -> np.ndarray:
        if not kept.any():
            return predicted(self._ridge().fit(0 * self.x[:, :1], self.y), 0 * self.test[:, :1])
        encoder = tables.preparation().fit(self.table.loc[:, kept])
        model = self._ridge().fit(encoder.transform(self.table.loc[:, kept]), self.y)
        return predicted(model, encoder.transform(self.test_table.loc[:, kept]))

    def all_columns(self) -> np.ndarray:
        return predicted(self.model, self.test)

    def lasso(self) -> np.ndarray:
        logistic = LogisticRegressionCV(
            Cs=[0.03, 0.1, 0.3],
            cv=3,
            l1_ratios=(1,),
            solver="liblinear",
            scoring="neg_log_loss",
            tol=1e-2,
            random_state=0,
        )
        return predicted(
            (OneVsRestClassifier(logistic) if self.classes else LassoCV(cv=3)).fit(self.x, self.y),
            self.test,
        )

    def published(self) -> np.ndarray:
        return self.on_columns(PCFS.paper("real", random_state=0).fit(self.table, self.y).support_)

    def _targets(self) -> np.ndarray:
        return np.eye(self.y.max() + 1)[self.y][:, 1:] if self.classes else self.y[:, None]

    def anchor(self, environments: np.ndarray, gamma: float = 10.0) -> np.ndarray:
        """Anchor regression (Rothenhäusler et al., 2021). For classes, it is then calibrated."""
        x, y = (
            each
            + (gamma**0.5 - 1)
            * (pd.DataFrame(each).groupby(environments).transform("mean").to_numpy() - each.mean(0))
            for each in (self.x, self._targets())
        )
        model = Ridge(1.0).fit(x, y)
        fitted, scores = (
            model.predict(each).reshape(len(each), -1) for each in (self.x, self.test)
        )
        return (
            LogisticRegression().fit(fitted, self.y).predict_proba(scores)
            if self.classes
            else scores[:, 0]
        )

    def icp(self, environments: np.ndarray, n_candidates: int = 8) -> np.ndarray:
        """Invariant causal prediction (Peters et al., 2016), among the columns that explain most.

        A set is accepted if its residuals have one mean and variance in every environment.
        """
        terms = {
            name: tables.preparation().fit_transform(self.table[[name]]) for name in self.table
        }
        y, chosen = self._targets(), []

        def residuals(names: tuple[str, ...]) -> np.ndarray:
            x = np.hstack([np.ones((len(y), 1)), *(terms[name] for name in names)])
            return y - x @ np.linalg.solve(x.T @ x + 1e-6 * np.eye(x.shape[1]), x.T @ y)

        def invariant(names: tuple[str, ...]) -> bool:
            left = residuals(names)
            parts = [
                np.c_[left, np.abs(left)][environments == each] for each in np.unique(environments)
            ]
            return stats.f_oneway(*parts).pvalue.min() > 0.05 / (2 * y.shape[1])

        for _ in range(min(n_candidates, len(terms))):
            chosen.append(
                min(
                    terms.keys() - set(chosen),
                    key=lambda name: (residuals((*chosen, name)) ** 2).sum(),
                )
            )
        sets = (names for size in range(len(chosen) + 1) for names in combinations(chosen, size))
        common = None
        for names in filter(invariant, sets):
            if not (common := set(names) if common is None else common & set(names)):
                break
        return self.on_columns(self.table.columns.isin(common or []))

    def predictions(self, environments: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "lasso": self.lasso(),
            "published PCFS": self.published(),
            "anchor": self.anchor(environments),
            "ICP": self.icp(environments),
        }
