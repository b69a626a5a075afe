"""What a trial and a map cost beyond their forward passes, for nbs/guide/dogs.ipynb.

    python benchmarks/trial_cost.py [--device cuda]

A trial of three parts with placebos shows each picture to the model 7 times, and a map of 8 × 8
cells 65 times. Each is timed, statistics included, against as many bare passes over the same
batches. The two alternate, in both orders, so that a busy machine slows them alike. There are two
models at 96 × 96: the paper's small network, which is the hard case, and one with 64 channels
throughout, whose map has 3 × 3 cells.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from pcfs_nb import occlusion_map, occlusion_trial
from pcfs_nb.core._tensors import resolve_device
from pcfs_nb.core.errors import PCFSWarning
from pcfs_nb.vision.cnn import CNN

FACE = {
    "nose": [(39, 45, 57, 60)],
    "eyes": [(27, 30, 39, 40), (57, 30, 69, 40)],
    "mouth": [(33, 57, 63, 75)],
}


def wide_network():
    sizes = [(3, 64, 3, 2), *[(64, 64, 3, 1)] * 3]
    layers = [layer for size in sizes for layer in (nn.Conv2d(*size), nn.ReLU())]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 2))


def measure(model, device, n_pictures, grid, repeats):
    """Time a map of `grid` cells a side, or a trial if that is None."""
    passes = 1 + grid**2 if grid else 1 + 2 * len(FACE)
    rng = np.random.default_rng(0)
    images = torch.from_numpy(rng.random((n_pictures, 3, 96, 96), np.float32))
    shifts = np.tile(rng.uniform(-15, 15, (n_pictures, 1, 2)), 2)
    boxes = {part: np.array(corners) + shifts for part, corners in FACE.items()}
    model = model.to(device).eval()
    # CPU time leaves out what other processes take; it cannot see a GPU's work.
    clock = time.process_time if device.type == "cpu" else time.perf_counter

    @torch.no_grad()
    def bare(fill):
        batches = (batch.to(device) for batch in images.split(32))
        torch.cat([model(batch) for batch in batches for _ in range(passes)]).cpu()

    def trial(fill):
        options = {"target": [0, 1], "fill": fill, "device": device}
        if grid:
            result = occlusion_map(model, images, grid, **options)
            return result.pn, result.ps, result.pns, result.interval(), result.stands_out
        return occlusion_trial(model, images, boxes, **options).to_frame()

    rows = []
    for repeat in range(repeats + 1):  # the first only warms up
        for fill in (0.0, "mean", "blur", "inpaint"):
            row = {"fill": fill or "constant", "repeat": repeat}
            for work in (bare, trial) if repeat % 2 else (trial, bare):
                start = clock()
                work(fill)
                row[f"{work.__name__}_seconds"] = clock() - start
            rows.append(row)
    table = pd.DataFrame(rows).query("repeat > 0")
    return table.assign(ratio=table["trial_seconds"] / table["bare_seconds"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--pictures", type=int, default=192)
    parser.add_argument("--repeats", type=int, default=6)
    arguments = parser.parse_args()
    where = resolve_device(arguments.device)
    small = CNN([0, 1], (3, 96, 96), random_state=0)
    cases = {
        ("trial", "small"): (small, arguments.pictures, None),
        ("trial", "wide"): (wide_network(), 32, None),
        ("map", "small"): (small, 32, 8),
        ("map", "wide"): (wide_network(), 32, 3),
    }
    warnings.simplefilter("ignore", PCFSWarning)  # the models are untrained, and the maps blank
    times = pd.concat(
        measure(model, where, n_pictures, grid, arguments.repeats).assign(job=job, model=name)
        for (job, name), (model, n_pictures, grid) in cases.items()
    )
    path = Path(__file__).parent / "results" / f"trial_cost_{where.type}.csv"
    path.parent.mkdir(exist_ok=True)
    times.assign(threads=torch.get_num_threads()).to_csv(path, index=False, float_format="%.4g")
    ratios = times.groupby(["job", "model", "fill"], sort=False)["ratio"]
    print(ratios.agg(["min", "median", "max"]).round(3))
