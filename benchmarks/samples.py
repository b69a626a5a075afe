"""Biased samples beside their populations: real pairs, study designs and planted ties."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import planted
from scipy import special

from pcfs_nb import Population
from pcfs_nb.data._graphs import pull_of

PAIRS = {
    "scf_wealth": ["millionaire", "log_income"],
    "framingham_stayers": ["DEATH", "CVD"],
    "cces_turnout": ["voted"],
    "coat_ratings": ["liked", "rating"],
    "swiss_trees": ["swi06", "swi10", "swi13", "swi14", "swi23", "swi28", "swi30"],
}
# Slopes differ in these too. They have counts, and labels of several classes.
MORE_PAIRS = {
    "pew_opt_in": [
        "employed",
        "volunteered",
        "voted_2014",
        "food_stamps",
        "civic_acts",
        "work_status",
    ],
    "anes_opt_in": ["voted_2016", "obama"],
    "police_reports": ["violent", "crime"],
    "diabetes_clinic": ["fair_or_poor", "BMI", "TotChol", "HealthGen"],
    "nz_plants": ["nz17", "nz30", "nz36"],
}
# The method was developed on the first group. The second was run only when it was fixed.
DEVELOPMENT = ("adult", "nhanes_diabetes", "bike_hourly")
SET_ASIDE = ("ist_stroke", "api_schools", "api_schools, three classes")
DESIGNS = (
    "fair",
    "case-control",
    "admitted",
    "matched",
    "hidden",
    "volunteers",
    "volunteers and label",
    "volunteers and tie",
)
N_LABELS = 300


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray

    def take(self, at: np.ndarray) -> "Rows":
        return Rows(self.X.iloc[at].reset_index(drop=True), self.y[at], self.weights[at])


class Case(NamedTuple):
    """A fit is told about `told`, and scored on `test`. Both are rows of the population."""

    task: str
    sample: Rows
    told: Rows
    test: Rows
    fair: Rows  # what the ideal model is fitted to
    whole: Rows  # every row, whose mean and coefficients are the truth
    selected_on: list[str] | None = None  # if the design can be stated
    ignorable: bool = False  # if the columns alone picked the sample


@cache
def _pair(name: str, label: str) -> tuple[str, Rows, Rows]:
    folder = Path(os.environ["PCFS_DATA"], "pairs" if name in PAIRS else "more_pairs")
    about = json.loads((folder / "manifest.json").read_text())[name]
    sample, others = (
        pd.read_csv(folder / name / f"{each}.csv.gz") for each in ("sample", "population")
    )
    weights = others[about["weight"]].to_numpy(float) if about["weight"] else np.ones(len(others))
    if label in about.get("several_classes", ()):
        classes = pd.Index(sample[label].unique()).sort_values()
        sample[label], others[label] = map(classes.get_indexer, (sample[label], others[label]))
    return (
        about["labels"].get(label, "classification"),
        Rows(sample[about["features"]], sample[label].to_numpy(), np.ones(len(sample))),
        Rows(others[about["features"]], others[label].to_numpy(), weights),
    )


def real_pair(name: str, label: str, seed: int) -> Case:
    """The seed splits the population in two."""
    task, sample, whole = _pair(name, label)
    halves = np.array_split(np.random.default_rng(seed).permutation(len(whole.y)), 2)
    told, test = map(whole.take, halves)
    return Case(task, sample, told, test, told, whole)


def _chances(
    design: str, X: pd.DataFrame, case: np.ndarray, column: str, rng: np.random.Generator
) -> np.ndarray:
    pull = pull_of(X, [column], rng)
    if design == "matched":  # as many controls as cases, in each third of the column
        rate = pd.Series(case).groupby(np.digitize(pull, [-0.58, 0.58])).transform("mean")
        return np.where(case, 1, rate / (1 - rate).clip(0.01))
    says = [rng.normal(0, 0.15) * pull_of(X, [each], rng) for each in X if X[each].nunique() > 1]
    willing, tie = np.sum(says, axis=0) - 1, (2 * case - 1) * pull
    return {
        "fair": np.ones(len(X)),
        "case-control": np.where(case, 1, 0.25),
        "admitted": 1 - 0.9 * (1 - 0.6 * case) * (1 - 0.6 * (pull > 0)),
        "hidden": special.expit(case * (1 + pull) - 1),
        "volunteers": special.expit(willing),
        "volunteers and label": special.expit(willing + 1.2 * case),
        "volunteers and tie": special.expit(willing + tie),
    }[design]


def study(name: str, design: str, seed: int, n_rows: int = 3000) -> Case:
    """A case is a row of the rarest class, or in the top quarter of a quantity."""
    rng = np.random.default_rng([seed, *f"{name} {design}".encode()])
    table = planted.real(name)
    X, y, task, _ = table
    case = y > np.quantile(y, 0.75) if task == "regression" else y == np.bincount(y).argmin()
    column = str(rng.choice(planted.eligible(table, "any")))
    chances = _chances(design, X, case, column, rng)
    spare = min(5000, len(y) // 4)
    told, test, pool = np.split(rng.permutation(len(y)), [spare, 2 * spare])
    picked = pool[rng.random(len(pool)) < chances[pool] / chances.max()][:n_rows]
    whole = Rows(X.drop(columns=column) if design == "hidden" else X, y, np.ones(len(y)))
    stated = {"case-control": [], "admitted": [column], "matched": [column]}
    parts = map(whole.take, (picked, told, test, rng.permutation(pool)[: len(picked)]))
    return Case(task, *parts, whole, stated.get(design), design in ("fair", "volunteers"))


def planted_bias(name: str, selection: str) -> Case:
    """The columns that were selected on stand in `selected_on`, if the label had a part."""
    drawn, biased = planted.case_of(name, selection, 1, n_rows=3600)
    X, y, task, _ = drawn.population
    whole = Rows(X, y, np.ones(len(y)))
    parts = map(whole.take, (drawn.sample, drawn.unlabelled, drawn.test, drawn.unbiased))
    return Case(task, *parts, whole, drawn.planted if biased else [])


def mean_of(rows: Rows, task: str) -> Any:
    """The label's mean, as `Population` takes it."""
    if task == "regression":
        return np.average(rows.y, weights=rows.weights)
    shares = np.bincount(rows.y, rows.weights, minlength=2) / rows.weights.sum()
    return dict(enumerate(shares))


