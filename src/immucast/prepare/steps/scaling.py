"""Clip, fill and standardise columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from immucast.arrays import Bools, Floats
from immucast.errors import a_few, counted
from immucast.notes import Note
from immucast.prepare.steps.order import Ordered
from immucast.prepare.steps.step import ROUNDING, Columns, Options, Step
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
        return cls.of(training.values, options.clip)

    @classmethod
    def of(cls, values: Floats, clip: float) -> Self:
        """`clip` is the share cut at each end."""
        n, p = values.shape
        summary = np.empty((8, p))
        step = max(1, CELLS_IN_CACHE // n)
        for start in range(0, p, step):
            summary[:, start : start + step] = _summarise(values[:, start : start + step], clip)
        lower, upper, fill, centre, scale, minimum, maximum, gaps = summary
        usable = scale > ROUNDING * np.abs(centre)
        summary[:4, ~usable] = 0.0
        scale[~usable] = 1.0
        return cls(clip, lower, upper, fill, centre, scale, usable, minimum, maximum, gaps)

    def apply(self, profiles: Profiles) -> Profiles:
        return replace(profiles, values=self.standardise(profiles.values))

    def standardise(self, values: Floats) -> Floats:
        scaled = np.empty(values.shape)
        step = max(1, CELLS_IN_CACHE // max(1, values.shape[1]))
        for start in range(0, len(values), step):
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
        yield (
            "Gaps were filled with the training median, and features and covariates were "
            "standardised by the training mean and standard deviation."
        )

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


def _summarise(values: Floats, clip: float) -> tuple[Floats, ...]:
    ordered = Ordered.of(values)
    minimum, maximum = ordered.around(0.0)[0], ordered.around(1.0)[0]
    fill = ordered.quantile(0.5)
    kept = ordered.values
    if clip:
        # Where all values between the limits are equal, clipping would erase a rare 1 among 0s.
        flat = ordered.around(clip)[1] >= ordered.around(1 - clip)[0]
        lower = np.where(flat, minimum, ordered.quantile(clip))
        upper = np.where(flat, maximum, ordered.quantile(1 - clip))
        # The values are in order, so only those at the ends can lie beyond the limits.
        ends = int(clip * len(values)) + 1
        low, high = kept[:, :ends], kept[:, max(0, ordered.count.min() - ends) :]
        np.maximum(low, lower[:, None], out=low)
        np.minimum(high, upper[:, None], out=high)
    else:
        lower, upper = np.full_like(fill, -np.inf), np.full_like(fill, np.inf)
    if not ordered.complete:
        tail = kept[:, ordered.count.min() :]
        np.copyto(tail, fill[:, None], where=np.isnan(tail))
    # Unlike a matrix product, einsum gives a column the same sum wherever it lies in the table.
    centre = np.einsum("ij->i", kept) / len(values)
    kept -= centre[:, None]
    scale = np.sqrt(np.einsum("ij,ij->i", kept, kept) / len(values))
    scale[minimum == maximum] = 0.0
    return lower, upper, fill, centre, scale, minimum, maximum, 1 - ordered.count / len(values)
