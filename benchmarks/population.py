"""What each kind of knowledge about a population undoes, on real pairs and on study designs.

    OMP_NUM_THREADS=1 PCFS_DATA=FOLDER python benchmarks/population.py [STUDY ...]

Each study writes results/population_STUDY.csv, with a row for each case and method. The page
nbs/guide/population.ipynb gives the method and draws from the results. The rivals need the
packages that `make bench` installs.
"""

import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import planted
import rivals
import samples
import tables
from runner import Job, Study, grid, main
from samples import Case, Rows
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline

from pcfs_nb import PCFS, Corrected, PCFSClassifier, PCFSRegressor, Population
from pcfs_nb.core._matrix import as_matrix
from pcfs_nb.core.errors import InputError
from pcfs_nb.model.problem import Problem
from pcfs_nb.selection import _study
from pcfs_nb.selection._estimates import refit
from pcfs_nb.selection._models import fit_model


def loss(model: Any, test: Rows) -> float:
    """Log-loss; for a quantity, its equivalent under normal errors: half the log of the MSE."""
    predicted = model if isinstance(model, np.ndarray) else rivals.predicted(model, test.X)
    if predicted.ndim == 1:
        return np.log(np.average((predicted - test.y) ** 2, weights=test.weights)) / 2
    chances = predicted[np.arange(len(test.y)), test.y].clip(1e-4)
    return -np.average(np.log(chances), weights=test.weights)


def predictor(case: Case) -> Any:
    return (PCFSRegressor if case.task == "regression" else PCFSClassifier)(random_state=0)


def unchecked(case: Case, rows: Rows) -> Any:
    """The rows' own mean corrects nothing, but gives an amount the scale of a corrected fit."""
    nothing = None
    if case.task == "regression":
        nothing = Population(label_mean=float(np.average(rows.y, weights=rows.weights)))
    return predictor(case).set_params(screen=False).fit(*rows, population=nothing)


def true_mean(case: Case) -> np.ndarray:
    mean = samples.mean_of(case.whole, case.task)
    return np.array([mean] if case.task == "regression" else list(mean.values()))


def true_effects(study: _study.Study, whole: Rows) -> pd.DataFrame:
    """The coefficients of the same terms, fitted to every row of the population."""
    inputs, family = study.inputs, study.inputs.rows.family
    x, weights = (
        as_matrix(inputs.encoded.encoder.transform(whole.X), "cpu"),
        whole.weights / whole.weights.mean(),
    )
    problem = Problem(x, inputs.problem.owner, family.encode(whole.y), family, weights)
    return refit(replace(inputs, problem=problem), [], study.choice, tested=False).tables[
        "unshrunk"
    ]


def group_intervals(selector: PCFS, case: Case) -> Job:
    """For the groups of each column that has up to eight values, and the last class."""
    whole, held = case.whole, []
    values = whole.y if case.task == "regression" else whole.y == whole.y.max()
    totals = pd.DataFrame({"label": values * whole.weights, "weight": whole.weights})
    for name in whole.X.columns[whole.X.nunique() <= 8][:5]:
        sums = totals.groupby(whole.X[name]).sum()
        means = selector.population_mean(by=name).drop_duplicates(name, keep="last")
        means = means[means["identified"] & (means["standard_error"] > 0)].dropna(subset=name)
        truth = means[name].map(sums["label"] / sums["weight"]).astype(float)
        held += list(truth.between(means["lower"], means["upper"])[truth.notna()])
    return {"groups": len(held), "groups_held": sum(held)}


