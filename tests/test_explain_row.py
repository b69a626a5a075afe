"""`explain_row` on rules whose sets are known, and rows that must stay possible."""

import json

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from sklearn.linear_model import Ridge

from pcfs_nb import PCFSClassifier, explain_row, pns_model
from pcfs_nb.core.errors import InputError


def flags(n_idle, n=3000):
    rng = np.random.default_rng(n_idle)
    X = pd.DataFrame(rng.random((n, 4)) < 0.2, columns=list("abcd"))
    X = X.join(pd.DataFrame(rng.normal(size=(n, n_idle))).add_prefix("idle"))
    X.loc[0, list("abcd")] = True
    return X


def sets_of(table):
    return [
        {"".join(each) for each in table["columns"][table.kind == kind]}
        for kind in ("sufficient", "necessary")
    ]


RULES = {
    "and": (lambda t: t.a & t.b & t.c & t.d, {"abcd"}, {"a", "b", "c", "d"}),
    "or": (lambda t: t.a | t.b, {"a", "b"}, {"ab"}),
    "mixed": (lambda t: t.a | (t.b & t.c), {"a", "bc"}, {"ab", "ac"}),
    "two of three": (
        lambda t: t[["a", "b", "c"]].sum(axis=1) >= 2,
        {"ab", "ac", "bc"},
        {"ab", "ac", "bc"},
    ),
}


@pytest.mark.parametrize("n_idle", [0, 8, 60])
@pytest.mark.parametrize(("rule", "sufficient", "necessary"), RULES.values(), ids=RULES)
def test_it_finds_exactly_the_true_sets(rule, sufficient, necessary, n_idle):
    sizes = []
    table = explain_row(
        lambda t: sizes.append(len(t)) or rule(t), flags(n_idle), 0, batch_size=9000
    )
    assert sets_of(table) == [sufficient, necessary] and table.complete.all()
    assert max(sizes) <= 9000 and sum(sizes) == table.attrs["n_predictions"] < 200_000
    assert n_idle == 8 or not table.attrs["limit_reached"]


def test_the_levels_are_arguments_and_half_is_not_more_often_than_not():
    X = pd.DataFrame([(a, b) for a in (True, False) for b in (True, False)], columns=["a", "b"])
    assert sets_of(explain_row(lambda t: t.a & t.b, X, 0)) == [{"ab"}, {"ab"}]
    assert (
        sets_of(explain_row(lambda t: t.a & t.b, X, 0, sufficient=0.5, necessary=0.4))
        == [{"a", "b"}] * 2
    )


@pytest.mark.parametrize("form", ["position", "series", "table", "array"])
def test_a_number_gets_the_values_at_which_it_is_enough(form):
    X = pd.DataFrame({"gain": np.arange(2000) * 3, "age": np.arange(2000) % 70})
    row = {
        "position": 1990,
        "series": X.iloc[1990],
        "table": X[1990:1991][["age", "gain"]],
        "array": X.to_numpy()[1990],
    }[form]
    table = explain_row(lambda t: t.gain / 1000, X, row, "> 5.1")
    assert table.sentence[0].startswith("gain of 5,103 or more is enough by itself")
    assert table.probability.tolist() == pytest.approx([1, 0.85], abs=0.03)


def test_it_says_when_the_search_reached_its_limit():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 30)))
    table = explain_row(lambda t: t.sum(axis=1) > 3, X, [0.5] * 30, max_predictions=60_000)
    assert table.attrs["limit_reached"] and "reached its limit" in table.attrs["search"]
    assert table.attrs["n_predictions"] < 75_000 and not table.complete.any()
    for kind, columns, share in table[["kind", "columns", "probability"]].to_numpy():
        held = X.columns.isin(columns) == (kind == "sufficient")
        kept = (X.loc[:, ~held].sum(axis=1) + 0.5 * held.sum() > 3).mean()
        assert share == pytest.approx(kept if kind == "sufficient" else 1 - kept, abs=0.04)
    assert set(table.kind) == {"sufficient", "necessary"}


