"""The statistics are numpy: they never load torch, and they explain code written for tensors."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import pcfs_nb
from pcfs_nb import PCFS
from pcfs_nb.bias.findings import Findings
from pcfs_nb.core.errors import InputError
from pcfs_nb.model.families import Poisson

WORK = """
import sys
import numpy as np, pandas as pd
from pcfs_nb import PCFS, Population, PNSFilter, compare
from pcfs_nb.cli._main import app
from pcfs_nb.core import _devices

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
y = X.a + rng.logistic(size=300) > 0
X.assign(y=y).to_csv("table.csv", index=False)
PCFS().fit(X, y, environments=np.arange(300) % 2, population=Population(X, label_mean=0.4))
PNSFilter().fit(X, y)
compare(X, y, n_folds=2)
for command in (
    "select table.csv -t y --save model.json --report report.html --no-compare",
    "compare table.csv -t y --folds 2",
    "predict model.json table.csv",
    "pns table.csv -t y",
    "pns table.csv -t y --when a>0",
):
    assert not app(command.split(), standalone_mode=False), command
if not _devices._may_have_cuda():  # Only torch can say whether it can use a GPU that is there.
    assert _devices.choose_device("auto", np.broadcast_to(0, (10**6, 100))) == "cpu"
assert "torch" not in sys.modules
"""


def test_default_fits_and_the_commands_on_tables_never_import_torch(tmp_path):
    done = subprocess.run([sys.executable, "-c", WORK], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("folder", ["data", "model", "bias", "pns", "baselines"])
def test_the_statistics_import_no_torch(folder):
    for path in (Path(pcfs_nb.__file__).parent / folder).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "torch" not in ast.unparse(node) and "_tensors" not in ast.unparse(node), (
                    path
                )


class WithMethods(Poisson):
    def mean(self, scores):
        return scores.exp()


class WithFunctions(Poisson):
    def link(self, mean):
        return torch.log(mean)


class ReturningTensors(Poisson):
    def variance(self, mean):
        return torch.as_tensor(mean)


@pytest.mark.parametrize(
    "settings",
    [
        {"task": WithMethods()},
        {"task": WithFunctions()},
        {"task": ReturningTensors()},
        {"screen": lambda problem: problem.x.dense().cpu()},
        {"screen": lambda problem: torch.corrcoef(problem.x.dense().T)},
        {"screen": lambda problem: problem.x.dense().mean(dim=0)},
    ],
)
def test_a_family_or_a_check_that_was_written_for_tensors_is_told_the_cure(settings):
    X = np.random.default_rng(0).normal(size=(100, 2))
    with pytest.raises(InputError, match=r"numpy arrays, not torch tensors.*with numpy"):
        PCFS(**settings).fit(X, np.arange(100) % 4)


def test_a_checks_other_mistakes_are_left_as_they_are():
    X = np.random.default_rng(0).normal(size=(100, 2))
    with pytest.raises(AttributeError, match="no_such_field"):
        PCFS(screen=lambda problem: Findings(problem.no_such_field)).fit(X, np.arange(100) % 2)
