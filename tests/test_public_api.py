"""The promises about the package's shape: what is public, and what may import what."""

import ast
import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import pcfs_nb

PACKAGE = Path(pcfs_nb.__file__).parent
TIERS = [
    ["core"],
    ["data"],
    ["model"],
    ["bias", "baselines"],
    ["selection", "pns"],
    ["vision"],
    ["experiments", "reporting"],
    ["cli"],
]


def modules():
    for path in sorted(PACKAGE.glob("*/*.py")):
        yield path.parent.name, path.stem, ast.parse(path.read_text(encoding="utf-8"))


def test_public_names_are_the_released_ones():
    """A name may be added to public_api.txt on purpose. None may ever leave it."""
    found = [
        f"{folder}.{name}.{public}"
        for folder, name, tree in modules()
        for node in tree.body
        if not name.startswith("_") and ast.unparse(node).startswith("__all__ =")
        for public in ast.literal_eval(node.value)
    ]
    assert sorted(found) == (Path(__file__).parent / "public_api.txt").read_text().split()


def test_top_level_names_load():
    assert [getattr(pcfs_nb, name).__name__ for name in pcfs_nb.__all__] == pcfs_nb.__all__


def test_imports_point_to_lower_tiers_only():
    tier = {folder: number for number, folders in enumerate(TIERS) for folder in folders}
    for folder, name, tree in modules():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level == 2 and node.module:
                other = node.module.split(".")[0]
                beside = {folder, other} <= {"experiments", "reporting"}
                assert tier.get(other, -1) < tier[folder] or beside, (
                    f"{folder}.{name} imports {other}"
                )


def test_nbdev_can_document_every_definition():
    show_doc = pytest.importorskip("nbdev.showdoc").show_doc
    for found in pkgutil.walk_packages(pcfs_nb.__path__, "pcfs_nb."):
        module = importlib.import_module(found.name)
        for name in getattr(module, "__all__", ()):
            if inspect.isfunction(each := getattr(module, name)) or inspect.isclass(each):
                assert show_doc(each)._repr_markdown_()
