"""The page of `immucast robustness`, and the words that it shares with the terminal."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from immucast.errors import counted
from immucast.evaluate.held_out import BASELINE
from immucast.interpret.robustness import PermutationTest, Robustness
from immucast.models.blend.learner import BLEND
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.priors.align import NEUTRAL
from immucast.report.bands import draw_band
from immucast.report.numbers import in_text, number
from immucast.report.page import Page, Section, Table
from immucast.report.style import (
    BLUE,
    GREEN,
    GREY,
    MODEL_COLOURS,
    MODEL_LABELS,
    PALE,
    VERMILION,
    Chart,
    new_figure,
    save_figure,
    styled,
)

SIGNIFICANT = 0.05
BAND = "Bands are 95% intervals over three or more random draws, for this cohort."
PAIRED_BAND = f"{BAND} They are paired with the elastic net on the same folds."


def curve(result: Robustness, *kinds: str) -> pd.DataFrame:
    return result.curves.query("kind in @kinds")


def paired(points: pd.DataFrame) -> pd.DataFrame:
    return points.assign(ien_low=points["ien_paired_low"], ien_high=points["ien_paired_high"])


def rival(result: Robustness) -> str:
    return (
        "the covariates alone"
        if result.study.profiles.covariate_names
        else "a model without features"
    )


def permutation_answer(result: Robustness, test: PermutationTest, over: str, what: str) -> str:
    count, least = len(test.null), 1 / (len(test.null) + 1)
    verdict = "Yes" if test.p_value <= SIGNIFICANT else "Not clearly"
    if least > SIGNIFICANT:
        verdict = "Too few permutations to tell"
    floor = f", the least that {count} can give" if test.p_value == least else ""
    return (
        f"{verdict}: p = {test.p_value:.3g}{floor}. The gain in {in_text(result.metric)} over "
        f"{over} is {number(test.observed)}, against a mean of {number(test.null.mean())} with "
        f"{counted(count, what)}."
    )


def decay_answer(result: Robustness, decay: pd.DataFrame) -> str:
    first, last = decay.iloc[0], decay.iloc[-1]
    ahead = decay["level"][(decay["prior_gain_low"] > 0).cummin()]
    lead = "" if pd.isna(first["prior_gain_low"]) else " The draws show no steady lead at all."
    if len(ahead):
        lead = f" In this cohort the iEN keeps a steady lead up to {ahead.max():.0%} noise."
    return (
        f"{result.metric.label} goes from {number(first[IEN])} with the priors as given to "
        f"{number(last[IEN])} with pure noise; the elastic net has {number(first[ELASTIC_NET])}."
        f"{lead}"
    )


def robustness_answers(result: Robustness) -> dict[str, str]:
    answers, metric = {}, in_text(result.metric)
    if test := result.permuted_outcome:
        answers["Is it better than chance?"] = permutation_answer(
            result, test, rival(result), "permuted outcome"
        )
    if test := result.shuffled_priors:
        answers["Are these priors better than shuffled ones?"] = permutation_answer(
            result, test, "the elastic net", "shuffle"
        )
    if len(decay := curve(result, "decay")):
        answers["How wrong may the priors be?"] = decay_answer(result, decay)
    if len(spoiled := curve(result, "errors", "gaps").query("level == 0.5")):
        answers["What do one expert's errors and gaps cost?"] = (
            f"With half of one expert's scores reversed, {metric} is "
            f"{number(spoiled[IEN].iloc[0])}; with half missing, {number(spoiled[IEN].iloc[1])}; "
            f"and as given, {number(curve(result, 'real')[IEN].iloc[0])}."
        )
    if len(learning := curve(result, "learning")) > 1:
        steps = (
            f"{number(score)} with {n:.0f}"
            for score, n in learning[[result.model, "subjects"]].values
        )
        answers["Would more subjects help?"] = (
            f"By the number of subjects trained on, {metric} is {', '.join(steps)}."
        )
    return answers


def new_panel(result: Robustness, xlabel: str) -> tuple[Figure, Axes]:
    figure = new_figure()
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=f"Held-out {in_text(result.metric)}")
    return figure, axes


def line_to_beat(axes: Axes, points: pd.DataFrame) -> None:
    colour = MODEL_COLOURS[ELASTIC_NET]
    axes.axhline(points[ELASTIC_NET].mean(), color=colour, linestyle="--", label="Elastic net")


@styled()
def draw_decay(result: Robustness, folder: Path | None) -> Chart | None:
    if (decay := curve(result, "decay")).empty:
        return None
    figure, axes = new_panel(result, "RMSE of the noisy priors against the given ones")
    draw_band(axes, paired(decay), "prior_rmse", IEN, BLUE, "iEN")
    line_to_beat(axes, decay)
    axes.axvline(decay["prior_rmse"].iloc[-1], color=GREY, linestyle=":", label="Uniform noise")
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        f"Each step moves every score a further tenth of the way to a random one. {PAIRED_BAND}"
    )
    return save_figure(figure, folder, "prior_decay", "Priors decaying to noise", caption)


@styled()
def draw_expert(result: Robustness, folder: Path | None) -> Chart | None:
    if curve(result, "errors").empty:
        return None
    figure, axes = new_panel(result, "Share of one expert's scores")
    errors, gaps = (paired(curve(result, "real", kind)) for kind in ("errors", "gaps"))
    draw_band(axes, errors, "level", IEN, VERMILION, "Reversed")
    draw_band(axes, gaps, "level", IEN, GREEN, "Missing", "s")
    line_to_beat(axes, curve(result, "errors"))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside upper center", ncols=3)
    caption = (
        "A reversed score z becomes 1 − z. A panel's prior is the median of its experts; a single "
        f"column of priors counts as one expert, whose missing scores become {NEUTRAL}. "
        f"{PAIRED_BAND}"
    )
    return save_figure(figure, folder, "expert", "One expert's errors and gaps", caption)


@styled()
def draw_learning(result: Robustness, folder: Path | None) -> Chart | None:
    if (learning := curve(result, "learning")).empty:
        return None
    figure, axes = new_panel(result, "Subjects in the training set")
    draw_band(axes, learning, "subjects", BASELINE, GREY, "Baseline", "^")
    if not learning[IEN].equals(learning[ELASTIC_NET]):
        colour = MODEL_COLOURS[ELASTIC_NET]
        draw_band(axes, learning, "subjects", ELASTIC_NET, colour, "Elastic net", "s")
    draw_band(axes, learning, "subjects", IEN, BLUE, "iEN")
    if result.model == BLEND:
        draw_band(axes, learning, "subjects", BLEND, MODEL_COLOURS[BLEND], "Blend", "D")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(loc="outside upper center", ncols=4, reverse=True)
    caption = (
        "Every size is judged on the same held-out samples. A curve that still improves at its "
        f"right end says that more subjects would help. {BAND}"
    )
    return save_figure(figure, folder, "learning_curve", "Learning curve", caption)


@styled()
def draw_test(
    test: PermutationTest, folder: Path | None, name: str, xlabel: str, random: str, caption: str
) -> Chart:
    figure = new_figure()
    axes = figure.subplots()
    bins = np.histogram_bin_edges([*test.null, test.observed], 25)
    axes.hist(test.null, bins=list(bins), color=PALE, edgecolor=GREY, linewidth=0.5, label=random)
    axes.axvline(test.observed, color=BLUE, linewidth=2, label=f"Real (p = {test.p_value:.3g})")
    axes.set(xlabel=xlabel, ylabel="Runs")
    axes.locator_params(axis="x", nbins=5)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(loc="outside upper center", ncols=2)
    caption += " Each run, the real one included, is one repeat of the nested cross-validation."
    return save_figure(figure, folder, name, random, caption)


def permutation_scheme(result: Robustness) -> str:
    scheme = "within the subjects in whom they vary, and between the other subjects"
    if result.within_subjects == 0:
        scheme = "between whole subjects"
    elif result.within_subjects == 1:
        scheme = "within subjects, so this tests whether the features track a subject's changes"
    moved = " Covariates move with their outcome." if result.study.profiles.covariate_names else ""
    return f"Outcomes are permuted {scheme}.{moved}"


def draw_tests(result: Robustness, folder: Path | None) -> list[Chart]:
    gain, charts = f"Gain in {in_text(result.metric)} over", []
    if test := result.permuted_outcome:
        words = f"{gain} the baseline", "Permuted outcomes", permutation_scheme(result)
        charts.append(draw_test(test, folder, "permuted_outcomes", *words))
    if test := result.shuffled_priors:
        caption = "The same scores are dealt to other features of the same block."
        words = f"{gain} the elastic net", "Shuffled priors", caption
        charts.append(draw_test(test, folder, "shuffled_priors", *words))
    return charts


def robustness_page(result: Robustness, folder: Path | None) -> Page:
    study = result.study
    models = IEN, ELASTIC_NET, BASELINE, *[BLEND] * (result.model == BLEND)
    names = {model: MODEL_LABELS[model] for model in models}
    means = result.curves[["kind", "level", "draws", *names]]
    table = Table(
        f"Mean held-out {in_text(result.metric)}",
        ["Trial", "Level", "Draws", *names.values()],
        list(means.itertuples(index=False)),
        "The level is the share of noise, of an expert's scores or of the training subjects.",
    )
    return Page(
        f"Robustness of the {BLEND if result.model == BLEND else 'model'} of {study.outcome.name}",
        f"{counted(len(result.trials), 'nested cross-validation')} of "
        f"{counted(study.n_subjects, 'subject')}, seed {result.settings.seed}",
        robustness_answers(result),
        result.notes,
        [
            Section("Against chance", draw_tests(result, folder)),
            Section("Worse priors", [draw_decay(result, folder), draw_expert(result, folder)]),
            Section("Fewer subjects", [draw_learning(result, folder)]),
            Section("All results", [table]),
        ],
        files=study.files,
    )
