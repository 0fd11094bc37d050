"""Cell types without gates: many small k-means clusters, each named and merged by name."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.cytometry.naming import (
    UNASSIGNED,
    Definition,
    lineage,
    name_cluster,
    table_keys,
    threshold,
)
from immucast.cytometry.readers.channels import marker_key
from immucast.cytometry.readers.statistics import ALL_CELLS
from immucast.cytometry.readers.tubes import Cells
from immucast.errors import DataError, a_few
from immucast.io.jsontext import json_text
from immucast.io.sources import check_size
from immucast.notes import setting

FORMAT = 1
CLUSTER_FIELDS = ("cell_type", "share", "centre", "median")
N_CLUSTERS = 100  # FlowSOM's number: many more than cell types, so that few clusters are mixed.
CELLS_PER_CLUSTER = 20
TRAINING_CELLS = 100_000
BLOCK_CELLS = 4_096
MAX_FILE_BYTES = 10 * 2**20


@dataclass(frozen=True, slots=True, eq=False)
class Clustering:
    """`centres` and `medians` are clusters × `markers`, on the arcsinh scale like `thresholds`.

    `shares` is each cluster's part of the cells that it was learned from.
    """

    markers: tuple[str, ...]
    cofactor: float
    centres: Floats
    medians: Floats
    thresholds: Floats
    shares: Floats
    cell_types: tuple[str, ...]
    parents: dict[str, str]

    def nearest(self, rows: Sequence[np.ndarray], cofactor: float) -> Ints:
        """Return each cell's cluster, from its untransformed values of `markers`.

        scikit-learn's `pairwise_distances_argmin` takes 8 times as long.
        """
        centres = self.centres.astype(np.float32)
        offsets = (centres**2).sum(axis=1) / 2
        clusters = np.empty(len(rows[0]), np.int64)
        for start in range(0, len(clusters), BLOCK_CELLS):
            block = slice(start, start + BLOCK_CELLS)
            closeness = transformed([row[block] for row in rows], cofactor) @ centres.T
            closeness -= offsets
            clusters[block] = closeness.argmax(axis=1)
        return clusters

    def label(self, cells: Cells, cofactor: float, tube: str) -> Cells:
        """Return the cells with the named cell types as their populations."""
        clusters = self.nearest(marker_rows(cells, self.markers, tube), cofactor)
        lineages = [lineage(cell_type, self.parents) for cell_type in self.cell_types]
        members = {
            name: np.flatnonzero(np.array([name in chain for chain in lineages])[clusters])
            for name in sorted({name for chain in lineages for name in chain} - {UNASSIGNED})
        }
        return Cells(cells.values, {ALL_CELLS: None, **members}, cells.count)

    def to_json(self) -> str:
        parts = zip(self.cell_types, self.shares, self.centres, self.medians, strict=True)
        clusters = [dict(zip(CLUSTER_FIELDS, part, strict=True)) for part in parts]
        content = {
            "format": FORMAT,
            "markers": self.markers,
            "cofactor": self.cofactor,
            "thresholds": self.thresholds,
            "parents": self.parents,
            "clusters": {str(number): cluster for number, cluster in enumerate(clusters, 1)},
        }
        return json_text(content, indent=1)

    @classmethod
    def read(cls, path: Path) -> Self:
        check_size(path.stat().st_size, MAX_FILE_BYTES, "bytes", path)
        try:
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise ValueError(f"its format is {content['format']!r}, not {FORMAT}")
            clusters = list(content["clusters"].values())
            markers = tuple(map(str, content["markers"]))
            centres, medians = (
                np.array([c[part] for c in clusters], float).reshape(len(clusters), len(markers))
                for part in ("centre", "median")
            )
            if not centres.size or not np.isfinite(centres).all():
                raise ValueError("the centres are not numbers")
            return cls(
                markers,
                float(content["cofactor"]),
                centres,
                medians,
                np.array(content["thresholds"], float),
                np.array([cluster["share"] for cluster in clusters], float),
                tuple(cluster["cell_type"].strip() or UNASSIGNED for cluster in clusters),
                {str(name): str(parent) for name, parent in content["parents"].items()},
            )
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(
                f"{path} cannot be read as a clustering ({error}). Give a .clusters.json file "
                f"that {setting('cluster')} wrote."
            ) from error


def marker_rows(cells: Cells, markers: Sequence[str], tube: str) -> list[np.ndarray]:
    rows = {marker_key(name): row for name, row in cells.values.items()}
    if absent := [marker for marker in markers if marker_key(marker) not in rows]:
        raise DataError(
            f"{tube} lacks {a_few(absent)}, which the clustering uses. If its channels are "
            f"labelled otherwise, name them with {setting('panel')}."
        )
    return [cells.values.get(marker, rows[marker_key(marker)]) for marker in markers]


def transformed(rows: Sequence[np.ndarray], cofactor: float) -> np.ndarray:
    """Return cells × markers on the arcsinh scale, with a gap as no signal."""
    values = np.array(rows, dtype=np.float32)
    values[~np.isfinite(values)] = 0
    return (np.arcsinh(values / np.float32(cofactor)) if cofactor else values).T


def learn_clustering(
    sample: np.ndarray, markers: Sequence[str], cofactor: float, definitions: list[Definition]
) -> Clustering:
    """Cluster and name `sample`, which is cells × `markers` on the arcsinh scale."""
    from sklearn.cluster import KMeans

    # Sorted, distinct rows make the result independent of the order of the cells.
    distinct, weights = np.unique(sample, axis=0, return_counts=True)
    n_clusters = min(N_CLUSTERS, len(distinct) // CELLS_PER_CLUSTER)
    if n_clusters < 2:
        raise DataError(
            f"Clustering needs at least {2 * CELLS_PER_CLUSTER} distinct cells, and there are "
            f"{len(distinct)}. Give more files, or gate the cells."
        )
    means = KMeans(n_clusters, n_init=1, max_iter=30, random_state=0)
    labels = means.fit_predict(distinct, sample_weight=weights)
    used = np.unique(labels)
    medians = np.array(
        [np.median(np.repeat(distinct[labels == c], weights[labels == c], 0), axis=0) for c in used]
    )
    thresholds = np.array([threshold(column) for column in medians.T])
    keys = table_keys(markers, definitions)
    names = []
    for high in medians > thresholds:
        expressed = {keys[marker] for marker in np.array(markers)[high] if marker in keys}
        names.append(name_cluster(expressed, set(keys.values()), definitions))
    shares = np.bincount(labels, weights)[used] / weights.sum()
    parents = {definition.cell_type: definition.parent for definition in definitions}
    place = {name: at for at, name in enumerate([*parents, UNASSIGNED])}
    families = [[place[name] for name in lineage(name, parents)] for name in names]
    order = sorted(range(len(used)), key=lambda at: (families[at], -shares[at]))
    return Clustering(
        tuple(markers),
        cofactor,
        means.cluster_centers_[used][order].astype(float).round(4),
        medians[order].astype(float).round(3),
        thresholds.round(3),
        shares[order].round(6),
        tuple(names[at] for at in order),
        parents,
    )
