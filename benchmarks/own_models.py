"""Scoring a user's model for the population, and explaining its predictions one at a time.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/own_models.py [STUDY ...]

The study `rows` needs the package anchor-exp, which `make bench` installs. Each study writes
results/own_models_STUDY.csv, from which nbs/guide/population.ipynb and conditions.ipynb draw.
"""

from functools import cache

import numpy as np
import pandas as pd
import pns_model
import population
import samples
from runner import Job, Study, grid, main
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from pcfs_nb import Corrected, compare, explain_row

ADULT = cache(pns_model.boosted)
N_ROWS, N_ANCHORED = 40, 10  # for each seed


def score_pair(name: str, label: str, seed: int) -> list[Job]:
    """The truth is the whole sample's model's log-loss on the population's other half."""
    case = samples.real_pair(name, label, seed)
    (X, y, _), model, lines = case.sample, population.boosting(case), []
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    held_out = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    plain = population.loss(held_out, case.sample)
    for evidence in ("labels", "group means"):
        known = samples.evidence(case)[evidence]
        options = {"peers": False, "n_folds": 3, "random_state": seed}
        scores = compare(X, y, population=known, models={"mine": model}, **options)
        corrected = Corrected(model).fit(X, y, population=known)
        for method, fitted in {"mine": corrected.estimator_, "mine, corrected": corrected}.items():
            ours = scores.loc[method, ["log_loss", "log_loss_lower", "log_loss_upper"]].to_dict()
            truth = population.loss(fitted, case.test)
            lines.append(
                {"evidence": evidence, "method": method, "truth": truth, "plain": plain} | ours
            )
    return lines


def anchor_of(seed: int, row: int) -> Job:
    """Anchors (Ribeiro, Singh and Guestrin, 2018), at the same level."""
    from anchor.anchor_tabular import AnchorTabularExplainer

    model, X, _ = ADULT(seed)
    levels = {
        j: list(column.cat.categories)
        for j, (_, column) in enumerate(X.items())
        if column.dtype == "category"
    }
    codes = X.apply(
        lambda column: column.cat.codes.clip(0) if column.dtype == "category" else column
    ).to_numpy(float)
    asked = []

    def predict(rows: np.ndarray) -> np.ndarray:
        asked.append(len(rows))
        frame = pd.DataFrame(rows, columns=X.columns)
        for name in X.columns[list(levels)]:
            frame[name] = pd.Categorical.from_codes(frame[name].astype(int), dtype=X[name].dtype)
        return model.predict(frame)

    np.random.seed(seed)  # noqa: NPY002 - Anchors draws from the global generator.
    explainer = AnchorTabularExplainer(["no", "yes"], list(X), codes, levels)
    found, seconds = pns_model.timed(
        lambda: explainer.explain_instance(codes[row], predict, threshold=0.95)
    )
    size = len(set(found.features()))
    return {
        "found": found.precision() >= 0.95,
        "size": size,
        "seconds": seconds,
        "predictions": sum(asked),
    }


def score_row(seed: int, k: int) -> list[Job]:
    model, X, _ = ADULT(seed)
    row = int(np.flatnonzero(model.predict(X) == 1)[k])
    sets, seconds = pns_model.timed(lambda: explain_row(model, X, row))
    sizes = sets.groupby("kind")["columns"].first().map(len)
    ours = {
        "method": "explain_row",
        "found": "sufficient" in sizes,
        "size": sizes.get("sufficient"),
        "seconds": seconds,
        "predictions": sets.attrs["n_predictions"],
        "necessary_size": sizes.get("necessary"),
        "smallest_for_sure": bool(sets["complete"].iloc[0]),
    }
    return [ours, *([{"method": "Anchors"} | anchor_of(seed, row)] if k < N_ANCHORED else [])]


CLASSES = [
    {"name": name, "label": label, "seed": 0}
    for name, labels in (samples.PAIRS | samples.MORE_PAIRS).items()
    for label in labels
    if label not in ("log_income", "rating", "civic_acts", "obama", "BMI", "TotChol")
]
STUDIES: dict[str, Study] = {
    "scores": (score_pair, CLASSES),
    "rows": (score_row, list(grid(seed=range(3), k=range(N_ROWS)))),
}

if __name__ == "__main__":
    main("own_models", __doc__, STUDIES, real=STUDIES)
