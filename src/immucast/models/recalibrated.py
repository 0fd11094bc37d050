"""A predictor whose level and slope were refitted on a new cohort."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.learner import Predictor
from immucast.models.blend.predictor import Blend
from immucast.models.ien.linear import Linear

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
