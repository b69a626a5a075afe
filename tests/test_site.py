"""What the site's build makes of the notebooks. test_layout.py looks at the result in a browser."""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path, PurePosixPath

import pytest

import pcfs_nb

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from execnb.nbio import dict2nb, mk_cell, new_nb, read_nb, write_nb  # noqa: E402
from nbdev.process import NBProcessor  # noqa: E402

from tools import site_api  # noqa: E402
from tools.check_outputs import check_page  # noqa: E402
from tools.site_examples import as_script  # noqa: E402
from tools.site_html import mark_up  # noqa: E402
from tools.site_pages import split_equations, to_page  # noqa: E402

PUBLIC = '#| export\ndef area(r, *, unit: str = "m"):\n    """The area of\n    a disc."""'
CONSTANTS = "#| export\n_PI: float = 3.14\n_LOW, _HIGH = 0, 1"


def page(*sources, module="shapes.disc"):
    """The cells of the page made from a notebook, after its title. Prose starts with a capital."""
    cells = [mk_cell("# Discs\n\n> Round things\n\nIntroduction.", "markdown")]
    for source in (f"#| default_exp {module}", *sources):
        cells.append(mk_cell(source, "markdown" if source[0].isupper() else "code"))
    notebook = dict2nb(new_nb(cells))
    to_page(NBProcessor(nb=notebook, rm_directives=False).nb, PurePosixPath("shapes/disc.ipynb"))
    return [cell.source for cell in notebook.cells[1:]]


def test_the_index_has_every_public_name_with_the_top_level_first():
    index = site_api.index(site_api.definitions(ROOT), site_api.top_level(ROOT))
    lines = re.findall(r"(?m)^\[`(\w+)`\]\(([\w/]+\.ipynb)#\1\)\n: \S", index)
    names = [name for name, _ in lines]
    released = (ROOT / "tests/public_api.txt").read_text().split()
    assert sorted(names) == sorted(name.rpartition(".")[2] for name in released)
    assert names[: len(pcfs_nb.__all__)] == pcfs_nb.__all__
    assert all((ROOT / "nbs" / notebook).exists() for _, notebook in lines)


def test_an_entry_comes_before_the_private_code_which_is_folded():
    introduction, entry, imports, constants, source = page(
        "#| export\nimport math", CONSTANTS, PUBLIC
    )
    assert "edit `nbs/shapes/disc.ipynb`" in introduction and introduction.endswith("Introduction.")
    assert "area(r, *, unit='m')" in entry
    assert '"Private: `_PI`, `_LOW`, `_HIGH`"' in constants
    assert all("code-fold: true" in each for each in (imports, constants, source))


def test_an_entry_far_down_is_linked_from_the_top():
    top, constants, prose, entry, *_ = page(CONSTANTS, "Now the area.", PUBLIC)
    assert "[`area`](#area)\n: The area of a disc." in top and "{#area}" in entry
    assert "code-fold" in constants and prose == "Now the area."


def test_a_private_module_shows_its_code_and_has_no_entry():
    text = "\n".join(page(CONSTANTS, PUBLIC, module="shapes._disc"))
    assert "def area" in text and "code-fold: true" not in text and ".api" not in text
    assert text.index("{#def-area}") < text.index("def area")


def lesson(path):
    """A module's notebook: its prose before any code, and its first example."""
    cells = [cell for cell in read_nb(path).cells if "default_exp" not in cell.source]
    code = [c for c in cells if c.cell_type == "code" and not _only_imports(c.source)]
    before = cells[: cells.index(code[0])]
    prose = "\n".join(cell.source for cell in before if cell.cell_type == "markdown")
    examples = (cell for cell in code if not re.search(r"#\| (export|hide|slow|eval)", cell.source))
    return re.sub(r"(?m)^[#>].*", "", prose), next(examples)


def _only_imports(source):
    return bool(re.match(r"(#\|.*\n)*(import|from) ", source)) and (
        "#| export" in source or all(re.match(r"import|from|[ )]|$", s) for s in source.split("\n"))
    )