@pytest.mark.parametrize(
    ("model", "row", "message"),
    [
        (lambda t: t.absent, 0, "The model failed"),
        (lambda t: t.a.where(t.b, np.nan), 0, "gave NaN"),
        (lambda t: ~t.a, 0, "does not give this row"),
        (lambda t: t.a, 3000, "not a position"),
        (lambda t: t.a, {"a": True}, "lacks the column"),
        (lambda t: t.a, [True], "has shape"),
    ],
)
def test_what_cannot_be_explained_gets_a_clear_error(model, row, message):
    with pytest.raises(InputError, match=message):
        explain_row(model, flags(0), row)


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot_columns_change_together(drop_first, as_array):
    rng, levels = np.random.default_rng(0), ["red", "green", "blue", "grey", "pink"]
    colour, x = pd.Categorical(rng.choice(levels, 3000), levels), rng.random(3000)
    X = pd.get_dummies(pd.DataFrame({"x": x, "colour": colour}), drop_first=drop_first)

    def model(rows):
        values = np.asarray(rows, dtype=float)
        assert np.isin(values[:, 1:].sum(axis=1), [1, 1 - drop_first]).all()
        return values[:, -4:].sum(axis=1) + values[:, 0] > 1.7

    given, green = (X.to_numpy(float), f"x{X.shape[1] - 4}") if as_array else (X, "colour_green")
    lacking = (colour != "green") & ~model(X)
    assert pns_model(model, given, [green]).ps.item() == pytest.approx((x[lacking] > 0.7).mean())
    assert len(pns_model(model, given)) == 2
    table = explain_row(model, given, int(((colour == "green") & (x > 0.9)).argmax()))
    assert table["columns"][0] == (
        ("x0", f"x1 to x{X.shape[1] - 1}") if as_array else ("x", "colour")
    )


def test_a_cut_is_where_the_model_responds_and_not_where_the_column_goes_with_the_outcome():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"skill": rng.normal(size=6000), "idle": rng.normal(size=6000)})
    X["hours"] = (40 + 5 * X.skill + 10 * rng.normal(size=6000)).round()
    table = pns_model(lambda t: (t.skill > 0.5) & (t.hours > 25), X)
    assert table.column.tolist() == ["skill", "hours", "idle"] and table.index[1] == "hours > 25"


def test_a_regressor_with_no_classes_takes_a_cut():
    X = flags(1).astype(float)
    model = Ridge().fit(X, X.a)
    model.classes_ = np.array([])
    assert pns_model(model, X, ["a"], outcome="> 0.5").pns.item() == 1


def test_the_command_explains_a_row_of_a_saved_model(tmp_path):
    X = flags(1, 1500)
    noise = np.random.default_rng(0).logistic(size=1500)
    model = PCFSClassifier(random_state=0).fit(
        X, np.where(8 * (X.a + 1.0 * X.b) + noise > 4, "yes", "no")
    )
    X.to_csv(tmp_path / "rows.csv", index=False)
    command = "pns", tmp_path / "rows.csv", "--model", model.save(tmp_path / "model.json"), "--row"
    found = json.loads(pcfs(*command, 1, "--json").out)
    assert (
        sets_of(pd.DataFrame(found["sets"])) == [{"a", "b"}, {"ab"}] and not found["limit_reached"]
    )
    done = pcfs(*command, 1, "--report", tmp_path / "row.html", "--out", tmp_path / "sets.csv")
    assert "a = True is enough by itself" in done.out
    assert "a = True is enough by itself" in (tmp_path / "row.html").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "sets.csv")["columns"].tolist() == ["a", "b", "a, b"]
    assert "count from 1" in pcfs(*command, 9999).err
    assert "does not give this row" in pcfs(*command, int((X.a | X.b).argmin()) + 1).err
