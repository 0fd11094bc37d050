"""Multiple imputation by chained equations (van Buuren 2011), learned from training rows."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from immucast.arrays import Floats, Ints
from immucast.errors import DataError, a_few
from immucast.models.vaccine.blocks import Blocks, align_blocks, select_features
from immucast.models.vaccine.components import gram_axes, leading_signs

WIDE_BLOCK = 100
WIDE_COMPONENTS = 10
PENALTIES = np.logspace(-3, 2, 21)  # In units of the number of predictors.


@dataclass(frozen=True, slots=True, eq=False)
class Coding:
    """How a block enters the chains: standardised, and if wide as its leading components."""

    mean: Floats
    spread: Floats
    axes: Floats | None = None
    sizes: Floats | float = 1.0

    @classmethod
    def learn(cls, values: Floats) -> Self:
        mean, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        spread[spread <= 1e-12 * np.abs(mean)] = 1.0
        if values.shape[1] <= WIDE_BLOCK:
            return cls(mean, spread)
        measured = np.nan_to_num((values[~np.isnan(values).all(axis=1)] - mean) / spread)
        vectors, sizes = gram_axes(measured @ measured.T, WIDE_COMPONENTS)
        axes = measured.T @ (vectors * leading_signs(vectors) / sizes)
        return cls(mean, spread, axes, sizes / np.sqrt(len(measured)))

    @property
    def width(self) -> int:
        return len(self.mean) if self.axes is None else self.axes.shape[1]

    def encode(self, values: Floats) -> Floats:
        standard = (values - self.mean) / self.spread
        if self.axes is None:
            return standard
        seen = 1 - np.isnan(standard).mean(axis=1, keepdims=True)
        return np.nan_to_num(standard) @ self.axes / self.sizes / np.where(seen, seen, np.nan)

    def decode(self, coded: Floats) -> Floats:
        standard = coded if self.axes is None else (coded * self.sizes) @ self.axes.T
        return standard * self.spread + self.mean


@dataclass(frozen=True, slots=True, eq=False)
class Equation:
    """One column's regression on the others, once per chain, with the values it can hand out."""

    centre: Floats  # chains × 1 × columns
    drawn: Floats  # chains × columns × 1, from the posterior
    donor_predictions: Floats  # chains × donors, at the posterior mean
    donor_values: Floats

    @classmethod
    def learn(
        cls, rows: Floats, column: int, penalty: float, rng: np.random.Generator
    ) -> "Equation":
        chains, n, p = rows.shape
        values = rows[0, :, column]
        centre = rows.mean(axis=1, keepdims=True)
        X, y = rows - centre, np.tile((values - values.mean())[:, None], (chains, 1, 1))
        X[:, :, column] = 0
        # A posterior draw is a prior draw plus the ridge fit of what it and fresh noise leave.
        prior = rng.standard_normal((chains, p, 1)) / np.sqrt(penalty)
        prior[:, column] = 0
        noise = rng.standard_normal((chains, n, 1))
        mean, correction = np.split(_ridge(X, np.dstack([y, X @ prior + noise]), penalty), 2, 2)
        fitted = X @ mean
        squares = np.maximum((y * (y - fitted)).sum(axis=1, keepdims=True), 0)
        sigma = np.sqrt(squares / rng.chisquare(max(n - 1, 1), (chains, 1, 1)))
        return cls(centre, mean + sigma * (prior - correction), fitted[:, :, 0], values)

    def match(self, rows: Floats, picks: Ints) -> Floats:
        """Give each row the value of the donor whose prediction is its `picks`-th nearest."""
        distance = np.abs((rows - self.centre) @ self.drawn - self.donor_predictions[:, None, :])
        nearest = distance.argsort(axis=2, kind="stable")
        picks = picks[:, :, None] % len(self.donor_values)
        return self.donor_values[np.take_along_axis(nearest, picks, axis=2)[:, :, 0]]


