"""Plotting one readout against another. Whatever is not named in full is asked for."""

from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from fastapi import APIRouter, Depends, Request, Response

from immucast.errors import DataError
from immucast.web import charts
from immucast.web.overview import SPLITS
from immucast.web.publication import Publication
from immucast.web.readouts import TimeCourse, days_of, paired
from immucast.web.replies import page, table_reply
from immucast.web.routes.explore import Split, Text, Values
from immucast.web.routes.given import Public
from immucast.web.search import NamedReadout

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True, slots=True)
class Side:
    """One axis. It has a `course` once its text stands for one readout, and then its `days`."""

    text: str
    day: int
    values: Values
    days: list[int]
    candidates: list[NamedReadout]
    course: TimeCourse | None = None

    @property
    def title(self) -> str:
        label = self.course.readout.label if self.course else self.text
        return f"{label}{' fold change' * (self.values == 'fold_change')} on day {self.day}"

    @property
    def ready(self) -> tuple[TimeCourse, int] | None:
        return (self.course, self.day) if self.course and self.day in self.days else None


def side(public: Publication, text: str, day: int, values: Values) -> Side:
    readout, candidates = public.catalogue.named(text) if text.strip() else (None, [])
    course, days = None, public.overview.days
    if readout:
        course = public.course(readout)
        course = course.fold_changes() if values == "fold_change" else course
        days = days_of(course.series)
        text = public.catalogue.shortest_name(readout)
    days = [one for one in days if one or values == "measured"]  # On day 0 every fold change is 1.
    return Side(text, day, values, days, candidates, course)


def chosen_sides(
    public: Public,
    x: Text = "",
    y: Text = "",
    x_day: int = 0,
    y_day: int = 0,
    x_values: Values = "measured",
    y_values: Values = "measured",
) -> dict[str, Side]:
    return {"x": side(public, x, x_day, x_values), "y": side(public, y, y_day, y_values)}


Sides = Annotated[dict[str, Side], Depends(chosen_sides)]


@router.get("/explore/compare")
def compare(request: Request, public: Public, sides: Sides, split: Split = "priming") -> Response:
    panels = None
    if (x := sides["x"].ready) and (y := sides["y"].ready):
        panels = charts.scatter_panels(paired(*x, *y), [x, y], split, public.overview)
    return page(request, "compare.html", public=public, sides=sides, panels=panels, split=split)


@router.get("/explore/compare.csv")
def compare_table(sides: Sides) -> Response:
    x, y = sides.values()
    if not (x.course and y.course):
        raise DataError("Name one readout each for x and y, in full or as assay:feature.")
    pairs = paired(x.course, x.day, y.course, y.day)
    rows = [(pair.subject, *pair.groups.values(), pair.x, pair.y, pair.at_limit) for pair in pairs]
    names = [
        f"x: {x.course.readout.label}, day {x.day}",
        f"y: {y.course.readout.label}, day {y.day}",
    ]
    table = pd.DataFrame(rows, columns=["subject_id", *SPLITS, *names, "at_lower_limit"])
    for name, course in (("x", x.course), ("y", y.course)):
        table[f"{name}_assay"] = course.assay.title
        table[f"{name}_unit"] = table["cohort"].map(course.units)
        table[f"{name}_warning"] = table["cohort"].map(course.doubts)
    return table_reply(table, f"{y.course.readout.label}_against_{x.course.readout.label}.csv")
