"""What a newcomer runs first: `pcfs demo`, and the code at the top of the README."""

import json
import re
from pathlib import Path

import pytest
from command import pcfs

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def result():
    return json.loads(pcfs("demo", "--json", "--device", "cpu").out)


def by_method(rows):
    return {row["method"]: row for row in rows}


@pytest.mark.parametrize("bias", ["few", "many"])
def test_the_demo_drops_the_biased_columns_that_a_lasso_keeps(result, bias):
    rows = by_method(result[bias])
    assert list(rows) == ["all columns", "lasso", "PCFS", "oracle"]
    assert rows["PCFS"]["biased_kept"] == 0 < rows["lasso"]["biased_kept"]
    assert rows["PCFS"]["average_error"] < rows["oracle"]["average_error"] + 0.02


@pytest.mark.parametrize(
    ("situation", "method"), [("sites", "PCFS + sites"), ("population", "PCFS + rows")]
)
def test_the_demo_settles_with_more_evidence_what_one_table_cannot(result, situation, method):
    rows = by_method(result[situation])
    assert rows[method]["biased_kept"] == 0 < rows["PCFS"]["biased_kept"]
    assert rows[method]["causes_kept"] == rows["oracle"]["causes_kept"]
    assert rows[method]["worst_error"] < rows["PCFS"]["worst_error"] - 0.02


def test_the_demo_keeps_its_released_keys(result):
    assert result["format_version"] == 1 and result["seed"] == 0 and result["pcfs_version"]
    keys = {"method", "causes_kept", "biased_kept", "noise_kept", "average_error", "worst_error"}
    for name in ("sites", "population", "few", "many"):
        assert all(set(row) == keys for row in result[name])


def test_the_demo_fits_a_terminal_and_defines_its_terms_first():
    done = pcfs("demo")
    assert done.code == 0 and done.err == ""
    assert max(map(len, done.out.splitlines())) <= 80
    legend, *situations = re.split(r"\n\d\. I have ", done.out)
    assert "Average_Error" in legend and "oracle" in legend
    assert [text.split()[0] for text in situations] == ["several", "rows", "only"]
    assert "'unstable' with the sites" in situations[0]


def test_the_readme_code_prints_what_the_readme_shows(capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    code, shown = (
        "".join(re.findall(rf"(?s)```{kind}\n(.*?)```", readme)) for kind in ("python", "text")
    )
    exec(code, {})
    ours, theirs = (re.findall(r"\d+\.\d+", each) for each in (capsys.readouterr().out, shown))
    assert ours and list(map(float, ours)) == pytest.approx(list(map(float, theirs)), abs=0.03)
