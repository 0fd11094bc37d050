"""Maps in two dimensions: the features' correlation network, and the samples."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, stdtrit
from threadpoolctl import threadpool_limits

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.evaluate.stats import ranks

MOST_POINTS = 1000
PERPLEXITY = 30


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
    """Place the points by t-SNE, the same way on every run."""
    from sklearn.decomposition import PCA  # Slow to import, and only a report needs it.
    from sklearn.manifold import TSNE

    n = len(squared_distances)
    if n < 3 or not squared_distances.any():
        return np.column_stack([np.arange(n), np.zeros(n)])
    distances = np.sqrt(squared_distances / squared_distances.max())
    start = PCA(2, random_state=0).fit_transform(distances)
    layout = TSNE(
        perplexity=min(PERPLEXITY, max(2, (n - 1) / 4)),
        metric="precomputed",
        init=1e-4 * start / start[:, 0].std(),
        # From that start, few steps and no exaggeration give as true a map as the defaults.
        early_exaggeration=1,
        max_iter=250,
        angle=0.8,
    )
    with threadpool_limits(1):  # Threads would sum the forces in a varying order.
        return layout.fit_transform(distances).astype(np.float64)
