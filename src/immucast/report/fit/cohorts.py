"""Scores by cohort and by subgroup, and the signature's direction in each cohort."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import METRICS
from immucast.interpret.findings import Findings
from immucast.report.fit.marks import Drawing, Look, key, legend_below, model_names, name_rows
from immucast.report.fit.scores import forest
from immucast.report.style import (
    BLUE,
    FULL,
    GREY,
    INK,
    ORANGE,
    SKY,
    distinct_labels,
    label,
    new_figure,
)

MOST_ROWS = 40
MOST_FEATURES = 20
BASELINE_MARK: Look = {"color": GREY, "marker": "|", "markersize": 9, "markeredgewidth": 1.4}


def estimate_in(row: Any) -> Estimate:
    return Estimate(row.score, row.low, row.high, np.nan)


def mark_baselines(figure: Figure, findings: Findings, values: list[float]) -> None:
    figure.axes[0].plot(values, range(len(values)), linestyle="none", **BASELINE_MARK)
    name = model_names(findings.result)[BASELINE]
    legend_below(figure, [key(name, **BASELINE_MARK)])


def cohort_forest(findings: Findings) -> Drawing | None:
    result = findings.result
    if (found := result.transfer) is None:
        return None
    scored = found.table.dropna(subset="score")
    shown = scored.nlargest(MOST_ROWS, "n").sort_values("score", ascending=False)
    assessment = result.assessment
    rows = [(f"{r.cohort} (n = {r.n})", estimate_in(r), SKY) for r in shown.itertuples()]
    mean = assessment.headline(result.search.model)
    rows.append(("Mean of the cohorts", mean, BLUE))
    if found.new_range:
        rows.append(("Range for a new cohort", Estimate(np.nan, *found.new_range, np.nan), INK))
    rows.append(("Random folds, cohorts mixed", found.mixed, ORANGE))
    figure = new_figure(FULL, 0.8 + 0.22 * len(rows))
    axes = figure.subplots()
    forest(axes, rows, assessment.metric, 44)
    axes.axhline(len(shown) - 0.5, color=GREY, linewidth=0.5)
    mark_baselines(figure, findings, [*shown["baseline"], assessment.headline(BASELINE).value])
    caption = (
        "Each cohort is scored by a model that never saw it, with its 95% interval. The mean "
        "allows that cohorts truly differ."
    )
    caption += f" The {MOST_ROWS} largest are shown." * (len(scored) > MOST_ROWS)
    if len(found.ways) > 1:
        ways = " and ".join(f"{one.value:.3f} on {way}" for way, one in found.ways.items())
        caption += f" Held to one preparation, the linear model scores {ways}."
    return Drawing(figure, "cohorts", "Each cohort, left out", caption)


def directions(findings: Findings) -> Drawing | None:
    if (found := findings.result.transfer) is None or found.correlations.empty:
        return None
    table = found.correlations.iloc[:MOST_FEATURES, :MOST_ROWS]
    figure = new_figure(FULL, 1.5 + 0.2 * len(table))
    axes, reach = figure.subplots(), max(table.abs().max().max(), 0.1)
    axes.set_facecolor(GREY)
    cells = axes.imshow(table, "RdBu", aspect="auto", vmin=-reach, vmax=reach)
    counts = zip(distinct_labels(table.index, 34), *found.agreement.values(), strict=False)
    name_rows(axes, [f"{name} ({yes} of {n})" for name, yes, n in counts], 48)
    axes.set_ylim(len(table) - 0.5, -0.5)
    names = distinct_labels(table.columns, 16)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    figure.colorbar(cells, label="Agreement (r)", aspect=max(len(table), 8))
    caption = (
        "Each signature feature's own correlation with the outcome in each cohort, given any "
        "covariates. Blue agrees with its direction in the model, red goes against it, and grey "
        "does not vary there. In brackets, the cohorts that agree. These cohorts also chose the "
        "signature, which favours agreement."
    )
    return Drawing(figure, "directions", "The signature's direction in each cohort", caption)


def subgroup_forest(findings: Findings) -> Drawing | None:
    groups = findings.result.groups
    if groups is None or (scored := groups.dropna(subset="score")[:MOST_ROWS]).empty:
        return None
    rows = [
        (f"{label(r.column, 18)}: {label(r.group, 18)} (n = {r.n})", estimate_in(r), BLUE)
        for r in scored.itertuples()
    ]
    figure = new_figure(FULL, 0.8 + 0.22 * len(rows))
    axes = figure.subplots()
    forest(axes, rows, METRICS[scored["metric"].iloc[0]], 52)
    for at in np.flatnonzero(scored["column"] != scored["column"].shift())[1:]:
        axes.axhline(at - 0.5, color=GREY, linewidth=0.5)
    mark_baselines(figure, findings, scored["baseline"].tolist())
    tests = scored.dropna(subset="p_difference").drop_duplicates("column").itertuples()
    caption = "One model's held-out predictions, scored in each group with a 95% interval."
    caption += "".join(
        f" The difference by {r.column} has p = {r.p_difference:.2g}." for r in tests
    )
    return Drawing(figure, "subgroups", "Scores by subgroup", caption)
