"""One self-contained HTML page: warnings, answers and notes, then sections."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from itertools import count
from numbers import Integral, Real
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from immucast.evaluate.intervals import Estimate
from immucast.notes import Note
from immucast.report.fonts import font_faces
from immucast.report.glossary import Glossary
from immucast.report.numbers import number, with_interval
from immucast.report.style import HALF, Chart
from immucast.report.terms import TERMS


@dataclass(frozen=True, slots=True)
class Cell:
    """A table's cell that shows `text` and, if it has a `value`, sorts as that number."""

    text: str
    value: float | None = None


@dataclass(frozen=True, slots=True)
class Table:
    """Rows of texts, numbers or Cells. The reader can sort it, and search it when it is long.

    A table of `prose` has sentences in its cells, which a phone sets one under another.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    prose: bool = False

    @classmethod
    def of(cls, title: str, columns: Mapping[str, Sequence[object]], caption: str) -> "Table":
        return cls(title, list(columns), list(zip(*columns.values(), strict=True)), caption)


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
    """What a page says. All text is escaped.

    `answers` maps each question to a verdict, then any lines of detail. Those whose question is
    in `alarming` lead the page. Then come the warnings among the `notes`, the other answers, and
    the plain notes, folded away. `glossary` maps terms to their meaning in a few plain words,
    which stands under the first answer, warning, paragraph, figure or table that uses the term.
    Wherever the path of one of the `files` stands, the page shows only its name.
    """

    title: str
    subtitle: str = ""
    answers: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[Note] = ()
    sections: Sequence[Section] = ()
    alarming: Collection[str] = ()
    glossary: Mapping[str, str] = field(default_factory=TERMS.copy)
    files: Sequence[Path | str] = ()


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
    warnings = [note for note in page.notes if isinstance(note, Note) and note.level == "warning"]
    template = environment().get_template("page.html")
    html = template.render(
        page=page,
        warnings=warnings,
        notes=[note for note in page.notes if note not in warnings],
        first_used=Glossary(page.glossary).first_used,
        sections=[section for section in sections if section.parts],
        fonts=font_faces("".join(chart.svg for chart in charts)),
        next_figure=count(1).__next__,
        next_table=count(1).__next__,
        half=HALF,
        version=version("immucast"),
    )
    return without_folders(html, page.files)


def without_folders(html: str, files: Sequence[Path | str]) -> str:
    """A page gets sent on, and its author's folders are no business of its readers."""
    paths = {spelling for file in files for spelling in (str(file), str(Path(file)))}
    for path in sorted(paths, key=len, reverse=True):
        if (name := Path(path).name) and name != path:
            # A quoted path has its backslashes doubled.
            pattern = re.escape(escape(path)).replace(r"\\", r"\\{1,2}")
            if re.search(pattern, html):  # Far quicker than a pattern that looks behind.
                shown = str(escape(name)).replace("\\", r"\\")
                html = re.sub(rf"(?<![\w/]){pattern}(?!\w)", shown, html)
    return html


def write_page(page: Page, path: Path) -> None:
    path.write_text(render_page(page), encoding="utf-8")
