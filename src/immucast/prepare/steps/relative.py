"""What counts and compositions share: a value means something only beside its block's others."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.prepare.steps.step import Options, Step, block_columns, each_visit
from immucast.study import Profiles


@dataclass(frozen=True, slots=True, eq=False)
class Relative(Step):
    """Scale each sample by its own values in a block, so one sample can pass alone.

    The blocks that it applies to are `covered`. Their features that are not `kept` become 0.
    `reference` is an average over the training samples, and `floor` the least value before the
    logarithm.
    """

    name: ClassVar[str]
    covered: Bools
    kept: Bools
    reference: Floats
    floor: Floats

    @classmethod
    @abstractmethod
    def applies(cls, training: Profiles, columns: Ints, choice: str) -> bool:
        """Say whether a block gets this step, given the user's `choice` of its transform."""

    @staticmethod
    @abstractmethod
    def summarise(values: Floats, totals: Floats) -> tuple[Bools, Floats, Floats | float]:
        """Return a block's `kept`, `reference` and `floor`, from the samples that have it."""

    @staticmethod
    @abstractmethod
    def logged(values: Floats, reference: Floats, floor: Floats) -> Floats:
        """Return the new values of a block's kept features."""

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        blocks = block_columns(training.blocks)
        chosen = [
            at for name, at in blocks if cls.applies(training, at, options.transform_of(name))
        ]
        if not chosen:
            return None
        p = len(training.features)
        covered, kept = np.zeros(p, dtype=bool), np.zeros(p, dtype=bool)
        reference, floor = np.ones(p), np.ones(p)
        for at in chosen:
            values = training.values[:, at]
            totals = np.nansum(values, axis=1)
            if (rows := totals > 0).any():
                covered[at] = True
                kept[at], reference[at], floor[at] = cls.summarise(values[rows], totals[rows])
        return cls(covered, kept, np.where(kept, reference, 1), floor) if covered.any() else None

    def apply(self, profiles: Profiles) -> Profiles:
        def change(values: Floats) -> Floats:
            result = np.where(self.covered, 0.0, values)
            for _, at in self.covered_blocks(profiles.blocks):
                at = at[self.kept[at]]
                own = np.maximum(values.take(at, axis=1), 0.0)
                result[:, at] = self.logged(own, self.reference[at], self.floor[at])
            return result

        return each_visit(profiles, change)

    def covered_blocks(self, blocks: Texts) -> Iterator[tuple[str, Ints]]:
        return ((block, at) for block, at in block_columns(blocks) if self.covered[at[0]])

    def needs(self, wanted: Bools, blocks: Texts) -> Bools:
        return wanted | (self.kept & np.isin(blocks, np.unique(blocks[wanted & self.kept])))

    def is_sound(self, n_covariates: int) -> bool:
        return bool(np.all((self.reference > 0) & (self.floor > 0) & (self.covered | ~self.kept)))
