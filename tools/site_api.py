"""The site's API reference: an entry for each public definition, their index, and search records.

All of it is read from the source of the exported cells.
"""

import ast
import re
import runpy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path, PurePosixPath

Node = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Definition:
    """A function, class or method. `page` is its notebook, from the site's root."""

    name: str
    module: str
    page: PurePosixPath
    node: Node

    @property
    def summary(self) -> str:
        """The first paragraph of the docstring, on one line."""
        return " ".join((ast.get_docstring(self.node) or "").split("\n\n")[0].split())

    @property
    def methods(self) -> list["Definition"]:
        functions = (each for each in _members(self.node) if isinstance(each, ast.FunctionDef))
        found: dict[str, ast.FunctionDef] = {}
        for each in functions:
            found.setdefault(each.name, each)
        return [
            Definition(f"{self.name}.{name}", self.module, self.page, each)
            for name, each in found.items()
            if not name.startswith("_") and ast.get_docstring(each)
        ]


@cache
def _private_classes() -> dict[str, ast.ClassDef]:
    paths = (Path(__file__).parents[1] / "pcfs_nb").glob("*/*.py")
    return {
        node.name: node
        for path in paths
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and node.name[0] == "_"
    }


def _lineage(node: Node) -> Iterator[ast.ClassDef]:
    """A class, and then the private classes that it is built on."""
    if isinstance(node, ast.ClassDef):
        yield node
        for base in filter(None, (_private_classes().get(ast.unparse(b)) for b in node.bases)):
            yield from _lineage(base)


def _members(node: Node) -> Iterator[ast.stmt]:
    return (member for each in _lineage(node) for member in each.body)


def _constructor(node: ast.ClassDef) -> ast.stmt | None:
    """Its `__init__`, or the one that the nearest keyword-only dataclass with fields makes."""
    for each in _lineage(node):
        fields = [ast.unparse(line) for line in each.body if isinstance(line, ast.AnnAssign)]
        fields = [field for field in fields if "ClassVar" not in field]
        if fields and "kw_only=True" in "".join(map(ast.unparse, each.decorator_list)):
            return ast.parse(f"def __init__(*, {', '.join(fields)}): ...").body[0]
    return next((each for each in _members(node) if getattr(each, "name", "") == "__init__"), None)


def public_definitions(source: str, module: str, page: PurePosixPath) -> list[Definition]:
    return [
        Definition(node.name, module, page, node)
        for node in ast.parse(source).body
        if isinstance(node, Node) and "._" not in f"{module}.{node.name}"
    ]


def internal_definitions(source: str, module: str, page: PurePosixPath) -> list[Definition]:
    return [
        Definition(node.name, module, page, node)
        for node in ast.parse(source).body
        if isinstance(node, Node) and "._" in f"{module}.{node.name}"
    ]


def definitions(root: Path, *, internal: bool = False) -> list[Definition]:
    """Those of the whole package, whose modules name their notebooks."""
    found = []
    for path in sorted((root / "pcfs_nb").glob("*/*[!_].py")):
        source, module = path.read_text(encoding="utf-8"), f"pcfs_nb.{path.parent.name}.{path.stem}"
        page = re.search(r"File to edit: [./]*nbs/(\S+\.ipynb)", source)[1]
        found += (internal_definitions if internal else public_definitions)(
            source, module, PurePosixPath(page)
        )
    return found


def top_level(root: Path) -> list[str]:
    return runpy.run_path(str(root / "pcfs_nb/__init__.py"))["__all__"]


def _signature(node: ast.FunctionDef, name: str) -> str:
    """The call as a user would write it, without annotations."""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    node.args.args = [each for each in node.args.args if each.arg not in ("self", "cls")]
    return f"{name}({ast.unparse(node.args)})"


_NAMED = ("Parameters", "Attributes")


def _sections(docstring: str) -> tuple[str, Iterator[tuple[str, str]]]:
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return summary, zip(rest[::2], rest[1::2], strict=True)


def _entries(body: str) -> Iterator[tuple[str, str, str]]:
    """The names, the type and the meaning of each."""
    for entry in re.split(r"\n(?=\S)", body.strip()):
        term, _, meaning = entry.partition("\n")
        yield *term.partition(" : ")[::2], meaning


