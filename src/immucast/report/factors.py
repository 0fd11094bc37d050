"""Figures of a fitted MCIA or JIVE: variance explained, scores and loadings."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from immucast.errors import DataError, a_few
from immucast.models.vaccine.jive import JIVE
from immucast.models.vaccine.mcia import MCIA
from immucast.report import style
from immucast.report.style import Chart, label, new_figure, save_figure, styled

TOP_FEATURES = 8
Names = Mapping[str, str]


@styled()
def draw_variance(model: MCIA | JIVE, names: Names | None = None) -> Figure:
    """Draw the share of each block that each factor, or each of JIVE's parts, explains.

    Parameters
    ----------
    model : MCIA or JIVE
        After `fit`.
    names : dict, optional
        Labels to show in place of the names of blocks and features.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = MCIA(2).fit({"cells": np.random.default_rng(0).lognormal(size=(20, 4))})
    >>> draw_variance(model).axes[0].get_xlabel()
    "Share of the block's variance"
    """
    shares = model.variance_explained_
    if isinstance(model, MCIA):
        later = shares.columns[len(style.PALETTE) - 2 :]
        shares = shares.drop(columns=later).assign(
            **({"later factors": shares[later].sum(axis=1)} if len(later) else {}),
            residual=(1 - shares.sum(axis=1)).clip(0),
        )
    figure = new_figure(style.FULL, 0.9 + 0.3 * len(shares))
    axes = figure.add_subplot()
    starts = shares.cumsum(axis=1) - shares
    colours = [*style.PALETTE[: shares.shape[1] - 1], style.PALE]
    for part, colour in zip(shares, colours, strict=True):
        rows = np.arange(len(shares))
        axes.barh(
            rows, shares[part], left=starts[part], color=colour, ec="white", label=_words(part)
        )
    axes.set_yticks(range(len(shares)), [_shown(block, names) for block in shares.index])
    axes.set(xlim=(0, 1), xlabel="Share of the block's variance")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=shares.shape[1])
    return figure


@styled()
def draw_scores(
    model: MCIA | JIVE, groups: pd.Series | None = None, factors: tuple[str, str] | None = None
) -> Figure:
    """Draw the training samples on two factors.

    Parameters
    ----------
    model : MCIA or JIVE
        After `fit`.
    groups : Series, optional
        By sample; each group gets its own marker.
    factors : (str, str), optional
        By default the first two.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = MCIA(2).fit({"cells": np.random.default_rng(0).lognormal(size=(20, 4))})
    >>> draw_scores(model).axes[0].get_ylabel()
    'Factor 2'
    """
    scores = model.scores_
    chosen = list(factors or scores.columns[:2])
    if len(chosen) < 2 or not set(chosen) <= set(scores):
        raise DataError(f"A score plot needs two of the model's factors: {a_few(scores, 20)}.")
    members = (
        pd.Series("" if groups is None else groups, scores.index).astype("str").fillna("unknown")
    )
    figure = new_figure(style.HALF * 1.3, 3.2)
    axes = figure.add_subplot()
    for k, (group, points) in enumerate(scores[chosen].groupby(members)):
        axes.plot(*points.to_numpy().T, ls="", alpha=0.85, label=label(group), **style.series(k))
    axes.set(xlabel=_words(chosen[0]).capitalize(), ylabel=_words(chosen[1]).capitalize())
    axes.locator_params(nbins=5)
    axes.ticklabel_format(scilimits=(-3, 4))
    if groups is not None:
        figure.legend(loc="outside right upper", title=label(groups.name or ""))
    return figure


@styled()
def draw_loadings(
    model: MCIA | JIVE, factor: str | None = None, names: Names | None = None
) -> Figure:
    """Draw each block's largest loadings on one factor.

    Parameters
    ----------
    model : MCIA or JIVE
        After `fit`.
    factor : str, optional
        By default the first.
    names : dict, optional
        Labels to show in place of the names of blocks and features.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> model = MCIA(2).fit({"cells": np.random.default_rng(0).lognormal(size=(20, 4))})
    >>> draw_loadings(model, "factor_2").get_supxlabel()
    'Loading on factor 2'
    """
    factor = factor or next(iter(model.scores_), "")
    blocks = {name: table[factor] for name, table in model.loadings_.items() if factor in table}
    if not blocks:
        raise DataError(f"The model has no factor {factor!r}. It has {a_few(model.scores_, 20)}.")
    rows = (len(blocks) + 1) // 2
    figure = new_figure(style.FULL, 1.8 * rows)
    for place, (block, loadings) in enumerate(blocks.items(), 1):
        top = loadings[loadings.abs().nlargest(TOP_FEATURES).index].sort_values()
        axes = figure.add_subplot(rows, 2, place)
        axes.barh(range(len(top)), top, color=np.where(top > 0, style.VERMILION, style.BLUE))
        axes.set_yticks(range(len(top)), [_shown(feature, names) for feature in top.index])
        axes.axvline(0, color=style.GREY, lw=0.6)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_title(_shown(block, names))
    figure.supxlabel(f"Loading on {_words(factor)}")
    return figure


def factor_charts(
    model: MCIA | JIVE, folder: Path | None, groups: pd.Series | None, names: Names
) -> list[Chart]:
    """Return the three figures for a page, saving them under `folder`."""
    drawn = {
        "variance": ("Variance explained", draw_variance(model, names)),
        "loadings": ("Largest loadings on the first factor", draw_loadings(model, None, names)),
    }
    if model.scores_.shape[1] > 1:
        drawn["scores"] = ("Training subjects on the first two factors", draw_scores(model, groups))
    return [save_figure(figure, folder, name, title) for name, (title, figure) in drawn.items()]


def _shown(name: str, names: Names | None) -> str:
    return label((names or {}).get(name, name), 28)


def _words(factor: str) -> str:
    return label(factor.replace("_", " "))
