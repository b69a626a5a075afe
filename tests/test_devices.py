import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from second_device import DEVICE, second_device

from pcfs_nb import PCFS, PCFSRegressor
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


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("settings", [{}, {"balancing": "moments", "n_rounds": 1, "n_steps": 5}])
def test_a_second_device_selects_as_the_cpu_does(form, settings):
    sample = make_biased_sample("few", n_features=10, random_state=0)
    cpu = PCFS(random_state=0, **settings).fit(form(sample.X), sample.y)
    with second_device() as counts:
        other = PCFS(device="mps", random_state=0, **settings).fit(form(sample.X), sample.y)
    assert counts["mm"] > 10 and np.array_equal(other.support_, cpu.support_)
    np.testing.assert_allclose(other.effects_, cpu.effects_, rtol=0.02)
    assert b"torch" not in pickle.dumps(other)


@pytest.mark.slow
def test_a_second_device_takes_every_kind_of_evidence():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 3))).add_prefix("c")
    X["kind"] = rng.choice(list("abc"), 900)
    y = X.c0**2 + X.c1 * X.c2 + (X.kind == "a") + rng.normal(size=900)
    known = {
        "sample_weight": rng.uniform(1, 2, 600),
        "groups": np.arange(600) // 2,
        "environments": np.arange(600) // 200,
        "population": X[600:],
    }
    cpu = PCFSRegressor(random_state=0).fit(X[:600], y[:600], **known)
    with second_device():
        other = PCFSRegressor(device="mps", random_state=0).fit(X[:600], y[:600], **known)
    assert other.selector_.curves_ == ["c0"] and other.selector_.pairs_ == [("c1", "c2")]
    np.testing.assert_allclose(other.predict(X), cpu.predict(X), atol=0.05)


@pytest.mark.parametrize("mode", [lambda: torch.autocast("cpu"), lambda: torch.device("meta")])
def test_a_fit_ignores_the_callers_autocast_and_default_device(mode):
    X = np.random.default_rng(0).normal(size=(300, 3))
    rows = X[:, :2], X[:, 0] + X[:, 2] > 0
    with mode():
        inside = PCFS(device="cpu").fit(*rows)
    np.testing.assert_array_equal(inside.effects_, PCFS(device="cpu").fit(*rows).effects_)
