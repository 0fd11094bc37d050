"""Clip, fill and standardise columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Self

import numpy as np

from immucast.arrays import Bools, Floats
from immucast.errors import a_few, counted
from immucast.notes import Note
from immucast.prepare.steps.step import ROUNDING, Columns, Options, Step
from immucast.prepare.steps.summary import Summary
from immucast.study import Profiles

CELLS_IN_CACHE = 100_000


@dataclass(frozen=True, slots=True, eq=False)
class Scaling(Step):
    """Per column: clip to [`lower`, `upper`], put `fill` in gaps, take `centre`, divide by `scale`.

    A column that is empty or constant is not `usable`, and becomes 0 whatever it holds.
    `minimum` and `maximum` are the training values' range before clipping, and `gaps` the share
    of them that was missing.
    """

    name = "scaling"
    nulls: ClassVar = {"lower": -np.inf, "upper": np.inf, "minimum": np.nan, "maximum": np.nan}
    clip: float
    lower: Floats
    upper: Floats
    fill: Floats
    centre: Floats
    scale: Floats
    usable: Bools
    minimum: Floats
    maximum: Floats
    gaps: Floats

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self:
        summary = Summary.shared(training, options.clip)
        return cls.from_summary(summary, options.clip, len(training.values))

    @classmethod
    def of(cls, values: Floats, clip: float) -> Self:
        """`clip` is the share cut at each end."""
        if not values.shape[1]:
            return cls.of_no_columns(clip)
        return cls.from_summary(Summary.of(values, clip), clip, len(values))

    @classmethod
    @cache  # Most studies have no covariates, and every fold asks.
    def of_no_columns(cls, clip: float) -> Self:
        return cls.from_summary(Summary.of(np.empty((1, 0)), clip), clip, 1)

    @classmethod
    def from_summary(cls, known: Summary, clip: float, n: int) -> Self:
        usable = known.scale > ROUNDING * np.abs(known.centre)
        learned = known.lower, known.upper, known.median, known.centre
        lower, upper, fill, centre = np.where(usable, learned, 0.0)
        scale, gaps = np.where(usable, known.scale, 1.0), 1 - known.n_finite / n
        minimum, maximum = known.minimum.copy(), known.maximum.copy()  # Let the rest go.
        return cls(clip, lower, upper, fill, centre, scale, usable, minimum, maximum, gaps)

    def apply(self, profiles: Profiles) -> Profiles:
        return replace(profiles, values=self.standardise(profiles.values))

    def apply_to_training(self, training: Profiles) -> Profiles:
        from immucast.solver.kernels.summary import standardised  # `predict` does without numba.

        rules = self.lower, self.upper, self.fill, self.centre, self.scale
        return replace(training, values=standardised(training.values, *rules))

    def standardise(self, values: Floats) -> Floats:
        scaled = np.empty(values.shape)
        step = max(1, CELLS_IN_CACHE // max(1, values.shape[1]))
        for start in range(0, len(values) if values.size else 0, step):
            rows = np.maximum(values[start : start + step], self.lower, out=scaled[start:][:step])
            np.minimum(rows, self.upper, out=rows)
            gaps = np.isnan(rows)
            if gaps.any():
                np.copyto(rows, self.fill, where=gaps)
            rows -= self.centre
            rows /= self.scale
        return scaled

    def methods(self, columns: Columns) -> Iterator[str]:
        if self.clip:
            low, high = 100 * self.clip, 100 * (1 - self.clip)
            yield f"Features were clipped to the training percentiles {low:g} and {high:g}."
        if self.gaps[self.usable].any():
            yield "Gaps were filled with the training median."
        yield "Each predictor was standardised by its training mean and standard deviation."

    def notes(self, columns: Columns) -> Iterator[Note]:
        empty = np.isnan(self.minimum)
        for reason, chosen in (("empty", empty), ("constant", ~self.usable & ~empty)):
            if len(names := columns.features[chosen & ~columns.left_out]):
                yield Note(
                    "unusable",
                    f"Unusable because {reason}, with no effect on predictions: "
                    f"{counted(len(names), 'feature')} ({a_few(names)}).",
                )

    def is_sound(self, n_covariates: int) -> bool:
        limited = np.isfinite(self.upper - self.lower) | (self.clip == 0)
        ranged = ((self.minimum < self.maximum) & (self.gaps < 1)) | ~self.usable
        return bool(np.all((self.scale > 0) & (self.lower <= self.upper) & limited & ranged))
