"""A fitted linear model on prepared columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.prepare.pipeline import Preparation
from immucast.solver import GridFit


@dataclass(frozen=True, slots=True, eq=False)
class Linear:
    """Coefficients of standardised columns. The last axis is the classes', or of length 1."""

    intercept: Floats
    covariates: Floats
    features: Floats

    @classmethod
    def from_mix(cls, fit: GridFit, mix: int) -> Self:
        return cls(fit.intercepts[mix], fit.covariate_coefficients[mix], fit.coefficients[mix])

    @property
    def importance(self) -> Floats:
        """Each feature's largest coefficient over classes, without its sign."""
        return np.abs(self.features).max(axis=1)

    def weightiest(self, most: int | None = None) -> Ints:
        """Return the features in use, or the `most` of them, the weightiest first."""
        importance = self.importance
        return np.argsort(-importance, kind="stable")[: np.count_nonzero(importance)][:most]

    def __call__(self, X: Floats, covariates: Floats) -> Floats:
        return self.intercept + covariates @ self.covariates + X @ self.features

    def in_own_units(self, preparation: Preparation) -> "Linear":
        """Return the same model for columns that are clipped and filled, but not standardised."""
        known, measured = preparation.covariate_scaling, preparation.scaling
        covariates = self.covariates / known.scale[:, None]
        features = self.features / measured.scale[:, None]
        intercept = self.intercept - known.centre @ covariates - measured.centre @ features
        return Linear(intercept, covariates, features)
