"""What lies behind a fitted model: its tuning, the pull of its priors and its blocks."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.learner import Training
from immucast.models.ien.learner import problem_of
from immucast.models.ien.linear import Linear
from immucast.models.ien.search import Search
from immucast.models.ien.space import ALL_SOURCES, Weighting
from immucast.solver import Grid, solve_grid
from immucast.study import Study

COMPARED_FEATURES = 50


@dataclass(frozen=True, slots=True, eq=False)
class SettingShares:
    """The share of a model's weight on each value of each tuned setting."""

    l1_ratios: dict[float, float]
    phis: dict[float, float]
    fractions: dict[float, float]
    sources: dict[str | None, float]


@dataclass(frozen=True, slots=True, eq=False)
class Overlap:
    """The weightiest features of two models: those of one alone, and those of both."""

    first: Ints
    second: Ints
    both: Ints


def tuning(search: Search, weights: Floats) -> SettingShares:
    """Sum weights on the scales × α × λ grid by setting."""
    space = search.learner.space
    phis: dict[float, float] = defaultdict(float)
    sources: dict[str | None, float] = defaultdict(float)
    for one, weight in zip(space.weightings, weights.sum(axis=(1, 2)), strict=True):
        phis[one.phi] += weight
        sources[one.source] += weight
    return SettingShares(
        dict(zip(space.grid.l1_ratios, weights.sum(axis=(0, 2)), strict=True)),
        dict(phis),
        dict(zip(space.grid.fractions, weights.sum(axis=(0, 1)), strict=True)),
        dict(sources),
    )


def expert_spread(study: Study) -> Floats | None:
    """Return the SD of the experts' scores, with NaN where fewer than two gave one."""
    panels = [prior.opinions for prior in study.priors if prior.opinions is not None]
    if not panels:
        return None
    spread = np.ma.masked_invalid(np.vstack(panels)).std(axis=0, ddof=1)
    return spread.filled(np.nan) if spread.count() else None


def coefficients_by_phi(search: Search, training: Training) -> Floats:
    """Return φ × features × classes: the final model's α and λ refitted at each φ."""
    space, (X, covariates) = search.learner.space, training.prepared
    plain = space.weightings[0]
    source = ALL_SOURCES if space.sources else space.weightings[-1].source
    guided = [Weighting(source, phi, plain.blocks, False) for phi in search.settings.phis[1:]]
    rows = [space.weightings.index(one) for one in (plain, *guided)]
    grid = Grid(space.grid.scales[rows], space.grid.l1_ratios, space.grid.fractions)
    mixes = np.eye(len(rows))[:, :, None, None] * search.learner.weights(search.tuning.scores).sum(
        axis=0
    )
    return solve_grid(problem_of(training), grid, X[:0], covariates[:0], mixes).coefficients


def overlap(first: Linear, second: Linear) -> Overlap:
    most = min(COMPARED_FEATURES, max(1, len(first.features) // 4))
    a, b = first.weightiest(most), second.weightiest(most)
    return Overlap(np.setdiff1d(a, b), np.setdiff1d(b, a), np.intersect1d(a, b))


def block_shares(model: Linear, training: Training, blocks: Texts) -> dict[str | None, float]:
    """Split the linear predictor's variance by each block's covariance with it.

    The key None is the covariates'. Shares sum to 1, and one that offsets others is negative.
    """
    X, covariates = training.prepared
    parts: dict[str | None, Floats] = {
        name: X @ (model.features * (blocks == name)[:, None])
        for name in np.unique(blocks).tolist()
    }
    if covariates.size:
        parts[None] = covariates @ model.covariates
    total = np.sum(list(parts.values()), axis=0)
    total -= total.mean(axis=0)
    if training.outcome.family.per_class:
        total -= total.mean(axis=1, keepdims=True)  # What all classes share changes no prediction.
    variance = np.vdot(total, total)
    if variance == 0:
        return {}
    return {name: float(np.vdot(part, total) / variance) for name, part in parts.items()}
