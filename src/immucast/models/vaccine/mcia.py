"""Multiple co-inertia analysis (Meng et al. 2014), as consensus PCA of named blocks."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few
from immucast.models.vaccine.blocks import Blocks, FactorModel, align_blocks, varying_values
from immucast.models.vaccine.components import gram_axes, leading_signs

ColumnScaling = Literal["nsc", "colprofile", "standardized", "centered_only"]
BlockScaling = Literal["lambda_all", "lambda1", "inertia", "unit_var", "num_cols", "uniform"]
Deflation = Literal["global_score", "block_loading", "block_score"]


@dataclass(frozen=True, slots=True, eq=False)
class ColumnStep:
    """z = (x + shift - centre) * scale - (sum of the sample's x + shift) * row_effect."""

    shift: float
    centre: Floats
    scale: Floats
    row_effect: Floats

    @classmethod
    def learn(cls, values: Floats, kind: ColumnScaling) -> Self:
        n, p = values.shape
        if kind == "centered_only":
            return cls(0.0, values.mean(axis=0), np.ones(p), np.zeros(p))
        if kind == "standardized":
            spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, ddof=1), np.inf)
            return cls(0.0, values.mean(axis=0), 1 / spread, np.zeros(p))
        # Correspondence analysis needs values that are not negative.
        lowest = min(values.min(), 0.0)
        shift = float(-np.round(lowest - 1) if kind == "nsc" and lowest else -np.floor(lowest))
        sums = values.sum(axis=0) + n * shift
        total = sums.sum() or 1.0
        weights = n * (sums > 0) if kind == "nsc" else np.sqrt(sums / total)
        return cls(shift, np.zeros(p), weights / np.where(sums > 0, sums, 1), weights / total)

    def apply(self, values: Floats) -> Floats:
        totals = values.sum(axis=1) + self.shift * values.shape[1]
        return (values + (self.shift - self.centre)) * self.scale - np.outer(
            totals, self.row_effect
        )


class MCIA(FactorModel):
    """Factors that all blocks share. The defaults are those of the CMI-PB paper.

    `fit` takes samples × features tables by name. Each factor is the leading singular vector of the
    scaled blocks side by side, which are then deflated. `transform` scales new samples with the
    training statistics, so a sample's scores do not depend on the others.

    Parameters
    ----------
    n_components : int
        There are fewer factors where the data has fewer directions.
    column_scaling : {"nsc", "colprofile", "standardized", "centered_only"}
        The first two are kinds of correspondence analysis.
    block_scaling : {"lambda_all", "lambda1", "inertia", "unit_var", "num_cols", "uniform"}
        How the blocks are weighed against each other, as mogsa and nipalsMCIA name it.
    deflation : {"global_score", "block_loading", "block_score"}
        What is taken out of each block before the next factor.

    Attributes
    ----------
    scores_ : DataFrame
        Samples × factors.
    loadings_, block_scores_ : dict of DataFrame
        By block.
    block_weights_, variance_explained_ : DataFrame
        Blocks × factors. The second is the share of each block that a factor's scores account for.
    eigenvalues_, explained_variance_ratio_
        By factor.

    Examples
    --------
    >>> values = np.random.default_rng(0).lognormal(size=(20, 9))
    >>> blocks = {"cells": values[:, :4], "genes": values[:, 4:]}
    >>> list(MCIA(n_components=2).fit(blocks).transform(blocks))
    ['factor_1', 'factor_2']
    """

    def __init__(
        self,
        n_components: int = 10,
        column_scaling: ColumnScaling = "nsc",
        block_scaling: BlockScaling = "lambda_all",
        deflation: Deflation = "global_score",
    ) -> None:
        self.n_components = n_components
        self.column_scaling = column_scaling
        self.block_scaling = block_scaling
        self.deflation = deflation

    def fit(self, X: Blocks, y: object = None) -> Self:
        self._check_options()
        frames = align_blocks(X)
        samples = next(iter(frames.values())).index
        if len(samples) < 2:
            raise DataError("MCIA needs at least 2 samples.")
        self.features_ = {name: frame.columns for name, frame in frames.items()}
        self.steps_, scaled, divisors, grams = {}, [], [], []
        for name, values in varying_values(frames).items():
            self.steps_[name] = ColumnStep.learn(values, self.column_scaling)
            block = self.steps_[name].apply(values)
            gram = block @ block.T
            if not gram.any():
                raise DataError(
                    f"Nothing is left of block {name!r} after {self.column_scaling!r} scaling. "
                    "Use column_scaling='standardized'."
                )
            divisors.append(_block_divisor(gram, block.shape[1], self.block_scaling))
            scaled.append(block)
            grams.append(gram / divisors[-1] ** 2)

        scores, weights, block_scores, mixes, removals = _decompose(
            np.array(grams), self.n_components, self.deflation
        )
        factors = pd.Index([f"factor_{k + 1}" for k in range(scores.shape[1])])
        self.scores_ = pd.DataFrame(scores, samples, factors)
        self.block_weights_ = pd.DataFrame(weights, list(frames), factors)
        self.eigenvalues_ = (scores**2).sum(axis=0)
        self.explained_variance_ratio_ = self.eigenvalues_ / sum(map(np.trace, grams))
        unit = scores / np.sqrt(self.eigenvalues_)
        shares = [(unit * (gram @ unit)).sum(axis=0) / np.trace(gram) for gram in grams]
        self.variance_explained_ = pd.DataFrame(shares, list(frames), factors)
        self.loadings_, self.block_scores_, self.rotations_ = {}, {}, {}
        for b, name in enumerate(frames):
            loadings = scaled[b].T @ mixes[b] / divisors[b]
            self.loadings_[name] = pd.DataFrame(loadings, self.features_[name], factors)
            self.block_scores_[name] = pd.DataFrame(block_scores[b], samples, factors)
            if self.deflation == "block_score":
                # Later loadings act on the deflated block; fold the deflations into them.
                overlap = np.triu(removals[b].T @ grams[b] @ mixes[b], k=1)
                loadings = loadings @ np.linalg.inv(np.eye(len(factors)) + overlap)
            self.rotations_[name] = loadings * weights[b] / divisors[b]
        return self

    def _scaled(self, block: str, values: Floats) -> Floats:
        return self.steps_[block].apply(values)

    def _check_options(self) -> None:
        if self.n_components < 1:
            raise DataError(f"n_components must be at least 1, not {self.n_components}.")
        kinds = {
            "column_scaling": ColumnScaling,
            "block_scaling": BlockScaling,
            "deflation": Deflation,
        }
        for option, kind in kinds.items():
            if getattr(self, option) not in get_args(kind):
                raise DataError(f"{option} must be one of {a_few(get_args(kind), 9)}.")


