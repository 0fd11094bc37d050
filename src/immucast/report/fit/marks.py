"""The keys, colour scales and names that several figures share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import FuncNorm, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator

from immucast.arrays import Floats
from immucast.evaluate.held_out import BASELINE
from immucast.models.blend.learner import BLEND
from immucast.models.ien.linear import Linear
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.models.result import FitResult
from immucast.report.style import (
    DIVERGING,
    MODEL_LABELS,
    SEQUENTIAL,
    Hover,
    distinct_labels,
    label,
)

Look = dict[str, Any]  # Keywords that style a line or marker, and its key.
COEFFICIENT = "Coefficient per SD"
KEY_POINTS = 25  # What a legend's entry needs beside its text.


@dataclass(frozen=True, slots=True)
class Drawing:
    """A figure with its file name and words, yet to be saved."""

    figure: Figure
    name: str
    title: str
    caption: str
    hovers: Sequence[Hover] = ()


def key(text: str, **look: Any) -> Line2D:
    """An entry for a legend: a marker alone, unless `look` gives a linestyle."""
    return Line2D([], [], label=label(text, 34), **{"linestyle": "none", **look})


def legend_below(figure: Figure, keys: Sequence[Line2D]) -> None:
    """Set a legend under the axes, and make the figure taller by its rows."""
    texts = [str(one.get_label()) for one in keys]
    columns = columns_fitting(texts, figure.get_figwidth())
    figure.set_figheight(figure.get_figheight() + 0.16 * -(-len(keys) // columns))
    figure.legend(keys, texts, loc="outside lower center", ncols=columns)


def columns_fitting(texts: Sequence[str], inches: float) -> int:
    """Return the fewest columns that give a legend the fewest rows within this width."""
    font = FontProperties(size=rcParams["legend.fontsize"])
    points = [TextPath((0, 0), text, prop=font).vertices[:, 0].max(initial=0) for text in texts]
    for rows in range(1, len(texts)):
        columns = np.array_split(points, -(-len(texts) // rows))
        if sum(column.max() + KEY_POINTS for column in columns) < 72 * inches:
            return len(columns)
    return 1


def rising_scale(low: float, high: float) -> ScalarMappable:
    """Higher is darker, so that it stands out on white."""
    return ScalarMappable(Normalize(low, high if high > low else low + 1), f"{SEQUENTIAL}_r")


def coefficient_scale(result: FitResult, values: Floats) -> ScalarMappable:
    """A square-root scale, or one large coefficient would leave all the others white."""
    reach = float(np.abs(values).max()) or 1.0
    root = (lambda x: np.sign(x) * np.sqrt(np.abs(x)), lambda x: x * np.abs(x))
    if result.study.outcome.family.per_class:
        reds = ListedColormap(colormaps[DIVERGING](np.arange(128, 256)))
        return ScalarMappable(FuncNorm(root, 0, reach), reds)
    return ScalarMappable(FuncNorm(root, -reach, reach), DIVERGING)


def colour_bar(axes: Axes, scale: ScalarMappable, text: str, box: Sequence[float]) -> None:
    """Put a scale at `box`, in shares of the axes: left, bottom, width and height."""
    left, bottom, width, height = box
    low, high = scale.get_clim()
    locator = MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3)
    ticks = [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
    if isinstance(scale.norm, FuncNorm):  # A square-root scale crowds its ends.
        ticks = sorted({ticks[0], 0, ticks[-1]})
    axes.figure.colorbar(
        scale,
        cax=axes.inset_axes((left, bottom, width, height)),
        orientation="horizontal" if width > height else "vertical",
        label=text,
        ticks=ticks,
    ).outline.set_linewidth(0)


def name_rows(axes: Axes, names: Sequence[str], most: int = 40) -> None:
    """Label rows 0, 1, … from the top down."""
    axes.set_yticks(range(len(names)), distinct_labels(names, most))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def one_coefficient(result: FitResult, model: Linear | None = None) -> Floats:
    """Each feature's coefficient or, with several classes, the size of its largest."""
    model = model or result.models[IEN]
    return model.importance if result.study.outcome.family.per_class else model.features[:, 0]


def coefficient_words(result: FitResult) -> str:
    outcome = result.study.outcome
    if outcome.family.per_class:
        return "the size of the feature's largest coefficient over classes, per standard deviation"
    return f"the change in {linear_scale(result)} per standard deviation of the feature"


def linear_scale(result: FitResult) -> str:
    outcome = result.study.outcome
    return outcome.family.words(outcome.family.linear_scale, outcome)


def model_names(result: FitResult) -> dict[str, str]:
    """Name the main models. Without priors iEN is the elastic net, and stands once."""
    study = result.study
    baseline = "Covariates alone" if study.profiles.covariate_names else "No features"
    names = {model: MODEL_LABELS[model] for model in (IEN, ELASTIC_NET)}
    if not result.search.learner.space.guided:
        names = {IEN: MODEL_LABELS[ELASTIC_NET]}
    names |= {BLEND: MODEL_LABELS[BLEND]} if result.blend else {}
    return {result.search.model: names[result.search.model]} | names | {BASELINE: baseline}
