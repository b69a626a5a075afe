import importlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from joblib import parallel_config
from sklearn.feature_selection import SelectKBest

from pcfs_nb.core.errors import InputError
from pcfs_nb.experiments import _runner, _transfer_study
from pcfs_nb.experiments._runner import Job, Results, fingerprint, remember, run_fits
from pcfs_nb.experiments.studies import reproduce

RESULTS = Path(__file__).parents[1] / "nbs" / "experiments" / "results"
X, y = np.arange(40).reshape(10, 4) % 7, np.arange(10) % 2
PLUGIN = """
from sklearn.base import BaseEstimator

calls, interrupt_at = [], None

class First(BaseEstimator):
    def __init__(self, k=1, random_state=None):
        self.k, self.random_state = k, random_state

    def fit(self, X, y):
        if self.k == interrupt_at:
            raise KeyboardInterrupt
        calls.append((self.k, self.random_state))
        return self

    def get_support(self):
        return list(range(self.k))

def score(selected):
    return [{"total": sum(selected)}]
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """A researcher's own module, whose selector records each fit."""
    (tmp_path / "plugin.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("plugin")
    del sys.modules["plugin"]


def run(plugin, folder, sizes=(1,), seed=0, X=X, y=y):
    fits = [Job({"k": k}, plugin.First(k), seed, X, y, plugin.score) for k in sizes]
    return run_fits(fits, cache=folder / "cache")


def test_an_interrupted_run_resumes_where_it_stopped(plugin, tmp_path):
    plugin.interrupt_at = 3
    with pytest.raises(KeyboardInterrupt):
        run(plugin, tmp_path, sizes=[1, 2, 3, 4])
    plugin.interrupt_at = None
    assert list(run(plugin, tmp_path, sizes=[1, 2, 3, 4]).scores.total) == [0, 1, 3, 6]
    assert plugin.calls == [(1, 0), (2, 0), (3, 0), (4, 0)]


@pytest.mark.parametrize(
    "change",
    [{"sizes": [2]}, {"seed": 1}, {"X": X + 1}, {"y": 1 - y}],
    ids=["setting", "seed", "X", "y"],
)
def test_other_settings_seeds_or_data_are_fitted_afresh(plugin, tmp_path, change):
    run(plugin, tmp_path)
    run(plugin, tmp_path, **change)
    assert len(plugin.calls) == 2


def test_edited_code_is_fitted_afresh(plugin, tmp_path):
    assert run(plugin, tmp_path).fits.n_selected[0] == 1
    (tmp_path / "plugin.py").write_text(PLUGIN.replace("range(self.k)", "range(self.k + 1)"))
    assert run(importlib.reload(plugin), tmp_path).fits.n_selected[0] == 2


def test_a_damaged_saved_fit_is_made_again(plugin, tmp_path):
    expected = run(plugin, tmp_path).scores
    for path in (tmp_path / "cache").iterdir():
        path.write_text('{"format_ver')
    assert run(plugin, tmp_path).scores.equals(expected) and len(plugin.calls) == 2


def test_a_saved_fit_of_format_1_opens_and_a_later_format_is_ignored(tmp_path):
    arguments = SelectKBest(k=1), X, y
    path = tmp_path / f"{fingerprint(_runner._select, arguments)}.json"
    shutil.copy(Path(__file__).parent / "formats" / "study_cache_v1.json", path)
    assert remember(tmp_path, _runner._select, *arguments)["selected"] == [0, 2, 3]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    assert len(remember(tmp_path, _runner._select, *arguments)["selected"]) == 1


@pytest.mark.parametrize("answer", [[True, False], [0.5], [4], [-1], None, [[0]]], ids=str)
def test_a_wrong_answer_names_the_fit(answer):
    with pytest.raises(InputError, match="boolean mask of length 4") as raised:
        run_fits([Job({"method": "mine"}, lambda X, y: answer, 0, X, y, list)])
    assert "mine" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("amazn", {}, "Choose from synthetic, amazon"),
        ("synthetic", {"only": ["lassoo"]}, "Unknown method 'lassoo'"),
        ("synthetic", {"only": []}, "no method to run"),
        ("synthetic", {"extra_methods": {"lasso": SelectKBest()}}, "another name"),
        ("synthetic", {"extra_methods": {"mine": SelectKBest}}, "must be a scikit-learn selector"),
        ("synthetic", {"n_jobs": 0}, "0 jobs"),
        ("synthetic", {"out": __file__}, "as a folder"),
        ("ablations", {"only": ["lasso"]}, "vary PCFS alone"),
    ],
)
def test_a_bad_request_is_refused_before_any_fit(study, options, message):
    with pytest.raises(InputError, match=message):
        reproduce(study, quick=True, **options)


