"""The page of `immucast compare`, and the words that it shares with the terminal."""

from pathlib import Path

import numpy as np

from immucast.errors import counted
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.metrics import metrics_of
from immucast.models.comparators.comparison import Comparison
from immucast.models.ien.space import IEN
from immucast.report.answers import study_size
from immucast.report.fit.scores import score_label
from immucast.report.numbers import in_text, with_interval
from immucast.report.page import Cell, Page, Section, Table, interval_cell
from immucast.report.style import (
    FULL,
    GREY,
    INK,
    MODEL_COLOURS,
    Chart,
    label,
    new_figure,
    save_figure,
    styled,
)


def comparison_answers(result: Comparison) -> dict[str, str]:
    best = result.ranking[0]
    rivals = [name for name in result.ranking if name != IEN]
    standings = {
        "clearly worse than": "better",
        "clearly better than": "worse",
        "not clearly different from": "no clear difference",
        "the same as": "the same",
    }
    sentences = [
        f"It is {words}: {', '.join(names)}."
        for words, verdict in standings.items()
        if (names := [result.labels[one] for one in rivals if result.verdict(one) == verdict])
    ]
    return {
        "Which method predicts best?": (
            f"{result.labels[best]} has the best held-out {in_text(result.metric)}, "
            f"{with_interval(result.headline(best))}."
        ),
        "How does the iEN stand?": " ".join(sentences),
    }


def ranking_table(result: Comparison) -> tuple[list[str], list[list[Cell]]]:
    header = ["Method", f"{result.metric.label} (95% CI)", "iEN's gain (95% CI)", "Against iEN"]
    return header, [
        [
            Cell(result.labels[name]),
            interval_cell(result.headline(name)),
            Cell("") if name == IEN else interval_cell(result.gains[name]),
            Cell(result.verdict(name)),
        ]
        for name in result.ranking
    ]


@styled()
def draw_comparison(result: Comparison, folder: Path | None) -> Chart:
    names, metric = result.ranking, result.metric
    figure = new_figure(FULL, 0.9 + 0.27 * len(names))
    scores, gains = figure.subplots(1, 2, sharey=True)
    for row, name in enumerate(names):
        colour = MODEL_COLOURS.get(name, INK)
        repeats = result.by_repeat[name]
        scores.plot(repeats, np.full(len(repeats), row + 0.27), "|", color=GREY, markersize=3.5)
        for axes, estimate in ((scores, result.headline(name)), (gains, result.gains.get(name))):
            if estimate is not None:
                axes.hlines(row, estimate.low, estimate.high, color=colour)
                axes.plot(estimate.value, row, "o", color=colour)
    scores.set_yticks(range(len(names)), [label(result.labels[name], 28) for name in names])
    scores.set_ylim(len(names) - 0.4, -0.6)
    scores.set(title="Held-out score", xlabel=score_label(metric))
    gains.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    gains.set(title="Paired difference", xlabel="iEN's gain (above 0, the iEN is better)")
    for axes in (scores, gains):
        axes.grid(axis="x")
        axes.locator_params(axis="x", nbins=6)
    caption = (
        "Dots are means over repeats, lines are 95% intervals from resampling subjects, and "
        "ticks are single repeats. Judge two methods by their paired difference: their own "
        "intervals can overlap while one is better on nearly every subject."
    )
    return save_figure(figure, folder, "methods", "The methods on the same folds", caption)


def comparison_page(result: Comparison, folder: Path | None) -> Page:
    study, metrics = result.study, metrics_of(result.study.outcome.family)
    others = [
        [result.labels[name], *(result.estimates[name][one.name].value for one in metrics)]
        for name in result.ranking
    ]
    design = (
        f"Each method was prepared, tuned and fitted inside the same {result.folds.max() + 1} "
        f"outer folds, in {counted(len(result.folds), 'repeat')} (seed {result.settings.seed}). "
        "No subject was on both sides of any split. The intervals are not adjusted for the number "
        "of methods, and the best of several scores flatters its method. The row "
        f"“{result.labels[BASELINE]}” uses no features."
    )
    parts: list[Chart | Table] = [
        draw_comparison(result, folder),
        Table("Ranking", *ranking_table(result)),
        Table("All metrics", ["Method", *(one.label for one in metrics)], others),
    ]
    return Page(
        f"Methods compared on {study.outcome.name}",
        study_size(study),
        comparison_answers(result),
        result.notes,
        [Section("Results", parts), Section("Design", [design])],
        files=study.files,
    )
