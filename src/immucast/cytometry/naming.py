"""Name clusters from a table of cell types and the markers that define them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from immucast.arrays import Floats
from immucast.cytometry.readers.channels import label_keys, marker_key
from immucast.cytometry.readers.columns import one_spelling, require_filled
from immucast.cytometry.readers.statistics import ALL_CELLS
from immucast.errors import DataError
from immucast.io.tables import find_column, read_table, require_column

BLOOD = Path(__file__).with_name("blood_cell_types.csv")
UNASSIGNED = "unassigned"
NOISE = 1.0  # On the arcsinh scale; a cofactor is chosen so that background lies below it.
SIGNAL = 2.5  # Six cofactors: more than background reaches in a whole group of clusters.
SEPARATION = 1.5  # About fourfold; groups closer than that are one smear.
EXTREME = 0.02
TERM = re.compile(r"(?!.*\d-\w)[^+]*\w[+-]")  # HLA-DR+ is one term, CD4-CD8- is two.


@dataclass(frozen=True, slots=True)
class Definition:
    """One way to recognise a cell type among its parent's cells.

    Each term lists markers that stand in for each other, and whether any of them is expressed.
    """

    cell_type: str
    parent: str
    terms: tuple[tuple[frozenset[str], bool], ...]

    def holds(self, expressed: set[str], measured: set[str]) -> bool:
        """A marker that was not measured counts as absent, but some term must be measured."""
        return any(markers & measured for markers, _ in self.terms) and all(
            bool(markers & expressed) == wanted for markers, wanted in self.terms
        )


def read_definitions(path: Path) -> list[Definition]:
    table = read_table(path)
    name, markers = (require_column(table, column, path) for column in ("cell_type", "markers"))
    parent = find_column(table, "parent")
    for column in (name, markers):
        require_filled(table, column, path)
    named = [name, parent] if parent else [name]
    table[named] = one_spelling(table[named].stack()).unstack()
    definitions = []
    parents: dict[str, str] = {}
    for line, row in table.fillna("").iterrows():
        above = (parent and row[parent]) or ALL_CELLS
        if above != ALL_CELLS and above not in parents:
            raise DataError(f"{path}, line {line}: define the parent {above!r} on an earlier line.")
        if row[name] in (ALL_CELLS, UNASSIGNED) or parents.setdefault(row[name], above) != above:
            raise DataError(f"{path}, line {line}: the name {row[name]!r} is taken. Use another.")
        words = row[markers].replace(",", " ").replace("−", "-").split()
        if not words or not all(TERM.fullmatch(word) for word in words):
            raise DataError(
                f"{path}, line {line}: write {row[markers]!r} as markers with their signs and "
                "spaces between them, as in `CD3+ CD19/CD20-`."
            )
        terms = (
            (frozenset(map(marker_key, word[:-1].split("/"))), word[-1] == "+") for word in words
        )
        definitions.append(Definition(row[name], above, tuple(terms)))
    return definitions


def table_keys(markers: Sequence[str], definitions: Collection[Definition]) -> dict[str, str]:
    """Return the table's key for each marker that it has, also in a label like `CD3 FITC`."""
    known = {marker for d in definitions for term, _ in d.terms for marker in term}
    found = {marker: [key for key in label_keys(marker) if key in known] for marker in markers}
    return {marker: keys[0] for marker, keys in found.items() if keys}


def threshold(medians: Floats) -> float:
    """Return the level above which a cluster is positive, from one marker's cluster medians.

    Otsu's rule splits them into a low and a high group. On clusters, unlike on cells, a rare
    bright population has weight. But the rule also splits what is all signal or all background.
    """
    darkest, middle, brightest = np.quantile(medians, [EXTREME, 0.5, 1 - EXTREME])
    # Compensation spreads background evenly about zero, so the darkest clusters show its reach.
    floor = float(max(NOISE, -darkest, brightest / 2))
    ordered = np.sort(np.maximum(medians, 0))
    n_low = np.arange(1, len(ordered))
    low = np.cumsum(ordered)[:-1] / n_low
    high = (ordered.sum() - low * n_low) / n_low[::-1]
    split = np.argmax(n_low * n_low[::-1] * (high - low) ** 2)
    if low[split] > max(floor, SIGNAL):  # As for CD3 in a file of T cells.
        return floor
    # Wide background, as of NK1.1 in that file. Above a narrow one, even a dim group is real.
    if high[split] - low[split] < SEPARATION and middle - darkest > NOISE:
        return max(floor, SIGNAL)
    return max(floor, float(low[split] + high[split]) / 2)


def name_cluster(expressed: set[str], measured: set[str], definitions: list[Definition]) -> str:
    """Go down the hierarchy, at each step by the first definition that holds."""
    name = ALL_CELLS
    while child := next(
        (d for d in definitions if d.parent == name and d.holds(expressed, measured)), None
    ):
        name = child.cell_type
    return UNASSIGNED if name == ALL_CELLS else name


def lineage(cell_type: str, parents: dict[str, str]) -> list[str]:
    """Return a cell type and those that contain it, outermost first."""
    chain = [cell_type]
    while (parent := parents.get(chain[0], ALL_CELLS)) not in (ALL_CELLS, *chain):
        chain.insert(0, parent)
    return chain
