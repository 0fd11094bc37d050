"""Competing in the browser: signing in, uploading, choosing a final entry, the leaderboard."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from immucast.web import sessions, uploads
from immucast.web.custodian import ScoresHiddenError
from immucast.web.publication import Publication
from immucast.web.replies import link, page, table_reply
from immucast.web.routes import contest_api
from immucast.web.routes.given import Contests, Due, Named, Number, Public, due_results
from immucast.web.sessions import SignedIn, Visitor
from immucast.web.state import entries, teams
from immucast.web.state.contests import Contest

router = APIRouter(prefix="/challenges", include_in_schema=False)
forms = APIRouter(
    prefix="/challenges", include_in_schema=False, dependencies=[Depends(sessions.check_form)]
)
SVG_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


def challenge_page(
    request: Request,
    public: Publication,
    contest: Contest,
    team: str | None,
    status: int = 200,
    **news: Any,
) -> Response:
    with request.app.state.engine.connect() as connection:
        made = entries.list_entries(connection, contest.name, team) if team else []
    cookie = sessions.read_cookie(request) or secrets.token_urlsafe(32)
    context = {"public": public, "contest": contest, "team": team, "entries": made}
    context |= {"refusal": "", "problems": (), "received": 0} | news
    reply = page(request, "challenge.html", status, csrf=sessions.form_key(cookie), **context)
    reply.headers["Cache-Control"] = "no-store"
    if not sessions.read_cookie(request):
        sessions.set_cookie(request, reply, cookie)
    return reply


def back_to(contest: Contest, **parameters: object) -> Response:
    return RedirectResponse(link(f"/challenges/{contest.name}", **parameters) + "#entries", 303)


@router.get("")
def challenges(request: Request, contests: Contests) -> Response:
    return page(request, "challenges.html", contests=contests)


@router.get("/{challenge}")
def challenge(
    request: Request, public: Public, contest: Named, team: Visitor, received: int = 0
) -> Response:
    return challenge_page(request, public, contest, team, received=received)


@router.get("/{challenge}/sign-in")
@router.get("/{challenge}/entries")
def after_refusal(contest: Named) -> Response:
    """A refused form leaves its address in the browser, to be reopened or bookmarked."""
    return back_to(contest)


@router.get("/{challenge}/entries/{number}")
def entry_file(request: Request, contest: Named, team: SignedIn, number: Number) -> Response:
    return contest_api.get_submission(request, team, contest, number)


@forms.post("/{challenge}/sign-in")
def sign_in(
    request: Request, public: Public, contest: Named, token: Annotated[str, Form()] = ""
) -> Response:
    if (session := teams.start_session(request.app.state.engine, token)) is None:
        refusal = "That token is not valid. Ask the organiser for a new one."
        return challenge_page(request, public, contest, None, 403, refusal=refusal)
    reply = back_to(contest)
    sessions.set_cookie(request, reply, session)
    return reply


@forms.post("/{challenge}/sign-out")
def sign_out(request: Request, contest: Named) -> Response:
    teams.end_session(request.app.state.engine, sessions.read_cookie(request))
    return back_to(contest)


@forms.post("/{challenge}/entries")
async def upload(
    request: Request, public: Public, contest: Named, team: SignedIn, file: UploadFile
) -> Response:
    try:
        entry = await uploads.receive(request, public, contest, team, file)
    except uploads.InvalidFileError as error:
        news = {"refusal": str(error), "problems": error.problems}
        return await run_in_threadpool(challenge_page, request, public, contest, team, 422, **news)
    return back_to(contest, received=entry.number)


@forms.post("/{challenge}/entries/{number}/final")
def choose_final(request: Request, contest: Named, team: SignedIn, number: Number) -> Response:
    contest_api.choose_final(request, team, contest, number)
    return back_to(contest)


@router.get("/{challenge}/leaderboard")
def leaderboard(request: Request, contest: Named) -> Response:
    try:
        results = due_results(request, contest)
    except ScoresHiddenError as reason:
        return page(request, "leaderboard.html", contest=contest, hidden=str(reason))
    return page(request, "leaderboard.html", contest=contest, hidden="", results=results)


@router.get("/{challenge}/leaderboard.csv")
def leaderboard_table(contest: Named, results: Due) -> Response:
    return table_reply(results.scores.leaderboard, f"{contest.name}_leaderboard.csv")


@router.get("/{challenge}/scores.csv")
def scores_table(contest: Named, results: Due) -> Response:
    return table_reply(results.scores.table, f"{contest.name}_scores.csv")


@router.get("/{challenge}/heatmap.svg")
def heatmap(results: Due) -> Response:
    headers = {"Content-Security-Policy": SVG_POLICY}
    return Response(results.heatmap, headers=headers, media_type="image/svg+xml")
