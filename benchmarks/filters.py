"""PNSFilter beside the variance, chi-squared, ANOVA and mutual-information filters.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/filters.py [accuracy] [errors]

`accuracy` writes results/filters.csv and `errors` writes results/filters_errors.csv. The page
nbs/guide/filters.ipynb gives the method and draws from both.
"""

import argparse
import os
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import chi2, f_classif, mutual_info_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from pcfs_nb import PNSFilter
from pcfs_nb.core.errors import PCFSWarning
from pcfs_nb.data.benchmarks import load_amazon_review, load_office_caltech
from pcfs_nb.data.reading import read_table, split_target

RESULTS = Path(__file__).parent / "results"
SEEDS = range(5)
TABLES = {
    "adult": ("adult_train.csv", "income", []),
    "bank": ("bank-additional.csv", "y", []),
    "heart": ("heart_disease_uci.csv", "num", ["id"]),
    "wine": ("winequality-red.csv", "quality", []),
    "lucas": ("lucas0.csv", "Lung_cancer", []),
}
LABELS = {
    "noise": lambda z: np.full(len(z), 0.3),
    "logistic": lambda z: expit(z @ [2, -2, 1, 1]),
    "rare": lambda z: expit(z @ [2, -2, 1, 1] - 5.5),
    "linear": lambda z: 0.5 + z @ [0.15, -0.15, 0.08, 0.08],
    "and-or": lambda z: 0.05 + 0.9 * (z > 0).reshape(-1, 2, 2).all(axis=2).any(axis=1),
}


def simulate(label, n, pull, rng):
    """4 causes, then 6 idle columns that follow them as `pull` says, then 6 that are noise."""
    causes = rng.choice([-1.0, 1.0], (n, 4))
    followers = rng.random((n, 6)) < expit(causes @ pull + np.linspace(-1.5, 1.5, 6))
    flags = rng.random((n, 4)) < [0.02, 0.1, 0.3, 0.5]
    X = pd.DataFrame(np.c_[causes > 0, followers, flags].astype(int)).add_prefix("x")
    X["level"] = rng.choice(list("abcdefghij"), n, p=np.arange(1, 11) / 55)
    X["amount"] = np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n))
    return X, rng.random(n) < LABELS[label](causes)


@cache
def load(name):
    if name == "cancer":
        return load_breast_cancer(return_X_y=True, as_frame=True)
    if name in TABLES:
        file, target, ignore = TABLES[name]
        path = Path(os.environ["PCFS_DATA"], "tables", file)
        return split_target(read_table(path, ignore=ignore), target)
    X, y = load_amazon_review("books") if name == "amazon" else load_office_caltech(name)
    return pd.DataFrame(X).add_prefix("x"), y


def split(X, y, seed):
    X = X.astype({column: str for column in X if not pd.api.types.is_numeric_dtype(X[column])})
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)


