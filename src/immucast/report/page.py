"""One self-contained HTML page: answers, notes, then sections of text, figures and tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from itertools import count
from numbers import Integral, Real
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from immucast.evaluate.intervals import Estimate
from immucast.report.fonts import font_faces
from immucast.report.numbers import number, with_interval
from immucast.report.style import HALF, Chart


@dataclass(frozen=True, slots=True)
class Cell:
    """A table's cell that shows `text` and, if it has a `value`, sorts as that number."""

    text: str
    value: float | None = None


@dataclass(frozen=True, slots=True)
class Table:
    """Rows of texts, numbers or Cells. The reader can sort it, and search it when it is long."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


@dataclass(frozen=True, slots=True)
class Quote:
    """Paragraphs that the reader will copy, such as methods and their references."""

    paragraphs: Sequence[str]


Part = str | Chart | Table | Quote | None


@dataclass(frozen=True, slots=True)
class Section:
    """A heading and its parts in order. A text is a paragraph, and None is left out.

    Half-width charts that follow each other stand side by side. An empty section is left out.
    """

    title: str
    parts: Sequence[Part]


@dataclass(frozen=True, slots=True)
class Page:
    """`answers` maps each question to a verdict, then any lines of detail. Text is escaped."""

    title: str
    subtitle: str = ""
    answers: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    sections: Sequence[Section] = ()


def cell(content: object) -> Cell:
    if isinstance(content, Cell):
        return content
    if isinstance(content, bool):
        return Cell("yes" if content else "no")
    if isinstance(content, Integral):
        return Cell(f"{int(content):,}", int(content))
    if isinstance(content, Real):
        return Cell("–" if math.isnan(content) else number(float(content)), float(content))
    return Cell("" if content is None else str(content))


def interval_cell(estimate: Estimate | None) -> Cell:
    if estimate is None or math.isnan(estimate.value):
        return Cell("–", math.nan)
    return Cell(with_interval(estimate, lead=""), estimate.value)


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("immucast.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": cell, "kind": lambda part: type(part).__name__}
    return templates


def render_page(page: Page) -> str:
    sections = [Section(one.title, list(filter(None, one.parts))) for one in page.sections]
    charts = [part for one in sections for part in one.parts if isinstance(part, Chart)]
    template = environment().get_template("page.html")
    return template.render(
        page=page,
        sections=[section for section in sections if section.parts],
        fonts=font_faces("".join(chart.svg for chart in charts)),
        next_figure=count(1).__next__,
        next_table=count(1).__next__,
        half=HALF,
        version=version("immucast"),
    )


def write_page(page: Page, path: Path) -> None:
    path.write_text(render_page(page), encoding="utf-8")
