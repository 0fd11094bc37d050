"""Predict clinical and vaccine outcomes from immune profiles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from immucast.errors import DataError, ImmucastError
    from immucast.models.crossval import cross_validate
    from immucast.models.ien import IENClassifier, IENRegressor
    from immucast.models.jive import JIVE
    from immucast.models.mcia import MCIA
    from immucast.solver import enet_path

__all__ = [
    "JIVE",
    "MCIA",
    "DataError",
    "IENClassifier",
    "IENRegressor",
    "ImmucastError",
    "cross_validate",
    "enet_path",
]

# Names load on first use, so that the command line starts without NumPy or scikit-learn.
_HOMES = {
    "DataError": "errors",
    "ImmucastError": "errors",
    "cross_validate": "models.crossval",
    "IENClassifier": "models.ien",
    "IENRegressor": "models.ien",
    "JIVE": "models.jive",
    "MCIA": "models.mcia",
    "enet_path": "solver",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
