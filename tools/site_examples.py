"""Make a page's examples run as they are pasted, in a script as well as in a notebook."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from typing import Any


def _parsed(source: str) -> ast.Module:
    return ast.parse(re.sub(r"(?m)^[%!]", "#", source))


def _bound(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]


def defined(source: str) -> list[str]:
    """What the code defines at its top level."""
    names = []
    for node in _parsed(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names += [name for target in targets for name in _bound(target)]
    return names


def missing_imports(examples: Iterable[str], unseen: Iterable[str], module: str) -> str:
    """Imports of what the examples take from the `unseen` cells, which make `module`."""
    tree, unseen = _parsed("\n".join(examples)), ["import matplotlib.pyplot as plt", *unseen]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    wanted, lines = used - {*_bound(tree), *dir(builtins)}, set()
    for node in (node for source in unseen for node in _parsed(source).body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [each for each in node.names if wanted.intersection(_bound(each))]
            wanted -= set(_bound(node))
            lines |= {ast.unparse(node)} if node.names else set()
    if module and (own := wanted & {name for source in unseen for name in defined(source)}):
        lines.add(f"from {module} import {', '.join(sorted(own))}")
    return "\n".join(sorted(lines, key=lambda line: ("pcfs_nb" in line, line[0] == "f", line)))


def as_script(cell: Any, *, asserts: bool) -> str:
    """The cell's code, with a call that shows what a notebook would have shown unasked."""
    body, lines = _parsed(cell.source).body, cell.source.split("\n")
    kinds = {
        kind for output in cell.outputs for kind in (output.output_type, *output.get("data", ()))
    }
    if "image/png" in kinds:
        lines[-1:] = lines[-1].removesuffix(";"), "plt.show()"
    elif "execute_result" in kinds and body and isinstance(last := body[-1], ast.Expr):
        lines[last.lineno - 1 :] = [f"print({ast.get_source_segment(cell.source, last)})"]
    for node in reversed([] if asserts else body):
        if isinstance(node, ast.Assert):
            del lines[node.lineno - 1 : node.end_lineno]
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(lines)).rstrip()
