"""A saved model holds nobody's data, and reads next month's file as it read the first."""

import csv
import gzip
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from hypothesis import given, settings
from hypothesis import strategies as st

from pcfs_nb import PCFSClassifier, PCFSRegressor, PNSFilter
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.selection.predictors import load_model


def customers(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.normal(3000, 700, n).round(2),
            "share": rng.integers(5, 96, n),
            "branch": rng.choice(["007", "120", "450"], n),
            "plan": rng.choice(["gold", "Málaga", "basic"], n),
            "owner": rng.random(n) < 0.4,
            "since": rng.choice(["2023-01-15", "2024-06-20"], n),
            "kg": np.where(rng.random(n) < 0.1, np.nan, rng.integers(50, 110, n)),
        }
    )
    score = (X.income - 3000) / 700 + (X.share - 50) / 30 + (X.branch == "007") - (X.plan == "gold")
    return X, score + X.owner + (X.since > "2024") + rng.logistic(size=n) > 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("deployed"), customers(1200)
    X.assign(share=X.share.map("{}%".format), y=y).to_csv(folder / "train.csv", index=False)
    assert (
        pcfs("select", folder / "train.csv", "-t", "y", "--save", folder / "model.json").code == 0
    )
    return folder


def predicted(folder, content, *flags):
    (folder / "new").write_bytes(content)
    done = pcfs("predict", folder / "model.json", folder / "new", "--quiet", *flags)
    return pd.read_csv(io.StringIO(done.out)) if done.code == 0 else done.err


NEW = customers(40, seed=1)[0]
SPELLINGS = {
    "income": ["{:.2f}", "{:,.2f}", "EUR {:.2f}", "{:.6e}", " {:.2f} "],
    "share": ["{}%".format, "{} %".format, lambda v: str(v / 100), str],
    "branch": [str, lambda v: v.lstrip("0"), lambda v: f"{int(v)}.0"],
    "plan": [str, str.upper, " {}".format, lambda v: v.replace("á", "a\u0301")],
    "owner": [str, lambda v: str(v).upper(), lambda v: str(int(v)), lambda v: ["no", "Yes"][v]],
    "since": [str, "{} 00:00:00".format, lambda v: "/".join(v.split("-")[::-1])],
    "kg": [
        lambda v, mark=mark: mark if np.isnan(v) else f"{v:g}" for mark in ("", "NA", "n/a", "?")
    ],
}


def cells(choices):
    table = {}
    for (name, forms), k in zip(SPELLINGS.items(), choices, strict=True):
        form = forms[k % len(forms)]
        table[name] = [form.format(v) if isinstance(form, str) else form(v) for v in NEW[name]]
    return pd.DataFrame(table)


def saved(table, kind="text", separator=",", encoding="utf-8", end="\n", title=False, quoted=False):
    if kind in ("excel", "parquet"):
        getattr(table, f"to_{kind}")(buffer := io.BytesIO(), index=False)
        return buffer.getvalue()
    if separator == ";":
        table = table.assign(income=table.income.str.translate(str.maketrans(".,", ",.")))
        table = table.assign(share=table.share.str.replace(".", ","))
    options = {"sep": separator, "lineterminator": end, "quoting": csv.QUOTE_ALL * quoted}
    text = f"Customers in May{end}{end}" * title + table.to_csv(index=False, **options)
    return gzip.compress(text.encode(encoding)) if kind == "gzip" else text.encode(encoding)


@pytest.fixture(scope="module")
def clean(folder):
    return predicted(folder, saved(cells([0] * len(SPELLINGS))))


@settings(max_examples=30)
@given(
    choices=st.tuples(*[st.integers(0, 4)] * len(SPELLINGS)),
    order=st.permutations(list(SPELLINGS)),
    kind=st.sampled_from(["text", "text", "gzip", "excel", "parquet"]),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.booleans(),
    quoted=st.booleans(),
)
def test_a_file_in_any_form_predicts_as_the_clean_one_or_is_refused_by_name(
    folder, clean, choices, order, kind, separator, encoding, end, title, quoted
):
    content = saved(cells(choices)[order], kind, separator, encoding, end, title, quoted)
    if isinstance(found := predicted(folder, content), str):
        assert "'income'" in found or "'share'" in found  # Only a unit can be in doubt.
    else:
        pd.testing.assert_frame_equal(found, clean, atol=1e-4)


def test_every_row_gets_a_prediction_and_keeps_its_identifier(folder):
    table = cells([0] * 7)[:4].assign(name=["Ann", "", "007", "=Cy"])
    table.iloc[1] = ""
    found = predicted(folder, saved(table), "--keep", "name")
    assert found.row.tolist() == [1, 2, 3, 4] and found.name[2] == "007"


