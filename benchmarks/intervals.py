"""Whether intervals cover, what selection adds to an effect, and how continuous labels fare.

    OMP_NUM_THREADS=1 python benchmarks/intervals.py [STUDY ...]

Each study writes results/intervals_STUDY.csv, from which nbs/guide/intervals.ipynb draws.
"""

import numpy as np
import pandas as pd
from runner import Job, Study, grid, main
from sklearn.linear_model import LinearRegression

from pcfs_nb import PCFS, PCFSRegressor

TRUTH = {"age": 0.08, "income": -0.6, "smokes": 1.2, "ward = b": 1.2, "ward = c": -1.2}


def patients(n: int, visits: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Age, ward and three of the noise columns belong to the subject; the rest to the visit."""
    subject, m = np.arange(n) // visits, n // visits
    X = pd.DataFrame(np.c_[rng.normal(size=(m, 3))[subject], rng.normal(size=(n, 3))]).add_prefix(
        "noise "
    )
    X = X.assign(
        age=rng.normal(50, 12, m)[subject],
        income=rng.gamma(2, size=n),
        smokes=rng.random(n) < 0.3,
        ward=rng.choice(list("abc"), m, p=[0.5, 0.3, 0.2])[subject],
    )
    terms = np.c_[X.age - 50, X.income - 2, X.smokes, X.ward == "b", X.ward == "c"]
    return X, terms @ list(TRUTH.values())


def draw(design: str, label: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, Job]:
    n, visits = {"plain": (2000, 1), "weighted": (6000, 1), "clustered": (3000, 10)}[design]
    X, score = patients(n, visits, rng)
    subject = np.arange(n) // visits
    # Most of a subject's visits share one draw, so the noise is dependent and still logistic.
    noise = np.where(
        rng.random(n) < 0.7, rng.logistic(size=n)[subject * visits], rng.logistic(size=n)
    )
    y = score + noise > 0 if label == "classes" else score + noise * (0.5 + X.income.to_numpy() / 4)
    if design != "weighted":
        return X, y, {"groups": subject if visits > 1 else None}
    chance = np.where((y > 0) == X.smokes, 0.6, 0.15) * np.where(X.age > 50, 1, 0.6)
    rows = rng.random(n) < chance
    return X[rows], y[rows], {"sample_weight": 1 / chance[rows]}


def counts_or_grades(label: str, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series, Job]:
    """Counts are overdispersed. There are four grades."""
    X, score = patients(2000, 1, rng)
    if label == "count":
        years = rng.uniform(0.5, 3, 2000)
        return (
            X,
            rng.poisson(years * np.exp(score) * rng.gamma(2, 1 / 2, 2000)),
            {"exposure": years},
        )
    logits = np.outer(score, range(4)) + np.array([0, 0.8, 0.6, -0.5])
    grades = (logits + rng.gumbel(size=(2000, 4))).argmax(1)
    return X, pd.Series(pd.Categorical(grades, ordered=True)), {}


def score_coverage(design: str, label: str, batch: int) -> Job:
    covered, noise = [], []
    for seed in range(50 * batch, 50 * batch + 50):
        rng = np.random.default_rng(seed)
        X, y, known = draw(design, label, rng) if label in LABELS else counts_or_grades(label, rng)
        table = PCFS(random_state=seed).fit(X, y, **known).coefficients().set_index("term")
        noise.append(table.index.str.startswith("noise").any())
        table = table.reindex(TRUTH)  # a cause that was not kept counts as not covered
        covered.append((table["lower"] <= pd.Series(TRUTH)) & (pd.Series(TRUTH) <= table["upper"]))
    return {"noise_kept": np.mean(noise), **pd.DataFrame(covered).mean()}


def score_curse(rows: int, seed: int) -> list[Job]:
    """One cause with an odds ratio of 2.5 among ten yes/no columns, and 5.5% of events."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 10)) < 0.3
    y = -3.2 + np.log(2.5) * X[:, 0] + rng.logistic(size=rows) > 0
    selector = PCFS(threshold="significant").fit(X, y)
    if not selector.support_[0]:
        return []
    shrunk, plain = (selector.coefficients(shrink=each).iloc[0] for each in (True, False))
    limits = {name: shrunk[f"odds_ratio_{name}"] for name in ("lower", "upper")}
    return [
        {
            "events": int(y.sum()),
            "plain": plain["odds_ratio"],
            "reported": shrunk["odds_ratio"],
            **limits,
        }
    ]


def score_repeats(label: str, batch: int) -> Job:
    """Sixty people with ten rows each, ten columns of noise, and a label that is noise too."""
    found, person = [], np.arange(600) // 10
    for seed in range(20 * batch, 20 * batch + 20):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(60, 10))[person], rng.normal(size=60)[person]
        X[:, -1] = rng.normal(size=600)  # so that the rows are not plain copies
        blind, informed = (
            PCFS(threshold="significant").fit(X, y > 0 if label == "classes" else y, groups=groups)
            for groups in (None, person)
        )
        warned = any("groups" in text for text in blind.warnings_)
        found.append(
            {"without": blind.support_.any(), "warned": warned, "with": informed.support_.any()}
        )
    return pd.DataFrame(found).mean().to_dict()


def score_continuous(columns: str, noise: str, p: int, seed: int) -> Job:
    """A fifth of the columns are causes, with effects of 0.3 to 1 against noise of 1."""
    rng, n, k = np.random.default_rng(seed), 21_000, p // 5
    X = rng.normal(size=(n, p))
    if columns != "independent":
        shared = rng.uniform(0, 0.7, p)
        X = X * np.sqrt(1 - shared**2) + rng.normal(size=(n, 1)) * shared
    if columns == "skewed and yes/no":
        X = np.where(np.arange(p) % 2, np.exp(X / 2), X > 0.5)
        X = X / X.std(axis=0)
    errors = {"normal": rng.normal(size=n), "heavy": rng.standard_t(4, n) / 2**0.5}[noise]
    y = X[:, :k] @ (rng.uniform(0.3, 1, k) * rng.choice([-1, 1], k)) + errors
    model = PCFSRegressor(random_state=seed).fit(X[:1000], y[:1000])
    kept = model.selector_.support_

    def refitted(used: np.ndarray) -> np.ndarray:
        return LinearRegression().fit(X[:1000, used], y[:1000]).predict(X[1000:, used])

    predictions = refitted(np.arange(p) < k), refitted(kept), model.predict(X[1000:])
    oracle, selected, predictor = (np.mean((each - y[1000:]) ** 2) for each in predictions)
    shares = {"causes_kept": kept[:k].mean(), "noise_kept": kept[k:].mean()}
    return shares | {"selection": selected / oracle, "predictor": predictor / oracle}


LABELS = ("classes", "quantity")
STUDIES: dict[str, Study] = {
    "coverage": (
        score_coverage,
        [
            *grid(batch=range(4), design=["plain", "weighted", "clustered"], label=LABELS),
            *grid(batch=range(4), design=["plain"], label=["count", "grades"]),
        ],
    ),
    "curse": (score_curse, list(grid(rows=[400, 1500], seed=range(200)))),
    "repeats": (score_repeats, list(grid(label=LABELS, batch=range(3)))),
    "continuous": (
        score_continuous,
        list(
            grid(
                columns=["independent", "correlated", "skewed and yes/no"],
                noise=["normal", "heavy"],
                p=[20, 50],
                seed=range(10),
            )
        ),
    ),
}

if __name__ == "__main__":
    main("intervals", __doc__, STUDIES)