def groups_of(case: Case) -> dict[str, np.ndarray]:
    """Each number's thirds and each category's levels, where both tables have 30 rows of them."""
    X, found = pd.concat([case.told.X, case.sample.X]), {}
    for name, column in X.items():
        if column.dtype.kind in "if" and column.nunique() > 2:
            low, high = column.quantile([1 / 3, 2 / 3], interpolation="lower")
            found[f"`{name}` <= {low}"], found[f"`{name}` > {high}"] = column <= low, column > high
            found[f"{low} < `{name}` <= {high}"] = (low < column) & (column <= high)
        else:
            found |= {f'`{name}` == "{each}"': column == each for each in column.dropna().unique()}
    parts = {
        text: np.split(each.to_numpy(bool), [len(case.told.y)]) for text, each in found.items()
    }
    return {text: both[0] for text, both in parts.items() if min(map(np.sum, both)) >= 30}


def evidence(case: Case) -> dict[str, Population]:
    """What a user might know of the population."""
    told, mean = case.told, mean_of(case.told, case.task)
    means = {}
    for text, rows in groups_of(case).items():
        means[text] = mean_of(told.take(np.flatnonzero(rows)), case.task)
        if case.task == "classification":
            means[text] = dict.fromkeys(mean, 0.0) | means[text]
    labels = np.where(np.arange(len(told.y)) < N_LABELS, told.y, np.nan)  # the order is random
    rows = {"rows": told.X, "weights": told.weights}
    known = {
        "rows": rows,
        "mean": {"label_mean": mean},
        "mean and rows": rows | {"label_mean": mean},
        "group means": {"label_mean": mean, "label_means": means},
        "group means and rows": rows | {"label_mean": mean, "label_means": means},
        "labels": rows | {"labels": labels},
    }
    if case.selected_on is not None:
        known["design"] = rows | {"selected_on": case.selected_on}
    if case.ignorable:
        known["ignorable"] = rows | {"ignorable": True}
    return {name: Population(**each) for name, each in known.items()}
