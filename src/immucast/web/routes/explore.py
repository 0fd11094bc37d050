"""Exploring the study. Each view's numbers are at its address with `.csv` added."""

import math
from typing import Annotated, Literal

import pandas as pd
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from immucast.errors import DataError
from immucast.web import charts, lessons
from immucast.web.overview import SPLITS
from immucast.web.publication import Publication
from immucast.web.readouts import TimeCourse
from immucast.web.replies import page, table_reply
from immucast.web.routes.given import Contests, Public
from immucast.web.search import NamedReadout

router = APIRouter(include_in_schema=False)

RESULTS_SHOWN = 50
Text = Annotated[str, Query(max_length=200)]
Split = Literal["priming", "sex", "cohort"]
Values = Literal["measured", "fold_change"]


def suggestions(public: Publication, contests: Contests) -> list[NamedReadout]:
    """Return the readouts that the challenges ask for."""
    tasks = (task for contest in contests.values() for task in contest.challenge.tasks)
    readouts = (public.task_readout(task.assay, task.feature) for task in tasks)
    return list(dict.fromkeys(filter(None, readouts)))[:8]


@router.get("/")
def home(request: Request, public: Public, contests: Contests) -> Response:
    examples = suggestions(public, contests)
    about = lessons.read_lessons((), request.app.state.pages).get(lessons.ABOUT)
    context = {"public": public, "contests": contests, "examples": examples, "about": about}
    return page(request, "home.html", is_demo=request.app.state.demo, **context)


@router.get("/explore")
def search(
    request: Request,
    public: Public,
    contests: Contests,
    q: Text = "",
    assay: Text = "",
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> Response:
    context = {"public": public, "q": q, "assay": assay, "total": None, "found": []}
    if q.strip() or assay:
        found = public.catalogue.search(q, assay)
        total = len(found.places)
        pages = max(math.ceil(total / RESULTS_SHOWN), 1)
        start = (min(number, pages) - 1) * RESULTS_SHOWN
        context |= {"found": found.listed(start, RESULTS_SHOWN), "correction": found.correction}
        context |= {"total": total, "start": start, "pages": pages, "number": min(number, pages)}
    return page(request, "search.html", examples=suggestions(public, contests), **context)


@router.get("/explore.csv")
def search_table(public: Public, q: Text = "", assay: Text = "") -> Response:
    return table_reply(public.catalogue.search(q, assay).readouts, "readouts.csv")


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
    chosen = {"course": course, "split": split, "values": values}
    return page(request, "course.html", public=public, panels=panels, **chosen)


@router.get("/explore/time-course.csv")
def time_course_table(course: Chosen) -> Response:
    rows = [
        (one.subject, *one.groups.values(), day, value, day in one.at_limit)
        for one in course.series
        for day, value in one.values.items()
    ]
    columns = ["subject_id", *SPLITS, "planned_day", "value", "at_lower_limit"]
    table = pd.DataFrame(rows, columns=columns)
    table.insert(len(columns) - 1, "unit", table["cohort"].map(course.units))
    table = table.assign(assay=course.assay.title, readout=course.readout.label)
    table["warning"] = table["cohort"].map(course.doubts)
    return table_reply(table, f"{course.readout.label}_time_course.csv")
