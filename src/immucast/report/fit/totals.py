"""The model's weight by cell type, marker, gene set and other groups of features."""

import numpy as np

from immucast.errors import counted
from immucast.interpret.findings import Findings
from immucast.interpret.group_test import DRAWS
from immucast.report.biology import FDR, TOTALS_FILE, adjusted_for, percent
from immucast.report.fit.marks import Drawing, Look, key, legend_below, name_rows
from immucast.report.fit.tables import MOST_ROWS
from immucast.report.page import Cell, Table
from immucast.report.style import BLUE, FULL, INK, PALE, label, new_figure

MOST_KINDS, MOST_BARS, BARS_PER_KIND = 6, 32, 15
EVEN: Look = {"color": INK, "marker": "|", "markersize": 8, "markeredgewidth": 1.2}


def weight_by_group(findings: Findings) -> Drawing | None:
    totals = findings.result.totals
    if totals is None or not totals["share_of_weight"].any():
        return None
    kinds = dict(list(totals[totals["share_of_weight"] > 0].groupby("kind"))[:MOST_KINDS])
    shown = [table[: min(BARS_PER_KIND, MOST_BARS // len(kinds))] for table in kinds.values()]
    heights = [len(table) + 0.2 for table in shown]
    figure = new_figure(FULL, 0.25 + 0.5 * len(shown) + 0.165 * sum(heights))
    grid = figure.subplots(len(shown), squeeze=False, height_ratios=heights)[:, 0]
    for axes, kind, table in zip(grid, kinds, shown, strict=True):
        rows, clear = range(len(table)), table["fdr"] < FDR
        axes.barh(rows, table["share_of_weight"], 0.7, color=np.where(clear, BLUE, PALE))
        axes.plot(table["share_of_features"], rows, linestyle="none", **EVEN)
        name_rows(axes, table["group"].tolist(), 54)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        tested = np.sum(totals["kind"] == kind)
        part = f": {len(table)} of {tested:,}" * bool(len(table) < tested)
        axes.set_title(f"By {label(kind, 30)}{part}")
        axes.set_title("FDR", loc="right", x=1.0, ha="left", fontsize=7.5, fontweight="normal")
        side = axes.secondary_yaxis("right")
        side.set_yticks(rows, [f"{one:#.2g}" for one in table["fdr"]])
        side.tick_params(length=0, pad=0)
        side.spines["right"].set_visible(False)
    grid[-1].set_xlabel("Share of the model's weight")
    keys = [
        key(f"FDR below {FDR}", color=BLUE, marker="s"),
        key("No clear association", color=PALE, marker="s"),
    ]
    legend_below(figure, [*keys, key("Share of the features", **EVEN)])
    caption = (
        "The weightiest groups. A bar that passes its tick holds more weight than its size would "
        "give it. The test asks whether a group's features go with the outcome at all, and not "
        "whether they do so more than others."
    )
    if not findings.result.assessment.gain.above_zero:
        caption += " The features do not clearly predict, so the weights may be chance."
    return Drawing(figure, "feature_groups", "The model's weight by group of features", caption)


def totals_table(findings: Findings) -> Table | str | None:
    result = findings.result
    if (totals := result.totals) is None:
        grouped = findings.names or result.study.annotations.groups
        if grouped and result.trust.verdict == "confounded":
            return "No group of features is named or tested, because the result is confounded."
        return None
    shown, adjusted = totals[:MOST_ROWS], adjusted_for(result)
    table: dict[str, list] = {"Group": shown["group"].tolist()}
    if totals["kind"].nunique() > 1:
        table["Kind"] = shown["kind"].tolist()
    table["Features"] = shown["n_features"].tolist()
    table["Share of weight"] = [Cell(percent(one), one) for one in shown["share_of_weight"]]
    if "mean_correlation" in shown:
        table["Mean ρ with the outcome"] = [
            Cell(f"{one:.2f}", one) for one in shown["mean_correlation"]
        ]
    table |= {"p": shown["p_value"].tolist(), "FDR": shown["fdr"].tolist()}
    if (shown["n_features"] > 1).any():
        table["Weightiest"] = [one.partition("; ")[0] for one in shown["weightiest"]]
    caption = (
        f"Each group is compared with {DRAWS:,} shuffles of the outcome, which keep its features' "
        "correlations and each subject's samples together"
        f"{f', and allow for {adjusted}' * bool(adjusted)}. "
        f"{TOTALS_FILE} has all {counted(len(totals), 'group')}."
    )
    return Table.of("Groups of features", table, caption)
