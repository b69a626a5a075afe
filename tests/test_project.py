"""The project's own checks must be able to fail."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from configparser import ConfigParser
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]


def tool(name, *arguments, cwd):
    command = [sys.executable, ROOT / "tools" / f"{name}.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_stale_files_are_named_and_left_alone(tmp_path):
    for name in ("nbs/core/errors.ipynb", "nbs/index.ipynb"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "settings.ini", tmp_path)
    (tmp_path / "pcfs_nb").mkdir()
    (tmp_path / "pcfs_nb/__init__.py").touch()
    assert tool("generate", cwd=tmp_path).returncode == 0

    stale = ["pcfs_nb/core/errors.py", "pcfs_nb/core/left_over.py", "README.md"]
    for name in stale:
        (tmp_path / name).write_text("# edited\n")
    done = tool("generate", "--check", cwd=tmp_path)
    assert done.returncode == 1
    assert {line.strip() for line in done.stderr.splitlines()[1:]} == set(stale)
    assert all((tmp_path / name).read_text() == "# edited\n" for name in stale)


def test_running_no_notebook_is_a_failure(tmp_path):
    shutil.copy(ROOT / "settings.ini", tmp_path)
    (tmp_path / "nbs").mkdir()
    done = tool("run_notebooks", cwd=tmp_path)
    assert done.returncode == 1 and "ran 0" in done.stderr


def test_broken_links_and_network_resources_are_found(tmp_path):
    broken = ["gone.html", "#nowhere", "https://example.org/maths.js"]
    (tmp_path / "index.html").write_text(
        '<a id="top" href="./#top"></a><a href="https://example.org"></a>'
        '<a href="{}"></a><a href="{}"></a><script src="{}"></script>'.format(*broken)
    )
    done = tool("check_links", ".", cwd=tmp_path)
    assert done.returncode == 1
    assert [line.split()[1] for line in done.stderr.splitlines()] == broken


def test_the_sidebar_lists_every_notebook_once():
    contents = yaml.safe_load((ROOT / "_quarto.yml").read_text())["website"]["sidebar"]["contents"]
    listed = re.findall(r"[\w/]+\.ipynb", str(contents))
    found = [os.path.relpath(path, ROOT / "nbs") for path in (ROOT / "nbs").rglob("*.ipynb")]
    assert sorted(listed) == sorted(name for name in found if ".ipynb_checkpoints" not in name)


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_work_on_a_repository_page(name):
    links = re.findall(r"\]\((?![a-z]+:|#)([^)#\s]+)", (ROOT / name).read_text(encoding="utf-8"))
    assert links and not [link for link in links if not (ROOT / link).exists()]


def test_both_versions_of_nbdev_get_the_same_settings():
    old = ConfigParser()
    old.read(ROOT / "settings.ini", encoding="utf-8")
    new = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["nbdev"]
    assert new and {key: old["DEFAULT"][key] for key in new} == {k: str(v) for k, v in new.items()}
