"""The occlusion trial on real dogs, for the page nbs/guide/dogs.ipynb.

    PCFS_DATA=FOLDER python benchmarks/dogs.py cnn 0 1 2
    PCFS_DATA=FOLDER python benchmarks/dogs.py map 0 1 2 [--networks FOLDER]
    PCFS_DATA=FOLDER python benchmarks/dogs.py resnet

FOLDER holds `animals/` and `dogs_other_source/`. Each run replaces its own rows in the
files dogs_*.csv. Networks are trained by the command that users run: afresh for `cnn`, so that the
times are those of a whole trial, and for `map` unless --networks holds them from an earlier run.
"""

import argparse
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from pcfs_nb import occlusion_map, occlusion_trial
from pcfs_nb.vision._protocol import TEST, recognised, split
from pcfs_nb.vision.cnn import load_cnn
from pcfs_nb.vision.images import ImageFolder
from pcfs_nb.vision.parts import read_parts
from pcfs_nb.vision.pretrained import load_pretrained
from pcfs_nb.vision.results import load_trial

RESULTS = Path(__file__).parent / "results"
FILLS = {"inpaint": "inpaint", "mean": "mean", "blur": "blur", "grey": 0.5}


def record(name, rows):
    path = RESULTS / f"dogs_{name}.csv"
    if path.exists():
        old = pd.read_csv(path)
        same = old["model"].isin(rows["model"]) & old["seed"].isin(rows["seed"])
        rows = pd.concat([old[~same], rows])
    RESULTS.mkdir(exist_ok=True)
    rows = rows.sort_values(["model", "seed"], kind="stable")
    rows.to_csv(path, index=False, float_format="%.4g")


def test_pictures(data, size):
    pictures = ImageFolder(data / "animals", size=size)
    return pictures.subset(split(pictures.labels == "dog") == TEST)


def measure(name, seed, model, target, dogs, data, fills, **figures):
    """Record the trial under each fill, and the share of other dogs that are recognised."""
    boxes = read_parts(data / "animals" / "parts.csv", dogs)
    tables = {
        fill: occlusion_trial(
            model, dogs, boxes, target=target, fill=FILLS[fill], random_state=seed
        ).to_frame()
        for fill in fills
    }
    parts = pd.concat(tables, names=["fill"]).reset_index()
    record(
        "parts", pd.concat([parts.assign(model=name, seed=seed)[["model", "seed"]], parts], axis=1)
    )
    others = ImageFolder(data / "dogs_other_source", size=dogs.size)
    figures |= {
        "test_dogs": len(dogs),
        "test_dogs_recognised": parts.loc[0, "p_intact"],
        "other_dogs": len(others),
        "other_dogs_recognised": recognised(model, others, target, "auto").mean(),
    }
    record("models", pd.DataFrame([{"model": name, "seed": seed, **figures}]))


def run_command(data, seed, out, *flags):
    command = [Path(sys.executable).with_name("pcfs"), "trial", data / "animals", "--target", "dog"]
    subprocess.run([*command, "--seed", str(seed), "--out", out, *flags], check=True)


def cnn(data, seed):
    with TemporaryDirectory() as out:
        start, before = time.perf_counter(), os.times()
        run_command(data, seed, out, "--parts", data / "animals" / "parts.csv")
        wall, after = time.perf_counter() - start, os.times()
        model = load_cnn(Path(out, "model.safetensors"))
        settings = load_trial(Path(out, "trial.json")).settings
    figures = {name: settings[name] for name in ("validation_accuracy", "test_accuracy")}
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    figures |= {"wall_seconds": wall, "cpu_seconds": cpu, "threads": torch.get_num_threads()}
    test = test_pictures(data, model.shape[1])
    dogs = test.subset(test.labels == "dog")
    measure("CNN", seed, model, [model.classes.index("dog")], dogs, data, FILLS, **figures)


def face_cells(data, dogs, result):
    """For each dog and cell, whether its centre is in the box around the nose, eyes and mouth."""
    parts = read_parts(data / "animals" / "parts.csv", dogs, padding=0)
    boxes = np.concatenate(list(parts.values()), axis=1)
    low, high = np.nanmin(boxes[..., :2], axis=1), np.nanmax(boxes[..., 2:], axis=1)
    across, down = (
        (low[:, [axis]] <= centres) & (centres < high[:, [axis]])
        for axis, edges in enumerate((result.column_edges, result.row_edges))
        for centres in [np.convolve(edges, [0.5, 0.5], "valid")]
    )
    return down[:, :, None] & across[:, None, :]


