"""The one form that every source of `immucast features` is brought into."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from immucast.notes import Note

GatePath = tuple[str, ...]

ALL_CELLS = "all cells"
COLUMNS = ["tube", "population", "marker", "statistic", "value"]
INTENSITIES = ("median", "mean", "geometric mean", "value")


@dataclass(frozen=True, slots=True, eq=False)
class Statistics:
    """Numbers about tubes; a tube is one sample under one stimulation.

    `values` has the `COLUMNS`, and a long table's line numbers in `line`. A statistic is one of
    the `INTENSITIES`, `count`, or a name that starts with `frequency`; `population` and `marker`
    are "" where they do not apply.
    `described` is indexed by tube and holds the text that the source gives about each.
    A value beyond an assay's lower or upper limit is -inf or +inf.
    `parents` maps a population to the gate just above it, which need not have values.
    `cofactor` suits the source's instrument: 0 for values on a log scale, None if unknown.
    """

    values: pd.DataFrame
    described: pd.DataFrame
    parents: dict[str, str] = field(default_factory=dict)
    cofactor: float | None = None
    notes: tuple[Note, ...] = ()


def name_populations(paths: Iterable[GatePath]) -> tuple[dict[GatePath, str], dict[str, str]]:
    """Name each gate by the shortest end of its path that is unique, and find its parent."""
    unique = list(dict.fromkeys(paths))
    endings = Counter(path[start:] for path in unique for start in range(len(path)))
    names = {}
    for path in unique:
        shortest_first = (path[start:] for start in reversed(range(len(path))))
        names[path] = "/".join(next((end for end in shortest_first if endings[end] == 1), path))
    every = {path[:stop] for path in unique for stop in range(1, len(path) + 1)}
    known = {path: names.get(path, f"/{'/'.join(path)}") for path in sorted(every)}
    return names, {name: known[path[:-1]] for path, name in known.items() if path[:-1]}


def mean_of_replicates(values: pd.Series, keys: list[pd.Series]) -> pd.Series:
    """Average what was measured. Where all replicates are beyond a limit, so is the result."""
    beyond = np.isinf(values)
    means = values.mask(beyond).groupby(keys).mean()
    return means.fillna(values.groupby(keys).first()) if beyond.any() else means
