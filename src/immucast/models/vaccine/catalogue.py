"""Every model that can enter a challenge, by name."""

from pathlib import Path

from immucast.models.problem import Model
from immucast.models.registry import Registry
from immucast.models.vaccine.forecaster import forecast
from immucast.models.vaccine.literature.own import read_signatures
from immucast.models.vaccine.literature.published import published_models
from immucast.models.vaccine.paper import paper_models

DEFAULT = Model("immucast", "own baseline, plus what holds across readouts and cohorts", forecast)
MODELS = Registry(
    "model", {model.name: model for model in (DEFAULT, *paper_models(), *published_models())}
)


def find_models(wanted: str | Path | Model) -> list[Model]:
    """Return the model of that name, or those in a signature or GMT file."""
    if isinstance(wanted, Model):
        return [wanted]
    if Path(wanted).suffix or isinstance(wanted, Path) or "#" in wanted:
        return read_signatures(str(wanted))
    return [MODELS.find(wanted)]
