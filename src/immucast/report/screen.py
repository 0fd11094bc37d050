"""The page of a screen: one figure and one table."""

from pathlib import Path

import pandas as pd

from immucast.errors import counted
from immucast.evaluate.metrics import LABELS, METRICS
from immucast.models.screen.screening import Screened
from immucast.report.fit.cohorts import BASELINE_MARK, estimate_in
from immucast.report.fit.marks import key, legend_below
from immucast.report.fit.scores import forest
from immucast.report.page import Page, Section, Table, interval_cell
from immucast.report.screen_answers import screen_answers
from immucast.report.style import (
    BLUE,
    FULL,
    GREY,
    VERMILION,
    Chart,
    new_figure,
    save_figure,
    styled,
)

MOST_ROWS = 40
COLOURS = {"better": BLUE, "confounded": VERMILION, "unclear": GREY}


@styled()
def score_chart(fitted: pd.DataFrame, folder: Path | None) -> Chart:
    shown = fitted[:MOST_ROWS]
    metrics = shown["metric"].unique()
    figure = new_figure(FULL, 0.8 + 0.19 * max(len(shown), 4))
    axes = figure.subplots()
    rows = [(r.target, estimate_in(r), COLOURS[r.verdict]) for r in shown.itertuples()]
    forest(axes, rows, METRICS[metrics[0]], 44)
    axes.set_xlabel(f"Held-out {' or '.join(LABELS[one] for one in metrics)}")
    axes.plot(shown["baseline"], range(len(shown)), linestyle="none", **BASELINE_MARK)
    keys = [
        key(verdict.capitalize(), color=colour, marker="D")
        for verdict, colour in COLOURS.items()
        if verdict in set(shown["verdict"])
    ]
    legend_below(figure, [*keys, key("Baseline", **BASELINE_MARK)])
    caption = (
        "Each target's held-out score with its 95% interval, in the order of the evidence that "
        "the features add to the baseline."
    )
    caption += f" The first {MOST_ROWS} are shown." * (len(fitted) > MOST_ROWS)
    return save_figure(figure, folder, "screen", "Scores by target", caption)


def screen_page(result: Screened, folder: Path | None) -> Page:
    table = result.table
    rows = [
        [
            row.target,
            row.verdict,
            None if pd.isna(row.n) else row.n,
            None if pd.isna(row.folds) else row.folds,
            LABELS.get(row.metric),
            interval_cell(estimate_in(row)),
            row.baseline,
            row.q_value,
            row.note,
        ]
        for row in table.itertuples()
    ]
    columns = ["Target", "Verdict", "n", "Folds", "Metric", "Score", "Baseline", "q", "Note"]
    caption = "q is the least false-discovery rate at which a target counts as a finding."
    fitted = table.dropna(subset="p_value")
    parts = [
        score_chart(fitted, folder) if len(fitted) else None,
        Table("All targets", columns, rows, caption),
    ]
    return Page(
        title=f"A screen of {counted(len(table), 'target')}",
        answers=screen_answers(result),
        notes=result.notes,
        files=result.files,
        sections=[Section("Targets", parts)],
    )
