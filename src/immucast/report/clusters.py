"""The heat map of clusters by markers, by which a user checks the clusters' names."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import numpy as np

from immucast.cytometry.clustering import Clustering
from immucast.report import style

ROW, COLUMN = 0.095, 0.26  # Inches.


@style.styled()
def save_cluster_map(clustering: Clustering, paths: Iterable[Path]) -> None:
    """Save the figure in the format of each path's suffix."""
    n_clusters, n_markers = clustering.medians.shape
    figure = style.new_figure(3.8 + COLUMN * n_markers, 2.0 + ROW * n_clusters)
    heat, bars = figure.subplots(1, 2, sharey=True, width_ratios=[COLUMN * n_markers, 0.9])
    rows = np.arange(n_clusters)
    mesh = heat.pcolormesh(np.arange(n_markers), rows, clustering.medians, vmin=0)
    high, marker = np.nonzero(clustering.medians > clustering.thresholds)
    heat.scatter(marker, high, s=7, color="white", edgecolors=style.INK, linewidths=0.4)
    heat.set_xticks(range(n_markers), [style.label(m, 20) for m in clustering.markers], rotation=90)
    heat.tick_params(top=True, labeltop=True, length=0)
    heat.set_ylim(n_clusters - 0.5, -0.5)
    heat.spines[:].set_visible(False)

    middles, names = [], []
    divided = {clustering.parents.get(name) for name in clustering.cell_types}
    for name, group in groupby(rows, clustering.cell_types.__getitem__):
        members = list(group)
        middles.append((members[0] + members[-1]) / 2)
        rest = "other " if name in divided else ""
        names.append(f"{rest}{style.label(name, 30)} ({clustering.shares[members].sum():.1%})")
        heat.axhline(members[0] - 0.5, color="white", linewidth=1.5)
        bars.axhline(members[0] - 0.5, color=style.PALE, linewidth=0.6)
    heat.set_yticks(middles, names)

    bars.barh(rows, 100 * clustering.shares, color=style.GREY)
    bars.tick_params(left=False)
    bars.set_xlabel("% of cells")
    numbers = bars.secondary_yaxis("right")
    numbers.set_yticks(rows, [str(row + 1) for row in rows], fontsize=5)
    numbers.tick_params(length=0)
    numbers.spines[:].set_visible(False)
    numbers.set_ylabel("Cluster")
    scale = "Median (arcsinh). A dot: counted as positive"
    figure.colorbar(mesh, ax=heat, location="bottom", label=scale, pad=0.01, aspect=25)
    for path in paths:
        figure.savefig(path)
        figure.set_layout_engine("none")