def tasks():
    """(name, seed, training columns, test columns, training labels, test labels)."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        pull = rng.normal(0, 1.5, (4, 6))
        X, y = simulate("logistic", 2000, pull, rng)
        X_test, y_test = simulate("logistic", 5000, 0 * pull, rng)
        order = rng.permutation(X.columns)
        yield "confounded", seed, X[order], X_test[order], y, y_test
    for name in [*TABLES, "cancer", "amazon", "caltech"]:
        for seed in SEEDS:
            yield name, seed, *split(*load(name), seed)


def encoder(X, scaler=MinMaxScaler):
    """Numbers filled and scaled, by default to 0..1, and categories as indicators."""
    numeric = X.select_dtypes(["number", "bool"]).columns.tolist()
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), scaler()), numeric),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            X.columns.drop(numeric).tolist(),
        ),
    )


def classic(score):
    """A scikit-learn score as a ranking of columns, each scored by its best indicator."""

    def rank(X, y, seed):
        fitted = encoder(X)
        values = fitted.fit_transform(X)
        (_, _, numeric), (_, onehot, categorical) = fitted.transformers_[:2]
        sizes = [len(levels) for levels in getattr(onehot, "categories_", [])]
        owners = [*numeric, *np.repeat(categorical, sizes)]
        with np.errstate(all="ignore"):
            scores = pd.Series(score(values, y, seed), owners)
        return scores.groupby(level=0, sort=False).max()

    return rank


def information(values, y, seed):
    discrete = np.isin(values, (0, 1)).all(axis=0)
    return mutual_info_classif(values, y, discrete_features=discrete, random_state=seed)


CLASSIC = {
    "variance": classic(lambda values, y, seed: values.var(axis=0)),
    "chi-squared": classic(lambda values, y, seed: chi2(values, y)[0]),
    "ANOVA": classic(lambda values, y, seed: f_classif(values, y)[0]),
    "mutual information": classic(information),
}


def select(method, X, y, seed):
    k = -(-X.shape[1] // 4)
    if method in CLASSIC:
        return CLASSIC[method](X, y, seed).nlargest(k).index
    if method == "all columns":
        return X.columns
    settings = {"PNS": {"k": k}, "PNS, significant": {"threshold": "significant"}}
    selector = PNSFilter(**settings.get(method, {}), random_state=seed)
    return selector.fit(X, y).get_feature_names_out()


def held_out(kept, X, X_test, y, y_test, scaler=MinMaxScaler):
    """The test accuracy of a logistic regression on the kept columns."""
    if not kept:
        return np.mean(pd.Series(y).mode()[0] == y_test)
    model = make_pipeline(encoder(X[kept], scaler), LogisticRegression(max_iter=1000))
    return np.mean(model.fit(X[kept], y).predict(X_test[kept]) == y_test)


def accuracy():
    for data, seed, X, X_test, y, y_test in tasks():
        for method in [*CLASSIC, "PNS", "PNS, default", "PNS, significant", "all columns"]:
            start = time.process_time()
            kept = list(select(method, X, y, seed))
            seconds = time.process_time() - start
            yield {
                "data": data,
                "method": method,
                "seed": seed,
                "kept": len(kept),
                "accuracy": held_out(kept, X, X_test, y, y_test),
                "seconds": seconds,
            }


def error_rates(label, n, runs, outcome_model=None):
    kept = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        X, y = simulate(label, n, rng.normal(0, 1.5, (4, 6)), rng)
        selector = PNSFilter(threshold="significant", outcome_model=outcome_model, random_state=rng)
        kept.append(selector.fit(X, y).get_support())
    causes, idle = np.split(np.array(kept), [0 if label == "noise" else 4], axis=1)
    return {
        "label": label,
        "rows": n,
        "model": "default" if outcome_model is None else "tree",
        "runs": runs,
        "causes_kept": causes.mean() if causes.size else np.nan,
        "idle_kept": idle.mean(),
        "runs_with_idle": idle.any(axis=1).mean(),
    }


def errors():
    for label in LABELS:
        for n in (500, 5000):
            yield error_rates(label, n, 300 if label == "noise" else 60)
    yield error_rates("and-or", 5000, 10, DecisionTreeClassifier(min_samples_leaf=20))


def main():
    studies = {"accuracy": (accuracy, "filters.csv"), "errors": (errors, "filters_errors.csv")}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", nargs="*", help="accuracy, errors, or by default both")
    chosen = parser.parse_args().study or list(studies)
    if unknown := set(chosen) - set(studies):
        parser.error(f"unknown study: {', '.join(unknown)}")
    if "accuracy" in chosen and not os.environ.get("PCFS_DATA"):
        parser.error("the accuracy study needs the real data sets: set PCFS_DATA to their folder")
    warnings.simplefilter("ignore", PCFSWarning)
    warnings.filterwarnings("ignore", "(?s)Features .* are constant")
    RESULTS.mkdir(exist_ok=True)
    for name in chosen:
        study, file = studies[name]
        pd.DataFrame(study()).to_csv(RESULTS / file, index=False, float_format="%.4g")
        print(f"wrote {RESULTS / file}")


if __name__ == "__main__":
    main()
