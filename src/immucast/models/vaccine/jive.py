"""Joint and individual variation explained (Lock et al. 2013)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.linalg.lapack import dsyevr

from immucast.arrays import Floats
from immucast.errors import DataError, a_few
from immucast.models.vaccine.blocks import Blocks, FactorModel, align_blocks, varying_values
from immucast.models.vaccine.components import gram_axes, leading_signs

SHUFFLES = 100
RANK_ROUNDS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Reduced:
    """A block in at most n + 1 coordinates: block = coordinates @ (rows.T @ mix).T.

    The space also holds the vector of ones, at which r.jive starts the individual parts.
    """

    rows: Floats
    mix: Floats
    coordinates: Floats
    ones: Floats

    @classmethod
    def of(cls, block: Floats) -> Self:
        level = np.linalg.norm(block) / np.sqrt(block.size)
        rows = np.vstack([block, np.full(block.shape[1], level)])
        if rows.shape[1] < len(rows):
            vectors, sizes, _ = np.linalg.svd(rows, full_matrices=False)
            real = sizes > 1e-10 * sizes[0]
            vectors, sizes = vectors[:, real], sizes[real]
        else:
            vectors, sizes = gram_axes(rows @ rows.T)
        return cls(rows, vectors / sizes, vectors[:-1] * sizes, vectors[-1] * sizes / level)

    def expand(self, directions: Floats) -> Floats:
        """Turn columns of coordinates into columns over the features."""
        return self.rows.T @ (self.mix @ directions)


@dataclass(frozen=True, slots=True, eq=False)
class Decomposition:
    joint: list[Floats]
    individual: list[Floats]
    iterations: int
    converged: bool


class JIVE(FactorModel):
    """Split blocks into a low-rank joint part, a low-rank part of each block's own, and noise.

    `fit` takes samples × features tables by name. `transform` regresses each sample, scaled with
    the training statistics, on all loadings.

    Parameters
    ----------
    rank_joint : int, optional
    rank_individual : int or dict of int by block, optional
        Without ranks, both kinds are found by permutation.
    orthogonal : bool
        Individual scores are always orthogonal to the joint ones. With this (r.jive's default) they
        are also orthogonal to each other, and the result depends on the order of the blocks.
    tol : float
    max_iter : int
        When the alternating fit stops.
    seed : int
        Of the permutations.

    Attributes
    ----------
    scores_ : DataFrame
        Samples × factors.
    loadings_ : dict of DataFrame
        By block: features × the joint and the block's own factors.
    variance_explained_ : DataFrame
        Blocks × joint, individual and residual.
    rank_joint_, rank_individual_
        Lower than asked where the data has fewer directions.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> values = np.random.default_rng(0).lognormal(size=(20, 9))
    >>> blocks = {"cells": values[:, :4], "genes": values[:, 4:]}
    >>> JIVE(rank_joint=1, rank_individual=1).fit(blocks).scores_.shape
    (20, 3)
    """

    def __init__(
        self,
        rank_joint: int | None = None,
        rank_individual: int | Mapping[str, int] | None = None,
        orthogonal: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        seed: int = 0,
    ) -> None:
        self.rank_joint = rank_joint
        self.rank_individual = rank_individual
        self.orthogonal = orthogonal
        self.tol = tol
        self.max_iter = max_iter
        self.seed = seed

    def fit(self, X: Blocks, y: object = None) -> Self:
        frames = align_blocks(X)
        ranks = self._given_ranks(list(frames))
        arrays = varying_values(frames)
        entries = sum(values.size for values in arrays.values())
        self.features_ = {name: frame.columns for name, frame in frames.items()}
        self.center_, self.scale_, blocks = {}, {}, []
        for name, values in arrays.items():
            self.center_[name] = values.mean(axis=0)
            centred = values - self.center_[name]
            self.scale_[name] = np.linalg.norm(centred) * np.sqrt(entries)
            blocks.append(Reduced.of(centred / self.scale_[name]))
        split = self._search_ranks(blocks) if ranks is None else self._split(blocks, ranks)
        self.n_iter_, self.converged_ = split.iterations, split.converged
        self._describe(list(frames), blocks, split, next(iter(frames.values())).index)
        return self

    def parts(self, scores: pd.DataFrame, block: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the joint and individual parts of a block, as scaled, that scores stand for."""
        loadings = self.loadings_[block]
        joint, own = loadings.iloc[:, : self.rank_joint_], loadings.iloc[:, self.rank_joint_ :]
        return scores[joint.columns] @ joint.T, scores[own.columns] @ own.T

    def _scaled(self, block: str, values: Floats) -> Floats:
        return values - self.center_[block]

    def _given_ranks(self, names: list[str]) -> list[int] | None:
        if len(names) < 2:
            raise DataError("JIVE needs at least 2 blocks.")
        joint, own = self.rank_joint, self.rank_individual
        if joint is None and own is None:
            return None
        if joint is None or own is None:
            raise DataError("Give both rank_joint and rank_individual, or neither.")
        if isinstance(own, Mapping) and set(own) != set(names):
            raise DataError(f"rank_individual must name exactly the blocks {a_few(names)}.")
        ranks = [joint, *(own[name] if isinstance(own, Mapping) else own for name in names)]
        if min(ranks) < 0 or self.max_iter < 1:
            raise DataError("Ranks cannot be negative, and max_iter must be at least 1.")
        return ranks

    def _split(self, blocks: list[Reduced], ranks: list[int]) -> Decomposition:
        data = np.hstack([block.coordinates for block in blocks])
        edges = np.cumsum([0] + [len(block.ones) for block in blocks])
        spans = list(map(slice, edges, edges[1:]))
        noise = 1e-13 * (data**2).sum()
        limit = self.tol * np.linalg.norm(data)
        joint = individual = np.tile(-np.concatenate([b.ones for b in blocks]), (len(data), 1))
        axes: list[Floats] = []
        for iteration in range(1, self.max_iter + 1):
            before = joint, individual
            target = data - individual
            shared = _leading(target, ranks[0], noise)
            joint = shared @ (shared.T @ target)
            rest = _without(data - joint, [shared])
            individual = np.empty_like(data)
            for b, span in enumerate(spans):
                own = _without(rest[:, span], axes[:b] + axes[b + 1 :])
                vectors = _leading(own, ranks[b + 1], noise)
                individual[:, span] = vectors @ (vectors.T @ own)
                if axes:
                    axes[b] = vectors
            if self.orthogonal and iteration == 1:
                axes = _first_orthogonal_pass(individual, spans, ranks[1:], noise)
            moved = max(np.linalg.norm(joint - before[0]), np.linalg.norm(individual - before[1]))
            if moved <= limit:
                break
        return Decomposition(
            [joint[:, span] for span in spans],
            [individual[:, span] for span in spans],
            iteration,
            bool(moved <= limit),
        )

    def _search_ranks(self, blocks: list[Reduced]) -> Decomposition:
        rng = np.random.default_rng(self.seed)
        zeros = [np.zeros_like(block.coordinates) for block in blocks]
        split, ranks = Decomposition(zeros, zeros, 0, True), [0] * (len(blocks) + 1)
        for _ in range(RANK_ROUNDS):
            shared = [b.coordinates - own for b, own in zip(blocks, split.individual, strict=True)]
            found = [max(ranks[0], _joint_rank(shared, rng))] + [
                _individual_rank(block.expand((block.coordinates - joint).T), rng)
                for block, joint in zip(blocks, split.joint, strict=True)
            ]
            if found == ranks:
                break
            split, ranks = self._split(blocks, found), found
        return split

    def _describe(
        self, names: list[str], blocks: list[Reduced], split: Decomposition, samples: pd.Index
    ) -> None:
        noise = 1e-13 * sum((block.coordinates**2).sum() for block in blocks)
        joint_scores, joint_axes = _factorise(np.hstack(split.joint), noise)
        own_scores, own_axes = zip(*(_factorise(a, noise) for a in split.individual), strict=True)
        self.rank_joint_ = joint_axes.shape[1]
        self.rank_individual_ = {n: a.shape[1] for n, a in zip(names, own_axes, strict=True)}
        joint = [f"joint_{k + 1}" for k in range(self.rank_joint_)]
        own = {n: [f"{n}_{k + 1}" for k in range(r)] for n, r in self.rank_individual_.items()}
        factors = joint + [factor for name in names for factor in own[name]]
        self.scores_ = pd.DataFrame(np.hstack([joint_scores, *own_scores]), samples, factors)

        axes = np.hstack([joint_axes, block_diag(*own_axes)])
        regression = np.linalg.pinv(axes, rtol=1e-10).T
        self.loadings_, self.rotations_, shares, start = {}, {}, [], 0
        for b, (name, block) in enumerate(zip(names, blocks, strict=True)):
            span = slice(start, start := start + len(block.ones))
            loadings = block.expand(np.hstack([joint_axes[span], own_axes[b]]))
            self.loadings_[name] = pd.DataFrame(loadings, self.features_[name], joint + own[name])
            self.rotations_[name] = block.expand(regression[span]) / self.scale_[name]
            residual = block.coordinates - split.joint[b] - split.individual[b]
            squares = [(part**2).sum() for part in (split.joint[b], split.individual[b], residual)]
            shares.append(np.array(squares) / (block.coordinates**2).sum())
        self.variance_explained_ = pd.DataFrame(shares, names, ["joint", "individual", "residual"])


def _leading(matrix: Floats, rank: int, noise: float) -> Floats:
    """Return up to `rank` leading left singular vectors whose squared value exceeds `noise`."""
    n, p = matrix.shape
    size = min(n, p)
    if not rank:
        return np.empty((n, 0))
    # LAPACK directly: this runs thousands of times on tiny matrices.
    gram = matrix @ matrix.T if n <= p else matrix.T @ matrix
    squares, vectors, found, *_ = dsyevr(gram, range="I", il=max(size - rank, 0) + 1, iu=size)
    real = squares[:found] > noise
    vectors = vectors[:, :found][:, real]
    return vectors if n <= p else matrix @ (vectors / np.sqrt(squares[:found][real]))


def _without(matrix: Floats, axes: list[Floats]) -> Floats:
    for vectors in axes:
        matrix = matrix - vectors @ (vectors.T @ matrix)
    return matrix


def _first_orthogonal_pass(
    individual: Floats, spans: list[slice], ranks: list[int], noise: float
) -> list[Floats]:
    """Project the others' axes out of each part, in place, and return the parts' new axes."""
    axes = [_leading(individual[:, s], r, noise) for s, r in zip(spans, ranks, strict=True)]
    for b, span in enumerate(spans):
        individual[:, span] = _without(individual[:, span], axes[:b] + axes[b + 1 :])
    return [_leading(individual[:, s], r, noise) for s, r in zip(spans, ranks, strict=True)]


def _factorise(part: Floats, noise: float) -> tuple[Floats, Floats]:
    """Return the scores and orthonormal axes of a low-rank matrix."""
    left, sizes, right = np.linalg.svd(part, full_matrices=False)
    real = sizes**2 > noise
    signs = leading_signs(left[:, real])
    return left[:, real] * sizes[real] * signs, right[real].T * signs


def _joint_rank(blocks: list[Floats], rng: np.random.Generator) -> int:
    """Test the joined blocks against blocks whose samples are shuffled apart."""
    grams = [block @ block.T for block in blocks]
    orders = np.tile(np.arange(len(grams[0])), (SHUFFLES, 1))
    shuffled = np.zeros((SHUFFLES, *grams[0].shape))
    for gram in grams:
        order = rng.permuted(orders, axis=1)
        shuffled += gram[order[:, :, None], order[:, None, :]]
    return _count_above_chance(np.sum(grams, axis=0), shuffled)


def _individual_rank(by_feature: Floats, rng: np.random.Generator) -> int:
    """Test a features × samples block against copies with every feature shuffled on its own."""
    copies = (rng.permuted(by_feature, axis=1) for _ in range(SHUFFLES))
    return _count_above_chance(by_feature.T @ by_feature, np.array([c.T @ c for c in copies]))


def _count_above_chance(gram: Floats, shuffled: Floats) -> int:
    observed = np.linalg.eigvalsh(gram)[::-1]
    chance = np.quantile(np.linalg.eigvalsh(shuffled), 0.95, axis=0)[::-1]
    return int(np.cumprod(observed > chance + 1e-12 * observed[0]).sum())
