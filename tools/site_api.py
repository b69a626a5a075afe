"""The site's API reference: an entry for each public definition, their index, and search records.

All of it is read from the source of the exported cells. Nothing is imported from the package.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

Node = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Definition:
    """A public function, class or method. `page` is its notebook, from the site's root."""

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
        return [
            Definition(f"{self.name}.{each.name}", self.module, self.page, each)
            for each in (self.node.body if isinstance(self.node, ast.ClassDef) else [])
            if isinstance(each, ast.FunctionDef) and not each.name.startswith("_")
        ]


def public_definitions(source: str, module: str, page: PurePosixPath) -> list[Definition]:
    return [
        Definition(node.name, module, page, node)
        for node in ast.parse(source).body
        if isinstance(node, Node) and "._" not in f"{module}.{node.name}"
    ]


def _signature(node: ast.FunctionDef, name: str) -> str:
    """The call as a user would write it, without annotations."""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    node.args.args = [each for each in node.args.args if each.arg not in ("self", "cls")]
    return f"{name}({ast.unparse(node.args)})"


def numpydoc_to_markdown(docstring: str) -> str:
    """Sections become bold headings, and their `name : type` entries definition lists."""
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    blocks = [summary]
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        blocks.append(f"**{heading}**")
        if heading == "Examples":
            blocks.append(f"```python\n{body.strip()}\n```")
        elif heading in ("Notes", "References"):
            blocks.append(body)
        else:
            for entry in re.split(r"\n(?=\S)", body.strip()):
                term, _, meaning = entry.partition("\n")
                name, _, kind = term.partition(" : ")
                kind = re.sub(r"([\"*_<{}\[\]])", r"\\\1", kind)
                term = f"`{name}` [{kind}]{{.api-type}}"
                blocks.append(f"{term}\n: {' '.join(meaning.split()) or '<span></span>'}")
    return "\n\n".join(blocks)


def _blocks(definition: Definition) -> Iterator[str]:
    name, node = definition.name, definition.node
    is_method = "." in name
    call: ast.stmt | None = node
    if isinstance(node, ast.ClassDef):
        call = next((each for each in node.body if getattr(each, "name", "") == "__init__"), None)
    yield f"{'####' if is_method else '###'} {name} {{#{name}}}"
    if not is_method:
        yield f"[in `{definition.module}`]{{.api-type}}"
    is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
    if isinstance(call, ast.FunctionDef) and not is_property:
        yield f"```python\n{_signature(call, name)}\n```"
    yield numpydoc_to_markdown(ast.get_docstring(node) or "")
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


def search_records(definitions: Iterable[Definition]) -> Iterator[dict[str, str]]:
    """Records for Quarto's search.json, each of which wins the search for its own name.

    A field that equals the query outranks any that only contains it. Quarto groups hits by the
    address before the "#" and heads each group with the page's top, so each name gets a query
    string, which makes it a group of its own.
    """
    for definition in definitions:
        for each in (definition, *definition.methods):
            href = f"{each.page.with_suffix('.html')}?name={each.name}#{each.name}"
            names = {"title": each.name, "section": each.name}
            yield {"objectID": href, "href": href, "text": each.summary.replace("`", ""), **names}
