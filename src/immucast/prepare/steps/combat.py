"""ComBat (Johnson, Li and Rabinovic, Biostatistics 2007), split into learning and applying."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.errors import DataError, a_few, counted
from immucast.notes import Note, setting
from immucast.prepare.steps.step import ROUNDING, Columns, Options, Step, block_columns
from immucast.study import Profiles

TOLERANCE = 1e-12
MAX_STEPS = 500


@dataclass(frozen=True, slots=True, eq=False)
class ComBat(Step):
    """A value x of batch b becomes m + (x − m − `shift`[b]) / `stretch`[b].

    m is `mean` plus the covariates times `slopes`. A batch that training never saw stays as it is,
    as does a feature that is not `adjusted`, because it is constant within some batch.
    """

    name = "combat"
    matrices = ("slopes", "shift", "stretch")
    batches: tuple[str, ...]
    mean: Floats
    slopes: Floats
    shift: Floats
    stretch: Floats
    adjusted: Bools

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        return None if training.batches is None else cls.of(training, options.reference_batch)

    @classmethod
    def of(cls, training: Profiles, reference: str | None = None, mean_only: bool = False) -> Self:
        """Estimate the batches' effects beside the covariates', pooling over each block's features.

        With a `reference` batch, the others move to it. As in sva, a batch of one sample
        implies `mean_only`.
        """
        values, covariates = training.values, training.covariates
        labels, batch = np.unique(np.asarray(training.batches), return_inverse=True)
        names = tuple(labels.tolist())
        members = (batch == np.arange(len(names))[:, None]).astype(float)
        mean_only = mean_only or members.sum(axis=1).min() < 2
        seen = ~np.isnan(values)
        known = np.where(seen, values, 0.0)
        count = members @ seen
        slopes = _slopes(known, seen, members, batch, covariates)
        rest = (known - covariates @ slopes) * seen
        level = members @ rest / np.maximum(count, 1)
        squares = members @ ((rest - level[batch]) ** 2 * seen)

        weights = count > 0
        if reference in names:
            anchor = names.index(reference)
            weights &= (np.arange(len(names)) == anchor)[:, None] | (count[anchor] < 2)
        total = np.maximum((count * weights).sum(axis=0), 1)
        mean = (level * count * weights).sum(axis=0) / total
        sigma = np.sqrt((squares * weights).sum(axis=0) / total)
        adjusted = _varies_in_each(values, batch, count) & (sigma > ROUNDING * np.abs(mean))
        adjusted &= np.count_nonzero(count, axis=0) > 1

        shift, stretch = np.zeros_like(level), np.ones_like(level)
        for _, block in block_columns(training.blocks):
            for b, name in enumerate(names):
                at = block[adjusted[block] & (count[b, block] >= (1 if mean_only else 2))]
                if name != reference and len(at):
                    location = (level[b, at] - mean[at]) / sigma[at]
                    spread = squares[b, at] / sigma[at] ** 2
                    location, variance = _shrink(location, spread, count[b, at], mean_only)
                    shift[b, at], stretch[b, at] = location * sigma[at], np.sqrt(variance)
        return cls(names, mean, slopes, shift, stretch, adjusted)

    def apply(self, profiles: Profiles) -> Profiles:
        values = profiles.values.copy()
        for name, shift, stretch in zip(self.batches, self.shift, self.stretch, strict=True):
            rows = np.flatnonzero(profiles.batches == name)
            excess = values[rows] - self.mean - profiles.covariates[rows] @ self.slopes
            values[rows] += (excess - shift) / stretch - excess
        return replace(profiles, values=values)

    def methods(self, columns: Columns) -> Iterator[str]:
        yield (
            f"Differences between {len(self.batches)} batches were removed by parametric ComBat, "
            "learned without the outcome; a batch absent from training was left unadjusted."
        )

    def notes(self, columns: Columns) -> Iterator[Note]:
        confounded = columns.features[~self.adjusted & columns.usable]
        if len(confounded) and len(self.batches) > 1:
            yield Note(
                "batch",
                "Confounded with batch (constant within a batch, or measured in one only) and "
                f"left unadjusted: {counted(len(confounded), 'feature')} ({a_few(confounded)}).",
            )

    def is_sound(self, n_covariates: int) -> bool:
        named = all(isinstance(batch, str) for batch in self.batches)
        complete = len(self.batches) == len(self.shift) == len(self.stretch)
        return named and complete and len(self.slopes) == n_covariates and self.stretch.min() > 0


def check_batches(batches: Texts, reference: str | None) -> None:
    names = np.unique(batches)
    if not 1 < len(names) <= len(batches) / 2:
        raise DataError(
            f"The {setting('batch')} column has {counted(len(names), 'value')} "
            f"({a_few(names, 3)}) in {len(batches):,} samples. ComBat needs two or more "
            "batches of several samples."
        )
    if reference not in (None, *names):
        raise DataError(
            f"There is no batch {reference!r} for {setting('reference_batch')}. "
            f"Name one of {a_few(names, 12)}."
        )


def _varies_in_each(values: Floats, batch: Ints, count: Floats) -> Bools:
    varies = np.ones(values.shape[1], dtype=bool)
    for b, observed in enumerate(count):
        rows = values[batch == b]
        varies &= (np.fmax.reduce(rows) > np.fmin.reduce(rows)) | (observed < 2)
    return varies


def _slopes(known: Floats, seen: Bools, members: Floats, batch: Ints, covariates: Floats) -> Floats:
    """Regress each feature on the covariates within batches; what batches explain stays theirs."""
    slopes = np.zeros((covariates.shape[1], known.shape[1]))
    if not len(slopes):
        return slopes
    patterns: dict[bytes, list[int]] = {}
    for column, pattern in enumerate(np.packbits(seen, axis=0).T):
        patterns.setdefault(pattern.tobytes(), []).append(column)
    for columns in patterns.values():
        rows = seen[:, columns[0]]
        means = (members * rows) @ covariates / np.maximum(members @ rows, 1)[:, None]
        within = (covariates - means[batch]) * rows[:, None]
        within[np.abs(within) < ROUNDING * np.abs(covariates).max(axis=0)] = 0.0
        slopes[:, columns] = np.linalg.pinv(within, rtol=1e-9) @ known[:, columns]
    return slopes


def _shrink(
    location: Floats, squares: Floats, count: Floats, mean_only: bool
) -> tuple[Floats, Floats]:
    """Pull one batch's standardised means and variances towards those of all its features."""
    variance = np.ones_like(location) if mean_only else squares / (count - 1)
    if len(location) < 2:
        return location, np.maximum(variance, ROUNDING)
    centre, tau = location.mean(), location.var(ddof=1)
    if mean_only:
        return (tau * location + centre) / (tau + 1), variance
    typical, scatter = variance.mean(), max(variance.var(ddof=1), ROUNDING)
    a, b = 2 + typical**2 / scatter, typical + typical**3 / scatter
    for _ in range(MAX_STEPS):
        shrunk = (count * tau * location + variance * centre) / (count * tau + variance)
        previous = variance
        variance = (b + (squares + count * (location - shrunk) ** 2) / 2) / (count / 2 + a - 1)
        if np.abs(variance / previous - 1).max() < TOLERANCE:
            break
    return shrunk, variance
