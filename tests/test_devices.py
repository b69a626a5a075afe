import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from second_device import DEVICE, second_device

from pcfs_nb import PCFS, PCFSClassifier, PCFSRegressor
from pcfs_nb.core._matrix import as_matrix
from pcfs_nb.core._tensors import resolve_device
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.model.problem import make_problem

pytestmark = pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")


def test_auto_never_picks_mps(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto").type == "cpu" and resolve_device("mps").type == "mps"


def test_auto_keeps_a_small_table_off_the_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert resolve_device("auto").type == "cuda"
    assert make_problem(np.eye(4), [0, 1, 0, 1]).x.device == "cpu"


def test_the_stand_in_refuses_to_mix_devices():
    with second_device(), pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2, device=DEVICE) + torch.ones(2)


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def device(request):
    """A device other than the CPU. The test fails if nothing was computed there."""
    if request.param == "stand-in":
        with second_device() as counts:
            yield "mps"
        assert counts["mm"] or counts["index_add_"]
    elif torch.cuda.is_available():
        before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        yield "cuda"
        assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
    else:
        yield "mps"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("workspace", [2**28, 2**14], ids=["whole", "in blocks"])
def test_a_matrix_takes_and_returns_numpy_on_any_device(device, form, workspace):
    rng = np.random.default_rng(0)
    table = form(rng.normal(size=(200, 4)) * (rng.random((200, 4)) < 0.5))
    weights, factors, square = rng.random(200), rng.normal(size=(200, 2)), rng.normal(size=(10, 10))

    def products(x):
        return [
            x.times(square[:4]),
            x.transposed_times(factors),
            x.gram(weights, np.ones(4)),
            x.outer_products(factors, np.ones(4)),
            np.vstack([forms for _, forms in x.quadratic_forms(square, np.ones(4))]),
            *x.moments(weights),
        ]

    expected, x = products(as_matrix(table, "cpu")), as_matrix(table, device, workspace)
    for ours, theirs in zip(products(x) + products(x.in_double()), expected * 2, strict=True):
        assert type(ours) is np.ndarray and ours.dtype == float
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("settings", [{}, {"balancing": "moments", "n_rounds": 1, "n_steps": 5}])
def test_a_second_device_selects_as_the_cpu_does(device, form, settings):
    sample = make_biased_sample("few", n_features=10, random_state=0)
    cpu, other = (
        PCFS(device=where, random_state=0, **settings).fit(form(sample.X), sample.y)
        for where in ("cpu", device)
    )
    assert np.array_equal(other.support_, cpu.support_)
    np.testing.assert_allclose(other.effects_, cpu.effects_, rtol=0.02)
    assert b"torch" not in pickle.dumps(other)


@pytest.mark.parametrize(
    "task",
    ["regression"]
    + [
        pytest.param(task, marks=pytest.mark.slow)
        for task in ("count", "classification", "ordinal")
    ],
)
def test_a_second_device_takes_every_kind_of_evidence(device, task):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 3))).add_prefix("c")
    X["kind"] = rng.choice(list("abc"), 1500)
    y = X.c0**2 + X.c1 * X.c2 + (X.kind == "a") + rng.normal(size=1500)
    y = y if task == "regression" else np.digitize(y, [0.5, 2])
    known = {
        "sample_weight": rng.uniform(1, 2, 1200),
        "groups": np.arange(1200) // 2,
        "environments": np.arange(1200) // 400,
        "population": X[1200:],
    }
    predictor = PCFSRegressor if task in ("regression", "count") else PCFSClassifier
    cpu, other = (
        predictor(task=task, device=where, random_state=0).fit(X[:1200], y[:1200], **known)
        for where in ("cpu", device)
    )
    pairs = [("c1", "c2")] + [("c0", "kind")] * (task == "count")  # These interact on a log scale.
    assert other.selector_.curves_ == ["c0"] and other.selector_.pairs_ == pairs
    predictions = (getattr(model, "predict_proba", model.predict)(X) for model in (other, cpu))
    np.testing.assert_allclose(*predictions, atol=0.05)


def test_a_fit_on_a_device_ignores_the_callers_autocast(device):
    x = as_matrix(np.full((10, 10), 1.001), device)
    with torch.autocast("cuda" if device == "cuda" else "cpu"):
        np.testing.assert_allclose(x.times(np.ones((10, 1))), 10.01, rtol=1e-5)


@pytest.mark.parametrize("mode", [lambda: torch.autocast("cpu"), lambda: torch.device("meta")])
def test_a_fit_ignores_the_callers_autocast_and_default_device(mode):
    X = np.random.default_rng(0).normal(size=(300, 3))
    rows = X[:, :2], X[:, 0] + X[:, 2] > 0
    with mode():
        inside = PCFS(device="cpu").fit(*rows)
    np.testing.assert_array_equal(inside.effects_, PCFS(device="cpu").fit(*rows).effects_)
