"""How every figure looks, and how it is saved as SVG and PDF and set into a page."""

import html
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import zip_longest
from pathlib import Path
from threading import RLock
from typing import Any

import matplotlib.style
from cycler import cycler
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from immucast.report.fonts import FAMILY

# Okabe and Ito's colours, which stay apart under each common kind of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SKY, PURPLE, YELLOW = "#56b4e9", "#cc79a7", "#f0e442"
INK, GREY, PALE = "#222222", "#767676", "#d9d9d9"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
MODEL_COLOURS = {"ien": BLUE, "elastic_net": ORANGE, "blend": PURPLE, "baseline": GREY}
MODEL_LABELS = {
    "ien": "iEN",
    "elastic_net": "Elastic net",
    "blend": "Blend",
    "baseline": "Baseline",
}
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

HALF, FULL = 3.5, 7.2  # Inches: one and two columns of a journal.

STYLE: dict[str, Any] = {
    # An editor that lacks the first font takes a narrower one, which clips nothing.
    "font.sans-serif": [FAMILY, "Arial", "Helvetica"],
    "font.size": 8,
    "text.color": INK,
    "text.hinting": "no_hinting",  # Letters fitted to pixels would measure too narrow.
    "text.parse_math": False,  # A feature may be named "$x$".
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # Left open, every axis is measured again each time that it is drawn.
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.labelsize": 8,
    "grid.color": PALE,
    "grid.linewidth": 0.4,
    "image.cmap": SEQUENTIAL,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 3,  # Embedding TrueType would add a quarter to the time of a `fit`.
    "svg.fonttype": "none",  # Text stays editable.
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {
            "color": GREY,
            "labelcolor": INK,
            "labelsize": 7.5,
            "major.size": 2.5,
            "major.width": 0.6,
        }.items()
    },
}
DRAWING = RLock()  # Matplotlib's settings are global, and a server draws in several threads.


@dataclass(frozen=True, slots=True)
class Hover:
    """Texts that a page shows when the pointer nears these points, given as rows of x, y."""

    axes: Axes
    points: ArrayLike
    texts: Sequence[str]


@dataclass(frozen=True, slots=True)
class Chart:
    """A drawn figure, ready for a page. `spots` are its hover texts at shares of its size."""

    name: str
    title: str
    caption: str
    svg: Markup
    width: float
    spots: list[tuple[float, float, str]]
    figure: Figure

    @property
    def labels(self) -> list[str]:
        return [html.unescape(text) for text in re.findall(r">([^<]*)</text>", self.svg)]


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style, as `with styled():` or as `@styled()` on a function that draws."""
    with DRAWING, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # A browser finds its own font for a name in a script that this font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class StyledFigure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        with styled():
            self.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()


def new_figure(width: float = HALF, height: float = 2.9) -> Figure:
    """Start a figure. Call this, and draw, within `styled`."""
    return StyledFigure(figsize=(width, height), layout="constrained")


def series(position: int) -> dict[str, Any]:
    """A colour and a marker that together tell 49 groups apart."""
    marker = MARKERS[(position + position // len(PALETTE)) % len(MARKERS)]
    return {"color": PALETTE[position % len(PALETTE)], "marker": marker}


def label(text: object, most: int = 40) -> str:
    """Make a user's text one printable line, shortened in the middle if it is long."""
    line = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"


def distinct_labels(texts: Iterable[object], most: int = 40) -> list[str]:
    """Label several texts. Those that would be shortened alike keep the part where they differ."""
    lines = [label(text, sys.maxsize) for text in texts]
    alike = defaultdict(set)
    for line in lines:
        alike[label(line, most)].add(line)

    def telling(line: str) -> str:
        if len(twins := alike[label(line, most)]) == 1:
            return line
        shared = next(at for at, letters in enumerate(zip_longest(*twins)) if len({*letters}) > 1)
        return f"{line[: most // 4]}…{line[max(shared - 2, 0) :]}"

    return [label(telling(line), most) for line in lines]


def save_figure(
    figure: Figure,
    folder: Path | None,
    name: str,
    title: str,
    caption: str = "",
    hovers: Sequence[Hover] = (),
) -> Chart:
    """Write `folder`/figures/`name`.svg and .pdf, unless `folder` is None, and return the chart."""
    buffer = StringIO()
    with styled(), matplotlib.rc_context({"svg.hashsalt": name}):
        if (engine := figure.get_layout_engine()) is not None:
            # Left in place, the layout would be computed and the figure drawn twice per format.
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, format="svg", metadata={"Date": None}, dpi=200)
        if folder is not None:
            figures = folder / "figures"
            figures.mkdir(parents=True, exist_ok=True)
            (figures / f"{name}.svg").write_text(buffer.getvalue(), encoding="utf-8")
            figure.savefig(figures / f"{name}.pdf", metadata={"CreationDate": None}, dpi=200)
    spots = [spot for hover in hovers for spot in locate(figure, hover)]
    svg = inline(buffer.getvalue())
    return Chart(name, title, caption, svg, figure.get_figwidth(), spots, figure)


def locate(figure: Figure, hover: Hover) -> list[tuple[float, float, str]]:
    shares = (hover.axes.transData - figure.transFigure).transform(hover.points)
    return [
        (round(x, 4), round(1 - y, 4), str(text))
        for (x, y), text in zip(shares.tolist(), hover.texts, strict=True)
    ]


def inline(svg: str) -> Markup:
    """Drop the file's header, and the group ids that would repeat from figure to figure."""
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    return Markup(re.sub(r"\s*\n\s*", " ", svg))  # Matplotlib has escaped every text.
