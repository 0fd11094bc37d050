"""Clip, fill and standardise columns."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Bools, Floats
from immucast.prepare.steps.order import Ordered

CELLS_IN_CACHE = 100_000
ROUNDING = 1e-12


@dataclass(frozen=True, slots=True, eq=False)
class Scaling:
    """Per column: clip to [`lower`, `upper`], put `fill` in gaps, take `centre`, divide by `scale`.

    A column that is empty or constant is not `usable`, and becomes 0 whatever it holds.
    `minimum` and `maximum` are the training values' range before clipping.
    """

    lower: Floats
    upper: Floats
    fill: Floats
    centre: Floats
    scale: Floats
    usable: Bools
    minimum: Floats
    maximum: Floats

    @classmethod
    def learn(cls, values: Floats, clip: float, magnitude: Floats | None = None) -> "Scaling":
        """`clip` is the share cut at each end; variation far below `magnitude` is rounding."""
        n, p = values.shape
        summary = np.empty((7, p))
        step = max(1, CELLS_IN_CACHE // n)
        for start in range(0, p, step):
            summary[:, start : start + step] = _summarise(values[:, start : start + step], clip)
        lower, upper, fill, centre, scale, minimum, maximum = summary
        if magnitude is None:
            magnitude = np.abs(centre)
        usable = scale > ROUNDING * magnitude
        summary[:4, ~usable] = 0.0
        scale[~usable] = 1.0
        return cls(lower, upper, fill, centre, scale, usable, minimum, maximum)

    def apply(self, values: Floats) -> Floats:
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
    return lower, upper, fill, centre, scale, minimum, maximum
