"""Quantiles of many columns with gaps, from one sort."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats, Ints


@dataclass(frozen=True, slots=True, eq=False)
class Ordered:
    """A row for each column of a matrix: its `count` values in rising order, then its gaps."""

    values: Floats
    count: Ints
    complete: bool

    @classmethod
    def of(cls, matrix: Floats) -> "Ordered":
        values = matrix.T.copy()
        values.sort(axis=1)
        count = np.full(len(values), len(matrix))
        gappy = np.flatnonzero(np.isnan(values[:, -1]))
        count[gappy] -= np.isnan(values[gappy]).sum(axis=1)
        return cls(values, count, not len(gappy))

    def around(self, share: float) -> tuple[Floats, Floats, Floats | float]:
        """Return the values on either side of a quantile, and how far it lies from the first."""
        if self.complete:
            place = share * (self.values.shape[1] - 1)
            below = int(place)
            above = below + (place > below)
            return self.values[:, below].copy(), self.values[:, above].copy(), place - below
        places = share * np.maximum(self.count - 1, 0)
        first = places.astype(np.int64)
        rows = np.arange(len(first))
        return self.values[rows, first], self.values[rows, first + (places > first)], places - first

    def quantile(self, share: float) -> Floats:
        """Interpolate linearly, as NumPy and R do by default; NaN for an empty column."""
        below, above, weight = self.around(share)
        return below + weight * (above - below)
