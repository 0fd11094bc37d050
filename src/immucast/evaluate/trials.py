"""Summaries of a table of repeated random trials."""

from collections.abc import Sequence

import pandas as pd
from scipy.special import stdtrit

FEWEST_DRAWS = 3  # For an interval. With two it is 13 standard errors to each side.


def mean_over_draws(trials: pd.DataFrame, by: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    """Return each value's mean, with the 95% interval of that mean as NAME_low and NAME_high."""
    groups = trials.groupby(list(by), sort=False)
    table = groups.size().to_frame("draws")
    for name in values:
        mean, count = groups[name].mean(), groups[name].count()
        half = stdtrit(count.where(count >= FEWEST_DRAWS) - 1, 0.975) * groups[name].sem()
        table[name], table[f"{name}_low"], table[f"{name}_high"] = mean, mean - half, mean + half
    return table.reset_index()
