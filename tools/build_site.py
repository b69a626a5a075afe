"""Run `nbdev_docs` afresh. If there is no Quarto but micromamba is here, it fetches one."""

import shutil
import subprocess
import sys
from pathlib import Path

QUARTO = "1.9.38"


def with_quarto() -> list[str | Path]:
    """What goes before a command that needs Quarto on its PATH."""
    if shutil.which("quarto"):
        return []
    prefix = Path(__file__).resolve().parents[1] / ".tools/quarto"
    if not shutil.which("micromamba") or " " in str(prefix):  # conda's Quarto breaks on a space
        sys.exit("Quarto is missing. Install it (https://quarto.org/docs/get-started/) and retry.")
    if not (prefix / "bin/quarto").exists():
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, f"quarto={QUARTO}"], check=True)
    return ["micromamba", "run", "-p", prefix]


if __name__ == "__main__":
    shutil.rmtree("_proc", ignore_errors=True)  # It keeps the pages of deleted notebooks.
    subprocess.run([*with_quarto(), "nbdev_docs", "--n_workers", "0"], check=True)
    print("Built _docs. To read it: python -m http.server --bind 127.0.0.1 --directory _docs")
