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
from immucast.cytometry.medians import summarise
from immucast.cytometry.naming import key, read_definitions, table_keys
from immucast.cytometry.readers.tubes import Cells, Tube, Tubes
from immucast.errors import DataError, a_few
from immucast.progress import Progress

Result = TypeVar("Result")

MEMORY_BYTES = 700 * 2**20  # For the tubes in work at once; a larger tube is worked on alone.


def each_tube(
    work: Callable[[Tube], Result], tubes: list[Tube], stage: str, progress: Progress
) -> list[Result]:
    fitting = MEMORY_BYTES // max(1, *(tube.n_bytes for tube in tubes))
    results = []
    progress(stage, 0, len(tubes))
    pool = ThreadPoolExecutor(max(1, min(cpu_count(), fitting)))
    try:
        with threadpool_limits(1, "blas"):
            for result in pool.map(work, tubes):
                results.append(result)
                progress(stage, len(results), len(tubes))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def within_gate(study: Tubes, gate: str) -> Tubes:
    """Keep only the cells of one gate, such as the live single cells."""
    if gate not in study.parents:
        raise DataError(f"--within {gate!r} is none of the gates: {a_few(study.parents, 20)}.")

    def load(tube: Tube) -> Cells:
        cells = tube.load()
        if (rows := cells.members.get(gate)) is None:
            raise DataError(f"{tube.name} has no gate {gate!r}. Add it, or leave the file out.")
        return Cells({name: row[rows] for name, row in cells.values.items()}, {}, len(rows))

    return replace(study, tubes=[replace(tube, load=partial(load, tube)) for tube in study.tubes])


def cluster_tubes(
    tubes: list[Tube], cofactor: float, cell_types: Path, progress: Progress
) -> Clustering:
    """Learn from equally many cells of each tube, so that no sample outweighs the others."""
    definitions = read_definitions(cell_types)
    first = tubes[0].markers
    known = table_keys([marker.name for marker in first], definitions)
    markers = sorted(
        m.name for m in first if m.role == "type" or (m.role == "any" and m.name in known)
    )
    if not known.keys() & markers:
        raise DataError(
            f"{tubes[0].name}: none of {a_few((marker.name for marker in first), 12)} is a lineage "
            f"marker in {cell_types.name}. Name the channels with --panel, or give your own "
            "table with --cell-types."
        )
    quota = -(-TRAINING_CELLS // len(tubes))

    def draw(tube: Tube) -> np.ndarray:
        cells = tube.load()
        chosen = np.random.default_rng(0).choice(cells.count, min(quota, cells.count), False)
        return transformed(
            [row[chosen] for row in marker_rows(cells, markers, tube.name)], cofactor
        )

    sample = np.concatenate(each_tube(draw, tubes, "Drawing cells", progress))
    progress("Clustering", 0, 1)
    clustering = learn_clustering(sample, markers, cofactor, definitions)
    progress("Clustering", 1, 1)
    return clustering


def summarise_tubes(
    tubes: list[Tube], clustering: Clustering | None, cofactor: float, progress: Progress
) -> pd.DataFrame:
    lineage = set(map(key, clustering.markers)) if clustering else set()

    def work(tube: Tube) -> pd.DataFrame:
        cells = clustering.label(tube.load(), cofactor, tube.name) if clustering else tube.load()
        readouts = [
            marker.name
            for marker in tube.markers
            if marker.role == "state" or (marker.role == "any" and key(marker.name) not in lineage)
        ]
        return summarise(tube.name, cells, readouts)

    return pd.concat(each_tube(work, tubes, "Taking medians", progress), ignore_index=True)
