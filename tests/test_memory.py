"""Jobs that run at once may together use what one job alone may."""

from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from command import pcfs
from joblib import parallel_config

from pcfs_nb.cli import _main
from pcfs_nb.core import _resources
from pcfs_nb.core._resources import Share, _run, plan_workspace, run_jobs
from pcfs_nb.core.errors import MemoryBudgetError

plan = partial(plan_workspace, 10e6)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_share_the_budget_and_what_is_free(backend, monkeypatch):
    monkeypatch.setattr(_resources, "_free_memory", lambda: 80e6)  # as the parent measures it
    with parallel_config(backend=backend, n_jobs=2):
        assert run_jobs(plan, [None, "60MB", "1GB"]) == [15e6, 10e6, 15e6]
        with pytest.raises(MemoryBudgetError, match=r"15 MB is allowed for each of 2.*fewer jobs"):
            run_jobs(plan, ["30MB"] * 2)
    assert plan("60MB") == 25e6


def test_a_job_that_runs_alone_or_elsewhere_has_the_whole_budget():
    with parallel_config(backend="threading"):
        assert run_jobs(plan, ["60MB"], n_jobs=8) == [25e6]
    assert run_jobs(plan, ["60MB"] * 2) == [25e6] * 2
    assert _run(plan, "60MB", Share(8, 1e6, "another machine")) == 25e6


def test_the_jobs_of_a_job_divide_its_share():
    with parallel_config(backend="threading"):
        inner = partial(run_jobs, plan, n_jobs=2)
        assert run_jobs(inner, [["120MB"] * 2] * 2, n_jobs=2) == [[10e6] * 2] * 2


@pytest.mark.parametrize(
    ("limit", "usage"),
    [
        ("memory.max", "anon {}\nfile 900000000\nanon_thp 5\nshmem 10000000\n"),
        ("memory/memory.limit_in_bytes", "rss 5\nshmem 10000000\ntotal_rss {}\ntotal_cache 9\n"),
    ],
)
def test_a_containers_other_processes_count_against_its_limit(tmp_path, monkeypatch, limit, usage):
    (tmp_path / "memory").mkdir()
    (tmp_path / limit).write_text(f"{10**11}\n")
    (tmp_path / limit).with_name("memory.stat").write_text(usage.format(10**11 - 50_000_000))
    monkeypatch.setattr(_resources, "_CGROUP", tmp_path)
    assert plan(None) == 15e6


@pytest.mark.parametrize("limited", ["slurm", "slurm/job_1"])
def test_a_limit_on_the_own_control_group_or_a_parent_counts(tmp_path, monkeypatch, limited):
    (tmp_path / "slurm/job_1").mkdir(parents=True)
    (tmp_path / limited / "memory.max").write_text("1000000\n")
    read = Path.read_text
    own = {Path("/proc/self/cgroup"): "0::/slurm/job_1\n"}
    monkeypatch.setattr(Path, "read_text", lambda path: own.get(path) or read(path))
    monkeypatch.setattr(_resources, "_CGROUP", tmp_path)
    assert _resources._free_memory() <= 1_000_000


def test_a_full_gpu_ends_a_command_with_a_message(monkeypatch):
    monkeypatch.setattr(_main, "app", Mock(side_effect=torch.OutOfMemoryError("CUDA")))
    done = pcfs()
    assert done.code == 1 and "--device cpu" in done.err
