"""The page of `immucast simulate --experiment`, and the words that it shares with the terminal."""

from pathlib import Path

from matplotlib.ticker import PercentFormatter

from immucast.errors import counted
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.report.bands import draw_band
from immucast.report.numbers import in_text, number
from immucast.report.page import Page, Section, Table, write_page
from immucast.report.style import (
    MARKERS,
    MODEL_COLOURS,
    MODEL_LABELS,
    Chart,
    new_figure,
    save_figure,
    styled,
)
from immucast.simulate.experiment import MODELS, MOSTLY_FOUND, NEW_SUBJECTS, Experiment


def experiment_answers(result: Experiment) -> dict[str, str]:
    scores = result.curves.pivot(index="subjects", columns="model", values="score")
    ends = (
        f"With {size:,} subjects, {in_text(result.metric)} is {number(scores[IEN][size])} for the "
        f"iEN and {number(scores[ELASTIC_NET][size])} for the elastic net."
        for size in scores.index[[0, -1]].unique()
    )
    answers = {"How much do the priors gain?": " ".join(ends)}
    if result.simulation.strong:
        ours, theirs = (
            f"from {size:,} subjects" if size else "at none of these sizes"
            for size in map(result.size_that_finds, MODELS)
        )
        answers["How soon are the true features found?"] = (
            f"The iEN finds {MOSTLY_FOUND:.0%} of the strong features {ours}, and the elastic net "
            f"{theirs}."
        )
    return answers


def size_table(result: Experiment) -> tuple[list[str], list[list[object]]]:
    wide = result.curves.pivot(index="subjects", columns="model")
    columns = {"Subjects": wide.index.tolist()}
    for measure, title in (("score", result.metric.label), ("found", "share found")):
        if wide[measure].notna().any(axis=None):
            columns |= {
                f"{MODEL_LABELS[one]}: {title}": wide[measure][one].tolist() for one in MODELS
            }
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


@styled()
def draw_measure(
    result: Experiment, folder: Path, measure: str, ylabel: str, title: str, caption: str
) -> Chart | None:
    curves = result.curves
    if curves[measure].isna().all():
        return None
    figure = new_figure()
    axes = figure.subplots()
    for model, marker in zip(MODELS, MARKERS, strict=False):
        points = curves[curves["model"] == model]
        draw_band(
            axes, points, "subjects", measure, MODEL_COLOURS[model], MODEL_LABELS[model], marker
        )
    axes.set(xlabel="Subjects in the training cohort", ylabel=ylabel)
    if measure == "found":
        axes.set_ylim(0, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=2)
    return save_figure(figure, folder, measure, title, caption)


def write_experiment_page(result: Experiment, folder: Path) -> None:
    plan = result.simulation
    panels = {
        "score": (
            f"{result.metric.label} on new subjects",
            "Prediction by cohort size",
            "Bands are 95% intervals of the mean over three or more cohorts.",
        ),
        "minus_log10_p": (
            "−log10 p of Pearson's test",
            "Significance by cohort size",
            "The p-value that the correlation on new subjects would have in a cohort of that size.",
        ),
        "found": (
            "Strong features found",
            "Finding the true features",
            f"The strong features' share of the {plan.strong} largest coefficients.",
        ),
    }
    charts = [draw_measure(result, folder, measure, *words) for measure, words in panels.items()]
    design = (
        f"Each cohort has {plan.strong} strong, {plan.moderate} moderate and {plan.null} null "
        f"features, a {plan.family} outcome with noise {plan.noise:g}, and priors of the kind "
        f"“{plan.priors}”. Features correlate by {plan.correlation:g} in runs of "
        f"{plan.block_size}. Both models are tuned within the cohort and judged on "
        f"{NEW_SUBJECTS:,} new subjects."
    )
    page = Page(
        "The iEN and the elastic net on simulated cohorts",
        f"{counted(result.settings.repeats, 'cohort')} of each size, seed {result.settings.seed}",
        experiment_answers(result),
        result.notes,
        [
            Section("Results", [*charts, Table("Means by cohort size", *size_table(result))]),
            Section("Design", [design]),
        ],
    )
    write_page(page, folder / "report.html")