def intervals(selector: PCFS, study: _study.Study, case: Case) -> Job:
    """Whether the intervals that the fit vouches for hold the truth."""
    verdicts, found = selector.summary()["verdict"], {}
    found["convicts"] = bool((verdicts == "tied").any())
    means = selector.population_mean().query("selection_ratio == 1 or identified")
    if means["identified"].all() and study.bias.selection.mean.source != "stated":
        truth, last = true_mean(case)[-len(means) :], means.iloc[-1]
        found["means"] = len(means)
        found["means_held"] = ((means["lower"] <= truth) & (truth <= means["upper"])).sum()
        found["mean_width"] = (last["upper"] - last["lower"]) / case.whole.y.std()
    if (verdicts == "corrected").any() and "kept" in selector._fitted().coefficients:
        ours = selector.coefficients()
        ours = ours[ours["column"].isin(verdicts.index[verdicts == "corrected"])]
        keys = [key for key in ("class", "term") if key in ours]
        both = ours.merge(true_effects(study, case.whole), on=keys, suffixes=("", "_true"))
        found["terms"] = len(both)
        found["terms_held"] = both["coefficient_true"].between(both["lower"], both["upper"]).sum()
    return found


def boosting(case: Case) -> Any:
    kind = (
        HistGradientBoostingRegressor
        if case.task == "regression"
        else HistGradientBoostingClassifier
    )
    return make_pipeline(
        tables.preparation(), kind(max_depth=4, early_stopping=True, random_state=0)
    )


def score_ours(case: Case) -> Iterator[Job]:
    uncorrected = loss(unchecked(case, case.sample), case.test)
    yield {"method": "none", "loss": uncorrected}
    yield {"method": "ideal", "loss": loss(unchecked(case, case.fair), case.test)}
    known = samples.evidence(case)
    for name, population in known.items():
        selector = PCFS(task=case.task, random_state=0)
        study = selector._study(*case.sample[:2], population=population)
        selector._keep(study)
        try:
            ours = predictor(case)._adopt(fit_model(study, kept_only=False, random_state=0))
        except InputError:  # A design that cannot set the level is refused, and undoes nothing.
            yield {"method": name, "loss": uncorrected, "refused": True}
            continue
        yield {"method": name, "loss": loss(ours, case.test)} | intervals(selector, study, case)
    corrected = Corrected(boosting(case)).fit(*case.sample[:2], population=known["mean and rows"])
    fair = Corrected(boosting(case)).fit(*case.fair)
    for name, model in {
        "boosting": corrected.estimator_,
        "boosting, corrected": corrected,
        "boosting, ideal": fair,
    }.items():
        yield {"method": name, "loss": loss(model, case.test)}


def score_groups(case: Case) -> Iterator[Job]:
    """The means need none of the selector's own checks."""
    selector = PCFS(task=case.task, screen=False, threshold="significant")
    for name, population in samples.evidence(case).items():
        if name in ("mean", "mean and rows", "labels"):
            yield {"method": name} | group_intervals(
                selector.fit(*case.sample[:2], population=population), case
            )


def score_planted(case: Case) -> Iterator[Job]:
    yield {"method": "none", "loss": loss(unchecked(case, case.sample), case.test)}
    yield {"method": "ideal", "loss": loss(unchecked(case, case.fair), case.test)}
    ours = predictor(case).fit(*case.sample[:2], population=case.told.X)
    verdicts = ours.selector_.summary()["verdict"]
    yield {
        "method": "rows",
        "loss": loss(ours, case.test),
        "convicts": bool((verdicts == "tied").any()),
        "planted": len(case.selected_on),
        "planted_stable": int((verdicts[case.selected_on] == "stable").sum()),
    }


def covariate_weights(case: Case) -> np.ndarray:
    from balance.weighting_methods.ipw import ipw

    sample, told = ((each.X, pd.Series(each.weights)) for each in (case.sample, case.told))
    return ipw(*sample, *told, num_lambdas=10)["weight"].to_numpy()


