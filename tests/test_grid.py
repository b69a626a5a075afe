"""Every kind of label, with every kind of evidence, every form of rows and every consumer.

The laws: an answer is right; true evidence never makes it worse; what was stated is not reported as
checked; and the same knowledge in another form gives the same answer. `make test` runs cells that
cover every pair of values, and `make test-slow` the rest.
"""

import json
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from worlds import (
    CAUSES,
    FORMS,
    LABELS,
    OF_COLUMNS,
    OF_LABEL,
    TASKS,
    everyone,
    known,
    loss,
    sample,
    true_mean,
)

from pcfs_nb import PCFS, Corrected, PCFSClassifier, PCFSRegressor, Population, compare, pns_table
from pcfs_nb.core.errors import InputError

pytestmark = pytest.mark.filterwarnings(
    "ignore:The label may have been over- or under-sampled",
    "ignore:selected_on was not used",
    "ignore:The design says",
)
CAN_CHECK = "groups", "rows", "mean and cells", "design", "labels"


def predictor(label):
    kind = PCFSRegressor if label in ("amount", "count") else PCFSClassifier
    return kind(task=TASKS.get(label, "auto"), random_state=0)


@lru_cache(8)
def fitted(label, evidence, form, told="as usual"):
    X, y, about = sample(label, evidence, form)
    population = None if told == "nothing" else known(label, evidence, told == "otherwise")
    return predictor(label).fit(X, y, **about, population=population)


@lru_cache(8)
def selected(label, evidence, form, told="as usual"):
    """The selector, which also answers under a design that a predictor refuses."""
    if evidence != "design" or told == "nothing":
        return fitted(label, evidence, form, told).selector_
    X, y, about = sample(label, evidence, form)
    selector = PCFS(task=fitted(label, OF_LABEL[0], form, "nothing").selector_.task, random_state=0)
    return selector.fit(X, y, **about, population=known(label, evidence, told == "otherwise"))


def plain_and_told(label, evidence, form):
    like = (OF_COLUMNS if evidence in OF_COLUMNS else OF_LABEL)[0]  # which draws the same sample
    return fitted(label, like, form, "nothing"), fitted(label, evidence, form)


def predictions(model, people):
    return getattr(model, "predict_proba", model.predict)(people.X)


def sets_the_level(evidence, warnings):
    """Rows alone never do. A design that the rows cannot bear out is declined, with the cure."""
    return evidence != "rows" and not (evidence == "design" and "label_mean=" in " ".join(warnings))


def doubt(fit):
    """How far the fit itself says that its level may be off. A design can leave much doubt."""
    return 3 * fit.population_mean().standard_error.max()


def check_predictions(evidence, before, after, people, fit):
    assert loss(after, people) <= loss(before, people) + 0.01
    assert after.min() >= 0
    if sets_the_level(evidence, fit.warnings_):
        truth = pd.get_dummies(people.y) if after.ndim == 2 else people.y / people.years
        gaps = np.abs(np.average(after - truth, axis=0, weights=people.years))
        assert (gaps < 0.12 * np.asarray(truth.std()) + doubt(fit)).all()


def true_means(label, people):
    """In the order of `population_mean()`."""
    if label == "several":
        return people.y.value_counts(normalize=True).sort_index().tolist()
    return [people.y.sum() / people.years.sum()]


def check_means(label, means, truth):
    errors = np.abs(means.estimate - truth) / (means.standard_error + 1e-4)
    assert (errors[means.identified] < 4).all()
    assert means.assumption.str.len().min() > 20


def check_selector(label, evidence, form):
    like = (OF_COLUMNS if evidence in OF_COLUMNS else OF_LABEL)[0]
    plain, told = selected(label, like, form, "nothing"), selected(label, evidence, form)
    before, after, people = plain.summary(), told.summary(), everyone(label)
    shown = [name for name in CAUSES if before.reason[name] == "selected"]
    assert shown and (after.reason[shown] == "selected").all()
    assert {*told.curves_, *told.pairs_} <= {*plain.curves_, *plain.pairs_}
    if evidence not in CAN_CHECK:
        assert ((after.verdict == "stable") <= (before.verdict == "stable")).all()

    truth = true_means(label, people)
    means = told.population_mean().head(len(truth))
    assert means.identified.all() == (
        evidence != "one group" and sets_the_level(evidence, told.warnings_)
    )
    check_means(label, means, truth)
    regions = (np.flatnonzero(people.X.region == name) for name in ("east", "north", "south"))
    truth = np.concatenate([true_means(label, people.take(rows)) for rows in regions])
    check_means(label, told.population_mean(by="region"), truth)

    other = selected(label, evidence, form, "otherwise")
    pd.testing.assert_series_equal(other.summary().verdict, after.verdict)
    for by in (None, "smokes"):
        ours, theirs = (
            each.population_mean(by=by)[["estimate", "lower"]] for each in (told, other)
        )
        np.testing.assert_allclose(ours, theirs, rtol=5e-3)


