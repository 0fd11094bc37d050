"""Spearman's ρ in bootstrap samples of the subjects, without ranking each sample anew.

With SciPy's ranks, the first challenge's 27 submissions would take 2 s to score, not 0.1 s, which
would more than double the time of `immucast score`.
"""

import numpy as np

from immucast.arrays import Floats

RESAMPLES, SEED = 2000, 0


def draw_counts(subjects: int) -> Floats:
    """Return subjects × resamples: how often each subject is drawn."""
    chances = np.full(subjects, 1 / subjects)
    draws = np.random.default_rng(SEED).multinomial(subjects, chances, RESAMPLES)
    return np.ascontiguousarray(draws.T, dtype=float)


def centred_ranks(values: Floats, counts: Floats) -> Floats:
    """Return each subject's mean rank in each resample, less the resample's mean rank.

    That is half of: the copies of lower values, minus the copies of higher ones.
    """
    return np.sign(values[:, None] - values) @ counts / 2


def resampled_spearman(predicted: Floats, truth: Floats, counts: Floats) -> Floats:
    """Return entries × resamples for subjects × entries of predictions; 0 where undefined."""
    true_ranks = centred_ranks(truth, counts)
    weighted = counts * true_ranks
    true_squares = np.einsum("ij,ij->j", weighted, true_ranks)
    result = np.zeros((predicted.shape[1], counts.shape[1]))
    for entry, values in enumerate(predicted.T):
        ranks = centred_ranks(values, counts)
        spread = np.sqrt(np.einsum("ij,ij,ij->j", counts, ranks, ranks) * true_squares)
        np.divide(np.einsum("ij,ij->j", weighted, ranks), spread, result[entry], where=spread > 0)
    return result
