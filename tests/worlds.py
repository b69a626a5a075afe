"""Worlds with a known truth: a kind of label, what is known of it, and how its rows are given.

`age`, `dose` and `smokes` cause the label, along straight lines. `region` and `noise` do not. Every
column has few values, so that the rows can also be given as cells with their counts.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pcfs_nb import Population

LABELS = "rare", "two", "several", "grades", "amount", "count"
# What picked the sample: the label, for the first of these; the columns, for the second.
OF_LABEL = "mean", "one group", "groups", "rows", "mean and cells", "design", "labels"
OF_COLUMNS = "ignorable", "margins"
FORMS = "plain", "weights", "clusters", "strata", "counts", "sites"
CAUSES = ["age", "dose", "smokes"]
TASKS = {"grades": "ordinal", "amount": "regression", "count": "count"}
BANDS = {"under 40": (0, 40), "40-59": (40, 60), "60+": (60, 99)}


class People(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    years: pd.Series  # the exposure, which is 1 unless the label is a count

    def take(self, rows):
        return People(*(part.iloc[rows].reset_index(drop=True) for part in self))


@cache
def everyone(label, n=200_000):
    rng = np.random.default_rng(LABELS.index(label))
    age = rng.integers(2, 8, n) * 10
    X = pd.DataFrame({"age": age, "dose": rng.binomial(4, 0.2 + age / 200)})
    X["smokes"] = np.where(rng.random(n) < 0.3, "yes", "no")
    X["region"] = rng.choice(["east", "north", "south"], n, p=[0.5, 0.3, 0.2])
    X["noise"] = rng.integers(3, size=n)
    score = (0.03 * (X.age - 45) + 0.45 * (X.dose - 1.7) + 0.7 * (X.smokes == "yes")).to_numpy()
    years = np.where(label == "count", rng.integers(1, 3, n) + (age > 50), 1)

    def choice(slopes, levels):
        return (np.outer(score, slopes) + levels + rng.gumbel(size=(n, len(slopes)))).argmax(1)

    y = {
        "rare": lambda: choice([0, 1], [0, -4.8]),
        "two": lambda: choice([0, 1], [0, -1]),
        "several": lambda: np.array(["a", "b", "c"])[choice([0, 1, -0.7], [0, -0.8, -0.5])],
        "grades": lambda: choice([0, 0.7, 1.4, 2.1], [0, 0.4, -0.3, -1.2]),
        "amount": lambda: rng.gamma(3 + 1.1 * score, 3).round(),
        "count": lambda: rng.poisson(years * np.exp(0.5 * score - 0.7)),
    }[label]()
    return People(X, pd.Series(y, name="y"), pd.Series(years, name="years"))


def true_mean(label, people):
    """As `Population` takes it."""
    if label in ("several", "grades"):
        return people.y.value_counts(normalize=True).to_dict()
    return people.y.sum() / people.years.sum()


def _chances(label, evidence):
    X, y, _ = everyone(label)
    if evidence in OF_COLUMNS:
        return np.exp(0.7 * (X.age >= 40) + 0.5 * (X.age >= 60) + 0.6 * (X.smokes == "yes"))
    if label == "several":
        return y.map({"a": 1, "b": 3, "c": 1.5})
    return np.exp(y * {"rare": 4, "two": 1.3, "grades": 0.5, "amount": 0.06, "count": 0.3}[label])


@cache
def sample(label, evidence, form, seed=0, n=2500):
    """The rows and their labels, and the other arguments of `fit`."""
    rng, people = np.random.default_rng([seed, *f"{label} {form}".encode()]), everyone(label)
    planned = np.where((people.X.region == "south") & (form == "weights"), 3.0, 1.0)
    chances = planned * _chances(label, evidence).to_numpy()
    rows = rng.choice(len(chances), n, p=chances / chances.sum())
    X, y, years = people.take(rows)
    about = {"exposure": years} if label == "count" else {}
    if form == "counts":
        cells = pd.concat([X, y, years], axis=1).value_counts().reset_index()
        about = {"exposure": cells.years} if label == "count" else {}
        return cells[X.columns], cells.y, about | {"counts": cells["count"]}
    alike = pd.factorize(y, sort=True)[0] / y.nunique() + rng.normal(size=n)
    others = {
        "plain": {},
        "weights": {"sample_weight": pd.Series(1 / planned[rows])},
        "clusters": {"groups": pd.Series(alike.argsort().argsort() // 5)},
        "strata": {"strata": X.region + X.noise.astype(str)},
        "sites": {"environments": pd.Series(rng.choice(["A", "B", "C"], n))},
    }
    return X, y, about | others[form]


@cache
def known(label, evidence, other_form=False, seed=0):
    """True evidence. Its `other_form` says the same in other units, spellings and orders."""
    people, rng = everyone(label), np.random.default_rng([seed, 1])
    X, y, years = people.take(rng.choice(len(people.y), 6000, replace=False))
    mean, spelled = true_mean(label, people), str.upper if other_form else str
    if other_form and isinstance(mean, dict):
        mean = {name: 100 * share for name, share in reversed(mean.items())}
    rates = {
        level: true_mean(label, people.take(np.flatnonzero(people.X.smokes == level)))
        for level in ("yes", "no")
    }
    by_smoking = {f"smokes == {spelled(level)}": rate for level, rate in rates.items()}
    exposure = {"exposure": years} if label == "count" else {}

    cells = X.assign(years=years).value_counts().reset_index()
    of_cells = {"counts": "count"} | ({"exposure": "years"} if exposure else {})
    as_cells = {"rows": cells if exposure else cells.drop(columns="years")} | of_cells
    as_rows = {"rows": X.assign(smokes=X.smokes.map(spelled))} | exposure
    rows = as_cells if other_form else as_rows

    labels = y.astype(object).where(y.index < (3000 if label == "rare" else 400))
    total = len(people.y) if other_form else 1
    ages = {k: total * people.X.age.between(*band, "left").mean() for k, band in BANDS.items()}
    smoking = people.X.smokes.map(spelled).value_counts(normalize=True) * (100 if other_form else 1)
    keywords = {
        "mean": {"label_mean": mean},
        "one group": {"label_means": dict(list(by_smoking.items())[:1])},
        "groups": {
            "label_mean": mean,
            "label_means": {"smokes": rates} if other_form else by_smoking,
        },
        "rows": rows,
        "mean and cells": (as_rows if other_form else as_cells) | {"label_mean": mean},
        "design": rows | {"selected_on": []},
        "labels": as_rows | {"labels": labels[::-1] if other_form else labels},
        "ignorable": rows | {"ignorable": True},
        "margins": {"margins": {"age": ages, "smokes": smoking}, "ignorable": True},
    }
    return Population(**keywords[evidence])


def loss(predicted, people):
    """Log-loss; or for a number, half the log of the squared error."""
    if predicted.ndim == 1:
        return np.log(np.mean((predicted * people.years - people.y) ** 2)) / 2
    codes = pd.factorize(people.y, sort=True)[0]
    return -np.mean(special.xlogy(1, predicted[np.arange(len(codes)), codes]))