def test_an_own_method_sees_only_the_source_and_joins_every_table(monkeypatch):
    rng = np.random.default_rng(0)
    domains = {name: rng.integers(2, size=(40 + i, 6)) for i, name in enumerate("abcd")}
    stand_in = lambda name: (domains[name], domains[name][:, 0]), list(domains)
    monkeypatch.setitem(_transfer_study._DATA_SETS, "amazon", stand_in)
    seen = []
    mine = {"first": lambda X, y: seen.append(len(X)) or [0], "$none$": lambda X, y: []}
    result = reproduce("amazon", extra_methods=mine, only=["lasso"])
    assert seen == [40, 41, 42, 43]
    for name in ("table1", "table3", "table4"):
        table = result.tables[name]
        assert len(table) == 14 and "A→A" not in table.index
        assert table.loc["mean", "first"] == 100 and table.loc["mean rank", "$none$"] == 3
    assert result.tables["ranks"].loc["all methods", "mean_rank"].idxmax() == "$none$"


@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_results(tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    options = {"only": ["EEMB", "LUFS", "lasso", "PCFS paper"], "quick": True}
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, parallel_config(backend="dask"):
        spread = reproduce("synthetic", out=tmp_path, n_jobs=2, **options)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2 and sum(executed.values()) > 0
    serial = reproduce("synthetic", **options)
    pd.testing.assert_frame_equal(
        spread.tables["scores"], serial.tables["scores"], check_exact=True
    )

    saved = set((tmp_path / "cache").iterdir())
    reproduce("synthetic", out=tmp_path, **options)
    assert saved and set((tmp_path / "cache").iterdir()) == saved


@pytest.mark.parametrize(
    ("study", "files"),
    [
        ("synthetic", ["fig4.png"]),
        ("amazon", ["table1.csv", "table3.csv", "table4.csv", "ranks.csv", "fig7.png"]),
        pytest.param(
            "office",
            ["table2.csv", "table5.csv", "table6.csv", "ranks.csv", "fig7.png"],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "ablations", ["fig8_9_representation.png", "fig14_lambda5.png"], marks=pytest.mark.slow
        ),
    ],
)
def test_a_quick_run_writes_what_the_committed_run_holds(request, tmp_path, study, files):
    if study in ("amazon", "office"):
        request.getfixturevalue("data_dir")
    done = pcfs("reproduce", study, "--quick", "--out", tmp_path)
    assert done.code == 0 and "n_selected" in done.out
    for name in ["summary.csv", *files]:
        assert (tmp_path / f"{study}_quick_{name}").stat().st_size > 100
    quick, full = Results.read(tmp_path / f"{study}_quick"), Results.read(RESULTS / study)
    for new, committed in zip(quick, full, strict=True):
        assert list(new.columns) == list(committed.columns) and new.notna().all(axis=None)
    label = "ablation" if study == "ablations" else "method"
    assert set(quick.fits[label]) == set(full.fits[label])


def test_a_run_of_fewer_methods_keeps_the_files_of_a_fuller_one(tmp_path):
    def run(*methods):
        flags = [part for method in methods for part in ("--only", method)]
        done = pcfs("reproduce", "synthetic", "--quick", "--out", tmp_path, *flags)
        assert done.code == 0
        summaries = sorted(tmp_path.glob("*summary.csv"))
        return done.err, [set(pd.read_csv(path)["method"]) for path in summaries]

    assert run("oracle")[1] == [{"oracle"}]
    assert run("oracle", "FCBF")[1] == [{"oracle", "FCBF"}]
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    message, methods = run("FCBF")
    assert methods == [{"FCBF"}, {"oracle", "FCBF"}] and "synthetic_quick_only_" in message
    assert before == {path: path.read_bytes() for path in before}


def test_the_command_explains_damaged_data_and_unknown_names(tmp_path, monkeypatch):
    (tmp_path / "amazon_review").mkdir()
    (tmp_path / "amazon_review" / "books_400.mat").write_text("not the data")
    monkeypatch.setenv("PCFS_DATA", str(tmp_path))
    for arguments, message in [
        (["amazon"], "wrong checksum"),
        (["figures"], "ablations"),
        (["synthetic", "--quick", "--only", "PCFS"], "PCFS paper"),
    ]:
        done = pcfs("reproduce", *arguments, "--out", tmp_path / "results")
        assert done.code != 0 and message in done.err and "Traceback" not in done.err
    assert not (tmp_path / "results").exists()
