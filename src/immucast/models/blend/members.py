"""The blend's own members on one training set: sparse curves, and kernel ridge.

Both work on ranks, and both give a lift: what they add to the baseline's linear predictor.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import sposv

from immucast.arrays import Floats, Ints
from immucast.evaluate.learner import Training
from immucast.models.blend.predictor import Blend
from immucast.models.blend.ranks import RAMPS, climb, distances, find_knots
from immucast.models.blend.residuals import working_residuals
from immucast.models.ien.learner import fit_baseline, problem_of
from immucast.models.ien.linear import Linear
from immucast.solver import Grid, GridFit, solve_grid

MOST_RANKED = 1000  # Bounds the time, and the size of the training profiles in a frozen model.
MOST_RELEVANT = 200  # The features of the curves and of the weighted kernels.
# A curve is a sparse sum of steps through the low, middle and high ranks, and through them all.
STEPS = np.array([[1, 1, 0, 0, 0], [0, 1, 1, 1, 0], [0, 0, 0, 1, 1]], np.float32)
L1_RATIO, FRACTIONS = np.array([0.5]), np.geomspace(1, 0.03, 8)
RIDGES = (0.02, 0.15, 1.0, 6.0)
WIDTH = 1.0
POWERS = (2, 4)
# One Newton step falls short of a strong effect on odds or hazards, so it is also stretched.
STRETCHES = (1.0, 1.6, 2.5, 4.0)
SMALL = 1e-6


def associations(residuals: Floats, X: Floats) -> Floats:
    return ((residuals.T @ X) ** 2).sum(axis=0)


def screen(X: Floats, residuals: Floats, guide: Floats) -> Ints:
    """Keep the standardised columns whose values, or distances from the mean, best predict."""
    if X.shape[1] <= MOST_RANKED:
        return np.arange(X.shape[1])
    # For a normal feature, the distance from the mean has a variance of 1 - 2 / π.
    strength = associations(residuals, X) + associations(residuals, np.abs(X)) / (1 - 2 / np.pi)
    return np.sort(np.argpartition(-strength * guide, MOST_RANKED)[:MOST_RANKED])


def standardise(values: Floats, n: int) -> tuple[Floats, Floats]:
    """Centre and scale in place by the first n rows. Return the means, and the factors used."""
    means = values[:n].mean(axis=0)
    values -= means
    variances = np.einsum("ij,ij->j", values[:n], values[:n]) / n
    factors = (variances > SMALL) / np.sqrt(np.maximum(variances, SMALL))
    values *= factors
    return means, factors


@dataclass(frozen=True, slots=True, eq=False)
class Ridges:
    """One kernel's fits. Each array after `weights` has a row per ridge penalty."""

    weights: Floats
    duals: Floats
    free: Floats  # The coefficients of the intercept and the covariates.
    lifts: Floats


