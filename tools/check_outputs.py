"""Run the pages that a reader copies from, and fail if one prints something else than it shows."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import chdir
from decimal import Decimal
from pathlib import Path
from typing import Any

from execnb.nbio import read_nb
from execnb.shell import CaptureShell

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"


def shown(outputs: list[dict[str, Any]]) -> str:
    """The words and numbers of a cell's outputs, without its figures and its warnings."""
    texts = []
    for output in outputs:
        data = {kind: "".join(lines) for kind, lines in output.get("data", {}).items()}
        if output.get("name") == "stdout":
            texts.append("".join(output["text"]))
        elif "text/html" in data:
            texts.append(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", data["text/html"]))
        elif "image/png" not in data:
            texts.append(data.get("text/markdown", data.get("text/plain", "")))
    lines = (" ".join(line.split()) for line in "\n".join(texts).splitlines())
    return "\n".join(filter(None, lines))


def _is_near(first: str, second: str) -> bool:
    """Another processor may round otherwise: by two in the last digit, or by a twentieth."""
    stored, fresh = Decimal(first), Decimal(second)
    last_digit = Decimal(1).scaleb(stored.as_tuple().exponent)
    return abs(stored - fresh) <= max(2 * last_digit, abs(stored) / 20)


def agree(stored: str, fresh: str) -> bool:
    words = [re.sub(_NUMBER, " 0 ", text).split() for text in (stored, fresh)]
    numbers = (re.findall(_NUMBER, text) for text in (stored, fresh))
    return words[0] == words[1] and all(map(_is_near, *numbers))


def _faults(path: Path, flags: Collection[str]) -> Iterator[str]:
    shell = CaptureShell(path)
    for cell in read_nb(path).cells:
        options = dict(re.findall(r"(?m)^#\| *([\w-]+):? *(.*)$", cell.source))
        is_skipped = options.get("eval") == "false" or ("slow" in options and "slow" not in flags)
        if cell.cell_type != "code" or is_skipped:
            continue
        stored = shown(cell.outputs)
        # After a closing semicolon, execnb drops even what was printed.
        fresh = shown(shell.run(re.sub(r";\s*\Z", "\npass", cell.source)))
        if shell.exc:
            yield f"failed: {shell.exc!r} in\n{cell.source}"
            return
        if re.search(r"\d+ rows [x×] \d+ columns", fresh):
            yield f"prints only part of a table. Show less of it, or use to_string():\n{fresh}"
        elif "hide" not in options and not agree(stored, fresh):
            lines = difflib.unified_diff(stored.splitlines(), fresh.splitlines(), lineterm="", n=0)
            yield "\n".join(["has a stale output. Run it and save it:", *list(lines)[2:]])


def check_page(path: Path, flags: Collection[str] = ()) -> list[str]:
    os.environ["IN_TEST"] = "1"
    with chdir(path.parent):
        return [f"{path} {fault}" for fault in _faults(Path(path.name).resolve(), flags)]
