"""The model beside everything else that is known of its samples."""

from immucast.evaluate.held_out import BASELINE
from immucast.interpret.findings import Findings
from immucast.report.fit.marks import Drawing, Look, key, legend_below, model_names
from immucast.report.fit.scores import forest
from immucast.report.style import BLUE, FULL, GREEN, GREY, VERMILION, new_figure

MOST_ROWS = 16


def controls(findings: Findings) -> Drawing | None:
    result = findings.result
    assessment, names = result.assessment, model_names(result)
    if not (shown := result.trust.controls[:MOST_ROWS]):
        return None
    model = result.search.model
    rows = [(f"The model ({names[model]})", assessment.headline(model), BLUE)]
    kinds = {VERMILION: "Control that predicts", GREY: "Control", GREEN: "Clinical variable"}
    for one in shown:
        colour = GREEN if one.control.clinical else VERMILION if one.predicts else GREY
        rows.append((one.control.label, one.score, colour))
    figure = new_figure(FULL, 1.0 + 0.26 * len(rows))
    axes = figure.subplots()
    forest(axes, rows, assessment.metric, 48)
    line: Look = {"color": GREY, "linestyle": "--", "linewidth": 0.8}
    axes.axvline(assessment.headline(BASELINE).value, **line)
    used = {colour for *_, colour in rows}
    keys = [key(text, color=colour, marker="D") for colour, text in kinds.items() if colour in used]
    legend_below(figure, [*keys, key(names[BASELINE], **line)])
    caption = (
        "Each row under the model is scored alone, on the model's own folds, with its 95% "
        "interval. A control describes how the study was run, and should predict nothing."
    )
    caption += " A clinical variable may well predict." * (GREEN in used)
    return Drawing(figure, "controls", "The model beside its controls", caption)
