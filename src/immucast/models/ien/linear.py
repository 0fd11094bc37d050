"""A fitted linear model on prepared columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.learner import Predictor
from immucast.prepare.pipeline import Preparation

if TYPE_CHECKING:  # Predicting does not load the solver.
    from immucast.solver import GridFit


@dataclass(frozen=True, eq=False)
class Linear(Predictor):
    """Coefficients of standardised columns. The last axis is the linear predictor's."""

    intercept: Floats
    covariates: Floats
    features: Floats

    @classmethod
    def from_mix(cls, fit: "GridFit", mix: int) -> Self:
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

    def explain(self, X: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        columns = self.columns
        inputs = np.hstack([X[:, columns], covariates])
        weights = np.vstack([self.features[columns], self.covariates])
        return self.intercept, inputs[:, :, None] * weights

    def to_dict(self) -> dict[str, Any]:
        return {
            "intercept": self.intercept,
            "covariates": self.covariates,
            "columns": self.columns,
            "coefficients": self.features[self.columns],
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], n_features: int) -> Self:
        intercept = np.array(saved["intercept"], dtype=float)

        def matrix(name: str) -> Floats:
            return np.array(saved[name], dtype=float).reshape(-1, len(intercept))

        features = np.zeros((n_features, len(intercept)))
        columns = np.array(saved["columns"], dtype=np.int64)
        weights, covariates = matrix("coefficients"), matrix("covariates")
        if len(weights) != len(columns) or (np.diff(columns, prepend=-1) <= 0).any():
            raise ValueError("The coefficients do not match their columns.")
        if not np.isfinite(np.vstack([intercept, weights, covariates])).all():
            raise ValueError("A coefficient is not a number.")
        features[columns] = weights
        return cls(intercept, covariates, features)

    def in_own_units(self, preparation: Preparation) -> "Linear":
        """Return the same model for columns that are clipped and filled, but not standardised."""
        known, measured = preparation.covariate_scaling, preparation.scaling
        covariates = self.covariates / known.scale[:, None]
        features = self.features / measured.scale[:, None]
        intercept = self.intercept - known.centre @ covariates - measured.centre @ features
        return Linear(intercept, covariates, features)
