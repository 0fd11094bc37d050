"""The t-SNE maps: the features' correlation network in several colourings, and the samples."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, to_rgba_array
from matplotlib.figure import Figure

from immucast.arrays import Floats, Ints
from immucast.interpret.findings import Findings
from immucast.report.fit.marks import (
    COEFFICIENT,
    Drawing,
    Look,
    coefficient_scale,
    coefficient_words,
    colour_bar,
    columns_fitting,
    key,
    legend_below,
    one_coefficient,
    rising_scale,
)
from immucast.report.fit.predictions import dot_size
from immucast.report.numbers import number
from immucast.report.style import (
    DIVERGING,
    FULL,
    GREY,
    HALF,
    PALE,
    PALETTE,
    Hover,
    distinct_labels,
    label,
    new_figure,
)

MOST_EDGES = 4000
MOST_SOURCES = 3
P_STEPS = (0.05, 0.005, 0.0005)
NODE_AREAS = (4, 11, 21, 36)
OTHER = "other"

# What a panel is coloured by: a title, with each point's group or with its value on a scale.
Colouring = tuple[str, Sequence[str] | tuple[Floats, ScalarMappable]]


def panels(count: int) -> tuple[Figure, Sequence[Axes]]:
    across = min(count, 2)
    down = -(-count // across)
    figure = new_figure(FULL if across > 1 else HALF, 3.25 * down)
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for axes in grid:
        axes.set_axis_off()
    return figure, list(grid[:count])


def paint(axes: Axes, colouring: Colouring, letter: str) -> Any:
    """Give a panel its title and its key, and return its points' colours."""
    title, values = colouring
    axes.set_title(f"{letter}\u2002{label(title, 44)}".strip())
    if isinstance(values, tuple):
        numbers, scale = values
        colour_bar(axes, scale, "", (0.25, -0.05, 0.5, 0.025))
        return np.where(np.isnan(numbers)[:, None], to_rgba_array(PALE), scale.to_rgba(numbers))
    common = [name for name, _ in Counter(values).most_common() if name][: len(PALETTE)]
    colours = dict(zip(sorted(common, key=str.casefold), PALETTE, strict=False))
    named = zip(distinct_labels(colours, 20), colours.values(), strict=True)
    keys = [key(name, color=colour, marker="o") for name, colour in named]
    if any(name not in colours for name in values):
        keys.append(key(OTHER, color=GREY, marker="o"))
    texts = [str(one.get_label()) for one in keys]
    place: Look = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "handletextpad": 0}
    axes.legend(keys, texts, ncols=columns_fitting(texts, HALF), **place)
    return to_rgba_array([colours.get(name, GREY) for name in values])


def join(axes: Axes, positions: Floats, pairs: Ints, **look: Any) -> None:
    """Draw the segments as one broken line, which is far smaller in a file than many lines."""
    ends = np.concatenate([positions[pairs], np.full((len(pairs), 1, 2), np.nan)], axis=1)
    axes.plot(*ends.reshape(-1, 2).T, zorder=0, **look)


def network_colourings(findings: Findings, columns: Ints) -> list[Colouring]:
    result = findings.result
    colourings: list[Colouring] = []
    names = findings.names
    stimulations = [names[one].stimulation if one in names else "" for one in columns.tolist()]
    if len(set(stimulations) - {""}) > 1:
        colourings.append(("Stimulation", stimulations))
    if len(set(blocks := result.study.profiles.blocks[columns].tolist())) > 1:
        colourings.append(("Block", blocks))
    priors = [prior for prior in result.study.priors if np.ptp(prior.scores) > 0]
    for prior in priors[:MOST_SOURCES]:
        title = f"Prior: {label(prior.name, 18)}" if len(priors) > 1 else "Prior"
        title += " (model-labelled)" * prior.model_labelled
        colourings.append((title, (prior.scores[columns], rising_scale(0, 1))))
    if (spread := findings.expert_spread) is not None:
        scale = rising_scale(0, float(np.nanmax(spread)))
        colourings.append(("SD of the experts' scores", (spread[columns], scale)))
    if len(colourings) % 2 == 0:  # It fills what would be an empty corner.
        tests = findings.univariate
        scale = rising_scale(0, tests.effect[columns].max())
        if (null := tests.null_effect) is not None:
            reach = np.abs(tests.effect[columns] - null).max()
            scale = ScalarMappable(CenteredNorm(null, reach), DIVERGING)
        colourings.append(
            (f"{tests.effect_name}, each feature alone", (tests.effect[columns], scale))
        )
    weights = one_coefficient(result)[columns]
    return [*colourings, (COEFFICIENT, (weights, coefficient_scale(result, weights)))]