def against_faces(result, face):
    """How many of the covers that lose a dog lie on its face, and how many would by chance."""
    intact = result.intact.isin(result.target).to_numpy()
    lost = intact[:, None, None] & ~np.isin(result.covered, result.target)
    rng = np.random.default_rng(0)
    # Another dog's face is as central as this one's, so it controls for a liking for the middle.
    swapped = np.array([rng.permutation(face)[lost].mean() for _ in range(999)])
    return {
        "dogs_lost": lost.any((1, 2)).sum(),
        "losses": lost.sum(),
        "on_own_face": face[lost].mean(),
        "on_other_face": swapped.mean(),
        "random_cell_on_face": np.average(face.mean((1, 2)), weights=lost.sum((1, 2))),
        "swap_p_value": (1 + (swapped >= face[lost].mean()).sum()) / (1 + len(swapped)),
        "correlation": np.corrcoef(result.pns.ravel(), face.mean(0).ravel())[0, 1],
        "highest_pns": result.pns.max(),
        "cells_standing_out": result.stands_out.sum(),
    }


def maps(data, seed, networks):
    checkpoint = Path(networks, str(seed), "model.safetensors")
    if not checkpoint.exists() or len(load_cnn(checkpoint).history) < 24:
        run_command(data, seed, checkpoint.parent, "--grid", "2")
    model = load_cnn(checkpoint)
    test, target = test_pictures(data, model.shape[1]), [model.classes.index("dog")]
    dogs, rows, cells = test.subset(test.labels == "dog"), [], []
    accuracy = (recognised(model, test, target, "auto") == (test.labels == "dog")).mean()
    for grid, (name, fill) in product((4, 8), {"inpaint": "inpaint", "black": 0.0}.items()):
        result = occlusion_map(model, dogs, grid=grid, target=target, fill=fill)
        face = face_cells(data, dogs, result)
        run = {"model": "CNN", "seed": seed, "grid": grid, "fill": name}
        rows.append(run | {"test_accuracy": accuracy} | against_faces(result, face))
        table = result.to_frame().reset_index().assign(**run, face_share=face.mean(0).ravel())
        cells.append(table[[*run, "row", "column", "pns", "p_value", "face_share"]])
    record("maps", pd.DataFrame(rows))
    record("cells", pd.concat(cells))


def resnet(data, every):
    model = load_pretrained("microsoft/resnet-50")
    test = test_pictures(data, model.shape[1])
    dogs = test.subset(test.labels == "dog").subset(slice(None, None, every))
    measure("ResNet-50", 0, model, model.find_classes("dog"), dogs, data, ["inpaint"])
    # No small part decides "a dog", so the map asks of each dog whether it keeps its breed.
    with torch.no_grad():
        lost = []
        for k in range(len(dogs)):
            one = dogs.subset([k])
            breed = int(model(one[0][None]).argmax())
            result = occlusion_map(model, one, grid=4, target=breed, fill=0.5)
            lost.append(result.pns > 0)
    lost, face = np.array(lost), face_cells(data, dogs, result)
    cells = result.to_frame().reset_index()[["row", "column"]].assign(model="ResNet-50", seed=0)
    shares = {"pns": lost, "face_share": face, "lost_on_face": lost & face}
    record("breeds", cells.assign(**{name: v.mean(0).ravel() for name, v in shares.items()}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", choices=["cnn", "map", "resnet"])
    parser.add_argument("seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--every", type=int, default=4, help="try ResNet-50 on every Nth test dog")
    parser.add_argument("--networks", help="a folder that keeps the networks of `map`")
    arguments = parser.parse_args()
    if not os.environ.get("PCFS_DATA"):
        parser.error("set PCFS_DATA to the folder that holds animals/ and dogs_other_source/")
    folder = Path(os.environ["PCFS_DATA"])
    if arguments.model == "resnet":
        resnet(folder, arguments.every)
    elif arguments.model == "map":
        with TemporaryDirectory() as scratch:
            for each in arguments.seeds:
                maps(folder, each, arguments.networks or scratch)
    else:
        for each in arguments.seeds:
            cnn(folder, each)
