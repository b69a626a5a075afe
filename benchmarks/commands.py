"""What a command and a table of conditions cost, as ratios within one run.

    PCFS_DATA=FOLDER python benchmarks/commands.py [--earlier FOLDER]

Each is a fresh process, in turn with what it is compared with. `pcfs select` on the heart table is
timed whole, against importing pandas, scipy.stats and sklearn.linear_model. `pns_table` on Adult is
timed without its imports, and with --earlier against the package in another checkout. It writes
results/commands.csv, from which the page nbs/guide/performance.ipynb draws.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

TABLES = Path(os.environ["PCFS_DATA"], "tables")
PNS_TABLE = f"""
import time, pandas as pd
from pcfs_nb import pns_table
X = pd.read_csv({str(TABLES / "adult_train.csv")!r})
y, start = X.pop("income"), time.perf_counter()
pns_table(X, y, ["age >= 40", "`hours-per-week` > 40", "sex == Male"])
print(time.perf_counter() - start)
"""


def whole(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), capture_output=True, check=True)
    return time.perf_counter() - start


def reported(code: str, folder: str | None = None) -> float:
    """The seconds that `code` prints. Python finds the package in its working `folder` first."""
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, check=True)
    return float(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--earlier", metavar="FOLDER", help="a checkout to time pns_table against")
    earlier, pcfs, runs = parser.parse_args().earlier, Path(sys.executable).with_name("pcfs"), []
    for _ in range(9):
        imports = whole(sys.executable, "-c", "import pandas, scipy.stats, sklearn.linear_model")
        ours = whole(pcfs, "select", TABLES / "heart_disease_uci.csv", "-t", "num")
        runs.append(("pcfs select, heart", ours, imports))
    for _ in range(3):
        runs.append(
            ("pns_table, Adult", reported(PNS_TABLE), earlier and reported(PNS_TABLE, earlier))
        )
    table = pd.DataFrame(runs, columns=["work", "seconds", "reference"])
    table["ratio"] = table["seconds"] / table["reference"].astype(float)
    print(table.groupby("work")[["seconds", "ratio"]].agg(["median", "min", "max"]).round(2))
    table.to_csv(Path(__file__).parent / "results/commands.csv", index=False, float_format="%.3g")


if __name__ == "__main__":
    main()
