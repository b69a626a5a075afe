"""`pns_model` on rules whose answers are known, and necessity in a population."""

import json

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from sklearn.linear_model import LinearRegression, LogisticRegression

from pcfs_nb import PCFSClassifier, PNSFilter, Population, pns_bounds, pns_model, pns_table
from pcfs_nb.core.errors import InputError, PCFSWarning

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((30_000, 3)) < [0.5, 0.3, 0.5], columns=["a", "b", "idle"])
X = X.assign(u=RNG.random(30_000), v=RNG.random(30_000))
# For u + v > 1, one half of u decides when v lies between the two values of 1 - u: half the time.
RULES = {
    "and": (lambda t: t.a & t.b, "a", (1, 0.3, 0.3)),
    "or": (lambda t: t.a | t.b, "a", (0.7, 1, 0.7)),
    "xor": (lambda t: t.a ^ t.b, "a", (1, 1, 0.7)),
    "threshold": (lambda t: t.u + t.v > 1, "u > 0.5", (2 / 3, 2 / 3, 0.5)),
}


@pytest.mark.parametrize(("rule", "condition", "truth"), RULES.values(), ids=RULES)
def test_known_rules_get_their_answers_inside_the_theorems_bounds(rule, condition, truth):
    table = pns_model(rule, X, [condition, "idle"])
    row, met, y = table.loc[condition], X.eval(condition), rule(X)
    assert row[["pn", "ps", "pns"]].tolist() == pytest.approx(truth, abs=0.02)
    assert (table.loc["idle", ["pn", "ps", "pns"]] == 0).all()
    assert row.pns_ci_low < row.pns < row.pns_ci_high < row.pns_ci_low + 0.02
    low, high = pns_bounds(row.rate_with, row.rate_without).pns
    assert low - 1e-9 <= row.pns <= high + 1e-9
    assert row.pns == pytest.approx(row.pn * (met & y).mean() + row.ps * (~met & ~y).mean())
    assert ("drawn from the rows" in row.sentence) == (condition != "a")


def test_every_column_is_scored_in_batches_for_one_more_prediction_a_row():
    sizes = []
    table = pns_model(lambda t: sizes.append(len(t)) or t.a & (t.u > 0.8), X, batch_size=7000)
    assert table.column[:2].tolist() == ["u", "a"] and (table.pns[2:] == 0).all()
    assert max(sizes) == 7000 and sum(sizes) == 6 * len(X) + 2 * 5000 and table.pn.iloc[0] > 0.98


def test_a_set_is_sufficient_only_together_and_one_row_has_its_own_answer():
    rule = RULES["and"][0]
    table = pns_model(rule, X, ["a", "b", ("a", "b")])
    assert table.ps["a + b"] == 1 and table.ps[:2].max() < 0.55
    assert pns_model(rule, X, ["a"], row=int(rule(X).argmax())).pn.item() == 1


def test_a_model_of_a_number_takes_a_cut():
    model = LinearRegression().fit(X, 10 * X.a + 10 * X.b)
    assert pns_model(model, X, ["a"], outcome="> 15").pns.item() == pytest.approx(0.3, abs=0.02)
    with pytest.raises(InputError, match="as a cut"):
        pns_model(LinearRegression().fit(X, X.u), X, ["a"])


def test_rows_unlike_any_real_one_are_warned_of():
    with pytest.warns(PCFSWarning, match="unlike any real one"):
        pns_model(RULES["threshold"][0], X.assign(w=X.u + X.v / 20), ["u > 0.5"])


@pytest.mark.parametrize(
    ("model", "condition", "options", "message"),
    [
        (lambda t: t.absent, "a", {}, "The model failed"),
        (LogisticRegression(), "a", {}, "NotFittedError"),
        (lambda t: t.u * np.nan, "a", {"outcome": "> 0"}, "gave NaN"),
        (lambda t: t.a[:5], "a", {}, "one class or number for each row"),
        (lambda t: t.u > 2, "a", {}, "gives no row"),
        (LogisticRegression().fit(X[:99], X.a[:99]), "a", {"outcome": "cat"}, "not a class"),
        (lambda t: t.a, "u > 2", {}, "holds in 0 of"),
        (lambda t: t.a, "u < 2", {}, "holds in 30,000 of"),
    ],
)
def test_what_cannot_be_answered_gets_a_clear_error(model, condition, options, message):
    with pytest.raises(InputError, match=message):
        pns_model(model, X, [condition], **options)


def test_the_command_asks_a_saved_model(tmp_path):
    rows = X[:900]
    model = PCFSClassifier(random_state=0).fit(rows, rows.a + rows.b + rows.u > 1.5)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    flags = "--model", model.save(tmp_path / "model.json"), "--when", "a", "--json"
    (found,) = json.loads(pcfs("pns", tmp_path / "rows.csv", *flags).out)["conditions"]
    assert found["pns"] == pytest.approx(pns_model(model, rows, ["a"]).pns.item())


@pytest.fixture(scope="module")
def town():
    rng, people = np.random.default_rng(1), X[["a", "idle", "u"]]
    return people, 2 * people.a + 2 * people.u + rng.logistic(size=len(X)) > 4.5, rng


def test_a_case_control_study_with_its_prevalence_gives_the_populations_bounds(town):
    people, ill, rng = town
    studied, known = (
        rng.random(len(X)) < np.where(ill, 0.5, 0.06),
        Population(label_mean=ill.mean()),
    )
    truth = pns_table(people[:12_000], ill[:12_000], ["a"]).iloc[0]
    raw, row = (
        pns_table(people[studied], ill[studied], ["a"], population=each).iloc[0]
        for each in (None, known)
    )
    assert raw.ps_ci_low > truth.ps_upper and row.ps_ci_low < truth.ps_lower < row.ps_ci_high
    rule, evidence = lambda t: t.a & (t.u > 0.5), {"y": ill[studied], "population": known}
    assert pns_model(rule, people[studied], ["a"]).pns.item() > 0.56
    assert pns_model(rule, people[studied], ["a"], **evidence).pns.item() == pytest.approx(
        0.5, abs=0.03
    )


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
def test_a_column_that_only_chose_the_rows_loses_its_necessity(town):
    people, ill, rng = town
    studied = rng.random(len(X)) < np.where(ill, 0.8, 0.1) * np.where(people.idle == ill, 1, 0.2)
    rates = {"idle == True": ill[people.idle].mean()}
    known = Population(people[:5000], label_mean=ill.mean(), label_means=rates)
    sample = people[studied], ill[studied]
    assert pns_table(*sample, ["idle"]).pns_ci_low.item() > 0.4
    assert pns_table(*sample, ["idle"], population=known).pns_ci_low.item() == 0
    assert PNSFilter(random_state=0).fit(*sample, population=known).support_.tolist() == [
        True,
        False,
        True,
    ]
