"""Seeing that priors were learned from the very samples that are to be fitted."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc, expit, ndtr, ndtri

from immucast.arrays import Bools, Floats, column_parts
from immucast.errors import DataError
from immucast.evaluate.stats import pearson, ranks, spearman
from immucast.families import Outcome
from immucast.notes import setting
from immucast.prepare.pipeline import Recipe
from immucast.prepare.steps.limits import within_limits
from immucast.prepare.steps.step import block_columns, evenly_spaced
from immucast.study import Study

LEAK_FEATURES = 20
LEAK_AGREEMENT = 0.98
LEAK_NOISE_SHARE = 0.2  # Of a correlation's standard error; two cohorts differ by about all of it.
FEWEST_HITS = 5
NOISE_HITS = 5  # A list is at the level of noise if this many null features would reach it.
MISSING_RIVALS = 2.5  # Null features that should beat a list, where none does.
LEAST_KEPT = 0.3  # The share of the top features that a list of them holds.
LEAST_LEAD = 3.3  # The rank-sum z by which a list must lead the other features.
SHARPNESS = 4.5  # The log likelihood ratio of a sharp edge to a blurred one that refuses a list.


def refuse_learned_priors(study: Study, independent_priors: bool = False) -> None:
    """Refuse a source that is this study's own ranking of the features, or the top of it."""
    if independent_priors or not study.priors:
        return
    measured = within_limits(study.profiles).values
    own: list[Floats] = []
    for prior in study.priors:
        lists = list(_hit_lists(prior.scores, study))
        if lists and not own:
            own = list(_own_statistics(study, measured))
        if _is_own_ranking(prior.scores, measured, study.outcome):
            what = "rank features just as this study's own outcome does"
        elif any(_is_own_list(z[at], listed) for at, listed in lists for z in own):
            what = "list this study's own top features, down to hits at the level of noise"
        else:
            continue
        raise DataError(
            f"The priors {prior.name!r} {what}, so they were learned from these samples and would "
            "inflate the held-out score. Use results from another cohort, or leave this source "
            f"out. If they were made without these samples, give {setting('independent_priors')}."
        )


def _is_own_ranking(scores: Floats, values: Floats, outcome: Outcome) -> bool:
    _, level, uses = np.unique(scores, return_inverse=True, return_counts=True)
    graded = np.flatnonzero(uses[level] <= 3)[:2000]  # Tied scores say nothing of a ranking.
    if len(graded) < LEAK_FEATURES:
        return False
    scores, values = scores[graded], values[:, graded]
    linear, ranked = (np.sqrt(_explained(*pair)[0]) for pair in _pairs(values, outcome))
    spread = np.ma.masked_invalid(values).std(axis=0).filled(np.nan)
    slopes = np.divide(linear, spread, out=np.full_like(linear, np.nan), where=spread > 0)
    # A difference of means, or a slope, mostly ranks the features' scales: it must be exact.
    return any(_mirrors(scores, own, len(values)) for own in (linear, ranked)) or any(
        spearman(scores, own).statistic > 1 - 1e-5 for own in (linear * spread, slopes)
    )


def _mirrors(scores: Floats, correlations: Floats, n_samples: int) -> bool:
    """Say whether the two rankings agree, and more closely than sampling noise would allow."""
    defined = ~np.isnan(correlations)
    scores, own = scores[defined], np.arctanh(np.minimum(correlations[defined], 0.9999))
    if len(own) < LEAK_FEATURES or not spearman(scores, own).statistic > LEAK_AGREEMENT:
        return False
    misfit = own[np.argsort(scores)] - np.sort(own)
    return bool(np.sqrt(np.mean(misfit**2) * n_samples) < LEAK_NOISE_SHARE)


def _pairs(values: Floats, outcome: Outcome) -> tuple[tuple[Floats, Floats], ...]:
    """Return features and targets as a test of means sees them, and as a test of ranks does."""
    targets = outcome.targets.reshape(len(values), -1)
    return (values, targets), (
        ranks(values),
        targets if outcome.family.censored else ranks(targets),
    )


