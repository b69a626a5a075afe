"""Turn a notebook into a page of the site: what it shows, what it folds, and where it may wrap."""

import ast
import os
import posixpath
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from execnb.nbio import mk_cell
from nbdev.config import get_config
from nbdev.frontmatter import FrontmatterProc

from tools.generate import with_address
from tools.site_api import Definition, entry, internal_definitions, listing, public_definitions
from tools.site_examples import as_script, defined, has_tests, missing_imports, needs, sets

_EXPORTS = ("export", "exporti", "exports")
_markdown = partial(mk_cell, cell_type="markdown")


def _is_exported(cell: Any) -> bool:
    return any(name in cell.directives_ for name in _EXPORTS)


def _is_imports(cell: Any) -> bool:
    """Whether the cell starts a module, or holds nothing but the imports of the examples."""
    if cell.cell_type != "code" or re.search(r"(?m)^\s*[%!]", cell.source):
        return False
    kinds = [isinstance(node, ast.Import | ast.ImportFrom) for node in ast.parse(cell.source).body]
    return bool(kinds) and (kinds[0] if _is_exported(cell) else all(kinds))


def _fold(cell: Any, summary: str, *, shut: bool = True) -> None:
    code = re.sub(r"(?m)^#\| *code-(fold|summary):.*\n", "", cell.source)
    cell.source = (
        f'#| code-fold: {"true" if shut else "show"}\n#| code-summary: "{summary}"\n{code}'
    )


def _is_example(cell: Any) -> bool:
    unseen = cell.directives_.keys() & {*_EXPORTS, "hide", "echo:", "code-fold:", "include:"}
    return cell.cell_type == "code" and not unseen


def _only_checks(cells: list[Any]) -> set[int]:
    """The positions of examples that test something, show nothing, and set up no later one."""
    checks, needed = set(), set[str]()
    for k, cell in reversed(list(enumerate(cells))):
        if not _is_example(cell):
            continue
        script = as_script(cell)
        if has_tests(cell.source) and not (cell.outputs or sets(script) & needed):
            checks.add(k)
        else:
            needed = needs(script, needed)
    return checks


def _runnable(cells: list[Any], module: str) -> list[Any]:
    """The cells to show. The first example imports all that they need, and commands are shell."""
    shown, examples, checks = [], [], _only_checks(cells) if module else set()
    for k, cell in enumerate(cells):
        if k in checks:
            _fold(cell, "A check, which the notebook runs")
        elif _is_example(cell) and (commands := re.findall(r"(?m)^!(.*)", cell.source)):
            shown.append(_markdown("```sh\n" + "\n".join(commands) + "\n```"))
            cell.source = "#| echo: false\npass"
        elif _is_example(cell) and module and _is_imports(cell):
            continue
        elif _is_example(cell):
            cell.source = as_script(cell)
            if not re.search(r"(?m)^(?!#\|).", cell.source):
                continue
            examples.append(cell)
        shown += [cell] * ("hide" not in cell.directives_)
    others = (cell for k, cell in enumerate(cells) if k not in checks and cell not in examples)
    unseen = [cell.source for cell in others if cell.cell_type == "code"]
    if imports := missing_imports([cell.source for cell in examples], unseen, module):
        options, code = re.match(r"(?s)((?:#\|[^\n]*\n)*)(.*)", examples[0].source).groups()
        examples[0].source = f"{options}{imports}\n\n{code}"
    return shown


