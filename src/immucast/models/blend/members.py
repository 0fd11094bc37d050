"""The blend's own members on one training set: sparse curves, and kernel ridge.

Both work on ranks, and both give a lift: what they add to the baseline's linear predictor.
"""

from copy import copy

import numpy as np

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.cohorts import centre_within
from immucast.families import Outcome
from immucast.models.blend.kernels import Ridges
from immucast.models.blend.predictor import Blend
from immucast.models.blend.ranks import RAMPS, climb, find_knots
from immucast.models.blend.residuals import working_residuals
from immucast.models.ien.learner import fit_baseline
from immucast.models.ien.linear import Linear
from immucast.solver import Grid, GridFit, Problem, solve_grid

MOST_RANKED = 1000  # Bounds the time, and the size of the training profiles in a frozen model.
MOST_RELEVANT = 200  # The features of the curves and of the focused kernels.
# A feature's curve is a sparse sum of steps, each of which climbs these ramps.
STEPS = np.array([[1, 1, 0, 0, 0], [0, 1, 1, 1, 0], [0, 0, 0, 1, 1], [1, 1, 1, 1, 1]], np.float32)
L1_RATIO, FRACTIONS = np.array([0.3]), np.geomspace(1, 0.03, 8)
# One Newton step falls short of a strong effect on odds or hazards, so it is also stretched.
STRETCHES = (1.0, 1.6, 2.5, 4.0)
LEAST_VARIANCE = 1e-6


def associations(residuals: Floats, X: Floats) -> Floats:
    return ((residuals.T @ X) ** 2).sum(axis=0)


def trend_or_bend(residuals: Floats, X: Floats) -> Floats:
    """Say how well each standardised column, or its distance from the mean, predicts."""
    # For a normal feature, that distance has a variance of 1 - 2 / π.
    return associations(residuals, X) + associations(residuals, np.abs(X)) / (1 - 2 / np.pi)


def shortlist(X: Floats, residuals: Floats, guide: Floats) -> Ints:
    if X.shape[1] <= MOST_RANKED:
        return np.arange(X.shape[1])
    strength = trend_or_bend(residuals, X) * guide
    return np.sort(np.argpartition(-strength, MOST_RANKED)[:MOST_RANKED])


def standardise(values: Floats, n: int) -> tuple[Floats, Floats]:
    """Centre and scale in place by the first n rows. Return the means, and the factors used."""
    means = values[:n].mean(axis=0)
    values -= means
    variances = np.einsum("ij,ij->j", values[:n], values[:n]) / n
    factors = (variances > LEAST_VARIANCE) / np.sqrt(np.maximum(variances, LEAST_VARIANCE))
    values *= factors
    return means, factors


def free_columns(known: Floats, cohorts: Texts | None) -> Floats:
    """Return the intercept, the covariates and the cohorts, of which a new row has the mean."""
    columns = [np.ones(len(known)), known]
    if cohorts is not None:
        members = cohorts[:, None] == np.unique(cohorts)[1:]
        columns.append(np.pad(members - members.mean(0), ((0, len(known) - len(cohorts)), (0, 0))))
    return np.column_stack(columns).astype(np.float32)


