"""Parts of a whole, such as cell or taxon frequencies, as centred log ratios."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.notes import Note
from immucast.prepare.steps.relative import Relative
from immucast.prepare.steps.step import Columns
from immucast.prepare.steps.summary import Summary
from immucast.study import Profiles


@dataclass(frozen=True, slots=True, eq=False)
class LogRatios(Relative):
    """A part becomes the logarithm of its share, less the mean of those in its sample and block.

    A share counts as at least `floor`, half the part's least positive share in training. In the
    mean, a gap stands at the `reference`: the geometric mean of the part's training shares.
    """

    name = "clr"

    @classmethod
    def applies(cls, training: Profiles, columns: Ints, choice: str) -> bool:
        return choice == cls.name

    @staticmethod
    def summarise(values: Floats, totals: Floats) -> tuple[Bools, Floats, Floats]:
        shares = values / totals[:, None]
        floor = Summary.of(shares).least_positive / 2
        reference = np.exp(_mean(np.log(np.maximum(shares, floor)), axis=0))
        return np.asarray((shares > 0).any(axis=0)), reference, floor

    @staticmethod
    def logged(values: Floats, reference: Floats, floor: Floats) -> Floats:
        totals = np.nansum(values, axis=1, keepdims=True)
        logs = np.log(np.maximum(values / np.where(totals > 0, totals, np.nan), floor))
        usual = np.log(reference)
        return logs - _mean(logs - usual, axis=1)[:, None] - usual.mean()

    def methods(self, columns: Columns) -> Iterator[str]:
        for block, _ in self.covered_blocks(columns.blocks):
            yield (
                f"Block {block!r} was taken as centred log ratios, with a zero as half the "
                "feature's least share in training."
            )

    def notes(self, columns: Columns) -> Iterator[Note]:
        for block, _ in self.covered_blocks(columns.blocks):
            yield Note(
                "transform",
                f"Block {block!r} is modelled as centred log ratios, so a prediction needs all of "
                "its features.",
            )


def _mean(values: Floats, axis: int) -> Floats:
    """Leave out gaps; of nothing but gaps, return 0."""
    return np.nansum(values, axis) / np.maximum(np.count_nonzero(values == values, axis), 1)
