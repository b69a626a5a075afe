"""A fit leaves the process as it found it, also when fits overlap on threads."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from threadpoolctl import threadpool_info

from pcfs_nb import PCFS
from pcfs_nb.bias.findings import Findings


def state():
    blas = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
    return blas, torch.get_num_threads(), torch.get_default_dtype()


def fit(started, may_end):
    def waiting_check(problem):
        started.set()
        assert may_end.wait(60) and torch.get_num_threads() == 1
        return Findings("a check")

    X = np.random.default_rng(0).normal(size=(300, 3))
    PCFS(screen=waiting_check).fit(X, X[:, 0] + X[::-1, 1])
    return torch.get_num_threads()


def overlap(endings):
    before, jobs = state(), []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            started, may_end = threading.Event(), threading.Event()
            jobs.append((pool.submit(fit, started, may_end), may_end))
            assert started.wait(60)
        for job, may_end in (jobs[k] for k in endings):
            may_end.set()
            assert job.result() == 2
        assert state() == before


def test_fits_that_overlap_leave_the_process_as_it_was():
    """In a new process, since the tests' own has one thread, and may have set limits already."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "2")
    done = subprocess.run([sys.executable, __file__], env=os.environ | threads, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


if __name__ == "__main__":
    torch.set_num_threads(2)
    torch.set_default_dtype(torch.float64)
    overlap([0, 1])
    overlap([1, 0])
