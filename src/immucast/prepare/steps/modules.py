"""Score each gene set as one feature, which then stands in for its genes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Self

import numpy as np

from immucast.arrays import Bools, Floats, Texts
from immucast.errors import a_few, counted
from immucast.notes import Note
from immucast.prepare.steps.scaling import Scaling
from immucast.prepare.steps.step import Columns, Options, Step
from immucast.study import Profiles


@dataclass(frozen=True, slots=True, eq=False)
class ModuleScores(Step):
    """Fill each module's column with the mean of its genes' (value − `centre`) / `scale`.

    The columns `modules[i]` and `genes[i]` are a module and one of its genes. All genes of a
    module's block are `replaced`, and become 0. A sample that lacks over half of a module's genes
    has a gap. Genes are not clipped, so that a sample on another scale still shows in its scores.
    """

    name = "module_scores"
    modules: tuple[int, ...]
    genes: tuple[int, ...]
    centre: Floats
    scale: Floats
    replaced: Bools
    is_module: Bools

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        if not training.modules:
            return None
        place = defaultdict(lambda: -1, zip(training.features.tolist(), count()))
        sizes = [*map(len, training.modules.values())]
        modules = np.repeat([place[module] for module in training.modules], sizes)
        genes = np.fromiter(map(place.__getitem__, chain(*training.modules.values())), np.int64)
        scaling = Scaling.of(training.values, clip=0)
        kept = (modules >= 0) & (genes >= 0) & scaling.usable[genes]
        is_module = np.isin(np.arange(len(training.features)), modules)
        replaced = np.isin(training.blocks, training.blocks[is_module]) & ~is_module
        members = tuple(modules[kept].tolist()), tuple(genes[kept].tolist())
        return cls(*members, scaling.centre, scaling.scale, replaced, is_module)

    def apply(self, profiles: Profiles) -> Profiles:
        from scipy.sparse import csr_array  # Slow to import, and few models have modules.

        modules, genes = (np.fromiter(one, np.int64) for one in (self.modules, self.genes))
        columns, rows, sizes = np.unique(modules, return_inverse=True, return_counts=True)
        members = csr_array((np.ones(len(genes)), (rows, genes)), (len(columns), len(self.scale)))
        standardised = ((profiles.values - self.centre) / self.scale).T
        known = ~np.isnan(standardised)
        sums, counts = members @ np.where(known, standardised, 0), members @ known
        values = np.where(self.replaced, 0.0, profiles.values)
        values[:, columns] = sums.T / np.where(sizes <= 2 * counts.T, counts.T, np.nan)
        return replace(profiles, values=values)

    def needs(self, wanted: Bools, blocks: Texts) -> Bools:
        modules, genes = np.array([self.modules, self.genes], dtype=int)
        needed = wanted.copy()
        needed[genes[wanted[modules]]] = True
        return needed & ~self.is_module

    def is_sound(self, n_covariates: int) -> bool:
        columns = range(len(self.scale))
        return (
            len(self.modules) == len(self.genes)
            and all(type(at) is int and at in columns for at in self.modules + self.genes)
            and bool((self.scale > 0).all())
        )

    def columns_for(self, step: Step, columns: Columns) -> Columns:
        """Earlier steps worked on the genes, and `Scaling` on the modules."""
        if isinstance(step, Scaling | ModuleScores):
            return columns._replace(left_out=self.replaced | (columns.left_out & ~self.is_module))
        usable = columns.usable & ~self.is_module
        usable[list(self.genes)] = True
        return columns._replace(blocks=columns.blocks[~self.is_module], usable=usable)

    def methods(self, columns: Columns) -> Iterator[str]:
        yield (
            f"The genes of block {a_few(np.unique(columns.blocks[self.replaced]), 12)} were "
            f"replaced by {counted(len(set(self.modules)), 'module score')}, each the mean of a "
            "gene set's genes, standardised by their training mean and standard deviation."
        )

    def notes(self, columns: Columns) -> Iterator[Note]:
        used = len(set(self.genes))
        yield Note(
            "modules",
            f"The model sees {counted(len(set(self.modules)), 'module score')}, made from "
            f"{used:,} of {counted(int(self.replaced.sum()), 'gene')}. The other genes play no "
            "part.",
        )
