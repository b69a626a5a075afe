"""What Quarto runs in _proc before and after it renders, for each of nbdev's commands."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from tools import generate, site_api
from tools.site_html import mark_up

ROOT, SITE, KATEX = Path.cwd().parent, Path("_docs"), "0.16.22"


def copy_katex(folder: Path) -> None:
    """Put KaTeX in the site, so that its maths needs no network."""
    archive = ROOT / ".tools" / f"katex-{KATEX}.tgz"
    if not archive.exists():
        if not (npm := shutil.which("npm")):
            sys.exit("npm is missing, and is needed to fetch KaTeX. Install Node.js and retry.")
        archive.parent.mkdir(exist_ok=True)
        subprocess.run([npm, "pack", "--silent", f"katex@{KATEX}"], cwd=archive.parent, check=True)
    (folder / "fonts").mkdir(parents=True)
    wanted = r"package/(?:dist/)?(LICENSE|katex\.min\.(?:js|css)|fonts/[\w-]+\.woff2)"
    with tarfile.open(archive) as tar:
        for member in tar:
            if (match := re.fullmatch(wanted, member.name)) and (file := tar.extractfile(member)):
                (folder / match[1]).write_bytes(file.read())


def before() -> None:
    """Write the pages that are no notebooks. Only a change is written, or a preview loops."""
    pages = {"api.md": site_api.index(site_api.definitions(ROOT), site_api.top_level(ROOT))}
    for name in ("CHANGELOG.md", "CONTRIBUTING.md", "LICENSE"):
        pages[name] = (ROOT / name).read_text(encoding="utf-8").replace("](nbs/", "](")
    for name, text in pages.items():
        if not Path(name).exists() or Path(name).read_text(encoding="utf-8") != text:
            Path(name).write_text(text, encoding="utf-8")
    whole = os.environ.get("QUARTO_PROJECT_RENDER_ALL") or os.environ.get("QUARTO_PREVIEW")
    if whole and not Path("katex").exists():
        copy_katex(Path("katex"))


def _topics() -> Iterator[dict[str, str]]:
    """Search records for words that many pages use, and one defines."""
    topics = {"install": ("index.html", "install", "How to install the library and the command.")}
    page = Path("guide/verdicts.ipynb")
    cells = json.loads((ROOT / "nbs" / page).read_bytes())["cells"] if page.exists() else []
    text = "".join(line for cell in cells for line in cell["source"])
    for verdict, meaning in re.findall(r"(?m)^\| `(\w+)` \| (?:yes|no) \| (.*?) \|", text):
        plain = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", meaning)
        topics[verdict] = "guide/verdicts.html", "", f"A verdict. {plain}"
    for word, (address, anchor, summary) in topics.items():
        href = f"{address}?name={word}#{anchor}"
        yield {"objectID": href, "href": href, "text": summary, "title": word, "section": word}


def _search_without_code() -> None:
    path, code = SITE / "search.json", dict[str, list[str]]()
    records = [each for each in json.loads(path.read_bytes()) if "?name=" not in each["href"]]
    for record in records:
        if (page := record["href"].partition("#")[0]) not in code:
            source = (SITE / page).read_text(encoding="utf-8")
            blocks = re.findall(r"(?s)<pre\b.*?</pre>|<summary>.*?</summary>", source)
            texts = (html.unescape(re.sub("<[^>]*>", "", block)).strip() for block in blocks)
            code[page] = sorted(texts, key=len, reverse=True)
        text = html.unescape(record["text"])
        for block in code[page]:
            text = text.replace(block, "")
        record["text"] = html.escape(text, quote=False)
    names = site_api.search_records(site_api.definitions(ROOT), site_api.top_level(ROOT))
    internal = site_api.internal_search_records(site_api.definitions(ROOT, internal=True))
    path.write_text(json.dumps([*names, *_topics(), *records, *internal]), encoding="utf-8")


def after() -> None:
    written = list(map(Path, os.environ["QUARTO_PROJECT_OUTPUT_FILES"].splitlines()))
    if any(path.name == "README.md" for path in written):  # Quarto's links only work on the site.
        with chdir(ROOT):
            files = generate.readme()
        shutil.rmtree(SITE / generate.FIGURES, ignore_errors=True)
        for path, content in files.items():
            (SITE / path).parent.mkdir(exist_ok=True)
            (SITE / path).write_bytes(content)
        return
    for page in (path for path in written if path.suffix == ".html"):
        page.write_text(mark_up(page.read_text(encoding="utf-8")), encoding="utf-8")
    _search_without_code()


if __name__ == "__main__":
    {"before": before, "after": after}[sys.argv[1]]()