def numpydoc_to_markdown(docstring: str, owner: str) -> str:
    """Sections become bold headings, and their `name : type` entries definition lists."""
    summary, sections = _sections(docstring)
    blocks = [summary]
    for heading, body in sections:
        blocks.append(f"**{heading}**")
        if heading == "Examples":
            blocks.append(f"```python\n{body.strip()}\n```")
        elif heading in ("Notes", "References"):
            blocks.append(body)
        else:
            for names, kind, meaning in _entries(body):
                # Escape what is outside code spans.
                kind = re.sub(r"([\"*_<{}\[\]])(?=[^`]*(`[^`]*`[^`]*)*$)", r"\\\1", kind)
                shown = f"`{names}`"
                if heading in _NAMED:
                    anchored = (f"[`{n}`]{{#{owner}.{n.strip('*')}}}" for n in names.split(", "))
                    shown = ", ".join(anchored)
                term = f"{shown} [{kind}]{{.api-type}}"
                meaning = re.sub(r"\s+- (?=`)", " ", meaning)
                blocks.append(f"{term}\n: {' '.join(meaning.split()) or '<span></span>'}")
    return "\n\n".join(blocks)


def _blocks(definition: Definition) -> Iterator[str]:
    name, node = definition.name, definition.node
    is_method = "." in name
    call: ast.stmt | None = node
    if isinstance(node, ast.ClassDef):
        call = _constructor(node)
    yield f"{'####' if is_method else '###'} {name} {{#{name}}}"
    if not is_method:
        yield f"[in `{definition.module}`]{{.api-type}}"
    is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
    if isinstance(call, ast.FunctionDef) and not is_property:
        yield f"```python\n{_signature(call, name)}\n```"
    yield numpydoc_to_markdown(ast.get_docstring(node) or "", name)
    for method in definition.methods:
        yield from _blocks(method)


def entry(definition: Definition) -> str:
    """The signature, the docstring and the public methods, as Markdown."""
    return "::: {.api}\n" + "\n\n".join(_blocks(definition)) + "\n:::"


def listing(definitions: Iterable[Definition], *, same_page: bool = False) -> str:
    """Each name as a link to its entry, with its summary."""
    items = (
        f"[`{each.name}`]({'' if same_page else each.page}#{each.name})\n: {each.summary}"
        for each in definitions
    )
    return "::: {.api-list}\n" + "\n\n".join(items) + "\n:::"


def index(definitions: Iterable[Definition], top_level: Sequence[str]) -> str:
    """The page api.md: the names in `top_level`, then the others by subpackage."""
    ordered = sorted(definitions, key=lambda each: (each.module, each.node.lineno))
    by_name = {each.name: each for each in ordered}
    if missing := [name for name in top_level if name not in by_name]:
        raise LookupError(f"No notebook with a public module defines {', '.join(missing)}.")
    blocks = [
        "---\ntitle: API index\ndescription: Every public name, with a link to its definition\n"
        "search: false\n---",
        "## pcfs_nb {#top-level}",
        "Import these from the package itself, as in `from pcfs_nb import PCFS`. Import the others "
        "from the module that their definition names.",
        listing(by_name[name] for name in top_level),
    ]
    others = (each for each in ordered if each.name not in top_level)
    for package, group in groupby(others, key=lambda each: each.module.rpartition(".")[0]):
        blocks += [f"## {package}", listing(group)]
    return "\n\n".join(blocks) + "\n"


def _parameters(definition: Definition) -> Iterator[tuple[str, str]]:
    for heading, body in _sections(ast.get_docstring(definition.node) or "")[1]:
        for names, _, meaning in _entries(body) if heading in _NAMED else ():
            yield from ((name, " ".join(meaning.split())) for name in names.split(", "))


def search_records(
    definitions: Iterable[Definition], first: Sequence[str]
) -> Iterator[dict[str, str]]:
    """Records for Quarto's search.json, each of which wins the search for its own name.

    A field that equals the query outranks any that only contains it. Quarto groups hits by the
    address before the "#" and heads each group with the page's top, so each name gets a query
    string, which makes it a group of its own.
    """
    ordered = sorted(definitions, key=lambda each: (each.name != "PCFS", each.name not in first))
    ordered = [each for definition in ordered for each in (definition, *definition.methods)]
    found = {each.name: (each, each.name, each.summary) for each in ordered}
    for each in ordered:  # A parameter that several share is defined by the first.
        for name, meaning in _parameters(each):
            if meaning and not meaning.startswith("As "):
                found.setdefault(name, (each, f"{each.name}.{name}", f"In {each.name}. {meaning}"))
    for name, (each, anchor, text) in found.items():
        href = f"{each.page.with_suffix('.html')}?name={name}#{anchor}"
        names = {"title": name, "section": name}
        yield {"objectID": href, "href": href, "text": text.replace("`", ""), **names}


def internal_search_records(definitions: Iterable[Definition]) -> Iterator[dict[str, str]]:
    """The same for internal names. No field equals the name, so a public one comes first."""
    for each in definitions:
        href = f"{each.page.with_suffix('.html')}?name={each.name}#def-{each.name}"
        text = f"In {each.module}. {each.summary}".replace("`", "")
        title = f"{each.name} (internal)"
        yield {"objectID": href, "href": href, "text": text, "title": title, "section": ""}
