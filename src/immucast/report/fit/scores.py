"""Held-out scores by model, by block and by the size of the signature."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from immucast.errors import counted
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import Metric
from immucast.interpret.findings import Findings
from immucast.models.ien.space import IEN
from immucast.report.fit.marks import Drawing, Look, key, legend_below, model_names, name_rows
from immucast.report.style import (
    BLUE,
    FULL,
    GREY,
    HALF,
    INK,
    MODEL_COLOURS,
    SKY,
    new_figure,
)


def score_label(metric: Metric) -> str:
    return f"{metric.label} ({'higher' if metric.sign > 0 else 'lower'} is better)"


def forest(
    axes: Axes, rows: Sequence[tuple[str, Estimate, str]], metric: Metric, width: int = 24
) -> None:
    """Draw a row for each name, estimate and colour."""
    for row, (_, estimate, colour) in enumerate(rows):
        axes.plot((estimate.low, estimate.high), (row, row), color=colour, linewidth=1.6)
        axes.plot(estimate.value, row, "D", color=colour, markersize=5.5, markeredgecolor="white")
    name_rows(axes, [name for name, *_ in rows], width)
    axes.set_xlabel(score_label(metric))
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")


def scores_by_model(findings: Findings) -> Drawing:
    result = findings.result
    assessment, metric = result.assessment, result.assessment.metric
    ours, *rivals = model_names(result).items()
    alone = [
        (name, f"iEN, {source}") for name, source in result.search.learner.space.sources.items()
    ]
    models = [ours, *alone, *rivals]
    rows = [(text, assessment.headline(one), MODEL_COLOURS.get(one, SKY)) for one, text in models]
    rows += [
        (cohort.name, other.scores[metric.name], INK)
        for cohort, other in zip(findings.cohorts[1:], result.others, strict=True)
        if other.scores
    ]
    figure = new_figure(HALF, max(3.1, 0.4 * len(rows)))
    axes = figure.subplots()
    forest(axes, rows, metric)
    caption = "Diamonds are held-out scores, and bars their 95% intervals from resampling subjects."
    if len(result.search.folds) > 1:
        for row, (model, _) in enumerate(models):
            scores = assessment.by_repeat[model]
            look: Look = {"color": rows[row][2], "alpha": 0.55}
            axes.plot(scores, np.full(len(scores), row + 0.17), "o", ms=3, mew=0, **look)
        caption += " Dots are the single repeats, which differ only in their folds."
    caption += " To compare two models, read their paired gain, not the overlap of their bars."
    return Drawing(figure, "scores", "Scores by model", caption)


def blocks(findings: Findings) -> Drawing | None:
    result, shares = findings.result, findings.block_shares
    if len(shares) < 2:
        return None
    names = {None: "Covariates"} | {block: block for block in shares if block is not None}
    order = sorted(shares, key=lambda block: -shares[block])
    subsets = result.search.learner.space.subsets
    rows = [("All blocks", result.assessment.headline(IEN), BLUE)] if subsets else []
    alone = "+ covariates" if result.study.profiles.covariate_names else "alone"
    for model, subset in subsets.items():
        absent = [block for block in shares if block is not None and block not in subset]
        text = f"{subset[0]} {alone}" if len(subset) == 1 else f"Without {absent[0]}"
        rows.append((text, result.assessment.headline(model), SKY))
    if rows and result.study.profiles.covariate_names:
        rows.append(("Covariates alone", result.assessment.headline(BASELINE), GREY))
    figure = new_figure(FULL if rows else HALF, 0.9 + 0.27 * max(len(rows), len(order), 4))
    left, *right = figure.subplots(1, 2 if rows else 1, squeeze=False)[0]
    values = [shares[block] for block in order]
    colours = [GREY if block is None else BLUE for block in order]
    bars = left.barh(range(len(order)), values, height=0.6, color=colours)
    left.bar_label(bars, [f"{value:.0%}" if value >= 0 else "" for value in values], padding=3)
    left.margins(x=0.17)
    left.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    left.locator_params(axis="x", nbins=5)
    left.set_xlabel("Share of the prediction")
    name_rows(left, [str(names[block]) for block in order], 24)
    caption = (
        "A block's share is its covariance with the final model's linear predictor, over that "
        "predictor's variance."
    )
    if rows:
        forest(right[0], rows, result.assessment.metric, 32)
        caption += " Right: held-out scores of models limited to some blocks, with 95% intervals."
        caption += " Every model there includes the covariates." * (alone != "alone")
    return Drawing(figure, "blocks", "What each block contributes", caption)


def signature_curve(findings: Findings) -> Drawing:
    result = findings.result
    signature, names = result.signature, model_names(result)
    figure = new_figure(HALF, 2.9)
    axes, keys = figure.subplots(), []
    x = np.log1p(signature.sizes)
    for model in (name for name in signature.curves if name in names):
        curve = signature.curves[model]
        look: Look = {"color": MODEL_COLOURS[model], "marker": "o"}
        axes.plot(x, [one.value for one in curve], markersize=3, zorder=2 + (model == IEN), **look)
        keys.append(key(names[model], linestyle="-", markersize=3, **look))
    low, high = zip(*((one.low, one.high) for one in signature.curves[IEN]), strict=True)
    axes.fill_between(x, low, high, color=BLUE, alpha=0.12, linewidth=0)
    full: Look = {"color": BLUE, "linestyle": "--", "linewidth": 0.8}
    axes.axhline(result.assessment.headline(IEN).value, **full)
    ring: Look = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "color": INK}
    size = len(signature.columns)
    axes.plot(np.log1p(size), signature.score.value, zorder=4, **ring)
    ticks = [one for one in (0, 1, 2, 5, 10, 20, 50, 100, 300, 1000) if one <= signature.sizes[-1]]
    axes.set_xticks(np.log1p(ticks), map(str, ticks))
    axes.set(xlabel="Number of features", ylabel=score_label(result.assessment.metric))
    legend_below(figure, [*keys, key("Full model", **full), key("Signature", **ring)])
    caption = (
        "Features are dropped one by one inside each training set, so every point is a held-out "
        f"score; the band is its 95% interval. The signature has {counted(size, 'feature')}."
    )
    if size and result.assays:
        caption += " The line is for all blocks, and the signature may use fewer."
    return Drawing(figure, "signature", "Score against the number of features", caption)
