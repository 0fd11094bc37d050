"""The weight that tuning gave to each setting."""

import math

import numpy as np
from matplotlib.ticker import PercentFormatter

from immucast.interpret.findings import Findings
from immucast.report.fit.marks import Drawing, key, legend_below
from immucast.report.style import (
    FULL,
    INK,
    SKY,
    new_figure,
)


def tuning_weights(findings: Findings) -> Drawing:
    final, folds = findings.tuning, findings.fold_tuning
    panels = [("α (0 is ridge, 1 is lasso)", final.l1_ratios, folds.l1_ratios)]
    if len(final.phis) > 1:
        panels.append(("φ (0 ignores the priors)", final.phis, folds.phis))
    panels.append(("λ, as a share of the largest", final.fractions, folds.fractions))
    figure = new_figure(FULL, 1.8)
    grid = figure.subplots(1, len(panels))
    dots = {"color": INK, "marker": "o", "markersize": 2.5}
    for axes, (name, weights, in_folds) in zip(grid, panels, strict=True):
        values = sorted(weights)
        places = range(len(values))
        axes.bar(places, [weights[value] for value in values], color=SKY, width=0.75)
        axes.plot(places, [in_folds[one] or np.nan for one in values], linestyle="none", **dots)
        shown = places[:: -1 if len(values) <= 6 else -math.ceil((len(values) - 1) / 4)]
        axes.set_xticks(shown, [f"{float(f'{values[at]:.2g}'):g}" for at in shown])
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10])
        axes.set_xlabel(name)
    grid[0].set_ylabel("Weight")
    keys = [key("Final model", color=SKY, marker="s"), key("Mean of the outer folds", **dots)]
    legend_below(figure, keys)
    caption = (
        "The model is an average over the grid, weighted by each point's inner cross-validation "
        "score. Each panel sums those weights by one setting."
    )
    if findings.result.settings.rule == "best":
        chosen = (f"{name[0]} = {max(on, key=on.__getitem__):.3g}" for name, on, _ in panels)
        caption = (
            f"The final model has {', '.join(chosen)} of the largest. Dots show how often a fold "
            "chose each value."
        )
    return Drawing(figure, "tuning", "The settings that tuning chose", caption)
