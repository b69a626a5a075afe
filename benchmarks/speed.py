"""Time, peak memory and selection quality of PCFS and its peers, side by side in one run.

    PCFS_DATA=FOLDER python benchmarks/speed.py [--device cuda] [--only WORK ...] [--seeds N]

Each method and workload gets a fresh process, which warms up on a small table first. A full run
writes results/speed_DEVICE.csv. The page nbs/guide/performance.ipynb draws from it.
"""

import argparse
import os
import platform
import re
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import peers
import psutil
import torch
from scipy import sparse

from pcfs_nb import PCFS
from pcfs_nb.data.benchmarks import load_amazon_review
from pcfs_nb.data.synthetic import make_biased_sample

Table = tuple[Any, np.ndarray, np.ndarray | None, np.ndarray | None]  # X, y, causes, biased


def many(n: int, p: int, seed: int) -> Table:
    sample = make_biased_sample("many", n_samples=n, n_features=p, random_state=seed)
    return sample.X, sample.y, sample.causes, sample.biased


def thin(density: float, seed: int) -> Table:
    """5000 × 10,000: 20 common words that cause the label, 2 tied to it, and rare noise."""
    rng = np.random.default_rng(seed)
    causes = rng.random((5000, 20)) < 0.2
    y = causes @ np.resize([2, -2], 20) + rng.logistic(size=5000) > 0
    tied = y[:, None] == (rng.random((5000, 2)) < 0.85)
    noise = sparse.random_array((5000, 9978), density=density, rng=rng) > 0
    X = sparse.hstack(
        [sparse.csr_array(np.c_[causes, tied]), noise], format="csr", dtype=np.float32
    )
    column = np.arange(10_000)
    return X, y, column < 20, np.isin(column, [20, 21])


def classes(k: int, seed: int) -> Table:
    """10,000 × 40, of which ten columns cause the class."""
    rng = np.random.default_rng(seed)
    X, column = rng.normal(size=(10_000, 40)), np.arange(40)
    scores = X[:, :10] @ rng.normal(0, 0.5, (10, k)) + rng.gumbel(size=(10_000, k))
    return X, np.char.add("class ", scores.argmax(1).astype(str)), column < 10, None


def books(seed: int) -> Table:
    return *load_amazon_review("books"), None, None


WORK: dict[str, Callable[[int], Table]] = {
    "2000 x 40": partial(many, 2000, 40),
    "2000 x 400": partial(many, 2000, 400),
    "2000 x 4000": partial(many, 2000, 4000),
    "20,000 x 40": partial(many, 20_000, 40),
    "200,000 x 40": partial(many, 200_000, 40),
    "200,000 x 100": partial(many, 200_000, 100),
    "10,000 x 100": partial(many, 10_000, 100),
    "1,000,000 x 100": partial(many, 1_000_000, 100),
    "sparse, 1%": partial(thin, 0.01),
    "sparse, 4%": partial(thin, 0.04),
    "5 classes": partial(classes, 5),
    "50 classes": partial(classes, 50),
    "Amazon books": books,
}
PEERS = {
    "lasso": peers.lasso,
    "skglm": peers.skglm,
    "glum": peers.glum,
    "Boruta": peers.boruta,
    "transcription": peers.transcription,
}
# A small fit's time varies twofold from table to table, so a median of three would be luck.
SMALL, SMALL_SEEDS = "2000 x 40", 15
SLOW_PEERS = {"Boruta": 3, "transcription": 1}  # the most seeds that each gets


# What else a fit is told.
EVIDENCE: dict[str, Callable[[Any], dict[str, Any]]] = {
    "PCFS": lambda X: {},
    "PCFS, earlier": lambda X: {},
    "PCFS, 50 environments": lambda X: {"environments": np.arange(len(X)) % 50},
}


def pcfs(X: Any, y: np.ndarray, seed: int, device: str, method: str) -> np.ndarray:
    selector = PCFS(device=device, random_state=seed).fit(X, y, **EVIDENCE[method](X))
    assert selector.sample_weight_.shape == y.shape
    return selector.support_


def timed(function: Callable[[], np.ndarray]) -> tuple[np.ndarray, float, float]:
    """The result, the seconds taken, and the peak growth of resident memory in MB."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    result = function()
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    return result, seconds, (max(seen) - seen[0]) / 1e6


def measure(method: str, device: str, table: Table, seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore")
    select = PEERS.get(method) or partial(pcfs, device=device, method=method)
    if method not in SLOW_PEERS:  # which run too long for loading to matter
        select(*many(300, 10, 0)[:2], 0)
    X, y, causes, biased = table
    kept, seconds, megabytes = timed(lambda: select(X, y, seed))
    found = {"seconds": seconds, "peak_mb": megabytes, "n_kept": kept.sum()}
    if causes is not None:
        found["causes_kept"] = kept[causes].mean()
    if biased is not None:
        found["biased_kept"] = kept[biased].mean()
    return found


def hardware(device: torch.device) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    gpu = f", {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ""
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores{gpu}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", help="a GPU is also compared with the CPU")
    parser.add_argument(
        "--only", nargs="+", choices=WORK, metavar="WORK", help=" | ".join(WORK).replace("%", "%%")
    )
    parser.add_argument("--seeds", type=int, help=f"3, but {SMALL_SEEDS} for {SMALL}")
    parser.add_argument("--no-peers", action="store_true", help="time PCFS alone")
    parser.add_argument(
        "--earlier", metavar="FOLDER", help="also time the package in this checkout"
    )
    options = parser.parse_args()
    device, rows = torch.device(options.device), []
    for work in options.only or WORK:
        if work == "Amazon books" and not os.environ.get("PCFS_DATA"):
            print("Skipping Amazon books: set PCFS_DATA to the folder of real data.")
            continue
        for seed in range(options.seeds or (SMALL_SEEDS if work == SMALL else 3)):
            table = WORK[work](seed)
            runs = [("PCFS", where) for where in sorted({"cpu", str(device)})]
            if work == "1,000,000 x 100":
                runs += [(method, "cpu") for method in list(EVIDENCE)[2:]]
            if work in (SMALL, "1,000,000 x 100") and options.earlier:
                runs += [("PCFS, earlier", "cpu")]
            if work == SMALL and not options.no_peers:
                runs += [(peer, "cpu") for peer in PEERS if seed < SLOW_PEERS.get(peer, np.inf)]
            if work == "200,000 x 100" and not options.no_peers:
                runs += [("glum", "cpu")]
            for method, where in runs:
                # A new process takes this one's path, and so finds the package that comes first.
                path = [options.earlier] * (method == "PCFS, earlier") + sys.path
                with (
                    patch.object(sys, "path", path),
                    ProcessPoolExecutor(1, get_context("spawn")) as pool,
                ):
                    found = pool.submit(measure, method, where, table, seed).result()
                rows.append({"work": work, "method": method, "device": where, "seed": seed} | found)
                print(f"{work}, {method} on {where}: {found['seconds']:.2f} s", flush=True)
    results = pd.DataFrame(rows).assign(hardware=hardware(device))
    groups = results.drop(columns=["seed", "hardware"]).groupby(
        ["work", "method", "device"], sort=False
    )
    print(groups.median().round(2).to_string())
    if not (options.only or options.no_peers):
        file = Path(__file__).parent / "results" / f"speed_{device.type}.csv"
        results.to_csv(file, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
