"""Which blocks are worth measuring, from paired differences on the same folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.models.ien.choice import SignatureChoice, choose
from immucast.models.ien.request import PanelRequest
from immucast.models.ien.search import Search
from immucast.models.names import IEN


@dataclass(frozen=True, slots=True)
class BlockWorth:
    """A block's score `alone`, and three paired gains, of which a positive one favours the block.

    They are its own over the baseline and over all blocks, and what it `adds` to the others.
    """

    block: str
    cost: float | None
    alone: Estimate
    over_baseline: Estimate
    over_all: Estimate
    adds: Estimate

    @property
    def finding(self) -> str:
        if self.adds.above_zero:
            return "adds to the others"
        return (
            "predicts, but adds nothing clear" if self.over_baseline.above_zero else "no clear use"
        )


@dataclass(frozen=True, slots=True, eq=False)
class Assays:
    """Each block, and the cheapest set that is as good as all: none, without a signal."""

    each: tuple[BlockWorth, ...]
    worth: tuple[str, ...]
    choice: SignatureChoice

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"block": one.block, "worth_running": one.block in self.worth, "cost": one.cost}
            | {
                name + end: getattr(getattr(one, name), part)
                for name in ("alone", "over_baseline", "over_all", "adds")
                for end, part in (("", "value"), ("_low", "low"), ("_high", "high"))
            }
            for one in self.each
        )


def weigh_assays(search: Search, request: PanelRequest, has_signal: bool) -> Assays | None:
    held_out, subsets = search.held_out, search.learner.space.subsets
    if not subsets:
        return None
    every = tuple(np.unique(search.study.profiles.blocks).tolist())
    sets = {IEN: every, **subsets}
    model_on = {blocks: name for name, blocks in sets.items()}

    def assay(block: str) -> BlockWorth:
        alone, rest = model_on[(block,)], model_on[tuple(one for one in every if one != block)]
        return BlockWorth(
            block,
            request.costs.get(block, 0.0) if request.costs else None,
            held_out.estimate(alone),
            held_out.gain(alone, BASELINE),
            held_out.gain(alone, IEN),
            held_out.gain(IEN, rest),
        )

    choice = choose(
        search, {name: name for name in sets}, lambda name, _: request.burden(sets[name])
    )
    return Assays(tuple(map(assay, every)), sets[choice.name] if has_signal else (), choice)