def network_map(findings: Findings) -> Drawing | None:
    if (network := findings.network) is None:
        return None
    result, positions, columns = findings.result, network.positions, network.columns
    p_values = findings.univariate.p_value[columns]
    step = (p_values[:, None] < P_STEPS).sum(axis=1)
    colourings = network_colourings(findings, columns)
    figure, grid = panels(len(colourings))
    texts = [
        f"{label(name, 80)}\np = {number(p)}"
        for name, p in zip(result.study.labels[columns], p_values, strict=True)
    ]
    for axes, colouring, letter in zip(grid, colourings, ascii_lowercase, strict=False):
        colours = paint(axes, colouring, letter * (len(grid) > 1))
        join(axes, positions, network.edges[:MOST_EDGES], color="#cfcfcf", linewidth=0.25)
        for at, area in enumerate(NODE_AREAS):
            # A single size per call lets a file define the circle once.
            look: Look = {"edgecolors": GREY, "linewidths": 0.15, "clip_on": False}
            x, y = positions[step == at].T
            axes.scatter(x, y, s=area, facecolors=colours[step == at], **look)
    limits = [f"p ≥ {P_STEPS[0]}", *(f"p < {limit}" for limit in P_STEPS)]
    sizes = [{"marker": "o", "color": GREY, "markersize": area**0.5} for area in NODE_AREAS]
    legend_below(figure, [key(text, **look) for text, look in zip(limits, sizes, strict=True)])

    tested, edges = len(findings.univariate.order), len(network.edges)
    repeated = result.study.n_subjects < len(result.study.profiles.samples)
    allowance = ", allowing for repeated subjects" * repeated
    caption = "Each point is a feature, placed by t-SNE near those that it correlates with"
    if len(columns) < tested:
        caption += (
            f"; shown are {len(columns):,} of {tested:,}, the weightiest in the model and the "
            "most associated with the outcome"
        )
    caption += (
        ". Lines join pairs whose Spearman correlation is significant at 0.05 after Bonferroni's "
        f"correction{allowance} "
        f"({f'the strongest {MOST_EDGES:,} of ' * (edges > MOST_EDGES)}{edges:,} in all). Size is "
        f"the feature's own association with the outcome. The last panel shows "
        f"{coefficient_words(result)}. Point at a feature for its name."
    )
    hovers = [Hover(axes, positions, texts) for axes in grid]
    return Drawing(figure, "network", "The correlation network", caption, hovers)


def sample_map(findings: Findings) -> Drawing:
    study = findings.result.study
    rows, positions = findings.sample_rows, findings.sample_positions
    outcome, profiles = study.outcome.take(rows), study.profiles
    colourings: list[Colouring] = []
    if outcome.family.categorical:
        colourings.append((outcome.name, [outcome.classes[int(one)] for one in outcome.values]))
    elif outcome.family.censored:
        colourings.append(("Follow-up", np.where(outcome.event == 1, "event", "censored").tolist()))
    else:
        scale = rising_scale(outcome.values.min(), outcome.values.max())
        colourings.append((outcome.name + outcome.family.on_scale, (outcome.values, scale)))
    if profiles.cohorts is not None:
        ranked = ", after ranking within each" * findings.result.settings.recipe.within_cohort
        colourings.append((f"Cohort{ranked}", profiles.cohorts[rows].tolist()))
    if profiles.batches is not None:
        colourings.append(("Batch, after correction", profiles.batches[rows].tolist()))
    order = np.lexsort((outcome.values, profiles.subjects[rows]))
    subjects = profiles.subjects[rows][order]
    visits = np.column_stack([order[:-1], order[1:]])[subjects[:-1] == subjects[1:]]
    figure, grid = panels(len(colourings))
    figure.set_figheight(figure.get_figheight() - 0.2)
    area = (1.4 * dot_size(len(rows))) ** 2
    for axes, colouring, letter in zip(grid, colourings, ascii_lowercase, strict=False):
        colours = paint(axes, colouring, letter * (len(grid) > 1))
        join(axes, positions, visits, color=PALE, linewidth=0.7)
        x, y = positions.T
        axes.scatter(x, y, s=area, facecolors=colours, edgecolors="white", linewidths=0.4)
    caption = "A t-SNE map of the prepared features, made without the outcome."
    caption += " Lines join a subject's samples." * bool(len(visits))
    if len(rows) < len(profiles.samples):
        caption += f" A random {len(rows):,} of {len(profiles.samples):,} samples are shown."
    hovers = [Hover(axes, positions, profiles.samples[rows].tolist()) for axes in grid]
    return Drawing(figure, "samples", "The samples", caption, hovers)
