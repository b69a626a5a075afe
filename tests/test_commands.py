import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import pcfs

from pcfs_nb import PCFS

ENTRY = "from pcfs_nb.cli._main import main; main()"


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 600
    dose, ward = rng.normal(size=n).round(2), rng.choice(["a", "b", "c"], n)
    cured = 2 * dose + 3 * (ward == "b") - 1 + rng.logistic(size=n) > 0
    columns = {"id": range(n), "dose": dose, "ward": ward, "noise": rng.normal(size=n).round(2)}
    return pd.DataFrame({**columns, "cured": np.where(cured, "yes", "no")})


@pytest.fixture
def file(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv", index=False)
    return Path("table.csv")


def select(file, *flags, target="cured"):
    done = pcfs("select", file, "--target", target, "--json", *flags)
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_help_imports_nothing_heavy():
    code = f"""
import sys
for command in ["", "demo", "select", "predict", "compare", "pns", "trial", "reproduce"]:
    sys.argv = ["pcfs", *command.split(), "--help"]
    try:
        {ENTRY}
    except SystemExit as exit:
        assert exit.code == 0
assert not {{"torch", "pandas", "sklearn"}} & set(sys.modules)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--target" in done.stdout and "--decimal" in done.stdout


def test_results_go_to_stdout_and_the_reading_to_stderr(file):
    done = pcfs("select", file, "--target", "cured", "--verbose")
    terms, kept, dropped = done.out.split("\n\n")[3:6]
    assert "odds ratio" in terms and "ward = " in terms
    assert done.code == 0 and "dose" in kept and "ward" in kept and "unusable" in dropped
    assert "Read 600 rows" in done.err and "categorical" in done.err and "Read" not in done.out
    quiet = pcfs("select", file, "--target", "cured", "--verbose", "--quiet")
    assert quiet.out == done.out and not quiet.err


def test_json_keeps_every_key_of_the_saved_format(file):
    saved = json.loads((Path(__file__).parent / "formats/select-v1.json").read_text())
    result = select(file)
    assert result["format_version"] == saved["format_version"] == 1
    assert result["selected"] == saved["selected"] == ["dose", "ward"]
    for old, new in ((saved, result), (saved["columns"][0], result["columns"][0])):
        assert {key: type(new[key]) for key in old} == {key: type(old[key]) for key in old}


def test_a_messy_file_on_standard_input_gives_the_same_result(file, table, monkeypatch):
    messy = "Title;;\r\n\r\n" + table.to_csv(sep=";", decimal=",", index=False).replace(
        "yes", "YES"
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(messy.encode("utf-16"))))
    assert select("-") == select(file)


def test_every_output_is_written_and_its_rows_line_up(file, table):
    table.assign(cured=table["cured"].mask(table.index == 1)).to_csv(file, index=False)
    outputs = ["--out", "out.csv", "--reduced", "kept.xlsx", "--weights", "weights.tsv"]
    result = select(file, *outputs, "--report", "report.html", "--stability", 3, "--no-compare")
    assert result["n_rows"] == 599 and "Dropped 1 of 600 rows" in result["warnings"][0]

    summary = pd.read_csv("out.csv", index_col="column")
    assert summary["selected"].tolist() == [False, True, True, False]
    assert summary["frequency"]["dose"] == 1
    kept, weights = (
        pd.read_excel("kept.xlsx", engine="openpyxl"),
        pd.read_csv("weights.tsv", sep="\t"),
    )
    assert list(kept) == ["dose", "ward", "cured"]
    assert kept["dose"].tolist() == table["dose"][weights["row"] - 1].tolist()
    assert weights["weight"].mean() == pytest.approx(1, abs=1e-4)
    report = Path("report.html").read_text(encoding="utf-8")
    assert "Dropped 1 of 600 rows" in report and "<th>frequency</th>" in report


def test_flags_reach_the_estimator(file):
    flags = "--always-keep NOISE --max-features 2 --ignore id,ward --penalty 0.02 --no-screen"
    result = select(file, *flags.split(), "--seed", 3, "--representation", "raw", "--out", "a.json")
    assert result["selected"] == ["dose", "noise"] and len(result["columns"]) == 2
    expected = {"penalty": 0.02, "screen": False, "random_state": 3, "representation": "raw"}
    assert result["settings"].items() >= expected.items()
    assert json.loads(Path("a.json").read_text()) == result

    preset = PCFS.paper("real", n_rounds=1, random_state=0).get_params()
    assert select(file, "--paper", "real", "--n-rounds", 1)["settings"] == preset


def test_a_column_that_cannot_be_used_is_named_even_when_quiet(file, table):
    seen = pd.date_range("2024-01-01", periods=len(table))
    table = table.drop(columns="id")
    table.assign(seen=seen, fee=[f"A{k}" for k in table.index], wave=2, blank=None).to_csv(
        file, index=False
    )
    seen, fee, wave, blank = select(file, "--quiet")["warnings"]
    assert (
        "'seen' (cells like '9999-99-99')" in seen and "dates" in seen and "--ignore 'seen'" in seen
    )
    assert "cells like 'a9'" in fee and "same value" in wave and "missing" in blank
    assert not select(file, "--ignore", "seen,wave,blank", "--group-column", "FEE")["warnings"]


def test_a_label_written_na_is_no_class(file, table):
    labels = table["cured"].map({"yes": "well", "no": "sick"}).mask(table["noise"] > 1, "NA")
    table.assign(cured=labels).to_csv(file, index=False)
    result = select(file)
    assert result["classes"] == ["sick", "well"] and result["selected"] == ["dose", "ward"]
    assert select(file, "--categorical", "cured")["classes"] == ["NA", "sick", "well"]


@pytest.mark.parametrize("command", ["select", "pns"])
def test_control_characters_never_reach_the_terminal(file, table, command):
    code = "\x1b[2J\x9b\u202e"
    table.assign(ward=table["ward"] + code).add_suffix(code).to_csv(file, index=False)
    done = pcfs(command, file, "-t", f"cured{code}")
    failed = pcfs(command, f"gone{code}.csv", "-t", "cured")
    assert (done.code, failed.code) == (0, 1)
    assert (done.out + done.err + failed.err).replace("\n", "").isprintable()
    assert all(r"\x1b[2J\x9b\u202e" in text for text in (done.out, failed.err))


def test_keeping_nothing_warns_and_still_writes_a_report(file):
    done = pcfs("select", file, "-t", "cured", "--ignore", "dose,ward,noise", "--report", "r.html")
    assert done.code == 0 and "Warning: No column was selected" in done.err
    assert "Kept: no column" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("table.csv -t curred", 1, "Did you mean 'cured'"),
        ("table.csv -t dose --task classification", 1, "continuous"),
        ("table.csv -t ward --task regression", 1, "label of numbers"),
        ("table.csv -t cured --weight-column noise", 1, "never negative"),
        ("table.csv -t cured --weight-column ward", 1, "other than numbers"),
        ("table.csv -t cured --group-column cured", 1, "is the target"),
        ("table.csv -t cured --group-column wart", 1, "Did you mean 'ward'"),
        ("table.csv -t cured --save table.csv", 1, "is an input"),
        ("tabel.csv -t cured", 1, "Cannot read tabel.csv"),
        (". -t cured", 1, "Is a directory"),
        ("table.csv -t cured --ignore cured", 1, "--ignore"),
        ("table.csv -t cured --always-keep dos", 1, "Did you mean 'dose'"),
        ("table.csv -t cured --out table.csv", 1, "is an input"),
        ("table.csv -t cured --reduced ./table.csv", 1, "is an input"),
        ("table.csv -t cured --report a.pdf", 1, "End the name in .html"),
        ("table.csv -t cured --weights a.json", 1, "End the name in .csv"),
        ("table.csv -t cured --reduced a.xls", 1, "End the name in .csv"),
        ("table.csv -t cured --out a.xls", 1, "End the name in .json, .csv"),
        ("table.csv -t cured --out a.csv --weights a.csv", 1, "two outputs"),
        ("table.csv -t cured --report nowhere/r.html", 1, "does not exist"),
        ("table.csv -t cured --device cuda:99", 1, "not available"),
        ("table.csv -t cured --memory-budget 1kB", 1, "--memory-budget"),
        ("table.csv -t cured --penalty -1", 1, "penalty"),
        ("table.csv -t cured --penalty strong", 2, "auto, cv or a number"),
        ("table.csv -t cured --stability 5 --jobs 0", 2, "--jobs"),
        ("table.csv", 2, "--target"),
    ],
)
def test_a_mistake_gets_a_message_and_touches_no_file(file, arguments, code, message):
    before = file.read_bytes()
    done = pcfs("select", *arguments.split())
    assert (done.code, done.out) == (code, "") and message in done.err
    assert os.listdir() == [file.name] and file.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdin")
def test_a_redirected_input_is_not_replaced(file):
    command = [sys.executable, "-c", ENTRY, "select", "-", "-t", "cured", "--reduced", file]
    with file.open() as stdin:
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert done.returncode == 1 and "is an input" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_without_a_traceback_or_a_file(file):
    # A shell starts its background jobs with SIGINT ignored, so the handler is put back first.
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {ENTRY}"
    flags = ["select", file, "-t", "cured", "--stability", "5000", "--out", "out.csv"]
    with subprocess.Popen([sys.executable, "-c", code, *flags], stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr.readline().startswith(b"Read 600 rows")
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and b"Traceback" not in stderr
    assert os.listdir() == [file.name]


@pytest.mark.parametrize(
    ("name", "target", "kept", "dropped"),
    [
        ("lucas0", "Lung_cancer", {"Smoking", "Genetics"}, {"Born_an_Even_Day"}),
        ("heart_disease_uci", "num", {"cp", "oldpeak"}, {"id"}),
        ("bank-additional", "y", {"duration"}, {"day_of_week", "loan"}),
        *(
            pytest.param(
                name,
                "income",
                {"age", "capital-gain", "hours-per-week"},
                set(),
                marks=pytest.mark.slow,
            )
            for name in ("adult_train", "adult_test")
        ),
        ("winequality-red", "quality", {"alcohol", "volatile acidity"}, {"residual sugar"}),
        ("alarm_5000", "BP", {"CO", "TPR"}, {"FIO2", "KINKEDTUBE"}),
    ],
)
def test_real_tables_give_sensible_selections(data_dir, name, target, kept, dropped):
    selected = set(select(data_dir / f"tables/{name}.csv", target=target)["selected"])
    assert kept <= selected and not dropped & selected