def arrange(notebook: Any, page: PurePosixPath) -> list[Definition]:
    """Put the public definitions first, and return them.

    Each gets an API entry, above the run of imports and helpers that leads to it. Its source is
    folded, and so is the page's private code. Unless the only entry already opens
    the page, a list of them does.
    """
    first, *cells = notebook.cells
    title, introduction = re.match(r"(?s)(#[^\n]*\n*(?:>[^\n]*)?)(.*)", first.source).groups()
    exports = [c.directives_["default_exp"] for c in cells if "default_exp" in c.directives_]
    module = f"pcfs_nb.{exports[0][0]}" if exports else ""
    cells = _runnable([cell for cell in cells if "default_exp" not in cell.directives_], module)
    public = [public_definitions(c.source, module, page) if _is_exported(c) else [] for c in cells]

    shown: list[Any] = []
    run: list[Any] = []
    for cell, definitions in zip(cells, public, strict=True):
        if not _is_exported(cell):
            shown, run = [*shown, *run, cell], []
            continue
        internal = [each.name for each in internal_definitions(cell.source, module, page)]
        if internal:
            run.append(_markdown("".join(f"[]{{#def-{name}}}" for name in internal)))
        run.append(cell)
        names = ", ".join(f"`{name}`" for name in defined(cell.source))
        if definitions:
            _fold(cell, f"Source of {names}")
            shown, run = [*shown, *(_markdown(entry(each)) for each in definitions), *run], []
        elif _is_imports(cell):
            _fold(cell, f"Imports of `{module}`")
        else:
            _fold(cell, f"Private: {names}" if names else "Private code", shut=any(public))

    found = [definition for definitions in public for definition in definitions]
    opens_the_page = len(found) == 1 and shown[0].source.startswith("::: {.api}")
    if found and not (opens_the_page and len(introduction) < 600):
        introduction = f"{listing(found, same_page=True)}\n\n{introduction}"
    exported = f", which is exported as `{module}`" if module else ""
    origin = f"[To change this page, edit `nbs/{page}`{exported}.]{{.origin}}"
    notebook.cells = [_markdown(title), _markdown(f"{origin}\n\n{introduction}"), *shown, *run]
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
        source = with_address(split_equations(cell.source), _address())
        if "<!-- commands -->" in source:
            source = "\n".join(describe_commands())
        # On the site, the top-level pages stand beside the index.
        cell.source = re.sub(r"\.\./(CHANGELOG\.md|CONTRIBUTING\.md|LICENSE)", r"\1", source)
    for output in cell.get("outputs", []):
        # As a raw block, or Quarto would load jQuery from the network for it.
        if html := output.get("data", {}).get("text/html"):
            output["data"] = {"text/markdown": ["```{=html}\n", *html, "\n```"]}


def describe_commands() -> Iterator[str]:
    import typer

    from pcfs_nb.cli._main import app

    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        context = typer.Context(command, info_name=f"pcfs {name}")
        usage = " ".join(["pcfs", name, *command.collect_usage_pieces(context)])
        usage = re.sub("[{}]", "", usage)
        yield f"## pcfs {name}\n\n```sh\n{usage}\n```\n"
        yield re.sub(r"\x08\n", "", command.help or "") + "\n"
        yield "| argument | meaning |\n|----|------|"
        for parameter in command.params:
            if record := parameter.get_help_record(context):
                flag, meaning = (part.replace("|", "/") for part in record)
                meaning = re.sub(r"(?<![\w`])--[a-z-]+", r"`\g<0>`", " ".join(meaning.split()))
                yield f"| `{flag.removesuffix(' <path>')}` | {meaning.replace('<', '&lt;')} |"
        yield ""


def _address() -> str:
    """The repository's address: the stated one, or else the one that GitHub's runner gives."""
    server, name = (os.environ.get(f"GITHUB_{each}") for each in ("SERVER_URL", "REPOSITORY"))
    return get_config().get("git_url") or (f"{server}/{name}" if server and name else "")


_VERDICTS = r"\b(stable|unverified|corrected|tied|unstable|redundant|weak|unusable)\b"


def _link_verdicts(cells: list[Any], page: PurePosixPath) -> None:
    """Put a link to the verdicts' page after the first cell that shows one, if there is none."""
    address = posixpath.relpath("guide/verdicts.ipynb", page.parent.as_posix())
    prose = [cell.source * (cell.cell_type == "markdown") for cell in cells]
    if page.as_posix() == "guide/verdicts.ipynb" or any(f"]({address}" in each for each in prose):
        return
    for k, cell in enumerate(cells[1:], 1):
        shown = str(
            [o.get("text") or o.get("data", {}).get("text/plain") for o in cell.get("outputs", ())]
        )
        if re.search(f"`{_VERDICTS}`", prose[k]) or re.search(f"verdict.*{_VERDICTS}", shown):
            cells.insert(k + 1, _markdown(f"[What each verdict means]({address})"))
            return


def to_page(notebook: Any, page: PurePosixPath) -> list[Definition]:
    """Rewrite `notebook` for Quarto, and return its public definitions."""
    found = arrange(notebook, page)
    _link_verdicts(notebook.cells, page)
    for cell in notebook.cells:
        _prepare(cell)
    return found


class Page(FrontmatterProc):
    """nbdev runs this on each notebook, as settings.ini asks."""

    def begin(self) -> None:
        page = Path(self.nb.path_).resolve().relative_to(get_config().nbs_path.resolve())
        to_page(self.nb, PurePosixPath(page.as_posix()))
        super().begin()
