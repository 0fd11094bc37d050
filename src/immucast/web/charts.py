"""Charts as Plotly figures, which the browser draws. Each is one panel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape  # Plotly reads a little HTML in its texts.
from typing import Any, TypeVar

from immucast.notes import Note, warning
from immucast.report.numbers import number
from immucast.web.overview import Overview
from immucast.web.readouts import Pair, Series, TimeCourse, correlation, days_of, medians

Trace = dict[str, Any]
Subject = TypeVar("Subject", Series, Pair)
LOG_SPREAD = 30  # Positive values that span this ratio get a logarithmic axis.


@dataclass(frozen=True, slots=True)
class Facet:
    """A trace's `meta` numbers its group, from which the page's script takes colour and marker.

    Its `customdata` marks the points at the lower limit, which are drawn hollow.
    """

    title: str
    subtitle: str
    figure: dict[str, Any]
    notes: list[Note]
    days: list[int] = field(default_factory=list)
    medians: dict[str, dict[int, tuple[float, int]]] = field(default_factory=dict)


def grouped(subjects: Iterable[Subject], split: str) -> dict[str, list[Subject]]:
    groups: dict[str, list[Subject]] = {}
    for one in subjects:
        groups.setdefault(one.groups[split], []).append(one)
    return dict(sorted(groups.items()))


def axis(course: TimeCourse, cohort: str, values: Sequence[float], when: str = "") -> Trace:
    """Title an axis with the readout, its assay and the cohort's unit."""
    spread = 1 if cohort in course.logged or min(values) <= 0 else max(values) / min(values)
    is_log = spread >= LOG_SPREAD
    name = f"{course.assay.title}: {course.readout.label}{when}{', log scale' * is_log}"
    title = {"title": {"text": f"{name}\n{course.units[cohort]}"}}  # The script wraps and escapes.
    ticks = "D2" if spread < LOG_SPREAD**2 else 1  # At 1, 2 and 5, or at powers of ten alone.
    return title | ({"type": "log", "dtick": ticks} if is_log else {"type": "linear"})


def doubts_on(courses: Iterable[TimeCourse], cohorts: Sequence[str]) -> list[Note]:
    texts = (course.doubts[cohort] for course in courses for cohort in cohorts)
    return [warning("agreement", text) for text in dict.fromkeys(texts) if text]


def limit_notes(at_limit: Sequence[bool]) -> list[Note]:
    text = (
        f"Hollow points rest on a value at or under the assay's lower limit of detection or "
        f"quantitation: {sum(at_limit):,} of {len(at_limit):,}."
    )
    return [Note("detection-limit", text)] * any(at_limit)


def course_panels(course: TimeCourse, split: str, overview: Overview) -> list[Facet]:
    """Give each cohort a panel, as their scales may differ. Split by cohort, each unit has one."""
    panels: dict[str, list[Series]] = {}
    for cohort, series in grouped(course.series, "cohort").items():
        panels.setdefault(course.units[cohort] if split == "cohort" else cohort, []).extend(series)
    return [course_panel(course, series, split, overview) for series in panels.values()]


def course_panel(course: TimeCourse, series: list[Series], split: str, overview: Overview) -> Facet:
    days, cohorts = days_of(series), list(grouped(series, "cohort"))
    groups = grouped(series, split)
    middles = {name: medians(members) for name, members in groups.items()}
    lines, bold = [], []
    for order, (name, members) in enumerate(groups.items()):
        # Groups stand a little apart, or one would hide the other.
        shift = 0.24 * ((order + 0.5) / len(groups) - 0.5)
        places = {day: round(place + shift, 3) for place, day in enumerate(days)}
        shared = {"meta": overview.levels[split].index(name), "legendgroup": name}
        lines.append(shared | subject_lines(members, places))
        bold.append(shared | median_line(name, len(members), middles[name], places))
    drawn = [(one, day) for one in series for day in one.values if day in days]
    notes = doubts_on([course], cohorts) + limit_notes([day in one.at_limit for one, day in drawn])
    if rare := sorted({day for one in series for day in one.values} - {*days}):
        text = f"Not drawn, with too few subjects: day {', '.join(map(str, rare))}."
        notes.append(Note("rare-days", text))
    layout = {
        "xaxis": {
            "title": {"text": "Planned day"},
            "tickvals": list(range(len(days))),
            "ticktext": [str(day) for day in days],
            "range": [-0.4, len(days) - 0.6],
            "showgrid": False,
        },
        "yaxis": axis(course, cohorts[0], [one.values[day] for one, day in drawn]),
    }
    title = f"Cohort{'s' * (len(cohorts) > 1)} {', '.join(cohorts)}"
    figure = {"data": lines + bold, "layout": layout}
    return Facet(title, f"n = {len(series)}", figure, notes, days, middles)


def subject_lines(series: Iterable[Series], places: dict[int, float]) -> Trace:
    x, y, text, at_limit = [], [], [], []
    for one in series:  # None breaks the line between subjects.
        days, name = [day for day in one.values if day in places], escape(one.subject, quote=False)
        x += [*(places[day] for day in days), None]
        y += [*(one.values[day] for day in days), None]
        text += [*(f"Subject {name}, day {day}" for day in days), ""]
        at_limit += [*(int(day in one.at_limit) for day in days), 0]
    look = {"opacity": 0.35, "line": {"width": 1}, "marker": {"size": 5}, "showlegend": False}
    return {"x": x, "y": y, "text": text, "customdata": at_limit, "mode": "lines+markers", **look}


def median_line(
    name: str, size: int, middle: dict[int, tuple[float, int]], places: dict[int, float]
) -> Trace:
    return {
        "name": f"{escape(name, quote=False)} ({size})",
        # Without a point, the group would be missing from the legend.
        "x": [places[day] for day in middle] or [None],
        "y": [value for value, _ in middle.values()] or [None],
        "text": [f"Median of {count}, day {day}" for day, (_, count) in middle.items()],
        "mode": "lines+markers",
        "line": {"width": 3},
        "marker": {"size": 9, "line": {"color": "white", "width": 1}},
    }


def scatter_panels(
    pairs: list[Pair], sides: Sequence[tuple[TimeCourse, int]], split: str, overview: Overview
) -> list[Facet]:
    """Give each cohort a panel and a correlation, since a pooled one would mirror their scales."""
    panels = []
    for cohort, members in grouped(pairs, "cohort").items():
        traces = [
            {
                "name": f"{escape(name, quote=False)} ({len(group)})",
                "meta": overview.levels[split].index(name),
                "x": [pair.x for pair in group],
                "y": [pair.y for pair in group],
                "text": [f"Subject {escape(pair.subject, quote=False)}" for pair in group],
                "customdata": [int(pair.at_limit) for pair in group],
                "mode": "markers",
                "marker": {"size": 9, "opacity": 0.85},
            }
            for name, group in grouped(members, split).items()
        ]
        layout = {
            f"{side}axis": axis(
                course, cohort, [getattr(pair, side) for pair in members], f", day {day}"
            )
            for side, (course, day) in zip("xy", sides, strict=True)
        }
        rho, p_value = correlation(members)
        subtitle = f"n = {len(members)}, Spearman's ρ = {number(rho)}, p = {number(p_value)}"
        notes = doubts_on([course for course, _ in sides], [cohort])
        notes += limit_notes([pair.at_limit for pair in members])
        panels.append(
            Facet(f"Cohort {cohort}", subtitle, {"data": traces, "layout": layout}, notes)
        )
    return panels
