"""The heat map of entries by tasks, after Figure 3 of the CMI-PB paper."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from immucast.challenge.scoring import Scores
from immucast.io.atomic import atomic_file
from immucast.report.numbers import rho_text
from immucast.report.style import DIVERGING, GREY, INK, distinct_labels, new_figure, styled

CELL_WIDTH, CELL_HEIGHT, LETTER = 0.36, 0.2, 0.056  # Inches.
LEGEND = (
    "Number: p < 0.05.   ×: not significant.   –: undefined.   Blank: not attempted.\n"
    "Frame: the task's best entry.   In the mean, a task without a score counts as 0."
)


@styled()
def draw_heatmap(scores: Scores) -> Figure:
    """Draw a row per entry in the leaderboard's order, a column per task, and the mean."""
    board, tasks = scores.leaderboard, list(scores.tasks)
    rows = {name: row for row, name in enumerate(board["submission"])}
    grid = np.full((len(rows), len(tasks) + 1), np.nan)
    grid[:, -1] = board["mean_spearman"]
    names, titles = distinct_labels(rows), [*distinct_labels(tasks, 30), "Mean"]
    width = CELL_WIDTH * len(titles) + LETTER * max(map(len, names)) + 1.2
    height = CELL_HEIGHT * max(len(rows), 4) + 0.75 * LETTER * max(map(len, titles)) + 0.7
    figure = new_figure(max(width, 4.6), height)
    axes = figure.add_subplot()

    def write(row: int, column: int, text: str, rho: float, weight: str = "normal") -> None:
        colour = "white" if abs(rho) > 0.6 else INK if text[-1].isdigit() else GREY
        axes.text(
            column,
            row,
            text,
            ha="center",
            va="center_baseline",
            size=6.5,
            color=colour,
            weight=weight,
            in_layout=False,
        )

    for cell in scores.table.fillna({"place": 0}).itertuples():
        row, column, rho = rows[cell.submission], tasks.index(cell.task), cell.spearman
        grid[row, column] = rho
        write(row, column, "–" if cell.note else rho_text(rho) if cell.significant else "×", rho)
        if cell.place == 1 and cell.points:
            frame = Rectangle((column - 0.47, row - 0.44), 0.94, 0.88, fill=False, ec=INK, lw=0.9)
            axes.add_artist(frame).set_zorder(2)
    for row, mean in enumerate(grid[:, -1]):
        write(row, len(tasks), "–" if np.isnan(mean) else rho_text(mean), mean, "bold")
    edges = [np.arange(size + 1) - 0.5 for size in grid.shape[::-1]]
    mesh = axes.pcolormesh(*edges, grid, cmap=DIVERGING, vmin=-1, vmax=1, ec="white", lw=0.8)
    axes.axvline(len(tasks) - 0.5, color=GREY, lw=0.6)
    axes.invert_yaxis()
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(titles)), titles, rotation=45, ha="left", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    for text, control in zip(axes.get_yticklabels(), board["control"], strict=True):
        text.set_fontstyle("italic" if control else "normal")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(
        mesh,
        label="Spearman's ρ",
        shrink=min(1, 8 / len(rows)),
        aspect=12,
        pad=0.02,
        ticks=[-1, 0, 1],
    )
    bar.outline.set_visible(False)
    figure.supxlabel(LEGEND, size=7, color=GREY, linespacing=1.5)
    return figure


def save_heatmap(scores: Scores, path: Path) -> None:
    """Write the heat map as SVG, PDF or PNG, by the ending of `path`."""
    with styled(), atomic_file(path) as temporary:
        draw_heatmap(scores).savefig(temporary, dpi=200)