class MICE(TransformerMixin, BaseEstimator):
    """Fill gaps, and whole missing assays, by predictive mean matching over named blocks.

    Each feature is regressed on all the others by Bayesian ridge regression, with the penalty
    that the data makes most likely, so there may be more features than samples. A gap takes the
    value of a training sample with a similar prediction. A block of more than 100 features takes
    part through its 10 leading components, and its gaps are rebuilt from them.

    `draws` gives the separate imputations and `transform` their mean. What a sample gets depends
    on the training rows and on itself alone.

    Parameters
    ----------
    n_imputations : int
        The number of chains. `transform` gives their mean, and `draws` each one.
    n_iterations : int
        Sweeps over the columns in each chain.
    n_donors : int
        A gap takes the value of one of this many training samples that are predicted most alike.
    seed : int

    Examples
    --------
    >>> values = np.random.default_rng(0).lognormal(size=(20, 9))
    >>> blocks = {"cells": values[:, :4], "genes": values[:, 4:]}
    >>> blocks["cells"][0] = np.nan
    >>> bool(MICE().fit(blocks).transform(blocks).notna().all(axis=None))
    True
    """

    def __init__(
        self, n_imputations: int = 5, n_iterations: int = 5, n_donors: int = 5, seed: int = 0
    ) -> None:
        self.n_imputations = n_imputations
        self.n_iterations = n_iterations
        self.n_donors = n_donors
        self.seed = seed

    def fit(self, X: Blocks, y: object = None) -> Self:
        if min(self.n_imputations, self.n_iterations, self.n_donors) < 1:
            raise DataError("n_imputations, n_iterations and n_donors must be at least 1.")
        frames = align_blocks(X)
        for name, frame in frames.items():
            empty = frame.columns[np.isnan(frame.to_numpy()).all(axis=0)]
            if len(empty):
                raise DataError(f"Block {name!r} has no value for {a_few(empty)}. Drop them.")
        self.features_ = {name: frame.columns for name, frame in frames.items()}
        self.codings_ = {name: Coding.learn(frame.to_numpy()) for name, frame in frames.items()}
        coded = self._encode(frames)
        gaps = np.isnan(coded)
        rng = np.random.default_rng(self.seed)
        start = np.nan_to_num(coded)
        penalties = [_likeliest_penalty(start[~gaps[:, j]], j) for j in range(coded.shape[1])]
        chains = np.tile(start, (self.n_imputations, 1, 1))

        def learn(j: int) -> Equation:
            return Equation.learn(chains[:, ~gaps[:, j]], j, penalties[j], rng)

        # The last sweep is `transform`'s, with the equations that are kept.
        for _ in range(self.n_iterations - 1):
            for j in np.flatnonzero(gaps.any(axis=0)).tolist():
                rows = gaps[:, j]
                picks = rng.integers(self.n_donors, size=(self.n_imputations, rows.sum()))
                chains[:, rows, j] = learn(j).match(chains[:, rows], picks)
        self.equations_ = [learn(j) for j in range(coded.shape[1])]
        return self

    def transform(self, X: Blocks) -> pd.DataFrame:
        """Return one table with (block, feature) columns, each gap at its imputations' mean."""
        frames = self._known_blocks(X)
        return self._fill(frames, self._run_chains(frames).mean(axis=0))

    def draws(self, X: Blocks) -> list[pd.DataFrame]:
        """Return the completed tables, whose differences show how uncertain the gaps are."""
        frames = self._known_blocks(X)
        return [self._fill(frames, chain) for chain in self._run_chains(frames)]

    def _known_blocks(self, X: Blocks) -> dict[str, pd.DataFrame]:
        check_is_fitted(self)
        frames = align_blocks(X)
        if frames.keys().isdisjoint(self.features_):
            raise DataError(f"None of the fitted blocks {a_few(self.features_)} is given.")
        samples = next(iter(frames.values())).index
        for name in self.features_.keys() - frames.keys():
            frames[name] = pd.DataFrame(np.nan, samples, self.features_[name])
        return select_features(frames, self.features_)

    def _encode(self, frames: dict[str, pd.DataFrame]) -> Floats:
        return np.hstack([self.codings_[n].encode(f.to_numpy()) for n, f in frames.items()])

    def _run_chains(self, frames: dict[str, pd.DataFrame]) -> Floats:
        coded = self._encode(frames)
        gaps = np.isnan(coded)
        chains = np.tile(np.nan_to_num(coded), (self.n_imputations, 1, 1))
        # A row's own values seed its draws, so that its neighbours do not matter.
        seeds = [zlib.crc32(row.astype(np.float32).tobytes()) for row in chains[0]]
        shape = (self.n_iterations, coded.shape[1], self.n_imputations)
        generators = (np.random.default_rng([self.seed, seed]) for seed in seeds)
        picks = np.stack([rng.integers(self.n_donors, size=shape) for rng in generators], axis=-1)
        for sweep in picks:
            for j in np.flatnonzero(gaps.any(axis=0)):
                rows = gaps[:, j]
                chains[:, rows, j] = self.equations_[j].match(chains[:, rows], sweep[j][:, rows])
        return chains

    def _fill(self, frames: dict[str, pd.DataFrame], coded: Floats) -> pd.DataFrame:
        filled, start = {}, 0
        for name, frame in frames.items():
            coding, values = self.codings_[name], frame.to_numpy()
            imputed = coding.decode(coded[:, start : (start := start + coding.width)])
            complete = np.where(np.isnan(values), imputed, values)
            filled[name] = pd.DataFrame(complete, frame.index, frame.columns)
        return pd.concat(filled, axis=1)


def _ridge(X: Floats, targets: Floats, penalty: float) -> np.ndarray:
    """Solve a stack of ridge problems through the smaller Gram matrix."""
    n, p = X.shape[1:]
    if n < p:
        return X.mT @ np.linalg.solve(X @ X.mT + penalty * np.eye(n), targets)
    return np.linalg.solve(X.mT @ X + penalty * np.eye(p), X.mT @ targets)


def _likeliest_penalty(rows: Floats, column: int) -> float:
    """Maximise the marginal likelihood of one column given the others."""
    X = rows - rows.mean(axis=0)
    y = X[:, column].copy()
    X[:, column] = 0
    n, p = X.shape
    if n < p:
        vectors, sizes = gram_axes(X @ X.T)
        along = vectors.T @ y
    else:
        vectors, sizes = gram_axes(X.T @ X)
        along = vectors.T @ (X.T @ y) / sizes
    growth = 1 + sizes**2 / (p * PENALTIES[:, None])
    unexplained = y @ y - (along**2 * (1 - 1 / growth)).sum(axis=1)
    deviance = (n - 1) * np.log(np.maximum(unexplained, 1e-12)) + np.log(growth).sum(axis=1)
    return p * PENALTIES[deviance.argmin()]