def test_another_unit_is_refused_and_no_is_not_yes():
    rng = np.random.default_rng(0)
    ticked, weight = rng.random(500) < 0.5, rng.integers(50, 99, 500)
    X = pd.DataFrame({"ticked": np.where(ticked, "yes", None), "weight": weight})
    X.attrs["units"] = {"weight": "kg"}
    model = PCFSRegressor(random_state=0).fit(X, 5 * ticked + weight / 10 + rng.normal(size=500))
    yes, blank, no = model.predict(pd.DataFrame({"ticked": ["Yes", None, "no"], "weight": 70}))
    assert no == blank < yes - 4
    with pytest.raises(InputError, match=r"'weight'.*'kg'.*'lb'"):
        model.predict(pd.DataFrame({"ticked": ["yes"], "weight": ["154 lb"]}))


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("shape", [np.square, np.abs, np.tanh, lambda x: np.exp(x / 2)])
def test_past_the_edge_a_curve_never_turns_back(shape):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (1500, 2))
    model = PCFSRegressor(random_state=0).fit(
        X, shape(X[:, 0]) + X[:, 1] + rng.normal(0, 0.3, 1500)
    )
    beyond = model.predict(np.c_[np.linspace(3, 7, 9), np.zeros(9)])
    assert (
        model.selector_.curves_ and (np.diff(beyond) > -1e-6).all() and beyond[0] > shape(2.5) - 0.2
    )


def test_drift_names_what_moved_and_is_quiet_on_fresh_rows():
    model = PCFSClassifier(random_state=0).fit(*customers(1200))
    alarms = [
        bool(model.drift(customers(n, seed)[0])) for n in (5, 50, 2000) for seed in range(1, 34)
    ]
    assert np.mean(alarms) <= 0.05
    moved = customers(300, 1)[0].assign(kg=np.nan, plan="tin", income=lambda X: 12 * X.income)
    with pytest.warns(PCFSWarning, match="3 column") as caught:
        model.predict(moved)
    assert len(caught) == 1 and set(model.drift(moved)) == {"kg", "plan", "income"}


def test_the_drift_report_names_the_column(folder):
    table = cells([0] * 7).assign(plan="tin")
    predicted(folder, saved(table), "--report", folder / "drift.html")
    assert "plan: 40 of 40 rows" in (folder / "drift.html").read_text(encoding="utf-8")


def test_a_model_of_the_kept_columns_needs_no_others(folder):
    flags = "-t", "y", "--save", folder / "kept.json", "--kept-only", "--json"
    done = pcfs("select", folder / "train.csv", *flags)
    kept, model = json.loads(done.out)["selected"], load_model(folder / "kept.json")
    assert model.required_columns_ == kept and "kg" not in kept and "AUC" in done.err
    assert len(model.predict(NEW[kept])) == len(NEW)


@pytest.mark.parametrize(
    "edit", [('"spread": 2', '"spread": 0'), ('"gold"', '"basic"'), ("1", "2")]
)
def test_an_edited_model_is_refused(folder, edit):
    text = (folder / "model.json").read_text()
    assert edit[0] in text
    (folder / "edited.json").write_text(text.replace(*edit))
    done = pcfs("predict", folder / "edited.json", folder / "train.csv")
    assert done.code == 1 and "damaged or was edited" in done.err and not done.out


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
def test_no_file_holds_a_marker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = customers(600)
    X = X.assign(
        email=[f"zebra{k // 3}@example.org" for k in range(600)],
        name=[f"Quokka {k}" for k in range(600)],
        born=pd.date_range("1871-01-01", periods=600).strftime("%Y-%m-%d"),
    )
    X.loc[3, ["plan", "income"]] = "narwhal", 7391856.0
    X.assign(y=y).to_csv("t.csv", index=False)
    for command in (
        "select t.csv -t y --save m.json --report a.html --no-compare --out a.json",
        "pns t.csv -t y --report b.html --out b.json",
        "pns t.csv -t y --when owner --report c.html --out c.json",
        "pns t.csv --model m.json --report d.html --out d.json",
        "predict m.json t.csv --report e.html --out e.json",
    ):
        assert pcfs(*command.split()).code == 0
    files = {path.name: path.read_bytes() for path in Path().iterdir() if path.name != "t.csv"}
    files |= {repr(each): pickle.dumps(each.fit(X, y)) for each in (PCFSClassifier(), PNSFilter())}
    markers = b"zebra", b"Quokka", b"narwhal", b"1871-", b"7391856", b"7.39185"
    markers += (np.array(7391856.0, ">f8").tobytes(), np.array(7391856.0, "<f8").tobytes())
    assert len(files) == 13 and not [(k, m) for k, v in files.items() for m in markers if m in v]


def test_an_output_cannot_replace_its_input_through_a_tilde(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    done = pcfs("select", "~/train.csv", "-t", "y", "--out", folder / "train.csv")
    assert done.code == 1 and "is an input" in done.err
