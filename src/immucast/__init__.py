"""Predict clinical and vaccine outcomes from immune profiles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from immucast.errors import DataError as DataError
    from immucast.errors import ImmucastError as ImmucastError
    from immucast.evaluate.settings import Settings as Settings
    from immucast.models.crossval import cross_validate as cross_validate
    from immucast.models.estimators import IENClassifier as IENClassifier
    from immucast.models.estimators import IENRegressor as IENRegressor
    from immucast.models.vaccine.jive import JIVE as JIVE
    from immucast.models.vaccine.mcia import MCIA as MCIA
    from immucast.models.vaccine.mice import MICE as MICE
    from immucast.prepare.from_files import StudyInputs as StudyInputs
    from immucast.simulate.profiles import Simulation as Simulation
    from immucast.simulate.profiles import simulate_study as simulate_study
    from immucast.solver import enet_path as enet_path
    from immucast.workflows.compare import compare as compare
    from immucast.workflows.fit import fit as fit
    from immucast.workflows.forecast import forecast as forecast
    from immucast.workflows.inputs import load_study as load_study
    from immucast.workflows.predict import predict as predict
    from immucast.workflows.robustness import robustness as robustness

# Names load on first use, so that the command line starts without NumPy or scikit-learn.
_HOMES = {
    "DataError": "errors",
    "ImmucastError": "errors",
    "enet_path": "solver",
    "cross_validate": "models.crossval",
    "IENClassifier": "models.estimators",
    "IENRegressor": "models.estimators",
    "JIVE": "models.vaccine.jive",
    "MCIA": "models.vaccine.mcia",
    "MICE": "models.vaccine.mice",
    "Settings": "evaluate.settings",
    "Simulation": "simulate.profiles",
    "simulate_study": "simulate.profiles",
    "StudyInputs": "prepare.from_files",
    "load_study": "workflows.inputs",
    "fit": "workflows.fit",
    "predict": "workflows.predict",
    "compare": "workflows.compare",
    "robustness": "workflows.robustness",
    "forecast": "workflows.forecast",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
