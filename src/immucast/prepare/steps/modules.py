"""Score each gene set as one feature, which then stands in for its genes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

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
        pairs = [(module, gene) for module, own in training.modules.items() for gene in own]
        modules, genes = map(pd.Index(training.features).get_indexer, zip(*pairs, strict=True))
        scaling = Scaling.of(training.values, clip=0)
        kept = (modules >= 0) & (genes >= 0) & scaling.usable[genes]
        is_module = np.isin(np.arange(len(training.features)), modules)
        replaced = np.isin(training.blocks, training.blocks[is_module]) & ~is_module
        members = tuple(modules[kept].tolist()), tuple(genes[kept].tolist())
        return cls(*members, scaling.centre, scaling.scale, replaced, is_module)

    def apply(self, profiles: Profiles) -> Profiles:
        genes = list(self.genes)
        standardised = (profiles.values[:, genes] - self.centre[genes]) / self.scale[genes]
        by_module = pd.DataFrame(standardised.T).groupby(np.array(self.modules, dtype=int))
        scores = by_module.mean().where(by_module.count().ge(by_module.size() / 2, axis=0))
        values = np.where(self.replaced, 0.0, profiles.values)
        values[:, scores.index] = scores.to_numpy().T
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
