"""Predictions against outcomes, with any other cohort on the same axes."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from immucast.arrays import Floats
from immucast.errors import a_few, counted
from immucast.evaluate.held_out import BASELINE
from immucast.interpret.findings import CohortView, Findings
from immucast.report.decisions import calibration_words
from immucast.report.fit.marks import (
    Drawing,
    Look,
    key,
    legend_below,
    model_names,
    name_rows,
)
from immucast.report.numbers import number
from immucast.report.style import (
    BLUE,
    DIVERGING,
    FULL,
    GREY,
    HALF,
    INK,
    ORANGE,
    PALE,
    PALETTE,
    VERMILION,
    Hover,
    distinct_labels,
    label,
    new_figure,
    series,
)

DASHES = ("-", "--", ":", "-.")
GUIDE: Look = {"color": GREY, "linewidth": 0.6, "linestyle": (0, (4, 3)), "zorder": 1}
SHARE_TICKS = (0, 0.25, 0.5, 0.75, 1)
GOLDEN_RATIO = (5**0.5 - 1) / 2


def mean_of_repeats(findings: Findings) -> str:
    repeats = len(findings.result.search.folds)
    return f", averaged over {repeats} repeats" if repeats > 1 else ""


def others_note(findings: Findings) -> str:
    return " Other samples are predicted by the final model." if findings.cohorts[1:] else ""


def class_in(findings: Findings, cohort: CohortView, name: str) -> str:
    return label(name, 16) + f", {cohort.name.lower()}" * (cohort is not findings.cohorts[0])


def jitter(count: int) -> Floats:
    """Offsets that spread dots evenly across a strip."""
    return 0.5 * (np.arange(1, count + 1) * GOLDEN_RATIO % 1 - 0.5)


def dot_size(count: int) -> float:
    return float(np.clip(40 / np.sqrt(count), 1.5, 4.2))


def observed_and_predicted(findings: Findings) -> Drawing:
    figure, cohorts = new_figure(HALF, 3.1), findings.cohorts
    ratios = [9] + [1] * sum(cohort.outcome is None for cohort in cohorts)
    grid = figure.subplots(1, len(ratios), width_ratios=ratios, sharey=True, squeeze=False)
    axes, *margins = grid[0]
    hovers, keys, family = [], [], findings.result.study.outcome.family
    if family.on_scale:
        axes.set(xscale=family.transform, yscale=family.transform)
    for position, cohort in enumerate(cohorts):
        predicted = family.in_own_unit(cohort.predicted.mean(axis=0))
        if cohort.outcome is None:
            place, x = margins.pop(0), jitter(len(predicted))
            place.set(xlim=(-0.4, 0.4), xticks=[])
            place.tick_params(left=False)
        else:
            place, x = axes, family.in_own_unit(cohort.outcome.values)
        if len(cohort.predicted) > 1:
            ends = family.in_own_unit(np.sort(cohort.predicted, axis=0)[[0, -1]])
            place.vlines(x, *ends, color=BLUE, alpha=0.25, linewidth=0.7)
        look = series(position) | {"markersize": dot_size(len(x)), "markeredgewidth": 0}
        place.plot(x, predicted, linestyle="none", alpha=0.85, **look)
        keys.append(key(cohort.name, **series(position)))
        hovers.append(Hover(place, np.column_stack([x, predicted]), cohort.samples))
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = min(limits), max(limits)
    axes.plot(span, span, **GUIDE)
    name = label(findings.result.study.outcome.name, 34)
    axes.set(xlim=span, ylim=span, xlabel=f"Observed {name}", ylabel=f"Predicted {name}")
    if family.on_scale:
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")
    else:
        axes.locator_params(nbins=5)
    if len(keys) > 1:
        legend_below(figure, keys)
    ranges = "; lines span the repeats" if mean_of_repeats(findings) else ""
    caption = (
        "Each sample is predicted by models that never saw its subject"
        f"{mean_of_repeats(findings)}{ranges}. The dashed line is perfect prediction."
    )
    caption += f" Predictions are medians, fitted and drawn{family.on_scale}." * bool(
        family.on_scale
    )
    caption += " Samples without an outcome stand in the margin." * (len(ratios) > 1)
    title = "Observed and predicted"
    return Drawing(figure, "predictions", title, caption + others_note(findings), hovers)


def unit_square(axes: Axes, xlabel: str, ylabel: str) -> None:
    axes.plot((0, 1), (0, 1), **GUIDE)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=SHARE_TICKS, yticks=SHARE_TICKS)
    axes.set(xlabel=xlabel, ylabel=ylabel)


def calibration_axes(axes: Axes, xlabel: str, ylabel: str) -> None:
    """Frame what is drawn. A rare outcome would huddle in a corner of the unit square."""
    right, top = np.minimum(np.nan_to_num(axes.dataLim.max, posinf=1, neginf=1) * (1.2, 1.05), 1)
    top = max(top, right)
    axes.plot((0, 1), (0, 1), **GUIDE)
    axes.set(xlim=(-0.02 * right, 1.02 * right), ylim=(-0.02 * top, 1.02 * top))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.locator_params(nbins=5, steps=[1, 2, 2.5, 5, 10])


def roc_curves(findings: Findings) -> Drawing:
    figure = new_figure(HALF, 3.1)
    axes, result = figure.subplots(), findings.result
    unit_square(axes, "1 − specificity", "Sensitivity")
    classes = result.study.outcome.classes
    several, curves = result.study.outcome.family.per_class, []
    for at, (cohort, dashes) in enumerate(zip(findings.cohorts, cycle(DASHES))):
        for name, curve in cohort.rocs.items():
            look: Look = series(classes.index(name) if several else 0) | {"linestyle": dashes}
            if len(classes) > len(PALETTE):  # The colours come round again.
                look |= {"markevery": 0.15, "markersize": 3}
            else:
                del look["marker"]
            text = cohort.name if at else model_names(result)[result.search.model]
            text = class_in(findings, cohort, name) if several else text
            curves.append((text, curve, look))
    if findings.plain_roc is not None:
        curves.insert(1, ("Elastic net", findings.plain_roc, {"color": ORANGE, "linestyle": "-"}))
    for _, curve, look in reversed(curves):
        axes.plot(curve.false_positive, curve.true_positive, **look)
    keys = [key(f"{text}: {curve.area:.2f}", **look) for text, curve, look in curves]
    caption = f"Held-out curves{mean_of_repeats(findings)}, with the area under each."
    if calls := result.assessment.calls:
        look = {"marker": "o", "color": INK}
        axes.plot(1 - calls["specificity"].value, calls["sensitivity"].value, **look)
        keys.append(key("At the threshold", **look))
        caption += " The dot may lie off the curve, since each fold has its own threshold."
    elif several:
        caption += " Each class stands against all the others."
    legend_below(figure, keys)
    return Drawing(figure, "roc", "ROC curves", caption + others_note(findings))


def calibration_curves(findings: Findings) -> Drawing:
    figure = new_figure(HALF, 3.1)
    axes, keys = figure.subplots(), []
    for position, cohort in enumerate(findings.cohorts):
        for at, (name, points) in enumerate(cohort.calibration.items()):
            look: Look = series(at) | ({"markerfacecolor": "white"} if position else {})
            x = [predicted for predicted, _ in points]
            ends = [one.low for _, one in points], [one.high for _, one in points]
            axes.vlines(x, *ends, color=look["color"], alpha=0.45, linewidth=0.8)
            look["linestyle"] = DASHES[position % len(DASHES)]
            axes.plot(x, [one.value for _, one in points], linewidth=0.9, **look)
            keys.append(key(class_in(findings, cohort, name), **look))
    calibration_axes(axes, "Predicted probability", "Observed share")
    if len(keys) > 1:
        legend_below(figure, keys)
    caption = (
        "Held-out predictions in equally full bins, against the share of each bin that is in the "
        "class, with 95% intervals. On the dashed line, probabilities mean what they say."
    )
    if decisions := findings.result.assessment.decisions:
        caption += f" {calibration_words(decisions)}"
    return Drawing(figure, "calibration", "Calibration", caption)


def prediction_strips(findings: Findings) -> Drawing | None:
    """A row of dots for each class of each cohort, or for each cohort where there are none."""
    result, rows = findings.result, []
    outcome, threshold = result.study.outcome, result.frozen.threshold
    if not outcome.family.categorical and all(one.outcome for one in findings.cohorts):
        return None  # The other figures show every sample.
    for position, cohort in enumerate(findings.cohorts):
        predicted = outcome.family.as_number(cohort.predicted.mean(axis=0))
        samples = np.array(cohort.samples)
        groups = {cohort.name: np.ones(len(samples), bool)}
        if outcome.family.categorical and cohort.outcome is not None:
            groups = {
                class_in(findings, cohort, name): cohort.outcome.values == k
                for k, name in enumerate(outcome.classes)
            }
        rows += [
            (name, position, predicted[m], samples[m]) for name, m in groups.items() if m.any()
        ]
    figure = new_figure(HALF, max(3.1, 0.45 * len(rows)))
    axes, hovers = figure.subplots(), []
    for row, (_, position, x, samples) in enumerate(rows):
        y = row + jitter(len(x))
        look: Look = series(position) | {"markersize": dot_size(len(x)), "markeredgewidth": 0}
        axes.plot(x, y, linestyle="none", alpha=0.75, **look)
        axes.vlines(np.median(x), row - 0.33, row + 0.33, color=INK, linewidth=1.2, zorder=3)
        hovers.append(Hover(axes, np.column_stack([x, y]), samples.tolist()))
    name_rows(axes, [name for name, *_ in rows])
    axes.locator_params(axis="x", nbins=4)
    caption = f"Held-out predictions{mean_of_repeats(findings)}, with each row's median."
    if threshold is not None:
        axes.axvline(threshold, **GUIDE)
        axes.set_xlabel(f"Probability of {label(outcome.classes[1], 20)!r}")
        axes.set_ylabel(f"Observed {label(outcome.name, 30)}")
        caption += f" The dashed line is the threshold, {number(threshold)}."
    elif outcome.family.ordered:
        axes.set_xticks(range(len(outcome.classes)), distinct_labels(outcome.classes, 10))
        axes.set(xlabel="Expected level", ylabel=f"Observed {label(outcome.name, 30)}")
    else:
        axes.set_xlabel("Log relative hazard")
    title = "Predictions by group"
    return Drawing(figure, "groups", title, caption + others_note(findings), hovers)


def confusion_matrix(findings: Findings) -> Drawing:
    classes = findings.result.study.outcome.classes
    names, blocks = [], []
    for cohort in findings.cohorts:
        rows = [class_in(findings, cohort, name) for name in classes]
        names += [cohort.name] if cohort.outcome is None else rows
        blocks.append(np.asarray(cohort.confusion))
    counts = np.vstack(blocks)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    upright = len(classes) * max(map(len, classes)) > 24
    figure = new_figure(HALF if len(classes) < 7 else FULL, max(3.1, 1.5 + 0.22 * len(names)))
    axes = figure.subplots()
    edges = np.arange(len(classes) + 1) - 0.5, np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(*edges, -shares, cmap=DIVERGING, norm=Normalize(-1.15, 1.15), ec="white")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else INK
        axes.text(column, row, f"{round(count, 1):g}", ha="center", va="center", color=colour)
    for end in np.cumsum([len(block) for block in blocks])[:-1]:
        axes.axhline(end - 0.5, color=INK, linewidth=0.8)
    name_rows(axes, names)
    axes.set_xticks(range(len(classes)), distinct_labels(classes, 18), rotation=90 * upright)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    axes.set(xlabel="Predicted class", ylabel="Observed class")
    caption = f"Counts of held-out samples{mean_of_repeats(findings)}, shaded by their row's share."
    return Drawing(figure, "confusion", "Confusion matrix", caption + others_note(findings))


def survival_curves(findings: Findings) -> Drawing:
    figure = new_figure(HALF, 3.3)
    axes, table = figure.subplots(2, height_ratios=(7, 1), sharex=True)
    colours, keys = {"Low risk": BLUE, "High risk": VERMILION}, []
    for position, (cohort, dashes) in enumerate(zip(findings.cohorts, cycle(DASHES))):
        for group, curve in cohort.survival.items():
            look = {"color": colours[group], "linestyle": dashes}
            axes.step(curve.times, curve.surviving, where="post", **look)
            left = curve.times[curve.censored], curve.surviving[curve.censored]
            axes.plot(*left, "|", color=colours[group], markersize=3.5, markeredgewidth=0.5)
            if position == 0:
                band = {"step": "post", "color": colours[group], "alpha": 0.13, "linewidth": 0}
                axes.fill_between(curve.times, curve.low, curve.high, **band)
            keys.append(key(class_in(findings, cohort, group), **look))
    axes.set(ylim=(0, 1.02), ylabel="Share without the event")
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(labelbottom=True)
    axes.set_xlabel(label(findings.result.study.outcome.name))
    axes.grid(axis="y", color=PALE)
    low, high = axes.get_xlim()
    for row, (group, curve) in enumerate(findings.cohorts[0].survival.items()):
        for time in (tick for tick in axes.get_xticks() if low <= tick <= high):
            at_risk = str(np.count_nonzero(curve.followed >= time))
            table.text(time, row, at_risk, ha="center", va="center", color=colours[group], size=7.5)
    table.set_ylim(1.5, -0.5)
    table.set_title("Samples at risk", size=7.5, weight="normal", pad=2)
    table.set_axis_off()
    legend_below(figure, keys)
    events = counted(int(np.sum(findings.result.study.outcome.event == 1)), "event")
    caption = (
        f"Kaplan–Meier curves of the samples below and above the median held-out risk ({events}), "
        "with 95% bands from resampling subjects. Ticks mark censored samples."
    )
    title, result = "Survival by predicted risk", findings.result
    if names := result.study.profiles.covariate_names:
        alone, full = (
            number(result.assessment.headline(one).value) for one in (BASELINE, result.search.model)
        )
        title += ", covariates included"
        caption += (
            f" The risk includes {a_few(names)}, which alone have a concordance of {alone} against "
            f"{full} with the features: the split is not the features' own."
        )
    return Drawing(figure, "survival", title, caption + others_note(findings))
