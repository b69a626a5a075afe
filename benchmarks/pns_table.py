"""pns_table against simulations in which each row's two potential outcomes are known.

    OMP_NUM_THREADS=1 python benchmarks/pns_table.py

Writes results/pns_table_truth.csv. The page nbs/guide/conditions.ipynb gives the method.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import runner
from scipy.special import expit

from pcfs_nb import pns_table

MEASURES = ["pn", "ps", "pns"]


@dataclass(frozen=True)
class World:
    """`common`, an expression in the normal columns a and b, drives condition and outcome."""

    common: str = "0.8 * a + 0.6 * b"
    rows: int = 1000
    pull: float = 1.0  # of the common cause on the condition
    effect: float = 1.0
    condition_logit: float = 0.0
    outcome_logit: float = -0.5
    monotonic: bool = True
    idle: int = 2
    forced_above: float = np.inf  # where a is higher, every row meets the condition
    visits: int = 1
    surveyed: bool = False
    hidden: tuple[str, ...] = ()
    runs: int = 100

    def draw(self, n, rng):
        """The table, each row's outcome with the condition and without, and its subject."""
        subject = np.arange(n) // self.visits
        X = pd.DataFrame(rng.normal(size=(subject[-1] + 1, 2))[subject], columns=["a", "b"])
        common = X.eval(self.common).to_numpy()
        chosen, luck, other_luck = rng.random((3, subject[-1] + 1))[:, subject]
        X["x"] = chosen < expit(self.condition_logit + self.pull * common)
        X["x"] |= X["a"] > self.forced_above
        with_x = luck < expit(self.outcome_logit + common + self.effect)
        without = (luck if self.monotonic else other_luck) < expit(self.outcome_logit + common)
        return X, with_x, without, subject

    def truth(self):
        X, with_x, without, _ = self.draw(2_000_000, np.random.default_rng(0))
        x, caused = X["x"].to_numpy(), with_x & ~without
        return np.array([caused[x & with_x].mean(), caused[~x & ~without].mean(), caused.mean()])

    def analyse(self, rng):
        """The row of pns_table, and the same with no adjustment, weights or groups."""
        X, with_x, without, subject = self.draw(self.rows * (1 + 2 * self.surveyed), rng)
        X = X.join(pd.DataFrame(rng.normal(size=(len(X), self.idle))).add_prefix("idle"))
        X, y, options = X.drop(columns=list(self.hidden)), np.where(X["x"], with_x, without), {}
        if self.surveyed:
            chance = np.where(X["x"] & y, 0.7, 0.2)
            asked = rng.random(len(y)) < chance
            X, y, options = X[asked], y[asked], {"sample_weight": 1 / chance[asked]}
        if self.visits > 1:
            options = {"groups": subject}
        return pns_table(X, y, "x", **options).iloc[0], pns_table(X, y, "x", adjust_for=[]).iloc[0]


WORLDS = {
    "an experiment": World(pull=0),
    "common causes": World(),
    "200 rows": World(rows=200),
    "no effect": World(effect=0),
    "helps some, harms others": World(monotonic=False),
    "a U-shaped common cause": World(common="0.7 * (a * a - 1)"),
    "a rare outcome": World(outcome_logit=-4.5),
    "a rare condition": World(condition_logit=-3.5),
    "50 idle columns": World(idle=50),
    "poor overlap": World(forced_above=0.5),
    "survey weights": World(surveyed=True),
    "100 subjects, 10 rows each": World(visits=10),
    "a product of two columns": World(common="a * b"),
    "a product with a curve": World(common="0.7 * a * (b * b - 1)", runs=30),
    "a hidden common cause": World(hidden=("a",), runs=30),
}


def truth(world):
    made = WORLDS[world]
    runs = [made.analyse(np.random.default_rng(seed)) for seed in range(1, made.runs + 1)]
    ours, raw = (pd.DataFrame(rows) for rows in zip(*runs, strict=True))
    found = {"runs": made.runs}
    for name, true in zip(MEASURES, made.truth(), strict=True):
        low, high = f"{name}_ci_low", f"{name}_ci_high"
        found |= {
            f"{name}_true": true,
            f"{name}_lower": ours[f"{name}_lower"].mean(),
            f"{name}_lower_sd": ours[f"{name}_lower"].std(),
            f"{name}_covered": np.mean((ours[low] <= true) & (true <= ours[high])),
            f"{name}_covered_raw": np.mean((raw[low] <= true) & (true <= raw[high])),
        }
    least = ours[["comparable_with", "comparable_without"]].min(axis=1)
    return found | {"poor_overlap": np.mean(least < 0.9)}


if __name__ == "__main__":
    runner.main("pns_table", __doc__, {"truth": (truth, list(runner.grid(world=WORLDS)))})
