"""Turn a notebook into a page of the site: what it shows, what it folds, and where it may wrap."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from execnb.nbio import mk_cell
from nbdev import processors
from nbdev.process import Processor
from site_api import Definition, entry, listing, public_definitions

_EXPORTS = ("export", "exporti", "exports")
_markdown = partial(mk_cell, cell_type="markdown")


def _names(source: str) -> list[str]:
    """What the code defines at its top level."""
    names = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                parts = target.elts if isinstance(target, ast.Tuple) else [target]
                names += [each.id for each in parts if isinstance(each, ast.Name)]
    return names


def _is_exported(cell: Any) -> bool:
    return any(name in cell.directives_ for name in _EXPORTS)


def _is_imports(cell: Any) -> bool:
    """Whether the cell starts a module, or holds nothing but the imports of the examples."""
    if cell.cell_type != "code" or re.search(r"(?m)^\s*[%!]", cell.source):
        return False
    kinds = [isinstance(node, ast.Import | ast.ImportFrom) for node in ast.parse(cell.source).body]
    return bool(kinds) and (kinds[0] if _is_exported(cell) else all(kinds))


def _fold(cell: Any, summary: str) -> None:
    code = re.sub(r"(?m)^#\| *code-(fold|summary):.*\n", "", cell.source)
    cell.source = f'#| code-fold: true\n#| code-summary: "{summary}"\n{code}'


def arrange(notebook: Any, page: PurePosixPath) -> list[Definition]:
    """Put the public definitions first, and return them.

    Each gets an API entry, above the run of imports and helpers that leads to it. Its source is
    folded, and so is all private code that comes before it. Unless the only entry already opens
    the page, a list of them does.
    """
    first, *cells = notebook.cells
    title, introduction = re.match(r"(?s)(#[^\n]*\n*(?:>[^\n]*)?)(.*)", first.source).groups()
    exports = [c.directives_["default_exp"] for c in cells if "default_exp" in c.directives_]
    module = f"pcfs_nb.{exports[0][0]}" if exports else ""
    cells = [cell for cell in cells if not cell.directives_.keys() & {"default_exp", "hide"}]
    public = [public_definitions(c.source, module, page) if _is_exported(c) else [] for c in cells]

    shown: list[Any] = []
    run: list[Any] = []
    for number, (cell, definitions) in enumerate(zip(cells, public, strict=True)):
        if not (_is_exported(cell) or _is_imports(cell)):
            shown, run = [*shown, *run, cell], []
            continue
        run.append(cell)
        names = ", ".join(f"`{name}`" for name in _names(cell.source))
        if definitions:
            _fold(cell, f"Source of {names}")
            shown, run = [*shown, *(_markdown(entry(each)) for each in definitions), *run], []
        elif _is_imports(cell) and module:
            _fold(
                cell, f"Imports of `{module}`" if _is_exported(cell) else "Imports of the examples"
            )
        elif any(public[number:]):
            _fold(cell, f"Private: {names}" if names else "Private code")

    found = [definition for definitions in public for definition in definitions]
    opens_the_page = len(found) == 1 and shown[0].source.startswith("::: {.api}")
    if found and not (opens_the_page and len(introduction) < 600):
        introduction = f"{listing(found, same_page=True)}\n\n{introduction}"
    notebook.cells = [_markdown(title), _markdown(introduction), *shown, *run]
    return found


def _statements(tex: str) -> Iterator[str]:
    r"""The parts of an equation between each \quad or \qquad that is outside any group."""
    depth = start = 0
    for token in re.finditer(r"\\[a-zA-Z]+|\\.|[{}]", tex):
        depth += token[0] in ("{", r"\left", r"\begin")
        depth -= token[0] in ("}", r"\right", r"\end")
        if token[0] in (r"\quad", r"\qquad") and not depth:
            yield tex[start : token.start()]
            start = token.end()
    yield tex[start:]


def split_equations(markdown: str) -> str:
    """Set statements that share a line as separate equations, so that it wraps between them."""

    def split(match: re.Match[str]) -> str:
        tex = match["tex"] or ""
        parts = [f"$${part.strip()}$$" for part in _statements(tex) if part.strip()]
        if len(parts) < 2 or match["label"] or r"\tag" in tex or r"\\" in tex:
            return match[0]
        return f"[{' '.join(parts)}]{{.equations}}"

    code_or_maths = r"(?s)(`+).*?\1|\$\$(?P<tex>.+?)\$\$(?P<label> *\{#)?"
    return re.sub(code_or_maths, split, markdown)


def _prepare(cell: Any) -> None:
    if cell.cell_type == "markdown":
        cell.source = split_equations(cell.source)
    for output in cell.get("outputs", []):
        # As a raw block, or Quarto would load jQuery from the network for it.
        if html := output.get("data", {}).get("text/html"):
            output["data"] = {"text/markdown": ["```{=html}\n", *html, "\n```"]}


def to_page(notebook: Any, page: PurePosixPath) -> list[Definition]:
    """Rewrite `notebook` for Quarto, and return its public definitions."""
    found: list[Definition] = []

    class Arrange(Processor):
        def begin(self) -> None:
            found.extend(arrange(self.nb, page))

    class Filter(processors.FilterDefaults):
        def base_procs(self) -> list[Any]:
            return [
                Arrange,
                processors.FrontmatterProc,
                processors.populate_language,
                processors.strip_ansi,
                processors.hide_line,
                processors.clean_magics,
                _prepare,
            ]

    Filter()(notebook)
    return found