def _explained(values: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return each feature's R² on the targets, and its correlation with each axis of theirs."""
    axes, sizes, _ = np.linalg.svd(targets - targets.mean(axis=0), full_matrices=False)
    each = np.array([pearson(values, axis).statistic for axis in axes.T[sizes > 1e-9 * sizes[0]]])
    return np.minimum((each**2).sum(axis=0), 1), each


def _own_statistics(study: Study, measured: Floats) -> Floats:
    """Return the features' z for each usual test: both ways, and each way alone."""
    adjusted = Recipe().learn(study.profiles).adjust(study.profiles)
    changed = not np.array_equal(adjusted, measured, equal_nan=True)
    parts = column_parts(measured)  # The tests make several copies of what they are given.
    tests = (
        _tests(adjusted[:, at], measured[:, at] if changed else None, study.outcome) for at in parts
    )
    return np.hstack([np.array(list(one)) for one in tests])


def _tests(adjusted: Floats, measured: Floats | None, outcome: Outcome) -> Iterator[Floats]:
    pairs = _pairs(adjusted, outcome)
    if measured is not None:
        pairs += ((measured, pairs[0][1]),)
    for values, targets in pairs:
        explained, each = _explained(values, targets)
        freedom = np.maximum(np.count_nonzero(values == values, axis=0) - len(each) - 1, 1)
        p_values = betainc(freedom / 2, len(each) / 2, 1 - explained)
        yield (z := -ndtri(np.maximum(p_values, 1e-300) / 2))
        if len(each) == 1:
            yield from (z * np.sign(each[0]), -z * np.sign(each[0]))
    if outcome.family.censored:
        z = _cox_score(adjusted, outcome)
        yield from (np.abs(z), z, -z)


def _cox_score(values: Floats, outcome: Outcome) -> Floats:
    """Return the z of Cox's score test, with a gap at its feature's mean."""
    values = np.ma.masked_invalid(values).anom(axis=0).filled(0)
    at_risk = outcome.values >= outcome.values[outcome.event == 1, None]
    shares = at_risk / at_risk.sum(axis=1, keepdims=True)
    variance = shares.sum(axis=0) @ values**2 - ((shares @ values) ** 2).sum(axis=0)
    return outcome.targets @ values / np.sqrt(np.maximum(variance, 1e-300))


def _hit_lists(scores: Floats, study: Study) -> Iterator[tuple[np.ndarray, Bools]]:
    """Yield some columns and the best-scored among them: in all, and in each block alone."""
    blocks = [at for _, at in block_columns(study.profiles.blocks)]
    for at in [np.arange(len(scores)), *(blocks if len(blocks) > 1 else ())]:
        levels, uses = np.unique(scores[at], return_counts=True)
        sizes = uses[::-1].cumsum()[::-1]
        fitting = np.flatnonzero((sizes >= 2) & (sizes <= len(at) / 2))
        if len(fitting):
            nearest = (
                fitting[np.abs(sizes[fitting] - size).argmin()] for size in (5, 20, 100, len(at))
            )
            yield from ((at, scores[at] >= levels[level]) for level in set(nearest))


def _is_own_list(z: Floats, listed: Bools) -> bool:
    z, listed = z[np.isfinite(z)], listed[np.isfinite(z)]
    return _is_the_very_top(z, listed) or _edge(z, listed) > SHARPNESS


def _is_the_very_top(z: Floats, listed: Bools) -> bool:
    """Judge a list too short to show an edge: no other feature beats it, though some should."""
    hits, others = z[listed], z[~listed]
    if len(hits) < 2 or len(others) < LEAK_FEATURES or others.max() > hits.min():
        return False
    sides = 1 if (z < 0).any() else 2
    # The top k of mere noise should have about k rivals. True features that lead have far fewer.
    return bool(sides * ndtr(-hits.min()) * len(others) > max(MISSING_RIVALS, 0.6 * len(hits)))


def _edge(z: Floats, listed: Bools) -> float:
    """Weigh a sharp edge to the list, in this study's own z, against a blurred one.

    A z has sampling noise of about 1, which a list from elsewhere cannot know. So its chance of
    holding a feature rises gently with z, about as a linear discriminant says. A list from these
    samples tells 2.0 from 1.9. True priors on strong features leave a gap and no edge to judge.
    """
    hits, others = z[listed], z[~listed]
    if min(len(hits), len(others)) < FEWEST_HITS or (weak := np.quantile(hits, 0.25)) < 0.5:
        return 0.0
    if 2 * ndtr(-np.quantile(hits, 0.1)) * len(others) < NOISE_HITS:
        return 0.0
    if listed[z >= weak].mean() < LEAST_KEPT:  # A few among many hits, as in a gene set.
        return 0.0
    # Among a few features, a list from anywhere can have an edge by luck.
    lead = ranks(z)[listed].mean() - (len(z) + 1) / 2
    if lead < LEAST_LEAD * np.sqrt((len(z) + 1) * len(others) / len(hits) / 12):
        return 0.0
    spread = (hits.var() * len(hits) + others.var() * len(others)) / len(z)
    gentle = max((min(np.median(hits), weak + 1) - others.mean()) / (spread + 1e-9), weak, 3.0)
    near = np.flatnonzero(np.abs(z - weak) < 2)
    near = evenly_spaced(near[np.argsort(z[near])], 3000)
    cuts = np.r_[np.quantile(hits, np.linspace(0, 0.5, 11)) - 1e-3, weak + np.linspace(-1, 1, 21)]

    def likelihood(slope: float) -> float:
        rise = expit(slope * (z[near] - cuts[:, None]))
        # A list may keep only some of its hits, and may add a few features for other reasons.
        chances = (
            added + (kept - added) * rise
            for kept in (1 - 1e-6, 0.85, 0.6, LEAST_KEPT)
            for added in (1e-6, 0.1 * listed.mean())
        )
        return max(np.log(np.where(listed[near], c, 1 - c)).sum(axis=1).max() for c in chances)

    return max(likelihood(2 * gentle), likelihood(1e4)) - max(map(likelihood, (gentle, gentle / 2)))