def test_each_modules_page_has_prose_before_its_code_and_a_first_example_that_prints():
    folders = (path for path in (ROOT / "pcfs_nb").iterdir() if path.is_dir())
    paths = [path for folder in folders for path in (ROOT / "nbs" / folder.name).glob("*.ipynb")]
    lessons = {f"{path.parent.name}/{path.stem}": lesson(path) for path in paths}
    assert len(lessons) > 100
    assert [name for name, (prose, _) in lessons.items() if len(prose.split()) < 12] == []
    assert [name for name, (_, example) in lessons.items() if not example.outputs] == []


def test_statements_on_one_line_become_separate_equations():
    assert split_equations(r"$$a = 1, \qquad b = \{2\}$$") == (
        r"[$$a = 1,$$ $$b = \{2\}$$]{.equations}"
    )


@pytest.mark.parametrize(
    "markdown",
    [
        r"$$\left( a \quad b \right)$$",
        r"$$\frac{a \quad b}{c}$$",
        r"$$\begin{cases} a \quad b \end{cases}$$",
        r"$$a \quad b \tag{6}$$",
        r"$$a \quad b$$ {#eq-loss}",
        r"$$a \quad b \\ c \quad d$$",
        r"`$$a \quad b$$`",
    ],
)
def test_an_equation_that_a_split_would_spoil_stays_whole(markdown):
    assert split_equations(markdown) == markdown


def test_names_in_a_table_may_break_but_maths_and_escapes_are_untouched():
    cells = '<td>round_dropped &lt;b&gt;</td><td><span class="math">\\mu_x</span></td>'
    html = f"<p>round_dropped</p><table><tr><td></td>{cells}</tr></table>"
    assert mark_up(html) == html.replace("<td>round_", "<td>round_<wbr/>")


def test_an_example_gets_its_imports_and_shows_its_result():
    example = mk_cell("side = area(math.pi)\nassert side\nside")
    example["outputs"] = [{"output_type": "execute_result", "data": {"text/plain": ["1"]}}]
    cells = [mk_cell("# Discs", "markdown"), mk_cell("#| default_exp shapes.disc")]
    cells += [mk_cell("#| export\nimport math\nimport os"), mk_cell(PUBLIC), example]
    to_page(notebook := NBProcessor(nb=dict2nb(new_nb(cells))).nb, PurePosixPath("a.ipynb"))
    imports, code = notebook.cells[-1].source.split("\n\n")
    assert imports == "import math\nfrom pcfs_nb.shapes.disc import area"
    assert code == "side = area(math.pi)\nprint(side)"


def test_test_lines_are_hidden_and_a_cell_that_only_checks_is_folded():
    refusal = "with ExceptionExpected(ValueError):\n    area(-1)"
    *_, setup, check, example = page(
        "from fastcore.test import ExceptionExpected",
        PUBLIC,
        f"r = 2\nfor k in 1, 2:\n    assert k\n{refusal}",
        f"small = 1\n{refusal}",
        "print(area(r))",
    )
    assert setup == "from pcfs_nb.shapes.disc import area\n\nr = 2"
    assert "code-fold: true" in check and example == "print(area(r))"


def test_a_table_is_printed_whole():
    table = mk_cell("before - after")
    data = {"text/html": ['<table class="dataframe">']}
    table["outputs"] = [{"output_type": "execute_result", "data": data}]
    (cell,) = dict2nb(new_nb([table])).cells
    assert as_script(cell) == "print((before - after).to_string())"


@pytest.mark.parametrize(
    ("code", "stored", "fault"),
    [
        ("print('kept 0.251')", "kept 0.25", None),
        ("print('kept 0.31')", "kept 0.25", "stale"),
        ("!echo dropped", "kept", "stale"),
        ("import pandas as pd\nprint(pd.DataFrame([range(90)]))", "", "only part"),
        ("assert 0", "", "failed"),
    ],
)
def test_a_page_that_prints_something_else_than_it_shows_is_noticed(tmp_path, code, stored, fault):
    cell = mk_cell(code)
    cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": [stored]}]
    write_nb(new_nb([cell]), tmp_path / "page.ipynb")
    with ProcessPoolExecutor(1) as pool:  # A shell changes the process that it runs in.
        faults = pool.submit(check_page, tmp_path / "page.ipynb").result()
    assert [fault in each for each in faults] == [True] * bool(fault)
