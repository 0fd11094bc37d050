"""A curve of means with the band of their intervals."""

import pandas as pd
from matplotlib.axes import Axes


def draw_band(
    axes: Axes, curve: pd.DataFrame, x: str, y: str, colour: str, name: str, marker: str = "o"
) -> None:
    """Draw the columns `y`, `y`_low and `y`_high against `x`."""
    low, high = curve[f"{y}_low"], curve[f"{y}_high"]
    axes.fill_between(curve[x], low, high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(curve[x], curve[y], color=colour, marker=marker, label=name)
