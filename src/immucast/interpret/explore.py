"""What lies behind a fitted model: its tuning, the pull of its priors, its blocks and batches."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.search import Search
from immucast.interpret.univariate import log_rank_scores
from immucast.models.ien.linear import Linear
from immucast.models.ien.space import ALL_SOURCES, Weighting
from immucast.models.ien.training import Split
from immucast.solver import Grid, solve_grid
from immucast.study import Outcome, Study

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
    space = search.job.space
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


def consensus_prior(study: Study) -> Floats | None:
    """Return the mean of the sources that tell features apart."""
    scores = [prior.scores for prior in study.priors if np.ptp(prior.scores) > 0]
    return np.mean(scores, axis=0) if scores else None


def expert_spread(study: Study) -> Floats | None:
    """Return the SD of the experts' scores, with NaN where fewer than two gave one."""
    panels = [prior.opinions for prior in study.priors if prior.opinions is not None]
    if not panels:
        return None
    spread = np.ma.masked_invalid(np.vstack(panels)).std(axis=0, ddof=1)
    return spread.filled(np.nan) if spread.count() else None


def coefficients_by_phi(search: Search, split: Split) -> Floats:
    """Return φ × features × classes: the final model's α and λ refitted at each φ."""
    job, space = search.job, search.job.space
    plain = space.weightings[0]
    source = ALL_SOURCES if space.sources else space.weightings[-1].source
    guided = [Weighting(source, phi, plain.blocks, False) for phi in job.settings.phis[1:]]
    rows = [space.weightings.index(one) for one in (plain, *guided)]
    grid = Grid(space.grid.scales[rows], space.grid.l1_ratios, space.grid.fractions)
    mixes = np.eye(len(rows))[:, :, None, None] * job.weights(search.evidence).sum(axis=0)
    return solve_grid(split.problem, grid, split.X[:0], split.covariates[:0], mixes).coefficients


def overlap(first: Linear, second: Linear) -> Overlap:
    most = min(COMPARED_FEATURES, max(1, len(first.features) // 4))
    a, b = first.weightiest(most), second.weightiest(most)
    return Overlap(np.setdiff1d(a, b), np.setdiff1d(b, a), np.intersect1d(a, b))


def block_shares(model: Linear, split: Split, blocks: Texts) -> dict[str | None, float]:
    """Split the linear predictor's variance by each block's covariance with it.

    The key None is the covariates'. Shares sum to 1, and one that offsets others is negative.
    """
    parts: dict[str | None, Floats] = {
        name: split.X @ (model.features * (blocks == name)[:, None])
        for name in np.unique(blocks).tolist()
    }
    if split.covariates.size:
        parts[None] = split.covariates @ model.covariates
    total = np.sum(list(parts.values()), axis=0)
    total -= total.mean(axis=0)
    if total.shape[1] > 1:
        total -= total.mean(axis=1, keepdims=True)  # What all classes share changes no prediction.
    variance = np.vdot(total, total)
    if variance == 0:
        return {}
    return {name: float(np.vdot(part, total) / variance) for name, part in parts.items()}


def predict_from_batch(outcome: Outcome, batches: Texts, folds: Ints) -> Floats:
    """Predict each held-out sample as its batch's average in the training rows.

    One made-up sample at the training average joins each batch, so an unseen one gets that.
    """
    names, batch = np.unique(batches, return_inverse=True)
    several = outcome.family == "multinomial"
    predicted = np.empty(folds.shape + ((len(outcome.classes),) if several else ()))
    for repeat, outer in enumerate(folds):
        for held in (outer == fold for fold in np.unique(outer)):
            known = outcome.take(np.flatnonzero(~held))
            y = known.values if known.event is None else log_rank_scores(known)
            if several:
                y = np.eye(len(outcome.classes))[y.astype(int)]
            members = np.arange(len(names))[:, None] == batch[~held]
            averages = (members @ y + y.mean(axis=0)).T / (members.sum(axis=1) + 1)
            predicted[repeat, held] = averages.T[batch[held]]
    return predicted
