"""The final model's coefficients: the largest, their course with φ, and their cell types."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from immucast.interpret.findings import Findings
from immucast.models.ien.linear import Linear
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.report.fit.marks import (
    COEFFICIENT,
    Drawing,
    Look,
    coefficient_scale,
    coefficient_words,
    colour_bar,
    key,
    legend_below,
    linear_scale,
    name_rows,
    one_coefficient,
    rising_scale,
)
from immucast.report.style import (
    BLUE,
    FULL,
    GREEN,
    GREY,
    HALF,
    INK,
    ORANGE,
    PALE,
    VERMILION,
    Hover,
    distinct_labels,
    label,
    new_figure,
    series,
)

TOP_FEATURES = 20
PATHS = 150
BACKGROUND_POINTS = 1500
MOST_CELL_TYPES, MOST_MARKERS, MOST_PANELS = 40, 20, 8
HEAT_MAP_COLUMNS = 48  # That fit across a page.
ZERO_LINE: Look = {"color": GREY, "linewidth": 0.6, "zorder": 1}


def top_coefficients(findings: Findings) -> Drawing | None:
    result = findings.result
    model, classes = result.models[IEN], result.study.outcome.classes
    columns = model.weightiest(TOP_FEATURES)
    if not len(columns):
        return None
    sides = [("Prior", findings.prior)] if findings.prior is not None else []
    if result.signature.frequency.any():
        sides.append(("Selection\nfrequency", result.signature.frequency))
    rows, figure = range(len(columns)), new_figure(FULL, 0.8 + 0.165 * max(len(columns), 5))
    ratios = [3.5] + [1] * len(sides)
    main, *small = figure.subplots(1, len(ratios), width_ratios=ratios, squeeze=False)[0]
    weights = model.features[columns]
    if not result.study.outcome.family.per_class:
        main.barh(rows, weights[:, 0], 0.7, color=np.where(weights[:, 0] > 0, VERMILION, BLUE))
    else:
        main.hlines(rows, weights.min(axis=1), weights.max(axis=1), color=PALE, linewidth=1)
        for at, one in enumerate(weights.T):
            main.plot(one, rows, linestyle="none", **series(at))
        legend_below(figure, [key(name, **series(at)) for at, name in enumerate(classes)])
    main.axvline(0, **ZERO_LINE)
    main.set_xlabel(COEFFICIENT)
    main.locator_params(axis="x", nbins=5)
    name_rows(main, result.study.labels[columns].tolist(), 42)
    for axes, (name, values) in zip(small, sides, strict=True):
        axes.barh(rows, 1, 0.7, color="#f2f2f2")
        axes.barh(rows, values[columns], 0.7, color=GREY)
        axes.set(xlim=(0, 1), ylim=main.get_ylim(), yticks=[], xlabel=name)
        axes.set_xticks((0, 0.5, 1), ("0", "0.5", "1"))
        axes.spines["left"].set_visible(False)
    caption = (
        f"The full model's {len(columns)} largest of {np.count_nonzero(model.importance):,} "
        f"non-zero coefficients: the change in {linear_scale(result)} per standard deviation of "
        "the feature. Correlated features share their weight."
    )
    if result.signature.frequency.any():
        caption += " Selection frequency is the share of training sets whose signature held it."
    if not result.assessment.gain.above_zero:
        caption += " The features do not clearly predict, so this list may be chance."
    return Drawing(figure, "coefficients", "The largest coefficients", caption)


def coefficients_against_phi(findings: Findings) -> Drawing | None:
    result, prior = findings.result, findings.prior
    if findings.by_phi is None or prior is None or not findings.by_phi.any():
        return None
    nothing = np.empty(0)
    paths = np.array(
        [one_coefficient(result, Linear(nothing, nothing, one)) for one in findings.by_phi]
    ).T
    # Each φ's own largest, or the features that priors push out would be missing.
    rank = np.argsort(np.argsort(-np.abs(paths), axis=0), axis=0).min(axis=1)
    columns = np.argsort(rank, kind="stable")[: min(PATHS, paths.any(axis=1).sum())][::-1]
    phis = result.settings.phis
    points = np.stack(np.broadcast_arrays(np.arange(len(phis)), paths[columns]), axis=-1)
    figure, scale = new_figure(HALF, 3.0), rising_scale(0, 1)
    axes = figure.subplots()
    colours = scale.to_rgba(prior[columns])
    axes.add_collection(LineCollection(list(points), colors=colours, linewidths=0.7, alpha=0.85))
    axes.autoscale()
    axes.axhline(0, **ZERO_LINE)
    shown = range(0, len(phis), -(-len(phis) // 7))
    axes.set_xticks(shown, [f"{phis[at]:.3g}" for at in shown])
    axes.set(xlabel="φ, the weight of the priors", ylabel=COEFFICIENT, xlim=(0, len(phis) - 1))
    colour_bar(axes, scale, "Prior", (1.06, 0.25, 0.035, 0.5))
    names = np.repeat(result.study.labels[columns], len(phis)).tolist()
    caption = (
        f"The {len(columns)} weightiest features, refitted on all samples at each φ with the final "
        "model's α and λ. As φ grows, weight moves to the features that the priors favour."
    )
    hovers = [Hover(axes, points.reshape(-1, 2), names)]
    return Drawing(figure, "phi", "Coefficients against φ", caption, hovers)


def model_overlap(findings: Findings) -> Drawing | None:
    result, overlap = findings.result, findings.overlap
    if overlap is None or not len(overlap.first) + len(overlap.both):
        return None
    x, y = (one_coefficient(result, result.models[name]) for name in (ELASTIC_NET, IEN))
    figure = new_figure(HALF, 2.85)
    axes, keys, hovers = figure.subplots(), [], []
    rest = np.argsort(-np.hypot(x, y))[:BACKGROUND_POINTS]
    axes.plot(x[rest], y[rest], "o", color=PALE, markersize=2, markeredgewidth=0)
    for name, columns, colour, marker in (
        ("iEN only", overlap.first, BLUE, "o"),
        ("Both", overlap.both, GREEN, "D"),
        ("Elastic net only", overlap.second, ORANGE, "s"),
    ):
        look: Look = {"color": colour, "marker": marker}
        points = np.column_stack([x[columns], y[columns]])
        axes.plot(*points.T, linestyle="none", markersize=3.3, markeredgewidth=0, **look)
        keys.append(key(f"{name}: {len(columns)}", **look))
        hovers.append(Hover(axes, points, result.study.labels[columns].tolist()))
    axes.axhline(0, **ZERO_LINE)
    axes.axvline(0, **ZERO_LINE)
    axes.set(xlabel="Elastic net's coefficient", ylabel="iEN's coefficient")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    legend_below(figure, keys)
    caption = (
        f"Of iEN's {len(overlap.first) + len(overlap.both)} weightiest features, "
        f"{len(overlap.both)} are also among the elastic net's "
        f"{len(overlap.second) + len(overlap.both)}. Grey points are in neither list."
    )
    return Drawing(figure, "overlap", "Features with and without priors", caption, hovers)


def heaviest(pairs: Iterable[tuple[str, float]], most: int) -> dict[str, int]:
    """Keep the names with the most weight, and give each its place in the alphabet."""
    totals: dict[str, float] = defaultdict(float)
    for name, weight in pairs:
        totals[name] += weight
    kept = sorted(totals, key=lambda name: -totals[name])[:most]
    return {name: place for place, name in enumerate(sorted(kept, key=str.casefold))}


def heat_map(findings: Findings) -> Drawing | None:
    result = findings.result
    values, profiles = one_coefficient(result), result.study.profiles
    usable = result.training.preparation.usable
    names = {column: name for column, name in findings.names.items() if usable[column]}
    if not values[list(names)].any():
        return None
    several = len(set(profiles.blocks[list(names)])) > 1
    parts = {
        column: (f"{profiles.blocks[column]} " * several + name.stimulation, name.cell, name.marker)
        for column, name in names.items()
    }
    panels, cells, markers = (
        heaviest(((part[at], abs(values[column])) for column, part in parts.items()), most)
        for at, most in enumerate((MOST_PANELS, MOST_CELL_TYPES, MOST_MARKERS))
    )
    owner = np.full((len(panels), len(cells), len(markers)), -1)
    for column in sorted(parts, key=lambda column: abs(values[column])):
        panel, cell, marker = parts[column]
        if panel in panels and cell in cells and marker in markers:
            owner[panels[panel], cells[cell], markers[marker]] = column

    across = min(len(panels), HEAT_MAP_COLUMNS // len(markers))
    down = -(-len(panels) // across)
    figure = new_figure(FULL, 0.1 + down * (1.1 + 0.125 * max(len(cells), 5)))
    grid = figure.subplots(down, across, squeeze=False).ravel()
    scale, hovers = coefficient_scale(result, values[owner[owner >= 0]]), []
    for at, (axes, panel, columns) in enumerate(zip(grid, panels, owner, strict=False)):
        edges = np.arange(len(markers) + 1) - 0.5, np.arange(len(cells) + 1) - 0.5
        shown = np.ma.masked_where(columns < 0, values[columns])
        axes.set_facecolor(PALE)
        axes.pcolormesh(*edges, shown, cmap=scale.cmap, norm=scale.norm, ec="white", lw=0.2)
        y, x = np.nonzero(np.isin(columns, result.signature.columns))
        axes.plot(x, y, "o", color=INK, markersize=3.2, markeredgecolor="white", mew=0.5)
        name_rows(axes, list(cells) if at % across == 0 else [], 24)
        axes.set_ylim(len(cells) - 0.5, -0.5)
        axes.set_xticks(range(len(markers)), distinct_labels(markers, 12), rotation=90)
        axes.tick_params(length=0, labelsize=6.5, pad=2)
        axes.spines["bottom"].set_visible(False)
        axes.set_title(label(panel, 64 // across))
        texts = result.study.labels[columns[columns >= 0]].tolist()
        hovers.append(Hover(axes, np.argwhere(columns >= 0)[:, ::-1], texts))
    for unused in grid[len(panels) :]:
        unused.set_axis_off()
    colour_bar(grid[across - 1], scale, COEFFICIENT, (1.05, 0.15, 0.015 * across, 0.7))
    caption = f"Colour is {coefficient_words(result)}, on a square-root scale."
    caption += " Dots mark the signature." * bool(np.isin(owner, result.signature.columns).any())
    caption += " Grey cells have no usable feature." * bool((owner < 0).any())
    if (drawn := np.count_nonzero(owner >= 0)) < len(parts):
        caption += f" The weightiest rows and columns hold {drawn:,} of {len(parts):,} features."
    title = "Coefficients by cell type, marker and stimulation"
    return Drawing(figure, "heat_map", title, caption, hovers)