def check_predictor(label, evidence, form):
    people = everyone(label).take(slice(30_000))
    before, after = (predictions(model, people) for model in plain_and_told(label, evidence, form))
    check_predictions(evidence, before, after, people, fitted(label, evidence, form).selector_)
    other = predictions(fitted(label, evidence, form, "otherwise"), people)
    np.testing.assert_allclose(other, after, rtol=0.01, atol=1e-3)


def check_corrected(label, evidence, form):
    (X, y, about), people = sample(label, evidence, form), everyone(label).take(slice(30_000))
    about = {name: value for name, value in about.items() if name != "environments"}
    last = {"amount": LinearRegression(), "count": PoissonRegressor(alpha=0)}
    words = make_column_transformer(
        (OneHotEncoder(), ["smokes", "region"]), remainder=StandardScaler()
    )
    model = Corrected(make_pipeline(words, last.get(label, LogisticRegression())))
    after, other = (
        predictions(model.fit(X, y, **about, population=known(label, evidence, otherwise)), people)
        for otherwise in (False, True)
    )
    check_predictions(evidence, predictions(model.estimator_, people), after, people, model)
    np.testing.assert_allclose(other, after, rtol=0.01, atol=1e-3)


def check_compare(label, evidence, form):
    X, y, about = sample(label, evidence, form)
    options = {"task": TASKS.get(label, "auto"), "peers": False, "n_folds": 2}
    scores = compare(X, y, **about, **options, population=known(label, evidence))
    assert scores.attrs["weighted"] == sets_the_level(
        evidence, selected(label, evidence, form).warnings_
    )
    if scores.attrs["weighted"]:  # The score is the one that the population gives.
        people = everyone(label).take(slice(8000))
        fair = {"exposure": people.years} if label == "count" else {}
        truth = compare(people.X, people.y, **fair, **options)["mean"]["PCFS"]
        assert scores["mean"]["PCFS"] == pytest.approx(truth, abs=0.1)


def check_pns(label, evidence, form):
    (X, y, about), people = sample(label, evidence, form), everyone(label)
    if "counts" in about:
        X, y = X.loc[X.index.repeat(about["counts"])], y.repeat(about["counts"])
    about = {name: about[name] for name in ("sample_weight", "groups") if name in about}
    question = {
        "conditions": "smokes == Yes",
        "adjust_for": [],
        "population": known(label, evidence),
    }
    if label in ("amount", "count"):  # Necessity is of an outcome that happens or does not.
        with pytest.raises(InputError, match=r"outcome|class|count"):
            pns_table(X, y, **question, **about)
        return
    outcome = "b" if label == "several" else people.y.max()
    table = pns_table(X, y, outcome=outcome, **question, **about)
    (found,) = table.itertuples()
    rates = (people.y == outcome).groupby(people.X.smokes).mean()
    assert found.n_rows == (X.smokes == "yes").sum()
    if sets_the_level(evidence, table.attrs["warnings"]):
        margin = 0.03 + 0.1 * rates["yes"] + doubt(selected(label, evidence, form))
        assert found.pns_ci_low <= rates["yes"] - rates["no"] + margin / 2
        assert found.adjusted_with == pytest.approx(rates["yes"], abs=margin)
        assert found.adjusted_without == pytest.approx(rates["no"], abs=margin)


FLAGS = {
    "sample_weight": "--weight-column",
    "groups": "--group-column",
    "strata": "--strata-column",
    "counts": "--count-column",
    "exposure": "--exposure",
    "environments": "--environment",
}


def as_toml(value):
    if hasattr(value, "items"):
        return f"{{{', '.join(f'{json.dumps(str(k))} = {as_toml(v)}' for k, v in value.items())}}}"
    return json.dumps(value)


