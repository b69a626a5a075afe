import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from pcfs_nb import PCFS
from pcfs_nb.core._resources import run_jobs
from pcfs_nb.core.errors import InputError
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.selection.stability import stability_selection


@pytest.fixture(scope="module")
def table():
    sample = make_biased_sample("few", n_samples=1200, n_features=10, shuffle=False, random_state=0)
    order = np.argsort(sample.y, kind="stable")  # so that the row number predicts the label
    return pd.DataFrame(sample.X[order]).add_prefix("c").assign(row=range(1200)), sample.y[order]


def resample(table, **options):
    return stability_selection(PCFS(n_rounds=1), *table, n_resamples=4, random_state=0, **options)


def test_frequencies_and_intervals(table):
    result = resample(table)
    assert result.frequency[["c0", "c1", "c2", "c8", "c9", "row"]].tolist() == [1, 1, 1, 0, 0, 0]
    assert result.effect_lower["c1"] < result.effect["c1"] < result.effect_upper["c1"] < 0
    assert table[0]["row"].tolist() == list(range(1200))


@pytest.mark.slow
def test_dask_cluster_gives_the_serial_result_on_one_thread_a_job(table):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")

    def threads(_):
        import os

        import torch
        from threadpoolctl import threadpool_info

        from pcfs_nb.core._tensors import plain_torch

        with plain_torch():  # as a fit does, which loads torch only when it needs it
            pools = threadpool_info()
            return os.getpid(), torch.get_num_threads(), max(p["num_threads"] for p in pools)

    greedy = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "2")
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": greedy}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
        parallel_config(backend="dask"),
    ):
        spread = resample(table, n_jobs=-1)
        pids, *counts = zip(*run_jobs(threads, range(4), n_jobs=-1), strict=True)
        workers = set(client.run(lambda: __import__("os").getpid()).values())
    assert len(workers) == 2 and set(pids) <= workers and np.all(np.equal(counts, 1))
    pd.testing.assert_frame_equal(spread, resample(table), check_exact=True)


def test_bad_arguments_are_named(table):
    with pytest.raises(InputError, match="2 or more resamples"):
        stability_selection(PCFS(), *table, n_resamples=1)
    with pytest.raises(InputError, match="Pass a PCFS"):
        stability_selection("PCFS", *table)
