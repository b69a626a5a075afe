"""Run named studies from the command line, resumably, each into one results file."""

import argparse
import json
import os
import warnings
from collections.abc import Callable, Collection, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from pcfs_nb.core.errors import PCFSWarning

Job = dict[str, Any]
Study = tuple[Callable[..., Job | list[Job]], list[Job]]  # a job gives one row, or several
RESULTS = Path(__file__).parent / "results"


def grid(**levels: Any) -> Iterator[Job]:
    return (dict(zip(levels, values, strict=True)) for values in product(*levels.values()))


def run(name: str, study: Study) -> None:
    """Write results/NAME.csv, going on from NAME.part if an earlier run was stopped."""
    score, jobs = study
    part = RESULTS / f"{name}.part"
    lines = part.read_text().split("\n")[:-1] if part.exists() else []
    done = {json.dumps(job): result for job, result in map(json.loads, lines)}
    part.write_text("".join(line + "\n" for line in lines))  # without a half-written last line
    for job in tqdm([job for job in jobs if json.dumps(job) not in done], name, disable=None):
        done[json.dumps(job)] = result = score(**job)
        with part.open("a") as file:
            print(json.dumps([job, result], default=lambda each: each.item()), file=file)
    results = ((job, done[json.dumps(job)]) for job in jobs)
    rows = [
        job | row
        for job, found in results
        for row in (found if isinstance(found, list) else [found])
    ]
    pd.DataFrame(rows).to_csv(part.with_suffix(".csv"), index=False, float_format="%.4g")
    part.unlink()


def main(
    prefix: str, description: str, studies: dict[str, Study], real: Collection[str] = ()
) -> None:
    """Run the studies that the command line names, or all. Those in `real` need the real data."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"any of {', '.join(studies)}")
    chosen = parser.parse_args().studies or list(studies)
    if unknown := set(chosen) - set(studies):
        parser.error(f"unknown study {unknown.pop()!r}; choose from {', '.join(studies)}")
    if (needy := set(real) & set(chosen)) and not os.environ.get("PCFS_DATA"):
        parser.error(f"{needy.pop()} needs the real data: set PCFS_DATA to its folder")
    warnings.simplefilter("ignore", PCFSWarning)
    for name in chosen:
        run(f"{prefix}_{name}", studies[name])