class Members:
    """The members of one training set, with what they say of some new rows.

    `guide` is how much each feature counts before the outcome is seen. The arithmetic is in single
    precision, which halves the time and is ample for ranks.
    """

    def __init__(self, training: Training, X_new: Floats, known_new: Floats, guide: Floats) -> None:
        (X, known), self.problem = training.prepared, problem_of(training)
        self.n = n = len(X)
        self.known = np.vstack([known, known_new])
        self.baseline = fit_baseline(self.problem)
        start = self.baseline.intercept + self.known @ self.baseline.covariates
        self.start = start[n:]
        residuals = working_residuals(training.outcome, start[:n])
        self.unit = np.abs(residuals).max() or 1.0
        residuals = (residuals - residuals.mean(axis=0)) / self.unit
        self.residuals = residuals.astype(np.float32)
        self.stretches = np.array((1.0,) if training.outcome.family.numeric else STRETCHES)

        self.ranked = screen(X, residuals, guide)
        values = np.vstack([X[:, self.ranked], X_new[:, self.ranked]], dtype=np.float32)
        self.knots = find_knots(values[:n])
        self.ramps = climb(values, self.knots)
        self.scores = scores = self.ramps.mean(axis=0)
        self.means, self.factors = standardise(scores, n)
        bends = scores[:n] ** 2
        bends -= scores[:n] * (np.einsum("ij,ij->j", bends, scores[:n]) / n)
        standardise(bends, n)
        self.guide = guide[self.ranked] * (self.factors > 0)
        self.trend = associations(self.residuals, scores[:n]) * self.guide
        self.relevance = self.trend + associations(self.residuals, bends) * self.guide
        self.relevant = np.argsort(-self.relevance, kind="stable")[:MOST_RELEVANT]
        self.kernels = [
            self.fit_kernel(slice(None), self.guide, 1),
            self.fit_kernel(self.relevant, self.relevance, POWERS[0]),
            self.fit_kernel(self.relevant, self.trend, POWERS[1]),
        ]

    def fit_kernel(self, some: Ints | slice, strength: Floats, power: int) -> Ridges:
        """Fit kernel ridge to the residuals, with the intercept and the covariates unpenalised."""
        n, weights = self.n, np.zeros(len(strength), np.float32)
        weights[some] = (strength[some] / (strength[some].max() or 1.0)) ** power
        # Two training samples are then WIDTH apart on average.
        weights /= 2 * weights.sum() / WIDTH or 1.0
        scores = self.scores[:, some]
        kernel = distances(scores, scores[:n], weights[some])
        np.exp(np.negative(kernel, out=kernel), out=kernel)
        free = np.column_stack([np.ones(len(kernel)), self.known]).astype(np.float32)
        to_free = np.linalg.pinv(free[:n], 1e-4)
        loadings = to_free @ kernel[:n]
        kernel -= free @ loadings
        projected = kernel[:n] - (kernel[:n] @ to_free.T) @ free[:n].T
        duals = np.empty((len(RIDGES), *self.residuals.shape), np.float32)
        for at, ridge in enumerate(RIDGES):
            penalised = projected.copy()
            penalised.flat[:: n + 1] += ridge
            duals[at] = sposv(penalised.T, self.residuals, lower=True, overwrite_a=True)[1]
        duals -= free[:n] @ (to_free @ duals)
        parts = (duals, -loadings @ duals, kernel[n:] @ duals)
        return Ridges(weights, *(one.astype(float) * self.unit for one in parts))

    def fit_curves(self, mix: Floats | None = None) -> tuple[GridFit, Floats, Floats]:
        """Fit an elastic net to the steps. Also return their means and scale factors."""
        n, problem = self.n, self.problem
        steps = np.hstack(list(np.tensordot(STEPS, self.ramps[:, :, self.relevant], 1)))
        means, factors = standardise(steps, n)
        scales = np.tile(np.sqrt(self.guide[self.relevant]), len(STEPS))
        narrow = copy(problem)
        narrow.X = steps[:n].astype(float)
        grid, mixes = Grid(scales[None], L1_RATIO, FRACTIONS), None if mix is None else [[[mix]]]
        return solve_grid(narrow, grid, steps[n:], self.known[n:], mixes), means, factors

    def lifts(self, curves: GridFit) -> list[Floats]:
        """Return the curves' and the kernels' lifts: candidates × new rows × columns."""
        kernels = np.concatenate([one.lifts for one in self.kernels])
        stretched = np.concatenate(np.multiply.outer(self.stretches, kernels))
        return [curves.predictions[0, 0] - self.start, stretched]

    def blend(
        self, ien: Linear, shares: Floats, within: list[Floats]
    ) -> tuple[Blend, list[Floats]]:
        """Sum the members by their `shares`, and each one's candidates by its weights `within`.

        The lifts come with it, since they need the same fits.
        """
        fit, means, factors = self.fit_curves(within[0])
        curves, columns = Linear.from_mix(fit, 0), len(ien.intercept)
        heights = shares[1] * curves.features * factors[:, None]
        rises = np.zeros((RAMPS, len(self.ranked), columns))
        rises[:, self.relevant] = np.tensordot(
            STEPS, heights.reshape(len(STEPS), -1, columns), (0, 0)
        )

        mixes = shares[2] * self.stretches @ within[1].reshape(len(self.stretches), -1)
        kernels = list(zip(mixes.reshape(len(self.kernels), -1), self.kernels, strict=True))
        duals = np.array([np.tensordot(mix, one.duals, 1) for mix, one in kernels])
        free = sum(np.tensordot(mix, one.free, 1) for mix, one in kernels)
        for share, model in (
            (shares[0], ien),
            (shares[1], curves),
            (1 - shares[:2].sum(), self.baseline),
        ):
            free = free + share * np.vstack([model.intercept, model.covariates])
        blend = Blend(
            line=Linear(free[0] - means @ heights, free[1:], shares[0] * ien.features),
            ranked=self.ranked,
            knots=self.knots.astype(float),
            rises=rises,
            profiles=self.ramps[:, : self.n].mean(axis=0).astype(float).round(5),
            weights=np.array([one.weights * self.factors**2 for one in self.kernels], float),
            duals=duals * np.ones(columns),
        )
        return blend, self.lifts(fit)
