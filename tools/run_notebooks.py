"""Run every notebook: the modules' with `nbdev_test`, and the reader's pages against their outputs.

It fails unless every one ran, since `nbdev_test` on its own passes when it finds none.
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from check_outputs import check_page

PAGES = r"index\.ipynb|tutorials|guide"


def notebooks(folder: Path = Path("nbs")) -> list[Path]:
    """Every notebook in `folder`, but for Jupyter's checkpoints."""
    return sorted(p for p in folder.rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts)


def run_modules(count: int, n_workers: int, flags: str) -> None:
    command = [Path(sys.executable).with_name("nbdev_test"), "--timing", "--flags", flags]
    command += ["--n_workers", str(n_workers)]
    command += ["--skip_folder_re", f"^[_.]|^({PAGES})$", "--skip_file_re", f"^[_.]|^({PAGES})$"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    timings = re.findall(r"^.+\.ipynb: \d+ secs$", done.stdout, re.MULTILINE)
    if done.returncode:
        print(done.stdout)
        sys.exit(done.returncode)
    if not timings or len(timings) != count:
        sys.exit(f"nbdev_test ran {len(timings)} of the {count} notebooks in nbs/.")
    print(f"{len(timings)} notebooks passed. The slowest:", *timings[:5], sep="\n  ")


def run_pages(pages: list[Path], n_workers: int, flags: str) -> None:
    """Each in a process of its own, so that none inherits another's display options."""
    with ProcessPoolExecutor(n_workers, max_tasks_per_child=1) as pool:
        found = pool.map(partial(check_page, flags=flags.split()), pages)
        if faults := [fault for of_page in found for fault in of_page]:
            sys.exit("\n\n".join(faults))
    print(f"{len(pages)} pages passed, and print what they show.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n_workers", type=int, default=2)
    parser.add_argument("--flags", default="", help="slow also runs the cells that are marked so")
    options, every = vars(parser.parse_args()), notebooks()
    pages = [path for path in every if re.fullmatch(PAGES, path.parts[1])]
    run_modules(len(every) - len(pages), **options)
    run_pages(pages, **options)


if __name__ == "__main__":
    main()