class Members:
    """The members of one training set, with what they say of some new rows.

    `X` is the `problem`'s features before any centring within cohorts, and `guide` how much each
    counts before the outcome is seen. Arrays hold the `n` training rows and then the new ones, in
    single precision, which is ample for ranks.
    """

    def __init__(
        self,
        problem: Problem,
        outcome: Outcome,
        X: Floats,
        cohorts: Texts | None,
        new: tuple[Floats, Floats],
        guide: Floats,
    ) -> None:
        self.problem, self.n, self.cohorts, (X_new, known_new) = problem, len(X), cohorts, new
        self.known = np.vstack([self.problem.covariates, known_new])
        self.baseline = fit_baseline(self.problem)
        start = self.baseline.intercept + self.known @ self.baseline.covariates
        self.start = start[self.n :]
        self.stretches = np.array((1.0,) if outcome.family.numeric else STRETCHES)

        residuals = self.within_cohorts(working_residuals(outcome, start[: self.n]))
        self.unit = np.abs(residuals).max() or 1.0
        residuals = (residuals - residuals.mean(axis=0)) / self.unit
        self.ranked = shortlist(X, residuals, guide)
        values = np.vstack([X[:, self.ranked], X_new[:, self.ranked]], dtype=np.float32)
        self.knots = find_knots(values[: self.n])
        self.ramps = climb(values, self.knots)
        self.scores = self.ramps.mean(axis=0)
        self.factors = standardise(self.scores, self.n)[1]
        self.guide = guide[self.ranked] * (self.factors > 0)
        self.fit_kernels(residuals.astype(np.float32))

    def within_cohorts(self, columns: Floats) -> Floats:
        return columns if self.cohorts is None else centre_within(columns, self.cohorts)

    def fit_kernels(self, residuals: Floats) -> None:
        """Fit one kernel on all features, one on those with a trend or a bend, one on a few."""
        own = self.scores[: self.n]
        bends = own**2
        bends -= own * (np.einsum("ij,ij->j", bends, own) / self.n)
        standardise(bends, self.n)
        trend = associations(residuals, own) * self.guide
        relevance = trend + associations(residuals, bends) * self.guide
        self.relevant = np.argsort(-relevance, kind="stable")[:MOST_RELEVANT]

        free = free_columns(self.known, self.cohorts)
        to_free = np.linalg.pinv(free[: self.n], 1e-4)
        plans: list[tuple[Ints | slice, Floats, int]] = [
            (slice(None), self.guide, 1),
            (self.relevant, relevance, 2),
            (self.relevant, trend, 4),
        ]
        self.weights, self.kernels = np.zeros((len(plans), len(trend)), np.float32), []
        for weights, (some, strength, power) in zip(self.weights, plans, strict=True):
            weights[some] = (strength[some] / (strength[some].max() or 1.0)) ** power
            weights /= 2 * weights.sum() or 1.0  # Two training samples are 1 apart on average.
            scores = self.scores[:, some]
            self.kernels.append(Ridges.fit(scores, weights[some], residuals, free, to_free))

    def fit_curves(self, mix: Floats | None = None) -> tuple[GridFit, Floats, Floats]:
        """Fit an elastic net to the steps. Also return their means and scale factors."""
        n, problem = self.n, copy(self.problem)
        steps = np.hstack(list(np.tensordot(STEPS, self.ramps[:, :, self.relevant], 1)))
        means, factors = standardise(steps, n)
        problem.X = self.within_cohorts(steps[:n].astype(float))
        scales = np.tile(np.sqrt(self.guide[self.relevant]), len(STEPS))
        grid, mixes = Grid(scales[None], L1_RATIO, FRACTIONS), None if mix is None else [[[mix]]]
        return solve_grid(problem, grid, steps[n:], self.known[n:], mixes), means, factors

    def lifts(self, curves: GridFit) -> list[Floats]:
        """Return the curves' and the kernels' lifts: candidates × new rows × columns."""
        kernels = np.concatenate([one.lifts for one in self.kernels])
        stretched = np.concatenate(np.multiply.outer(self.unit * self.stretches, kernels))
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
        rises[:, self.relevant] = np.tensordot(STEPS.T, heights.reshape(len(STEPS), -1, columns), 1)

        mixes = within[1].reshape(len(self.stretches), len(self.kernels), -1)
        mixes = np.tensordot(shares[2] * self.unit * self.stretches, mixes, 1)
        duals = np.einsum("kr,kric->kic", mixes, [one.duals for one in self.kernels])
        free = np.einsum("kr,kric->ic", mixes, [one.free for one in self.kernels])
        lines = [np.vstack([one.intercept, one.covariates]) for one in (ien, curves, self.baseline)]
        free = free[: len(lines[0])] + np.tensordot([*shares[:2], 1 - shares[:2].sum()], lines, 1)
        blend = Blend(
            line=Linear(free[0] - means @ heights, free[1:], shares[0] * ien.features),
            ranked=self.ranked,
            knots=self.knots.astype(float),
            rises=rises,
            profiles=self.ramps[:, : self.n].mean(axis=0).astype(float).round(5),
            weights=self.weights * self.factors.astype(float) ** 2,
            duals=duals * np.ones(columns),
        )
        return blend, self.lifts(fit)
