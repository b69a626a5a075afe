"""Write what is generated from the notebooks: the package and the README.

With --check, write nothing, and fail if any of them is out of date. Run it from the project's root.
"""

import argparse
import base64
import json
import os
import posixpath
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from configparser import ConfigParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

PACKAGE, FIGURES = Path("pcfs_nb"), Path("index_files")
INDEX = Path("nbs/index.ipynb")
Files = dict[Path, bytes]


def package() -> Files:
    """What `nbdev_export` writes into an empty package, so that left-over modules show too."""
    with TemporaryDirectory() as folder:
        root = Path(folder)
        shutil.copytree("nbs", root / "nbs", ignore=shutil.ignore_patterns("tutorials"))
        (root / PACKAGE).mkdir()
        for name in ("settings.ini", PACKAGE / "__init__.py"):
            shutil.copy(name, root / name)
        # nbdev exports nothing while IN_TEST is set.
        env = {name: value for name, value in os.environ.items() if name != "IN_TEST"}
        export = Path(sys.executable).with_name("nbdev_export")
        subprocess.run([export], cwd=root, env=env, check=True)
        return {p.relative_to(root): p.read_bytes() for p in (root / PACKAGE).rglob("*.py")}


def _from_root(markdown: str) -> str:
    """`markdown` with its links, which start from nbs/, starting from the project's root."""
    return re.sub(
        r"(?<=\]\()(?![a-z]+:|#)[^)\s]+", lambda m: posixpath.normpath(f"nbs/{m[0]}"), markdown
    )


def _code_blocks(cell: dict[str, Any], figures: Files) -> Iterator[str]:
    source = "".join(cell["source"])
    options = dict(re.findall(r"^#\| *([\w-]+):? *(.*)$", source, re.MULTILINE))
    if "hide" in options or options.get("include") == "false":
        return
    if options.get("echo") != "false":
        yield "```python\n" + re.sub(r"(?m)^#\|.*\n", "", source) + "\n```"
    for output in cell["outputs"]:
        data = {kind: "".join(lines) for kind, lines in output.get("data", {}).items()}
        if "image/png" in data:
            path = FIGURES / f"figure-{len(figures) + 1}.png"
            figures[path] = base64.b64decode(data["image/png"])
            description = options.get("fig-alt", "").strip('"')
            yield f"![{description}]({path.as_posix()})"
        elif "text/markdown" in data:
            yield _from_root(data["text/markdown"])
        elif text := data.get("text/plain") or "".join(output.get("text", "")):
            yield f"```text\n{text.rstrip()}\n```"


def stated_address() -> str:
    settings = ConfigParser()
    settings.read("settings.ini", encoding="utf-8")
    return settings["DEFAULT"].get("git_url", "")


def with_address(markdown: str, address: str) -> str:
    """`markdown` with the command that fetches the project, if its address is known."""
    fetch = f"```sh\ngit clone {address} pcfs_nb\ncd pcfs_nb\n```\n\n" * bool(address)
    return markdown.replace("<!-- clone -->\n\n", fetch)


def readme() -> Files:
    """The README and its figures, from the cells and stored outputs of the index notebook."""
    blocks = [f"<!-- Generated from {INDEX.as_posix()} by `make export`. -->"]
    figures: Files = {}
    for cell in json.loads(INDEX.read_bytes())["cells"]:
        if cell["cell_type"] == "markdown":
            blocks.append(_from_root(with_address("".join(cell["source"]), stated_address())))
        elif cell["cell_type"] == "code":
            blocks.extend(_code_blocks(cell, figures))
    return {Path("README.md"): ("\n\n".join(blocks) + "\n").encode(), **figures}


def _differences() -> Iterator[tuple[Path, bytes | None]]:
    """Each file that is out of date, with what it should hold, or None if it should go."""
    for generate, present in (package, PACKAGE.rglob("*.py")), (readme, FIGURES.glob("*")):
        files = generate()
        yield from ((path, None) for path in sorted(set(present) - set(files)))
        for path, content in sorted(files.items()):
            if not path.exists() or path.read_bytes() != content:
                yield path, content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if parser.parse_args().check:
        if stale := [f"  {path}" for path, _ in _differences()]:
            sys.exit("\n".join(["Out of date; run `make export`:", *stale]))
        return
    for path, content in _differences():
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            print("wrote", path)
        elif path.suffix == ".py" and path.stat().st_size and b"AUTOGEN" not in path.read_bytes():
            sys.exit(f"No notebook exports {path}. Move its code into one, or delete it.")
        else:
            path.unlink()
            print("removed", path)


if __name__ == "__main__":
    main()
