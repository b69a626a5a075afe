"""The examples of the built site run as they are pasted, and nbdev's own commands work."""

import html
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from tools.build_site import with_quarto  # noqa: E402

pytestmark = pytest.mark.browser
SITE = ROOT / "_docs"
NOTEBOOKS = sorted(path for path in (ROOT / "nbs").glob("*/*.ipynb") if path.parent.name != "guide")
PAGES = ["index", "guide/deploying", *(f"{path.parent.name}/{path.stem}" for path in NOTEBOOKS)]
PAGES = [name for name in PAGES if not name.endswith("_study")]  # Like guides, they show results.
QUICK = ("pns/bounds", "tutorials/camel")


@cache
def plain_install():
    """The distributions that `pip install .` brings."""
    brought, wanted = set(), ["pcfs_nb"]
    while wanted:
        if (name := canonicalize_name(wanted.pop())) not in brought:
            brought.add(name)
            needs = map(Requirement, metadata.requires(name) or [])
            wanted += [r.name for r in needs if not r.marker or r.marker.evaluate({"extra": ""})]
    return brought


@cache
def beyond_a_plain_install():
    owners, brought = metadata.packages_distributions().items(), plain_install()
    absent = {module for module, of in owners if brought.isdisjoint(map(canonicalize_name, of))}
    return absent - sys.stdlib_module_names


@pytest.fixture(scope="session")
def plain_packages(tmp_path_factory):
    """A folder of links to those distributions' packages, and to no others."""
    folder = tmp_path_factory.mktemp("packages")
    for found in map(metadata.distribution, plain_install()):
        for name in {file.parts[0] for file in found.files} - {"..", *os.listdir(folder)}:
            (folder / name).symlink_to(Path(found.locate_file(name)).resolve())
    return folder


def script(page, *, commands=False):
    """The page's unfolded cells in order, and perhaps its commands."""
    text = re.sub(r"(?s)<details.*?</details>", "", page.read_text(encoding="utf-8"))
    parts = []
    for kind, block in re.findall(r'(?s)<div class="sourceCode([^"]*)".*?(<pre.*?</pre>)', text):
        code = html.unescape(re.sub("<[^>]*>", "", block))
        if "cell-code" in kind:
            parts.append(code)
        elif commands and code.startswith("pcfs ") and page.parent.name == "tutorials":
            parts.append(f"import subprocess\nsubprocess.run({code!r}, shell=True, check=True)")
    return "\n".join(parts)


def test_no_example_uses_a_name_that_its_page_does_not_give(tmp_path):
    for page in SITE.glob("**/*.html"):
        (tmp_path / f"{page.parent.name}_{page.stem}.py").write_text(script(page), encoding="utf-8")
    assert "import" in (tmp_path / "selection_lasso.py").read_text(encoding="utf-8")
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F821", tmp_path]
    done = subprocess.run([*command, "--output-format", "concise"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_no_example_has_a_test_line_or_imports_what_a_plain_install_lacks():
    assert {"fastcore", "nbdev"} <= beyond_a_plain_install()
    for name in PAGES:
        code = script(SITE / f"{name}.html")
        imported = set(re.findall(r"(?m)^(?:from|import) (\w+)", code))
        assert not imported & beyond_a_plain_install(), name
        assert not re.search(r"(?m)^assert |ExceptionExpected", code), name


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in PAGES]
)
def test_a_page_runs_in_a_plain_install_and_prints_its_results(name, tmp_path, plain_packages):
    code = script(SITE / f"{name}.html", commands=name != "tutorials/occlusion")
    env = os.environ | {"MPLBACKEND": "agg", "PYTHONPATH": f"{ROOT}{os.pathsep}{plain_packages}"}
    command = [sys.executable, "-S", "-c", code]  # -S leaves out the installed packages.
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.strip() or "plt.show()" in code
    assert not re.search(rb"\[\d+ rows x \d+ columns\]", done.stdout)


@pytest.fixture
def project(tmp_path):
    """A copy with two notebooks, since nbdev_prepare runs them all."""
    for name in ("settings.ini", "LICENSE", "CHANGELOG.md", "CONTRIBUTING.md"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "nbs/core").mkdir(parents=True)
    for name in ("_quarto.yml", "styles.css", "core/errors.ipynb", "core/words.ipynb"):
        shutil.copy(ROOT / "nbs" / name, tmp_path / "nbs" / name)
    home = (ROOT / "nbs/core/words.ipynb").read_text(encoding="utf-8")
    (tmp_path / "nbs/index.ipynb").write_text(
        re.sub(r"#\| (export|default_exp \S+?)(?=\\n|\")", "#", home)
    )
    (tmp_path / "_quarto.yml").write_text((ROOT / "_quarto.yml").read_text().split("  sidebar:")[0])
    (tmp_path / "pcfs_nb").mkdir()
    (tmp_path / "pcfs_nb/__init__.py").write_text("__all__ = []\n")
    (tmp_path / ".tools").symlink_to(ROOT / ".tools")
    return tmp_path


def test_nbdev_prepare_leaves_what_make_export_would(project):
    notebook = project / "nbs/core/words.ipynb"
    notebook.write_text(notebook.read_text().replace("The first few of", "Some of"))
    subprocess.run([*with_quarto(), "nbdev_prepare"], cwd=project, check=True)
    assert "Some of" in (project / "pcfs_nb/core/_words.py").read_text()
    subprocess.run([sys.executable, ROOT / "tools/generate.py", "--check"], cwd=project, check=True)


def test_nbdev_preview_serves_the_pages(project):
    subprocess.run(["nbdev_export"], cwd=project, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = "--no_browser", "--host", "127.0.0.1", "--port", str(port), "--n_workers", "0"
    server, page = psutil.Popen([*with_quarto(), "nbdev_preview", *flags], cwd=project), ""
    try:
        while not page and server.poll() is None and time.time() < server.create_time() + 300:
            time.sleep(1)
            with suppress(OSError):
                page = urlopen(f"http://127.0.0.1:{port}/core/errors.html").read().decode()
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert 'id="InputError"' in page
