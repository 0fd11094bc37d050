"""Exploring the study. Each view's numbers are at its address with `.csv` added."""

from dataclasses import dataclass
from typing import Annotated, Literal

import pandas as pd
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from immucast.errors import DataError
from immucast.web import charts
from immucast.web.overview import SPLITS
from immucast.web.publication import Publication
from immucast.web.readouts import TimeCourse, paired
from immucast.web.replies import page, table_reply
from immucast.web.routes.given import Contests, Public
from immucast.web.search import Readout

router = APIRouter(include_in_schema=False)

RESULTS_SHOWN = 50
Text = Annotated[str, Query(max_length=200)]
Split = Literal["priming", "sex", "cohort"]
Values = Literal["measured", "fold_change"]


def suggestions(public: Publication, contests: Contests) -> list[Readout]:
    """Return the readouts that the challenges ask for."""
    tasks = (task for contest in contests.values() for task in contest.challenge.tasks)
    return list(dict.fromkeys(filter(None, map(public.task_readout, tasks))))[:8]


@router.get("/")
def home(request: Request, public: Public, contests: Contests) -> Response:
    examples = suggestions(public, contests)
    return page(request, "home.html", public=public, contests=contests, examples=examples)


@router.get("/explore")
def search(
    request: Request, public: Public, contests: Contests, q: Text = "", assay: Text = ""
) -> Response:
    found, total = [], None
    if q.strip() or assay:
        table, total = public.catalogue.search(q, assay, RESULTS_SHOWN)
        found = table.to_pylist()
    return page(
        request,
        "search.html",
        public=public,
        q=q,
        assay=assay,
        total=total,
        found=found,
        examples=suggestions(public, contests),
    )


@router.get("/explore.csv")
def search_table(public: Public, q: Text = "", assay: Text = "") -> Response:
    return table_reply(public.catalogue.search(q, assay)[0], "readouts.csv")


@router.get("/explore/cohorts")
def cohorts(request: Request, public: Public) -> Response:
    return page(request, "cohorts.html", public=public)


@router.get("/explore/cohorts.csv")
def cohorts_table(public: Public) -> Response:
    return table_reply(public.overview.make_up.reset_index(), "cohorts.csv")


def of_cohort(table: pd.DataFrame, public: Publication, cohort: str) -> pd.DataFrame:
    return table[table["cohort"] == public.view.cohort(cohort)] if cohort else table


@router.get("/explore/assays")
def assays(request: Request, public: Public, cohort: Text = "") -> Response:
    table = of_cohort(public.overview.by_subject, public, cohort)
    rows = zip(table.index.tolist(), table.to_numpy().tolist(), strict=True)
    cohort = cohort and public.view.cohort(cohort)
    return page(request, "assays.html", public=public, rows=rows, cohort=cohort)


@router.get("/explore/assays.csv")
def assays_table(public: Public, cohort: Text = "") -> Response:
    return table_reply(of_cohort(public.overview.visits, public, cohort), "assays_by_subject.csv")


def chosen_course(
    public: Public, assay: Text, feature: Text, values: Values = "measured"
) -> TimeCourse:
    try:
        course = public.course(public.catalogue.readout(assay, feature))
    except DataError as error:
        raise HTTPException(404, str(error)) from None
    return course.fold_changes() if values == "fold_change" else course


Chosen = Annotated[TimeCourse, Depends(chosen_course)]


@router.get("/explore/time-course")
def time_course(
    request: Request,
    public: Public,
    course: Chosen,
    split: Split = "priming",
    values: Values = "measured",
) -> Response:
    panels = charts.course_panels(course, split, public.overview)
    chosen = {"readout": course.readout, "split": split, "values": values}
    return page(request, "course.html", public=public, panels=panels, **chosen)


@router.get("/explore/time-course.csv")
def time_course_table(course: Chosen) -> Response:
    rows = [
        (one.subject, *one.groups.values(), day, value, course.units[one.groups["cohort"]])
        for one in course.series
        for day, value in one.values.items()
    ]
    table = pd.DataFrame(rows, columns=["subject_id", *SPLITS, "planned_day", "value", "unit"])
    return table_reply(table, f"{course.readout.label}_time_course.csv")


@router.get("/explore/compare")
def compare(
    request: Request,
    public: Public,
    x: Text = "",
    y: Text = "",
    x_day: int = 0,
    y_day: int = 0,
    split: Split = "priming",
) -> Response:
    sides = {"x": side(public, x, x_day), "y": side(public, y, y_day)}
    panels = None
    if (first := sides["x"].course) and (second := sides["y"].course):
        pairs = paired(first, x_day, second, y_day)
        drawn = [(first, x_day), (second, y_day)]
        panels = charts.scatter_panels(pairs, drawn, split, public.overview)
    return page(request, "compare.html", public=public, sides=sides, panels=panels, split=split)


@router.get("/explore/compare.csv")
def compare_table(public: Public, x: Text, y: Text, x_day: int = 0, y_day: int = 0) -> Response:
    first, second = side(public, x, x_day).course, side(public, y, y_day).course
    if not (first and second):
        raise DataError("Name one readout each for x and y, as assay:feature.")
    pairs = paired(first, x_day, second, y_day)
    rows = [(pair.subject, *pair.groups.values(), pair.x, pair.y) for pair in pairs]
    names = [f"x: {first.readout.label}, day {x_day}", f"y: {second.readout.label}, day {y_day}"]
    table = pd.DataFrame(rows, columns=["subject_id", *SPLITS, *names])
    return table_reply(table, f"{second.readout.label}_against_{first.readout.label}.csv")


@dataclass(frozen=True, slots=True)
class Side:
    """One axis of a comparison. It has a `course` once the text stands for a single readout."""

    text: str
    day: int
    candidates: list[Readout]
    course: TimeCourse | None = None


def side(public: Publication, text: str, day: int) -> Side:
    found = public.catalogue.named(text) if text.strip() else []
    if len(found) != 1:
        return Side(text, day, found)
    is_plain = public.catalogue.named(found[0].label) == found
    return Side(found[0].label if is_plain else text, day, found, public.course(found[0]))