def raking_weights(case: Case) -> np.ndarray:
    """By svy, to the population's shares of the label and of each column, in up to five cells."""
    import polars
    import svy

    n, cells, shares = len(case.sample.y), {}, {}
    both = pd.concat([each.X.assign(label=each.y) for each in (case.sample, case.told)])
    for j, (_, column) in enumerate(both.items()):
        if column.dtype.kind in "if" and column.nunique() > 5:
            column = pd.qcut(column, 5, labels=False, duplicates="drop")
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        counts = np.minimum(
            *(np.bincount(each, minlength=codes.max() + 1) for each in np.split(codes, [n]))
        )
        codes = np.where(counts[codes] >= 20, codes, counts.argmax()).astype(str)
        totals = pd.Series(case.told.weights).groupby(codes[n:]).sum()
        cells[f"c{j}"], shares[f"c{j}"] = codes[:n], (totals / totals.sum()).to_dict()
    sample = svy.Sample(polars.DataFrame(cells | {"w": np.ones(n)}), svy.Design(wgt="w"))
    return (
        sample.weighting.rake(shares=shares, on_nonconvergence="ignore").data["rk_wgt"].to_numpy()
    )


def powered_mean(case: Case) -> Job:
    """Prediction-powered inference for the mean, from the uncorrected model's predictions."""
    from ppi_py import ppi_mean_ci

    predicted = rivals.predicted(unchecked(case, case.sample), case.told.X)
    y, w = case.told.y.astype(float), case.told.weights
    if predicted.ndim == 2:
        predicted, y = predicted[:, -1], 1.0 * (y == predicted.shape[1] - 1)
    n = samples.N_LABELS
    lower, upper = np.ravel(
        ppi_mean_ci(y[:n], predicted[:n], predicted[n:], alpha=0.05, w=w[:n], w_unlabeled=w[n:])
    )
    return {
        "means": 1,
        "means_held": int(lower <= true_mean(case)[-1] <= upper),
        "mean_width": (upper - lower) / case.whole.y.std(),
    }


def score_rivals(case: Case) -> Iterator[Job]:
    """Weights are given to our own predictor, so that only the correction differs."""
    fits = {
        "covariate weights": case.sample._replace(weights=covariate_weights(case)),
        "raking": case.sample._replace(weights=raking_weights(case)),
        "labels alone": case.told.take(np.arange(samples.N_LABELS)),
    }
    for name, rows in fits.items():
        yield {"method": name, "loss": loss(unchecked(case, rows), case.test)}
    lasso = rivals.Rivals(*case.sample[:2], case.task, case.test.X).lasso()
    yield {"method": "lasso", "loss": loss(lasso, case.test)}
    yield {"method": "prediction-powered"} | powered_mean(case)


def scored(
    score: Callable[[Case], Iterator[Job]], make: Callable[..., Case], **job: Any
) -> list[Job]:
    return list(score(make(**job)))


def splits(pairs: dict[str, list[str]]) -> list[Job]:
    return [
        job
        for name, labels in pairs.items()
        for job in grid(name=[name], label=labels, seed=range(3))
    ]


DESIGNS = list(
    grid(seed=range(3), name=samples.DEVELOPMENT + samples.SET_ASIDE, design=samples.DESIGNS)
)
STUDIES: dict[str, Study] = {
    kind + suffix: (partial(scored, score, make), jobs)
    for suffix, score in {"": score_ours, "_rivals": score_rivals}.items()
    for kind, make, jobs in [
        ("pairs", samples.real_pair, splits(samples.PAIRS)),
        ("more_pairs", samples.real_pair, splits(samples.MORE_PAIRS)),
        ("designs", samples.study, DESIGNS),
    ]
}
REAL = splits(samples.PAIRS | samples.MORE_PAIRS)
STUDIES["real_groups"] = partial(scored, score_groups, samples.real_pair), REAL[::3]
STUDIES["planted"] = (
    partial(scored, score_planted, samples.planted_bias),
    list(grid(name=planted.DEVELOPMENT + planted.SET_ASIDE, selection=planted.SELECTIONS)),
)

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the rivals' coming changes of default
    logging.disable(logging.WARNING)
    main("population", __doc__, STUDIES, real=STUDIES)
