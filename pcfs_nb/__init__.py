"""Causal feature selection under selection bias, and PN/PS/PNS feature importance."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcfs_nb.bias.population import Population
    from pcfs_nb.experiments.comparison import compare
    from pcfs_nb.pns.bounds import pns_bounds
    from pcfs_nb.pns.filter import PNSFilter
    from pcfs_nb.pns.model import pns_model
    from pcfs_nb.pns.row import explain_row
    from pcfs_nb.pns.table import pns_table
    from pcfs_nb.selection.corrected import Corrected
    from pcfs_nb.selection.estimator import PCFS
    from pcfs_nb.selection.predictors import PCFSClassifier, PCFSRegressor
    from pcfs_nb.vision.maps import occlusion_map
    from pcfs_nb.vision.trial import occlusion_trial

__all__ = [
    "PCFS",
    "Corrected",
    "PCFSClassifier",
    "PCFSRegressor",
    "PNSFilter",
    "Population",
    "compare",
    "explain_row",
    "occlusion_map",
    "occlusion_trial",
    "pns_bounds",
    "pns_model",
    "pns_table",
]

# Names load on first use, so that `pcfs --help` does not wait for torch.
_MODULES = {
    "Corrected": "selection.corrected",
    "PCFS": "selection.estimator",
    "PCFSClassifier": "selection.predictors",
    "PCFSRegressor": "selection.predictors",
    "PNSFilter": "pns.filter",
    "Population": "bias.population",
    "compare": "experiments.comparison",
    "explain_row": "pns.row",
    "occlusion_map": "vision.maps",
    "occlusion_trial": "vision.trial",
    "pns_bounds": "pns.bounds",
    "pns_model": "pns.model",
    "pns_table": "pns.table",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return version("pcfs_nb")
    if name not in _MODULES:
        raise AttributeError(f"module 'pcfs_nb' has no attribute {name!r}")
    return getattr(import_module(f"pcfs_nb.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