def _block_divisor(gram: Floats, n_features: int, kind: BlockScaling) -> float:
    singular = gram_axes(gram)[1] if kind.startswith("lambda") else np.empty(0)
    norm = np.sqrt(np.trace(gram))
    return {
        "lambda_all": singular.sum(),
        "lambda1": singular.max(initial=0.0),
        "inertia": norm,
        "unit_var": norm / np.sqrt(len(gram) - 1),
        "num_cols": n_features,
        "uniform": 1.0,
    }[kind]


def _decompose(grams: Floats, count: int, deflation: Deflation) -> list[Floats]:
    """Return global scores, block weights, block scores, and the loadings as mixes of samples.

    Every deflation multiplies a block Z from the left, so the deflated block is P Z and its Gram
    matrix is P K Pᵀ. A loading is Zᵀ mix; what block-score deflation removes is Zᵀ removal.
    Factors lie along the last axis.
    """
    deflators = np.tile(np.eye(grams.shape[1]), (len(grams), 1, 1))
    noise = 1e-12 * np.trace(grams, axis1=1, axis2=2)
    deflated, factors = grams.copy(), []
    for _ in range(count):
        if (np.trace(deflated, axis1=1, axis2=2) <= noise).all():
            break
        vectors, (size,) = gram_axes(deflated.sum(axis=0), 1)
        unit = vectors[:, 0] * leading_signs(vectors)
        squares = deflated @ unit @ unit
        alive = squares > noise  # A narrow block is used up before the others.
        inverse = (alive / np.sqrt(np.where(alive, squares, 1)))[:, None]
        block_scores = deflated @ unit * inverse
        mixes = unit @ deflators * inverse
        lengths = np.where(alive, (block_scores**2).sum(axis=1), 1)[:, None]
        removals = np.einsum("bi,bij->bj", block_scores / lengths, deflators)
        # Each block becomes (I - along acrossᵀ) Z.
        sides: dict[str, tuple[Floats, Floats]] = {
            "global_score": (unit[None], unit[None]),
            "block_loading": (block_scores, unit * inverse),
            "block_score": (block_scores, block_scores / lengths),
        }
        along, across = sides[deflation]
        deflators -= along[:, :, None] * (across[:, None, :] @ deflators)
        deflated -= along[:, :, None] * (across[:, None, :] @ deflated)
        deflated -= (deflated @ across[:, :, None]) * along[:, None, :]
        weights = np.sqrt(squares * alive) / size
        factors.append((size * unit, weights, block_scores, mixes, removals))
    return [np.stack(part, axis=-1) for part in zip(*factors, strict=True)]
