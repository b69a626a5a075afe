"""Populations, real and simulated, and the biased samples that are drawn from them."""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tables

from pcfs_nb.data._graphs import chance_of, pull_of, random_world
from pcfs_nb.data.reading import read_table, split_target

# The methods were developed on the first group. The second was run only when they were fixed.
DEVELOPMENT = (
    "adult",
    "acs_gov_income",
    "nhanes_diabetes",
    "support2",
    "bike_hourly",
    "adult, three classes",
)
SET_ASIDE = (
    "hotel_bookings",
    "diabetes_readmission",
    "ist_stroke",
    "api_schools",
    "star_kindergarten",
    "bank",
)
SITES = (5 / 3, 1, 1 / 3)  # multiples of a selection's strength


class Population(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray  # class codes, or a quantity
    task: str
    causes: list[str] | None = None


@cache
def real(name: str) -> Population:
    if name in tables.SHIFT:
        X, y, _, task = tables.load(name)
    elif name == "api_schools, three classes":
        X, score, _, _ = tables.load("api_schools")
        y, task = pd.qcut(score, [0, 0.3, 0.8, 1], labels=False), "classification"
    else:
        file, target = (
            ("bank-additional.csv", "y") if name == "bank" else ("adult_train.csv", "income")
        )
        X, y = split_target(read_table(Path(os.environ["PCFS_DATA"], "tables", file)), target)
        task = "classification"
        if name.endswith("three classes"):
            X, y = X.assign(income=y), np.digitize(X.pop("hours-per-week"), [40, 41])
            X = X.drop(columns="hours-per-week")
        X = X.astype(dict.fromkeys(X.select_dtypes(["bool", "boolean"]), float))
    return Population(
        X, pd.factorize(y, sort=True)[0] if task == "classification" else y.astype(float), task
    )


def simulated(name: str, rng: np.random.Generator) -> Population:
    """`name` is like "graph, 2, binary": the parents of each column, and the label."""
    _, parents, label = name.split(", ")
    X, y, causes = random_world(30_000, rng, parents=int(parents), label=label)
    return Population(X, y, "regression" if label == "quantity" else "classification", causes)


class Case(NamedTuple):
    """Positions in the population. The sample, unlabelled and test rows are disjoint."""

    population: Population
    planted: list[str]
    sample: np.ndarray
    site: np.ndarray
    unbiased: np.ndarray  # as many rows as the sample, from the same pool
    unlabelled: np.ndarray
    test: np.ndarray


def eligible(population: Population, among: str) -> list[str]:
    """Columns that vary enough to select on; in a graph, perhaps only those that are no cause."""
    X = population.X
    commonest = X.apply(lambda column: column.value_counts(normalize=True).iloc[0])
    names = X.columns[(commonest < 0.9) & (X.isna().mean() < 0.3)]
    return [name for name in names if among == "any" or name not in (population.causes or [])]


def draw(
    name: str,
    seed: int,
    *,
    shape: str,
    strength: float,
    n_planted: int,
    n_rows: int,
    sites: bool = False,
    among: str = "any",
) -> Case:
    rng = np.random.default_rng([seed, *name.encode()])
    population = simulated(name, rng) if name.startswith("graph") else real(name)
    order = rng.permutation(len(population.y))
    spare = min(5000, len(order) // 4)
    unlabelled, test, pool = np.split(order, [spare, 2 * spare])
    planted = rng.choice(eligible(population, among), n_planted, replace=False).tolist()
    pull, picked = pull_of(population.X, planted, rng), []
    for multiple, rows in zip(
        SITES if sites else [1], np.array_split(pool, 3 if sites else 1), strict=True
    ):
        chance = chance_of(population.y, pull, multiple * strength, shape)[rows]
        picked.append(rows[rng.random(len(rows)) < chance][: n_rows // (3 if sites else 1)])
    site = np.repeat(np.arange(len(picked)), [len(rows) for rows in picked])
    return Case(
        population,
        planted,
        np.concatenate(picked),
        site,
        rng.permutation(pool)[: len(site)],
        unlabelled,
        test,
    )


SELECTIONS = {  # shape, strength and the number of columns
    "one column": ("graded", 1.2, 1),
    "two columns": ("graded", 1.2, 2),
    "three columns": ("graded", 1.2, 3),
    "weak": ("graded", 0.6, 1),
    "one-sided": ("one-sided", 1.2, 1),
    "step": ("step", 1.2, 2),
    "columns alone": ("columns", 1.5, 2),
    "none": ("graded", 0.0, 1),
}


def case_of(name: str, selection: str, seed: int, **options: Any) -> tuple[Case, bool]:
    shape, strength, count = SELECTIONS[selection]
    seed = 1000 * (1 + list(SELECTIONS).index(selection)) + seed
    case = draw(name, seed, shape=shape, strength=strength, n_planted=count, **options)
    return case, strength > 0 and shape != "columns"
