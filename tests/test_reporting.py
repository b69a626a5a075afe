import csv
import gzip
import html
import io
import re

import matplotlib.pyplot as plt
import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from pcfs_nb import PCFS
from pcfs_nb.core.errors import InputError
from pcfs_nb.reporting import plots
from pcfs_nb.reporting._text import write_table
from pcfs_nb.reporting.report import write_report

NAMES = ["<script>alert(1)</script>", r"$\frac$ and $", "=1+1", "{{ 7 * 7 }}", "体重", "x" * 300]
PLOTS = [plots.plot_effects, plots.plot_elimination, plots.plot_balance, plots.plot_weights]


@pytest.fixture(scope="module")
def selector():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, len(NAMES))), columns=NAMES)
    return PCFS(random_state=0).fit(X, X.iloc[:, :3] @ [1, -3, 2] + rng.logistic(size=500) > 0)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("plot", PLOTS)
def test_plots_draw_any_name_on_the_axes_they_are_given(selector, plot):
    ax = Figure().subplots()
    assert plot(selector, ax=ax) is ax and ax.has_data()
    ax.figure.savefig(io.BytesIO())  # `$\frac$` would fail here if it were read as mathematics
    with pytest.raises(NotFittedError):
        plot(PCFS())


def test_bars_are_the_effects_of_the_named_columns(selector):
    ax = plots.plot_effects(selector, max_columns=2, ax=Figure().subplots())
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(selector.effects_[[1, 2]])
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$\frac\$ and \$", "=1+1"]
    assert ax.get_ylabel() == "2 of 6 columns"


def test_stability_of_another_table_is_refused(selector):
    other = pd.DataFrame({"effect_lower": [0], "effect_upper": [1]}, index=["other"])
    with pytest.raises(InputError, match="other columns"):
        plots.plot_effects(selector, stability=other, ax=Figure().subplots())


@pytest.mark.filterwarnings("error")
def test_a_report_is_self_contained_and_shows_names_as_text(selector, tmp_path):
    figures = plt.get_fignums()
    path = write_report(selector, tmp_path / "r.html", title="<i>", warnings=["<b>mind</b>"])
    page = path.read_text(encoding="utf-8")
    cells = {html.unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", page)}
    assert cells >= {*NAMES, "weak"} and "random_state=0" in page and "torch" in page
    assert "<script" not in page and "<i>" not in page and "&lt;b&gt;mind" in page
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}
    assert plt.get_fignums() == figures


def test_exported_names_and_cells_are_never_formulas(tmp_path):
    cells = ["=A1", "+A1", "-2+3", "@SUM(A1)", "\t=A1"]
    table = pd.DataFrame({"=total": pd.Categorical(cells), "change": -1.5})
    write_table(table, tmp_path / "t.csv.gz")
    rows = list(
        csv.reader(gzip.decompress((tmp_path / "t.csv.gz").read_bytes()).decode().splitlines())
    )
    assert rows == [["'=total", "change"], *([f"'{cell}", "-1.5"] for cell in cells)]

    write_table(table, tmp_path / "t.xlsx")
    column = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert {cell.data_type for cell in column} == {"s"} and column[1].value == "=A1"
