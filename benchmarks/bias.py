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
from runner import Job, Study, grid, main
from sklearn.metrics import log_loss, r2_score

from pcfs_nb import PCFS, PCFSClassifier, PCFSRegressor
from pcfs_nb.data.benchmarks import load_light_tunnel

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
            "causes_convicted": causes.isin(CONVICTED).sum(),
            "causes_stable": (causes == "stable").sum(),
        }
    return {name: int(count) for name, count in found.items()}


def predictor(task: str, seed: int) -> Any:
    return (PCFSRegressor if task == "regression" else PCFSClassifier)(random_state=seed)


def score_sites(name: str, selection: str, seed: int) -> Job:
    """Damage is the loss on unbiased rows, above that of a ridge fitted to unbiased rows."""
    case, biased = planted.case_of(name, selection, seed, n_rows=3600, sites=True)
    X, y, task, _ = case.population
    rows, test = (X.iloc[case.sample], y[case.sample]), X.iloc[case.test]
    known = {"environments": case.site}
    ours, others = predictor(task, seed).fit(*rows, **known), rivals.Rivals(*rows, task, test)
    found = {"PCFS": rivals.predicted(ours, test), "all columns": others.all_columns()}
    # Our own ridge without the checks, to tell their harm from the difference between two ridges.
    verdicts, found["unchecked"] = ours.selector_.summary()["verdict"], found["PCFS"]
    if verdicts.isin([*CONVICTED, "corrected"]).any():
        found["unchecked"] = rivals.predicted(
            predictor(task, seed).set_params(screen=False).fit(*rows), test
        )
    # Ours has curves and pairs, so it is also compared with itself on unbiased rows.
    if biased:
        own = predictor(task, seed).set_params(screen=False)
        found["ours unbiased"] = rivals.predicted(
            own.fit(X.iloc[case.unbiased], y[case.unbiased]), test
        )
    found |= others.predictions(**known)
    clean = loss(
        rivals.Rivals(X.iloc[case.unbiased], y[case.unbiased], task, test).all_columns(),
        y[case.test],
    )
    damage = {method: loss(each, y[case.test]) - clean for method, each in found.items()}
    counts = verdict_counts(verdicts, case, biased)
    return (
        {"task": task, "biased": biased, "set_aside": name in planted.SET_ASIDE} | damage | counts
    )


def score_table(name: str, selection: str, seed: int) -> Job:
    """The verdicts from the sample alone. In a graph, no cause is selected on."""
    is_graph = name.startswith("graph")
    case, biased = planted.case_of(
        name, selection, seed, n_rows=2000 if is_graph else 5000, among="others"
    )
    X, y, task, _ = case.population
    verdicts = (
        PCFS(task=task, random_state=seed)
        .fit(X.iloc[case.sample], y[case.sample])
        .summary()["verdict"]
    )
    return {"biased": biased} | verdict_counts(verdicts, case, biased)


def score_correlated(n_rows: int, seed: int) -> Job:
    """No bias, and six causes whose positive correlation cancels their competition."""
    rng = np.random.default_rng([7, seed])
    loadings = rng.uniform(0, 0.6, 6)
    X = rng.normal(size=(n_rows, 1)) * loadings + rng.normal(size=(n_rows, 6)) * np.sqrt(
        1 - loadings**2
    )
    y = X @ rng.uniform(0.4, 1, 6) + rng.logistic(size=n_rows) > 0
    return {
        "wrongly_convicted": int(
            PCFS(random_state=seed).fit(X, y).summary()["verdict"].isin(CONVICTED).sum()
        )
    }


def score_curved(evidence: str, tie: str, seed: int) -> Job:
    """Five straight causes, a U, an exclusive or and six others. Rows are picked on `tie`."""
    rng = np.random.default_rng([9, seed])
    X = pd.DataFrame(rng.normal(size=(16_000, 14))).add_prefix("x")
    X = X.rename(columns={"x5": "U", "x8": "other"}).assign(x6=X.x6 > 0, x7=X.x7 > 0)
    logit = X.iloc[:, :5] @ (rng.uniform(0.5, 1, 5) * rng.choice([-1, 1], 5))
    y = logit + 0.6 * X.U**2 + 1.5 * (X.x6 != X.x7) + rng.logistic(size=len(X)) > 1.3
    site = np.arange(len(X)) % 3
    strength = 1.2 * (np.take(planted.SITES, site) if evidence == "sites" else 1)
    pull = strength * (2 * y - 1) * X.get(tie, 0)
    rows = np.flatnonzero(rng.logistic(size=len(X)) < pull)[:3600]
    known = {"population": {"population": X[-5000:]}, "sites": {"environments": site[rows]}}
    selector = PCFS().fit(X.iloc[rows], y.iloc[rows], **known.get(evidence, {}))
    verdicts, causes = selector.summary()["verdict"], X.columns[:8].difference([tie])
    return {
        "verdict": verdicts.get(tie, ""),
        "shapes_found": "U" in selector.curves_ and ("x6", "x7") in selector.pairs_,
        "causes_kept": selector.summary()["selected"][causes].mean(),
        "wrongly_convicted": int(verdicts.drop(tie, errors="ignore").isin(CONVICTED).sum()),
    }


def score_tunnel(seed: int) -> list[Job]:
    """Train on the reference and weak experiments, and take R² in each strong one."""
    X, label, names = load_light_tunnel()
    y, experiment, task = label.to_numpy(), names.to_numpy(dtype=str), "regression"
    strong = np.char.endswith(experiment, "strong")
    rows, sites = (X[~strong], y[~strong]), experiment[~strong]
    others = rivals.Rivals(*rows, task, X[strong])
    found = {
        "PCFS": predictor(task, seed).fit(*rows, environments=sites).predict(X[strong]),
        "all columns": others.all_columns(),
    }
    found |= others.predictions(environments=sites)
    return [
        {"experiment": str(name)}
        | {method: r2_score(y[strong][at], each[at]) for method, each in found.items()}
        for name in np.unique(experiment[strong])
        if (at := experiment[strong] == name).any()
    ]


REAL = planted.DEVELOPMENT + planted.SET_ASIDE
GRAPHS = [
    f"graph, {parents}, {label}"
    for parents, label in [
        (1, "binary"),
        (2, "binary"),
        (5, "binary"),
        (1, "three"),
        (2, "quantity"),
    ]
]
ALONE = ["two columns", "weak", "columns alone", "none"]
STUDIES: dict[str, Study] = {
    "sites": (
        score_sites,
        list(grid(seed=[0], name=[*REAL, GRAPHS[2], GRAPHS[4]], selection=planted.SELECTIONS)),
    )
}
STUDIES["table"] = (
    score_table,
    [
        *grid(seed=range(15), name=GRAPHS, selection=ALONE),
        *grid(name=REAL, selection=ALONE, seed=range(3)),
    ],
)
STUDIES["correlated"] = score_correlated, list(grid(n_rows=[2000, 20_000], seed=range(100)))
STUDIES["curved"] = (
    score_curved,
    list(
        grid(seed=range(20), evidence=["table", "population", "sites"], tie=["other", "U", "none"])
    ),
)
STUDIES["tunnel"] = score_tunnel, list(grid(seed=range(1)))

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the rivals' coming changes of default
    main("bias", __doc__, STUDIES, real=["sites", "table"])
