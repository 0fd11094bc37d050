"""Competing over HTTP. A team is known by its token alone, never by a cookie."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request, Response, UploadFile

from immucast.store.task import Task
from immucast.web import uploads
from immucast.web.replies import attachment, table_reply
from immucast.web.routes.given import Contests, Due, Named, Number, Public
from immucast.web.sessions import Bearer
from immucast.web.state import entries
from immucast.web.state.contests import Contest
from immucast.web.state.entries import Entry

router = APIRouter(prefix="/api/challenges", tags=["Challenges"])


@dataclass(frozen=True)
class Terms:
    name: str
    title: str
    train: tuple[str, ...]
    test: str
    rule: str
    tasks: tuple[Task, ...]
    deadline: datetime | None
    quota: int
    open: bool


def terms(contest: Contest) -> Terms:
    rules = contest.challenge
    task = (rules.name, rules.title, rules.train, rules.test, rules.rule, rules.tasks)
    return Terms(*task, contest.deadline, contest.quota, contest.is_open)


@router.get("", summary="List the challenges")
def list_challenges(contests: Contests) -> list[Terms]:
    return [terms(contest) for contest in contests.values()]


@router.get("/{challenge}", summary="Get a challenge's tasks and terms")
def get_challenge(contest: Named) -> Terms:
    return terms(contest)


@router.get("/{challenge}/template.tsv", summary="Get the template", response_class=Response)
def get_template(contest: Named, public: Public) -> Response:
    """The test subjects, with an empty column for each task."""
    return table_reply(public.template(contest.challenge), f"{contest.name}_template.tsv")


@router.post("/{challenge}/submissions", summary="Make an entry", status_code=201)
async def submit(
    request: Request, team: Bearer, contest: Named, public: Public, file: UploadFile
) -> Entry:
    """Send a TSV, CSV or xlsx file as the form field `file`.

    An invalid file gets 422 with `problems` by line, column and cause, and does not count towards
    the quota. Past the deadline or the quota the answer is 409.
    """
    return await uploads.receive(request, public, contest, team, file)


@router.get("/{challenge}/submissions", summary="List your team's entries")
def list_submissions(request: Request, team: Bearer, contest: Named) -> list[Entry]:
    with request.app.state.engine.connect() as connection:
        return entries.list_entries(connection, contest.name, team)


@router.get(
    "/{challenge}/submissions/{number}", summary="Get your file back", response_class=Response
)
def get_submission(request: Request, team: Bearer, contest: Named, number: Number) -> Response:
    with request.app.state.engine.connect() as connection:
        upload = entries.read_upload(connection, contest.name, team, number)
    headers = attachment(upload.file_name) | {"Cache-Control": "no-store"}
    return Response(upload.content, headers=headers, media_type="application/octet-stream")


@router.post("/{challenge}/submissions/{number}/final", summary="Choose your final entry")
def choose_final(request: Request, team: Bearer, contest: Named, number: Number) -> Entry:
    """Until a team chooses, its latest entry is final."""
    return entries.choose_final(request.app.state.engine, contest.name, team, number)


@router.get("/{challenge}/leaderboard", summary="Get the leaderboard")
def get_leaderboard(results: Due) -> dict[str, list[dict[str, Any]]]:
    """Totals as `leaderboard` and each task's result as `scores`. Until the deadline: 403."""
    return {"leaderboard": results.board, "scores": results.cells}
