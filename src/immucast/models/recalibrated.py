"""A predictor whose level and slope were refitted on a new cohort."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.calibration import PRIOR_SD
from immucast.evaluate.learner import Predictor
from immucast.families import Outcome
from immucast.models.blend.predictor import Blend
from immucast.models.ien.linear import Linear
from immucast.models.ien.tuning import partial_likelihood

KEY = "recalibration"


@dataclass(frozen=True, eq=False)
class Recalibrated(Predictor):
    """`level` + `slope` × the `original`'s linear predictor. Each column has its own level."""

    original: Predictor
    level: Floats
    slope: float

    @classmethod
    def of(cls, predictor: Predictor, level: Floats, slope: float) -> Self:
        if isinstance(predictor, cls):
            return cls(predictor.original, level + slope * predictor.level, slope * predictor.slope)
        return cls(predictor, level, slope)

    def __call__(self, X: Floats, covariates: Floats) -> Floats:
        return self.level + self.slope * self.original(X, covariates)

    def explain(self, X: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        average, parts = self.original.explain(X, covariates)
        return self.level + self.slope * average, self.slope * parts

    @property
    def importance(self) -> Floats:
        return self.original.importance

    @property
    def columns(self) -> Ints:
        return self.original.columns

    def to_dict(self) -> dict[str, Any]:
        return self.original.to_dict() | {KEY: {"level": self.level, "slope": self.slope}}

    @classmethod
    def from_dict(cls, saved: dict[str, Any], n_features: int) -> Self:
        level, slope = np.array(saved[KEY]["level"], dtype=float), float(saved[KEY]["slope"])
        if level.shape != np.shape(saved["intercept"]) or not np.isfinite([*level, slope]).all():
            raise ValueError("The recalibration does not fit the predictor.")
        original = {name: value for name, value in saved.items() if name != KEY}
        return cls(stored_predictor(original, n_features), level, slope)


def stored_predictor(saved: dict[str, Any], n_features: int) -> Predictor:
    kind = Recalibrated if KEY in saved else Blend if "members" in saved else Linear
    return kind.from_dict(saved, n_features)


def fit_line(outcome: Outcome, linear: Floats) -> tuple[Floats, float]:
    """Return the likeliest level and slope. The slope is never negative: that is another model.

    As in a calibration band, a weak prior on the slope keeps it finite where classes lie apart.
    """
    from scipy.optimize import minimize

    family, centre = outcome.family, linear.mean(axis=0)
    # Steps are taken in the outcome's unit, so that one tolerance serves all.
    unit = family.coefficient_unit(outcome) or 1.0

    def loss(line: Floats) -> float:
        moved = centre + unit * line[1:] + line[0] * (linear - centre)
        if family.censored:
            likelihood = partial_likelihood(outcome, moved.T)[0]
        else:
            deviance = family.deviances(outcome, family.respond(moved)).sum(keepdims=True)
            # For counts, the family's own likelihood would divide by the deviance itself.
            own = -deviance / 2 if family.whole else family.log_likelihood(deviance, len(linear))
            likelihood = own[0]
        return float((((line[0] - 1) / PRIOR_SD) ** 2 / 2 - likelihood) / len(linear))

    start, bounds = np.append(1.0, 0 * centre), [(0, None)] + [(None, None)] * len(centre)
    found = minimize(loss, start, bounds=bounds, options={"ftol": 1e-13, "gtol": 1e-7}).x
    level = 0 * centre if family.censored else centre + unit * found[1:] - found[0] * centre
    return level, float(found[0])
