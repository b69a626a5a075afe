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


def _is_test(node: ast.AST) -> bool:
    """An assertion, an expected error, or a block of nothing else."""
    if isinstance(node, ast.With) and "ExceptionExpected" in "".join(map(ast.unparse, node.items)):
        return True
    if isinstance(node, ast.With | ast.For | ast.If):
        return all(map(_is_test, node.body + getattr(node, "orelse", [])))
    return isinstance(node, ast.Assert)


def _tests(node: ast.AST) -> Iterator[ast.stmt]:
    """In the order of their lines. A function keeps its own."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and _is_test(child):
            yield child
        elif not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield from _tests(child)


def has_tests(source: str) -> bool:
    return any(_tests(_parsed(source)))


def sets(source: str) -> set[str]:
    """The names that the code binds, or changes a part of."""
    tree = _parsed(source)
    parts = (node for node in ast.walk(tree) if isinstance(node, ast.Subscript | ast.Attribute))
    changed = (ast.unparse(node) for node in parts if isinstance(node.ctx, ast.Store))
    return {*_bound(tree), *(re.split(r"\W", target)[0] for target in changed)}


def needs(source: str, afterwards: set[str]) -> set[str]:
    """The names that must exist before the code, for it and for what comes `afterwards`."""
    needed = set(afterwards)
    for node in reversed(_parsed(source).body):
        names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
        read = {each.id for each in names if isinstance(each.ctx, ast.Load)}
        if not isinstance(node, ast.AugAssign):
            needed -= set(defined(ast.unparse(node)))
        needed |= read
    return needed


def as_script(cell: Any) -> str:
    """The cell's code without its tests, and with a call that shows what a notebook shows."""
    tree, lines = _parsed(cell.source), cell.source.split("\n")
    kinds = {
        kind for output in cell.outputs for kind in (output.output_type, *output.get("data", ()))
    }
    if "image/png" in kinds:
        lines[-1:] = lines[-1].removesuffix(";"), "plt.show()"
    elif "execute_result" in kinds and tree.body and isinstance(last := tree.body[-1], ast.Expr):
        value = ast.get_source_segment(cell.source, last)
        if 'class="dataframe"' in str(cell.outputs):  # print would leave out the middle columns
            is_primary = isinstance(last.value, ast.Name | ast.Call | ast.Attribute | ast.Subscript)
            value = f"{value if is_primary else f'({value})'}.to_string()"
        lines[last.lineno - 1 :] = [f"print({value})"]
    for node in reversed(list(_tests(tree))):
        del lines[node.lineno - 1 : node.end_lineno]
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(lines)).rstrip()
