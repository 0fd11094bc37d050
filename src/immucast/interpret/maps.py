"""Maps in two dimensions: the features' correlation network, and the samples."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.special import gammaln, stdtrit

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.evaluate.stats import ranks

MOST_POINTS = 1000
PERPLEXITY = 30
STEPS, EXAGGERATED_STEPS = 300, 75
EXAGGERATION = 6.0
BLOCK_ROWS = 128  # A block of similarities stays in the cache.


@dataclass(frozen=True, slots=True, eq=False)
class Network:
    """Some `columns` at `positions`. `edges` pairs positions' rows, the strongest first."""

    columns: Ints
    positions: Floats
    edges: Ints


def correlation_network(values: Floats, subjects: Texts, columns: Ints, n_tested: int) -> Network:
    """Lay features out by 1 - |Spearman ρ|, and join the pairs significant at 0.05.

    Bonferroni's correction is for all pairs of `n_tested` features. A gap takes the middle rank.
    """
    ranked = ranks(values[:, columns])
    centred = np.nan_to_num(ranked - np.nanmean(ranked, axis=0))
    centred /= np.linalg.norm(centred, axis=0)
    strength = np.minimum(np.abs(centred.T @ centred), 1)

    n, tail = np.arange(len(values) + 1), 0.025 / max(n_tested * (n_tested - 1) / 2, 1)
    t = stdtrit(n - 2, tail)
    # A few values fall in the very same order by chance, one time in n!.
    critical = np.where(-gammaln(n + 1) < np.log(tail), -t / np.sqrt(n - 2 + t**2), np.inf)
    significant = strength > critical[effective_sizes(centred, ~np.isnan(ranked), subjects)]
    edges = np.argwhere(np.triu(significant, 1))
    order = np.argsort(-strength[*edges.T], kind="stable")
    return Network(columns, tsne(1 - strength), edges[order])


def effective_sizes(columns: Floats, present: Bools, subjects: Texts) -> Ints:
    """Return how many independent samples each pair of centred, unit-length columns is worth.

    With m samples per subject and intraclass correlations a and b, the variance of a
    correlation grows by 1 + (m - 1) a b.
    """
    shared = present.T.astype(float) @ present
    _, subject, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
    n, groups, m = len(subject), len(sizes), sizes @ sizes / len(subject)
    if groups == n:
        return shared.astype(np.int64)
    sums = np.zeros((groups, columns.shape[1]))
    np.add.at(sums, subject, columns)
    explained = (sums**2 / sizes[:, None]).sum(axis=0)
    between, within = explained / (groups - 1), (1 - explained) / (n - groups)
    typical = (n - m) / (groups - 1)
    intraclass = np.clip((between - within) / (between + (typical - 1) * within), 0, 1)
    return (shared / (1 + (m - 1) * np.outer(intraclass, intraclass)) + 1e-6).astype(np.int64)


def sample_map(X: Floats, seed: int) -> tuple[Ints, Floats]:
    """Return rows of X, a random part if there are very many, and their positions."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:MOST_POINTS])
    chosen = X if len(rows) == len(X) else X[rows]
    products = chosen @ chosen.T
    squares = products.diagonal()
    return rows, tsne(np.maximum(squares + squares[:, None] - 2 * products, 0))


def tsne(squared_distances: Floats) -> Floats:
    """Exact t-SNE from the principal coordinates, so without chance.

    Up to a thousand points this dense form is several times as fast as a Barnes-Hut tree.
    """
    n = len(squared_distances)
    if n < 3 or not squared_distances.any():
        return np.column_stack([np.arange(n), np.zeros(n)])
    P = affinities(squared_distances, min(PERPLEXITY, max(2, (n - 1) / 4)))
    Y = principal_coordinates(squared_distances)
    Y = (1e-2 * Y / Y[:, -1].std()).astype(np.float32)
    velocity, gains = np.zeros_like(Y), np.ones_like(Y)
    for step in range(STEPS):
        early = step < EXAGGERATED_STEPS
        exaggeration = EXAGGERATION if early else 1.0
        slope = gradient(P, Y, exaggeration)
        gains = np.maximum(np.where(slope * velocity < 0, gains + 0.2, gains * 0.8), 0.01)
        velocity = (0.5 if early else 0.8) * velocity - n / (2 * exaggeration) * gains * slope
        Y += velocity
    return Y.astype(np.float64)


def affinities(squared_distances: Floats, perplexity: float) -> Floats:
    """Return joint probabilities, with each point's bandwidth bisected to the perplexity."""
    n = len(squared_distances)
    others = squared_distances + np.diag(np.full(n, np.inf))
    k = min(n - 1, int(3 * perplexity))
    neighbours = np.argpartition(others, k - 1, axis=1)[:, :k]
    near = np.take_along_axis(others, neighbours, axis=1)
    near = (near - near.min(axis=1, keepdims=True)) / squared_distances.max()
    log_precision = np.zeros((n, 1))
    for halving in range(20):
        energy = near * np.exp(log_precision)
        weights = np.exp(-energy)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * energy).sum(axis=1, keepdims=True) / total
        log_precision += np.sign(entropy - np.log(perplexity)) * 16 / 2**halving
    P = np.zeros((n, n))
    np.put_along_axis(P, neighbours, weights / total, axis=1)
    # Denormal numbers would slow every step.
    return np.where(P + P.T > 1e-12, (P + P.T) / (2 * n), 0).astype(np.float32)


def principal_coordinates(squared_distances: Floats) -> Floats:
    n, means = len(squared_distances), squared_distances.mean(axis=0)
    products = (means + means[:, None] - means.mean() - squared_distances) / 2
    variances, axes = eigh(products, subset_by_index=(n - 2, n - 1))
    return axes * np.sqrt(np.maximum(variances, 0))


def gradient(P: Floats, Y: Floats, exaggeration: float) -> Floats:
    """Return Σ_j (p_ij - w_ij / Z) w_ij (y_i - y_j), with w = 1 / (1 + |y_i - y_j|²), Z = Σ w."""
    ones, squares = np.ones((len(Y), 1), Y.dtype), (Y * Y).sum(axis=1, keepdims=True)
    left, right = np.hstack([Y, squares + 1, ones]), np.hstack([-2 * Y, ones, squares]).T.copy()
    padded = np.hstack([Y, ones])
    pull, push, total = np.empty_like(padded), np.empty_like(padded), -float(len(Y))
    for start in range(0, len(Y), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        W = left[rows] @ right
        np.divide(1, W, out=W)
        total += float((W @ ones).sum())
        pull[rows] = (P[rows] * W) @ padded
        push[rows] = np.square(W, out=W) @ padded
    force = exaggeration * pull - push / total
    return force[:, 2:] * Y - force[:, :2]
