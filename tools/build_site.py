"""Build the site in _docs: nbdev prepares the notebooks in _proc, and Quarto renders them.

No cell is run. Pages show the stored outputs, and API entries come from the exported cells.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path, PurePosixPath

import site_api
from execnb.nbio import read_nb, write_nb
from run_notebooks import notebooks
from site_html import mark_up
from site_pages import to_page

import pcfs_nb

TOOLS, STAGE, SITE = Path(".tools"), Path("_proc"), Path("_docs")
TOP_PAGES = ("CHANGELOG.md", "CONTRIBUTING.md")
KATEX, QUARTO = "0.16.22", "1.9.38"


def find_quarto() -> list[str | Path]:
    """The command that runs Quarto. If there is none but micromamba is here, it fetches one."""
    if shutil.which("quarto"):
        return ["quarto"]
    prefix = (TOOLS / "quarto").resolve()
    if not shutil.which("micromamba") or " " in str(prefix):  # conda's Quarto breaks on a space
        sys.exit("Quarto is missing. Install it (https://quarto.org/docs/get-started/) and retry.")
    if not (prefix / "bin/quarto").exists():
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, f"quarto={QUARTO}"], check=True)
    return ["micromamba", "run", "-p", prefix, "quarto"]


def copy_katex(folder: Path) -> None:
    """Put KaTeX in the site, so that its maths needs no network."""
    archive = TOOLS / f"katex-{KATEX}.tgz"
    if not archive.exists():
        if not shutil.which("npm"):
            sys.exit("npm is missing, and is needed to fetch KaTeX. Install Node.js and retry.")
        TOOLS.mkdir(exist_ok=True)
        subprocess.run(["npm", "pack", "--silent", f"katex@{KATEX}"], cwd=TOOLS, check=True)
    (folder / "fonts").mkdir(parents=True)
    wanted = r"package/(?:dist/)?(LICENSE|katex\.min\.(?:js|css)|fonts/[\w-]+\.woff2)"
    with tarfile.open(archive) as tar:
        for member in tar:
            if (match := re.fullmatch(wanted, member.name)) and (file := tar.extractfile(member)):
                (folder / match[1]).write_bytes(file.read())


def stage() -> list[site_api.Definition]:
    """Lay out the site's sources in _proc, and return the public definitions."""
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree("nbs", STAGE, ignore=shutil.ignore_patterns(".*", "nbdev.yml"))
    definitions = []
    for path in notebooks():
        notebook, page = read_nb(path), PurePosixPath(path.relative_to("nbs").as_posix())
        for cell in notebook.cells:  # On the site, the top-level pages stand beside the index.
            for name in (*TOP_PAGES, "LICENSE"):
                cell.source = cell.source.replace(f"../{name}", name)
        definitions += to_page(notebook, page)
        write_nb(notebook, STAGE / page)
    (STAGE / "api.md").write_text(site_api.index(definitions, pcfs_nb.__all__), encoding="utf-8")
    shutil.copy("LICENSE", STAGE)
    for name in TOP_PAGES:
        text = Path(name).read_text(encoding="utf-8")
        (STAGE / name).write_text(text.replace("](nbs/", "]("), encoding="utf-8")
    copy_katex(STAGE / "katex")
    return definitions


def add_to_search(definitions: list[site_api.Definition]) -> None:
    path = SITE / "search.json"
    records = [*site_api.search_records(definitions), *json.loads(path.read_bytes())]
    path.write_text(json.dumps(records), encoding="utf-8")


def main() -> None:
    quarto = find_quarto()
    definitions = stage()
    subprocess.run(
        [*quarto, "render", "--no-execute", "--log-level", "warning"], cwd=STAGE, check=True
    )
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(STAGE / SITE, SITE)
    add_to_search(definitions)
    for page in SITE.rglob("*.html"):
        page.write_text(mark_up(page.read_text(encoding="utf-8")), encoding="utf-8")
    print(f"Built {SITE}. To read it: python -m http.server --bind 127.0.0.1 --directory {SITE}")


if __name__ == "__main__":
    main()
