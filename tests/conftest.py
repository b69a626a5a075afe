import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets."""
    if not os.environ.get("PCFS_DATA"):
        pytest.skip("needs the real data sets: set PCFS_DATA to their folder")
    return Path(os.environ["PCFS_DATA"])


def pytest_collection_finish():
    gc.freeze()  # The collector need not go through torch and pandas again and again.
    gc.set_threshold(50_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
            pytest.skip("needs a CUDA or MPS device, and this machine has neither")
