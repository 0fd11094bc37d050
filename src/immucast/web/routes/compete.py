"""Competing in the browser: joining, uploading, choosing a final entry, the leaderboard."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from immucast.challenge.validation import Fault
from immucast.errors import DataError
from immucast.web import demo, guard, sessions, uploads
from immucast.web.custodian import ScoresHiddenError
from immucast.web.replies import link, page, table_reply
from immucast.web.routes import contest_api, given
from immucast.web.routes.given import Contests, Due, Named, Number, Public, due_results
from immucast.web.sessions import SignedIn, Visitor
from immucast.web.state import entries, signup, teams
from immucast.web.state.contests import Contest

router = APIRouter(prefix="/challenges", include_in_schema=False)
forms = APIRouter(
    prefix="/challenges", include_in_schema=False, dependencies=[Depends(sessions.check_form)]
)
SVG_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox"
Field = Annotated[str, Form()]


def challenge_page(
    request: Request, contest: Contest, status: int = 200, session: str | None = None, **news: Any
) -> Response:
    """Show a challenge with the visitor's entries. A new `session` replaces the browser's own."""
    cookie = session or sessions.read_cookie(request) or secrets.token_urlsafe(32)
    public = given.showing(request).publication
    subjects = list(public.template(contest.challenge).index)
    context = {"public": public, "contest": contest, "subjects": subjects, "entries": []}
    with request.app.state.engine.connect() as connection:
        context["team"] = team = teams.holder(connection, cookie, session=True)
        if team:
            context["entries"] = entries.list_entries(connection, contest.name, team)
            context["gaps"] = entries.read_gaps(connection, contest, team, subjects)
            context["barred"] = entries.BARRED.get(teams.find_team(connection, team).standing)
    context |= {"largest": guard.LARGEST_FILE, "too_large": guard.TOO_LARGE}
    context["is_demo"] = request.app.state.demo and contest.name == demo.CHALLENGE
    reply = page(
        request, "challenge.html", status, csrf=sessions.form_key(cookie), **context, **news
    )
    reply.headers["Cache-Control"] = "no-store"
    if cookie != sessions.read_cookie(request):
        sessions.set_cookie(request, reply, cookie)
    return reply


def refused_form(
    request: Request, refusal: HTTPException, problems: Sequence[Fault]
) -> Response | None:
    """Return the challenge's page with the refusal on it, if one of its own forms was refused."""
    is_form = request.method == "POST" and request.scope["path"].startswith(forms.prefix)
    # Another site's form comes without our cookie, and the page would replace it.
    if not (is_form and sessions.is_same_origin(request)) or refusal.status_code >= 500:
        return None
    if contest := given.showing(request).contests.get(request.path_params.get("challenge", "")):
        status = refusal.status_code
        return challenge_page(request, contest, status, refusal=refusal.detail, problems=problems)
    return None


def back_to(contest: Contest, **parameters: object) -> Response:
    return RedirectResponse(link(f"/challenges/{contest.name}", **parameters) + "#entries", 303)


@router.get("")
def challenges(request: Request, contests: Contests) -> Response:
    return page(request, "challenges.html", contests=contests)


@router.get("/{challenge}")
def challenge(request: Request, contest: Named, received: int = 0) -> Response:
    return challenge_page(request, contest, received=received)


@router.get("/{challenge}/sign-up")
@router.get("/{challenge}/sign-in")
@router.get("/{challenge}/entries")
def after_refusal(contest: Named) -> Response:
    """A refused form leaves its address in the browser, to be reopened or bookmarked."""
    return back_to(contest)


@router.get("/{challenge}/entries/{number}")
def entry_file(request: Request, contest: Named, team: SignedIn, number: Number) -> Response:
    return contest_api.get_submission(request, team, contest, number)


@forms.post("/{challenge}/sign-up")
def sign_up(
    request: Request, contest: Named, name: Field = "", email: Field = "", code: Field = ""
) -> Response:
    engine = request.app.state.engine
    applicant = signup.Applicant(name, email, code, guard.client_network(request)[0])
    try:
        token = signup.sign_up(engine, applicant)
    except DataError as error:
        return challenge_page(request, contest, 400, refusal=str(error), applicant=applicant)
    return challenge_page(request, contest, 201, teams.start_session(engine, token), token=token)


@forms.post("/{challenge}/sign-in")
def sign_in(request: Request, contest: Named, token: Field = "") -> Response:
    if (session := teams.start_session(request.app.state.engine, token)) is None:
        raise HTTPException(403, "That token is not valid. Ask the organiser for a new one.")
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
    entry = await uploads.receive(request, public, contest, team, file)
    return back_to(contest, received=entry.number)


@forms.post("/{challenge}/entries/{number}/final")
def choose_final(request: Request, contest: Named, team: SignedIn, number: Number) -> Response:
    contest_api.choose_final(request, team, contest, number)
    return back_to(contest)


@forms.post("/{challenge}/demo-deadline")
def move_demo_deadline(request: Request, contest: Named, close: Field = "") -> Response:
    if not (request.app.state.demo and contest.name == demo.CHALLENGE):
        raise HTTPException(403, "Only the organiser can move the deadline.")
    demo.move_deadline(request.app.state.engine, bool(close))
    leaderboard = link(f"/challenges/{contest.name}/leaderboard")
    return RedirectResponse(leaderboard, 303) if close else back_to(contest)


@router.get("/{challenge}/leaderboard")
def leaderboard(request: Request, contest: Named, team: Visitor) -> Response:
    try:
        results = due_results(request, contest)
    except ScoresHiddenError as reason:
        return page(request, "leaderboard.html", contest=contest, hidden=str(reason))
    return page(request, "leaderboard.html", contest=contest, hidden="", results=results, team=team)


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