def population_flags(population, folder):
    names = "label_mean", "label_means", "margins", "selected_on"
    facts = {name: value for name in names if (value := getattr(population, name)) is not None}
    flags = ["--ignorable"] * population.ignorable
    if facts:
        (folder / "facts.toml").write_text(
            "".join(f"{k} = {as_toml(v)}\n" for k, v in facts.items())
        )
        flags += ["--facts", folder / "facts.toml"]
    if (rows := population.rows) is not None:
        rows = rows.rename(columns={"years": "exposure", "count": "people"})
        columns = {"y": population.labels, "exposure": population.exposure}
        rows = rows.assign(**{k: v for k, v in columns.items() if isinstance(v, pd.Series)})
        rows.to_csv(folder / "population.csv", index=False)
        flags += ["--population", folder / "population.csv"]
        flags += ["--population-labels"] * ("y" in rows)
        flags += ["--population-counts", "people"] * ("people" in rows)
    return flags


def check_command(label, evidence, form, folder):
    X, y, about = sample(label, evidence, form)
    X.assign(y=y, **about).to_csv(folder / "sample.csv", index=False)
    flags = [part for name in about for part in (FLAGS[name], name)]
    flags += population_flags(known(label, evidence), folder)
    flags += ["--task", TASKS.get(label, "classification"), "--by", "region", "--json"]
    done = pcfs("select", folder / "sample.csv", "-t", "y", *flags)
    assert done.code == 0, done.err
    result, selector = json.loads(done.out), selected(label, evidence, form)
    assert result["selected"] == selector.get_feature_names_out().tolist()
    for key, by in {"population_mean": None, "group_means": "region"}.items():
        ours, theirs = pd.DataFrame(result[key]), selector.population_mean(by=by)
        np.testing.assert_allclose(
            ours[["estimate", "upper"]], theirs[["estimate", "upper"]], rtol=0.01
        )


def check_the_cure_of_a_refused_design(label, form):
    (X, y, about), people = sample(label, "design", form), everyone(label)
    cured = replace(known(label, "design"), label_mean=true_mean(label, people))
    model, plain = (
        predictor(label).fit(X, y, **about, population=cured),
        fitted(label, OF_LABEL[0], form, "nothing"),
    )
    before, after = (predictions(each, people) for each in (plain, model))
    check_predictions("mean", before, after, people, model.selector_)


CONSUMERS = {
    "selector": check_selector,
    "predictor": check_predictor,
    "Corrected": check_corrected,
    "compare": check_compare,
    "PNS": check_pns,
    "command": check_command,
}
CELLS = list(product(LABELS, FORMS, OF_LABEL + OF_COLUMNS, CONSUMERS))


def covering(cells):
    """Few cells that have every pair of values between them, chosen greedily in a seeded order."""
    left = {
        cells[k]: set(combinations(cells[k], 2))
        for k in np.random.default_rng(0).permutation(len(cells))
    }
    chosen = set()
    while pairs := set(left[cell := max(left, key=lambda cell: len(left[cell]))]):
        chosen.add(cell)
        for uncovered in left.values():
            uncovered -= pairs
    return chosen


QUICK = covering(CELLS)


@pytest.mark.parametrize(
    ("label", "form", "evidence", "consumer"),
    [pytest.param(*cell, marks=[] if cell in QUICK else pytest.mark.slow) for cell in CELLS],
)
def test_each_cell_obeys_the_laws(label, form, evidence, consumer, tmp_path):
    try:
        CONSUMERS[consumer](label, evidence, form, *[tmp_path] * (consumer == "command"))
    except InputError as error:
        if evidence != "design" or "label_mean=" not in str(error):
            raise
        check_the_cure_of_a_refused_design(label, form)


@pytest.mark.parametrize("label", LABELS)
def test_evidence_that_contradicts_other_evidence_is_refused(label):
    (X, y, about), people = sample(label, "mean", "plain"), everyone(label)
    order = pd.factorize(people.y, sort=True)[0].argsort()
    top = people.take(np.r_[order[:300], order[::200], order[-(len(order) // 100) :].repeat(3)])
    false_mean = true_mean(label, top)
    for evidence in ("design", "labels", "ignorable"):
        both = Population(**vars(known(label, evidence)) | {"label_mean": false_mean})
        with pytest.raises(InputError, match="contradict"):
            predictor(label).fit(X, y, **about, population=both)
    both = Population(**vars(known(label, "groups")) | {"label_mean": false_mean})
    with pytest.raises(InputError, match="contradict"):
        predictor(label).fit(X, y, **about, population=both)


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("with_blanks", [False, True])
def test_the_samples_own_labels_are_not_taken_as_fair(label, with_blanks):
    X, y, about = sample(label, "mean", "plain")
    rows = pd.concat([X, everyone(label).X[: 3000 * with_blanks]], ignore_index=True)
    with pytest.raises(InputError, match=r"sample's own.*ignorable=True"):
        predictor(label).fit(X, y, **about, population=Population(rows, labels=y, **about))
