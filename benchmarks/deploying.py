"""What `pcfs predict` and a report cost, each run in a fresh process. It needs Linux.

    PCFS_DATA=FOLDER python benchmarks/deploying.py [predict] [report]

It writes results/deploying_STUDY.csv, for the guides on deploying and on speed.
"""

import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import planted
from runner import Job, Study, grid, main

from pcfs_nb import PCFSClassifier

COMMAND = """
from pcfs_nb.cli._main import main
try:
    main()
finally:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@cache
def fitted() -> PCFSClassifier:
    X, y, *_ = planted.real("adult")
    return PCFSClassifier(random_state=0).fit(X[:10_000], y[:10_000])


def run(*arguments: object) -> tuple[float, str]:
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", *map(str, arguments)], text=True)
    return time.perf_counter() - start, printed


def score_predict(rows: int, seed: int) -> Job:
    with TemporaryDirectory() as folder:
        model, new = fitted().save(Path(folder, "model.json")), Path(folder, "new.csv")
        planted.real("adult")[0].sample(rows, replace=True, random_state=seed).to_csv(
            new, index=False
        )
        seconds, peak = run(COMMAND, "predict", model, new, "--quiet", "--out", f"{folder}/out.csv")
    return {"times_import_pandas": seconds / run("import pandas")[0], "peak_mb": int(peak) / 1000}


def score_report(seed: int) -> Job:
    with TemporaryDirectory() as folder:
        (X, y, *_), file = planted.real("adult"), Path(folder, "adult.csv")
        X.assign(label=y).to_csv(file, index=False)
        select = COMMAND, "select", file, "--target", "label", "--seed", seed, "--quiet"
        plain, reported = (
            run(*select)[0],
            run(*select, "--report", page := Path(folder, "a.html"))[0],
        )
        assert "skipped" not in page.read_text(encoding="utf-8")
    return {"rows": len(X), "times_select": reported / plain}


STUDIES: dict[str, Study] = {
    "predict": (
        score_predict,
        [*grid(rows=[1000], seed=range(15)), *grid(rows=[10**6], seed=range(3))],
    ),
    "report": (score_report, list(grid(seed=range(3)))),
}

if __name__ == "__main__":
    main("deploying", __doc__, STUDIES, real=STUDIES)
