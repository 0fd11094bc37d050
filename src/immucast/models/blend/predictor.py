"""A fitted blend: a line, a curve for some features, and kernels on the training profiles."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import exprel

from immucast.arrays import Floats, Ints
from immucast.evaluate.learner import Predictor
from immucast.models.blend.ranks import Reals, climb, distances
from immucast.models.ien.linear import Linear

NOTICE = "This predictor holds its training samples' ranked profiles. Share it as you would them."
ARRAYS = ("knots", "rises", "profiles", "weights", "duals")


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """The sum of `line`, of each ramp times its rise, and of exp(-distance) times the duals.

    The curves and kernels see the features `ranked`, which are the last axis of `knots`, `profiles`
    (the training samples' ranks) and `weights` (a row per kernel). `rises` is ramps × features ×
    columns, and `duals` is kernels × training samples × columns.
    """

    line: Linear
    ranked: Ints
    knots: Floats
    rises: Floats
    profiles: Floats
    weights: Floats
    duals: Floats

    def __call__(self, X: Floats, covariates: Floats) -> Floats:
        ramps = self.ramps(X)
        ranks = ramps.mean(axis=0)
        total = self.line(X, covariates) + (ramps @ self.rises).sum(axis=0)
        for weights, duals in zip(self.weights, self.duals, strict=True):
            total += np.exp(-distances(ranks, self.profiles, weights)) @ duals
        return total

    def ramps(self, X: Floats) -> Reals:
        # The knots were found in single precision, and a tie with one must stay a tie.
        return climb(X[:, self.ranked].astype(np.float32).astype(float), self.knots)

    @property
    def columns(self) -> Ints:
        return np.union1d(self.line.columns, self.ranked)

    @property
    def importance(self) -> Floats:
        """Add up the spread of what the line, the curves and the kernels give to each feature."""
        importance = self.line.importance
        curves = np.abs(self.rises).sum(axis=0) / np.sqrt(12)
        importance[self.ranked] += (curves + self.kernel_parts(self.profiles).std(axis=0)).max(1)
        return importance

    @property
    def average_ramps(self) -> Reals:
        return climb(np.zeros((1, len(self.ranked))), self.knots)

    def explain(self, X: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        average = self(np.zeros((1, X.shape[1])), np.zeros((1, covariates.shape[1])))[0]
        columns, ramps = self.columns, self.ramps(X)
        inputs = np.hstack([X[:, columns], covariates])
        parts = inputs[:, :, None] * np.vstack([self.line.features[columns], self.line.covariates])
        curves = np.einsum("rif,rfk->ifk", ramps - self.average_ramps, self.rises)
        parts[:, np.searchsorted(columns, self.ranked)] += curves + self.kernel_parts(ramps.mean(0))
        return average, parts

    def kernel_parts(self, ranks: Floats) -> Floats:
        """Split the kernels' change from the average sample: samples × features × columns.

        A distance is a sum over features. So the change in each training sample's similarity is
        shared out by each feature's part in the change of distance, and nothing is left over.
        """
        average = self.average_ramps.mean(axis=0)
        parts = np.zeros((*ranks.shape, self.duals.shape[2]))
        for weights, duals in zip(self.weights, self.duals, strict=True):
            here, there = (distances(one, self.profiles, weights) for one in (ranks, average))
            slopes = -np.exp(-np.minimum(here, there)) * exprel(-np.abs(here - there))
            for column, dual in enumerate(duals.T):
                pulls = (ranks + average) * (slopes @ dual)[:, None]
                pulls -= 2 * (slopes * dual) @ self.profiles
                parts[:, :, column] += weights * (ranks - average) * pulls
        return parts

    def to_dict(self) -> dict[str, Any]:
        members = {name: getattr(self, name) for name in ("ranked", *ARRAYS)}
        return {"notice": NOTICE} | self.line.to_dict() | {"members": members}

    @classmethod
    def from_dict(cls, saved: dict[str, Any], n_features: int) -> Self:
        line, members = Linear.from_dict(saved, n_features), saved["members"]
        ranked = np.array(members["ranked"], dtype=np.int64)
        arrays = [np.array(members[name], dtype=float) for name in ARRAYS]
        knots, rises, profiles, weights, duals = arrays
        width, columns = len(ranked), len(line.intercept)
        if not (
            [one.shape[1:] for one in (knots, profiles, weights)] == [(width,)] * 3
            and rises.shape == (len(knots) - 1, width, columns)
            and duals.shape == (len(weights), len(profiles), columns)
            and len(np.intersect1d(ranked, np.arange(n_features))) == width == ranked.size
            and all(np.isfinite(one).all() for one in arrays)
            and (weights >= 0).all()
            and (np.diff(knots, axis=0) >= 0).all()
        ):
            raise ValueError("The blend's members do not fit together.")
        return cls(line, ranked, *arrays)
