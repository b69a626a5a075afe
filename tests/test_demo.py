"""What a newcomer runs first: `pcfs demo`, and the code at the top of the README."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from command import pcfs

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def result():
    return json.loads(pcfs("demo", "--json", "--seed", 1, "--device", "cpu").out)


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
    assert result["format_version"] == 1 and result["seed"] == 1 and result["pcfs_version"]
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


@pytest.mark.usefixtures("data_dir")
def test_the_readme_code_gives_the_scores_in_its_figure(capsys, monkeypatch):
    monkeypatch.setattr("pcfs_nb.data.benchmarks._download", lambda url, *_: pytest.skip(url))
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    code, shown = re.search(r"(?s)```python\n(.*?)```\n\n```text\n(.*?)```", readme).groups()
    exec(code, {})
    scores = json.loads(capsys.readouterr().out)
    recorded = pd.read_csv(ROOT / "benchmarks/results/bias_tunnel.csv", index_col="experiment")
    drawn = recorded.loc["t_vis_3_strong", ["all columns", "PCFS"]].tolist()
    assert scores == pytest.approx(drawn, abs=0.015)
    assert scores == pytest.approx(json.loads(shown), abs=0.015)
