"""What a lab asks of the signature: its size, and what each assay costs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from immucast.errors import DataError, a_few, counted
from immucast.evaluate.settings import Settings, whole
from immucast.io.tables import find_column
from immucast.models.ien.reduction import SIZES
from immucast.notes import setting
from immucast.study import Study

MOST_SIGNATURE_FEATURES = 1000
Costs = Mapping[str, float] | Iterable[str] | str


@dataclass(frozen=True, slots=True)
class PanelRequest:
    """The `sizes` to try, of which an `exact` request takes the last. Unnamed blocks cost 0."""

    sizes: tuple[int, ...]
    exact: bool
    costs: dict[str, float]

    @classmethod
    def of(
        cls,
        study: Study,
        settings: Settings,
        most: int | None = None,
        size: int | None = None,
        costs: Costs = (),
    ) -> Self:
        for name, value in (("max_features", most), ("signature_size", size)):
            if value is not None and not whole(value, 1, MOST_SIGNATURE_FEATURES):
                raise DataError(
                    f"{setting(name)} is {value}. Give 1 to {MOST_SIGNATURE_FEATURES:,}."
                )
        if size and most and size > most:
            raise DataError(
                f"{setting('signature_size', size)} is above {setting('max_features', most)}. "
                "Give one of them."
            )
        if size and size > (usable := int(settings.recipe.learn(study.profiles).usable.sum())):
            raise DataError(
                f"{setting('signature_size')} is {size}, but the study has only "
                f"{counted(usable, 'usable feature')}."
            )
        blocks = np.unique(study.profiles.blocks).tolist()
        if costs and not (settings.weigh_blocks and len(blocks) > 1):
            raise DataError(
                f"{setting('costs')} needs two or more blocks, and a search that weighs them, "
                "which the paper's preset does not."
            )
        largest = min(len(study.profiles.features), size or most or SIZES[-1])
        sizes = (*(one for one in SIZES if one < largest), largest)
        return cls(sizes, bool(size), read_costs(costs, blocks))

    def burden(self, blocks: Collection[str]) -> tuple[float, int]:
        """Order sets of blocks by their cost, and then by their number."""
        return sum(self.costs.get(block, 0.0) for block in blocks), len(blocks)


def read_costs(given: Costs, blocks: list[str]) -> dict[str, float]:
    if isinstance(given, Mapping):
        given = [f"{block}={cost}" for block, cost in given.items()]
    costs = {}
    for text in [given] if isinstance(given, str) else given:
        name, _, amount = text.rpartition("=")
        try:
            cost = float(amount)
        except ValueError:
            cost = inf
        block = find_column(blocks, name.strip())
        if block is None or block in costs or not 0 <= cost < inf:
            raise DataError(
                f"{setting('costs', text)}: give each block at most once, with a plain number from "
                f"0 up, as in {setting('costs', f'{blocks[0]}=120')}. The blocks are "
                f"{a_few(blocks, 12)}."
            )
        costs[block] = cost
    return costs
