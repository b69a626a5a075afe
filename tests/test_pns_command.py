"""`pcfs pns`, as a user runs it."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import pcfs

from pcfs_nb import pns_table


@pytest.fixture
def fires(tmp_path):
    rng = np.random.default_rng(1)
    spark, rain, weekend = rng.random((3, 500)) < 0.5
    fire = np.where(rng.random(500) < np.where(spark & ~rain, 0.9, 0.05), "yes", "no")
    table = {"id": range(500), "spark": spark, "=rain": rain, "weekend": weekend, "fire": fire}
    pd.DataFrame(table).to_csv(tmp_path / "fires.csv", sep=";", index=False)
    return tmp_path / "fires.csv"


def result(*arguments):
    done = pcfs("pns", *arguments, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_the_table_gives_bounds_and_accounts_for_every_column(fires):
    done = pcfs("pns", fires, "--target", "fire")
    lines = {line.split()[0]: line.split()[1:] for line in done.out.splitlines()[::-1] if line}
    assert done.code == 0 and "Kept 2 of 4 columns" in done.out
    assert lines["=rain"][:3] == ["yes", "=", "False"] and lines["weekend"][0] == "no"
    assert lines["id"][0] == "identifier:"


def test_json_still_has_everything_in_the_saved_example(fires):
    saved = json.loads((Path(__file__).parent / "formats/pns-v1.json").read_text())
    now = result(fires, "--target", "fire")
    assert now["format_version"] == saved["format_version"] == 1
    assert now.keys() >= saved.keys() and now["selected"] == ["spark", "=rain"]
    before, after = pd.DataFrame(saved["columns"]), pd.DataFrame(now["columns"])
    pd.testing.assert_frame_equal(after[before.columns], before, atol=0.05)


def test_flags_reach_the_filter(fires):
    found = result(fires, "-t", "fire", "--ignore", "spark", "-k", 1, "--measure", "ps")
    assert found["selected"] == ["=rain"] and found["settings"]["measure"] == "ps"
    assert "spark" not in [row["column"] for row in found["columns"]]
    rows = {row["column"]: row for row in result(fires, "-t", "fire", "--outcome", "no")["columns"]}
    assert (rows["spark"]["condition"], rows["spark"]["outcome"]) == ("= False", False)


def test_when_answers_in_a_sentence_with_the_words_of_the_file(fires):
    done = pcfs("pns", fires, "-t", "fire", "--when", "spark", "--when", '"=rain" == yes')
    words = " ".join(done.out.split())
    assert words.startswith("Necessity: of 1,000 cases with spark and fire = yes, between ")
    assert "Sufficiency: of 1,000" in words and "makes fire = yes less likely" in words


def test_when_passes_on_its_flags(fires):
    table = pd.read_csv(fires, sep=";").assign(
        shed=lambda t: t["id"] // 5, w=lambda t: 1 + t["id"] % 3
    )
    table.to_csv(fires, index=False)
    flags = [
        "--weight-column",
        "w",
        "--group-column",
        "shed",
        "--confidence",
        0.8,
        "--outcome",
        "no",
    ]
    found = result(fires, "-t", "fire", "--when", "not spark", "--adjust-for", "=rain", *flags)
    options = {"sample_weight": table["w"], "groups": table["shed"], "confidence": 0.8}
    expected = pns_table(
        table[["spark", "=rain"]], table["fire"], "not spark", outcome="no", **options
    )
    rows = pd.DataFrame(found["conditions"]).set_index("condition")
    pd.testing.assert_frame_equal(rows.drop(columns="outcome"), expected.drop(columns="outcome"))


def test_json_still_has_everything_in_the_saved_example_of_conditions(fires):
    saved = json.loads((Path(__file__).parent / "formats/pns-when-v1.json").read_text())
    now = result(fires, "-t", "fire", "--when", "spark", "--no-adjust")
    assert now["format_version"] == saved["format_version"] and now.keys() >= saved.keys()
    before, after = pd.DataFrame(saved["conditions"]), pd.DataFrame(now["conditions"])
    before = before.drop(columns="sentence")
    pd.testing.assert_frame_equal(after[before.columns], before, atol=0.01)
    assert after["sentence"][0].startswith("What follows holds only if the condition was assigned")


@pytest.mark.parametrize(("flags", "shown"), [([], "= 2 "), (["--when", "dose == 2"], "ill = 1,")])
def test_whole_labels_with_gaps_print_as_written(tmp_path, flags, shown):
    file, out = tmp_path / "doses.csv", tmp_path / "out.csv"
    file.write_text("dose,ill\n" + "2,1\n1,0\n2,1\n1,0\n2,0\n1,1\n" * 30 + "2,\n,1\n")
    done = pcfs("pns", file, "-t", "ill", "--out", out, *flags)
    assert shown in done.out and not {"1.0", "2.0", "1.0,"} & set(done.out.split())
    assert pd.read_csv(out, dtype=str)["outcome"].tolist() == ["1"]


@pytest.mark.parametrize("flags", [[], ["--when", '"<b>$x_$" == yes']])
def test_the_report_has_the_plot_and_keeps_names_as_text(fires, tmp_path, flags):
    fires.write_text(fires.read_text().replace("spark", "<b>$x_$"))
    done = pcfs("pns", fires, "-t", "fire", "--report", tmp_path / "fires.html", *flags)
    page = (tmp_path / "fires.html").read_text()
    bounds = re.findall(r"\d\.\d{3}-\d\.\d{3}", done.out)
    assert bounds and all(each in page for each in bounds) and page.count("<img") == 2
    assert "&lt;b&gt;$x_$" in page and "<b>$" not in page and "it numbers the rows" in page


def test_keeping_nothing_is_a_warning_in_both_places(fires):
    done = pcfs("pns", fires, "-t", "fire", "--threshold", 0.99, "--json")
    assert done.code == 0 and "Lower threshold" in done.err
    assert "Lower threshold" in json.loads(done.out)["warnings"][0]


def test_out_saves_a_table_with_names_as_text(fires, tmp_path):
    assert pcfs("pns", fires, "-t", "fire", "--out", tmp_path / "bounds.csv").code == 0
    saved = pd.read_csv(tmp_path / "bounds.csv", index_col="column")
    assert set(saved.index[saved["selected"]]) == {"spark", "'=rain"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-t", "fier"], "fire"),
        (["-t", "id"], "looks continuous or like an id"),
        (["-t", "fire", "--outcome", "maybe"], "not a class"),
        (["-t", "fire", "-k", 1, "--threshold", 0.1], "only one"),
        (["-t", "fire", "--alpha", 5], "alpha must be"),
        (["-t", "fire", "--when", "sprak"], "Did you mean 'spark'"),
        (["-t", "fire", "--when", "spark", "-k", 1], "no use with --when"),
        (["-t", "fire", "--weight-column", "id"], "--weight-column needs a stated condition"),
        (["-t", "fire", "--when", "spark", "--no-adjust", "--adjust-for", "id"], "contradicts"),
    ],
)
def test_a_mistake_ends_in_a_message(fires, flags, message):
    done = pcfs("pns", fires, *flags)
    assert done.code == 1 and not done.out and message in done.err.split("Error:")[1]


def test_the_input_is_never_replaced(fires):
    before = fires.read_bytes()
    assert pcfs("pns", fires, "-t", "fire", "--out", fires).code == 1
    assert pcfs("pns", fires, "-t", "fire", "--report", fires).code == 1
    assert fires.read_bytes() == before


@pytest.mark.parametrize(
    ("file", "target", "kept", "dropped"),
    [
        ("lucas0.csv", "Lung_cancer", {"Smoking", "Genetics"}, {"Yellow_Fingers", "Anxiety"}),
        ("heart_disease_uci.csv", "num", {"cp"}, {"id"}),
        ("bank-additional.csv", "y", {"duration"}, {"day_of_week"}),
        ("winequality-red.csv", "quality", {"alcohol", "volatile acidity"}, {"pH"}),
    ],
)
def test_real_tables(data_dir, file, target, kept, dropped):
    selected = set(result(data_dir / "tables" / file, "--target", target)["selected"])
    assert kept <= selected and not dropped & selected
