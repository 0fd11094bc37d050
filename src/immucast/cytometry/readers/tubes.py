"""Single cells, a tube at a time, from FCS files or from a table with a row per cell."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.cytometry.readers.panel import Marker
from immucast.errors import a_few
from immucast.notes import Note


@dataclass(frozen=True, slots=True, eq=False)
class Cells:
    """Each marker's values, and each population's cells by position (None stands for all)."""

    values: Mapping[str, np.ndarray]
    members: Mapping[str, Ints | None]
    count: int


@dataclass(frozen=True, slots=True, eq=False)
class Tube:
    """`load` reads the cells anew, in about `n_bytes` of memory, so that few are held at once."""

    name: str
    markers: list[Marker]
    n_bytes: int
    load: Callable[[], Cells]


@dataclass(frozen=True, slots=True, eq=False)
class Tubes:
    """`described`, `parents` and `cofactor` are as in `Statistics`.

    As tubes load, `miscounts` gains those whose gates hold other numbers of events than in FlowJo.
    """

    tubes: list[Tube]
    described: pd.DataFrame
    parents: dict[str, str]
    cofactor: float | None
    notes: list[Note]
    miscounts: dict[str, str] = field(default_factory=dict)


def left_out_channels(reasons: Mapping[str, str]) -> list[Note]:
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    return [
        Note("channels", f"Left out as {why}: {a_few(names, len(names))}.")
        for why, names in by_reason.items()
    ]
