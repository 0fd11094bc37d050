"""From tubes of single cells to population statistics, a few tubes in memory at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from immucast.cytometry.clustering import (
    TRAINING_CELLS,
    Clustering,
    learn_clustering,
    marker_rows,
    transformed,
)
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.naming import BLOOD, UNASSIGNED, read_definitions, table_keys
from immucast.cytometry.readers.channels import marker_key, unknown_instrument
from immucast.cytometry.readers.statistics import ALL_CELLS, COLUMNS, Statistics
from immucast.cytometry.readers.tubes import Cells, Tube, Tubes
from immucast.errors import DataError, a_few, counted
from immucast.notes import Note, setting, warning
from immucast.progress import Progress

Result = TypeVar("Result")

MEMORY_BYTES = 700 * 2**20  # For the tubes in work at once; a larger tube is worked on alone.


def summarise_tubes(
    data: Tubes, design: pd.DataFrame, inputs: FeatureInputs, notes: list[Note], progress: Progress
) -> tuple[Statistics, Clustering | None]:
    """Return the counts and medians of the tubes in `design`, and the clustering if one is used."""
    tubes = [tube for tube in data.tubes if tube.name in design.index]
    if inputs.within:
        tubes = within_gate(tubes, inputs.within, data.parents)
    cofactor = data.cofactor if inputs.cofactor is None else inputs.cofactor
    if cofactor is None:
        raise unknown_instrument(inputs.source)
    clustering, parents = None, data.parents
    if inputs.uses_clusters:
        clustering = (
            saved_clustering(inputs.clustering, cofactor)
            if inputs.clustering
            else cluster_tubes(tubes, cofactor, inputs.cell_types, notes, progress)
        )
        parents = dict.fromkeys(clustering.cell_types, ALL_CELLS) | clustering.parents
    if types := sorted({m.name for tube in tubes for m in tube.markers if m.role == "type"}):
        notes.append(Note("channels", f"Type markers get no medians: {a_few(types, len(types))}."))
    work = partial(summarise_tube, clustering=clustering, cofactor=cofactor)
    values = pd.concat(each_tube(work, tubes, "Taking medians", progress), ignore_index=True)
    if data.miscounts:
        name, gates = min(data.miscounts.items())
        text = f"Counts differ from FlowJo's in {counted(len(data.miscounts), 'file')}. In {name}"
        notes.append(warning("gate-counts", f"{text}, {gates}."))
    return Statistics(values, design, parents, cofactor), clustering


def each_tube(
    work: Callable[[Tube], Result], tubes: list[Tube], stage: str, progress: Progress
) -> list[Result]:
    fitting = MEMORY_BYTES // max(1, *(tube.n_bytes for tube in tubes))
    results = []
    progress(stage, 0, len(tubes))
    pool = ThreadPoolExecutor(max(1, min(cpu_count(), fitting)))
    with threadpool_limits(1, "blas"), pool:  # After a failure, `map` cancels the other tubes.
        for result in pool.map(work, tubes):
            results.append(result)
            progress(stage, len(results), len(tubes))
    return results


def within_gate(tubes: list[Tube], gate: str, gates: dict[str, str]) -> list[Tube]:
    """Keep only the cells of one gate, such as the live single cells."""
    if gate not in gates:
        raise DataError(f"{setting('within', gate)} is none of the gates: {a_few(gates, 20)}.")

    def load(tube: Tube) -> Cells:
        cells = tube.load()
        if (rows := cells.members.get(gate)) is None:
            raise DataError(f"{tube.name} has no gate {gate!r}. Add it, or leave the file out.")
        return Cells({name: row[rows] for name, row in cells.values.items()}, {}, len(rows))

    return [replace(tube, load=partial(load, tube)) for tube in tubes]


def saved_clustering(path: Path, cofactor: float) -> Clustering:
    clustering = Clustering.read(path)
    if cofactor and clustering.cofactor and cofactor != clustering.cofactor:
        raise DataError(
            f"{path} was learned with cofactor {clustering.cofactor:g}, and these cells would get "
            f"{cofactor:g}. If the instrument is of the same kind, pass "
            f"{setting('cofactor', f'{clustering.cofactor:g}')}."
        )
    return clustering


def cluster_tubes(
    tubes: list[Tube],
    cofactor: float,
    cell_types: Path | None,
    notes: list[Note],
    progress: Progress,
) -> Clustering:
    """Learn from equally many cells of each tube, so that no sample outweighs the others."""
    definitions = read_definitions(cell_types or BLOOD)
    table = cell_types or "the built-in, model-labelled table of blood cells"
    first = tubes[0].markers
    known = table_keys([marker.name for marker in first], definitions)
    markers = sorted(
        m.name for m in first if m.role == "type" or (m.role == "any" and m.name in known)
    )
    if not known.keys() & markers:
        raise DataError(
            f"{tubes[0].name}: none of {a_few((marker.name for marker in first), 12)} is a lineage "
            f"marker in {table}. Name the channels with {setting('panel')}, or give your own "
            f"table with {setting('cell_types')}."
        )
    quota = -(-TRAINING_CELLS // len(tubes))

    def draw(tube: Tube) -> np.ndarray:
        cells = tube.load()
        chosen = np.random.default_rng(0).choice(cells.count, min(quota, cells.count), False)
        rows = marker_rows(cells, markers, tube.name)
        return transformed([row[chosen] for row in rows], cofactor)

    sample = np.concatenate(each_tube(draw, tubes, "Drawing cells", progress))
    progress("Clustering", 0, 1)
    clustering = learn_clustering(sample, markers, cofactor, definitions)
    progress("Clustering", 1, 1)
    unnamed = clustering.shares[[name == UNASSIGNED for name in clustering.cell_types]].sum()
    text = (
        f"Clustered on {a_few(markers, 40)}, and named the clusters from {table}; {unnamed:.1%} "
        "of cells match no cell type. Check the names in the heat map."
    )
    notes.append(Note("clusters", text))
    return clustering


def summarise_tube(tube: Tube, clustering: Clustering | None, cofactor: float) -> pd.DataFrame:
    """Return the tube's rows of `Statistics.values`."""
    cells = clustering.label(tube.load(), cofactor, tube.name) if clustering else tube.load()
    lineage = set(map(marker_key, clustering.markers)) if clustering else set()
    rows: list[tuple[str, str, str, str, float]] = [
        (tube.name, population, "", "count", cells.count if members is None else len(members))
        for population, members in cells.members.items()
    ]
    # Where there are gates or clusters, all cells together serve only as a denominator.
    parts = {name: members for name, members in cells.members.items() if members is not None}
    for marker in tube.markers:
        if marker.role == "state" or (
            marker.role == "any" and marker_key(marker.name) not in lineage
        ):
            values = cells.values[marker.name]
            for population, members in (parts or cells.members).items():
                chosen = values.copy() if members is None else values.take(members)
                rows.append((tube.name, population, marker.name, "median", median(chosen)))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"value": float})


@np.errstate(all="ignore")
def median(values: np.ndarray) -> float:
    """Return the median of the numbers in `values`, which it reorders.

    `np.median` selects two or three ranks at once, which rules out NumPy's SIMD selection and
    would make a command on large files take 3 times as long.
    """
    if len(values) and not np.isfinite(values.sum()):
        values = values[np.isfinite(values)]
    if not len(values):
        return np.nan
    middle = len(values) // 2
    values.partition(middle)
    upper = float(values[middle])
    return upper if len(values) % 2 else (float(values[:middle].max()) + upper) / 2
