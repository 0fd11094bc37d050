"""Who is asking: a program with a team's token, or a browser with a session and our own form."""

import secrets
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from immucast.web.state import teams

BEARER = HTTPBearer(auto_error=False, description="Your team's token.")


def cookie_name(request: Request) -> str:
    # The prefix keeps a neighbouring subdomain from planting a cookie. Browsers want TLS for it.
    return "__Host-immucast" if request.scope["scheme"] == "https" else "immucast"


def read_cookie(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def set_cookie(request: Request, reply: Response, value: str) -> None:
    reply.set_cookie(
        cookie_name(request),
        value,
        max_age=int(teams.SESSION.total_seconds()),
        secure=request.scope["scheme"] == "https",
        httponly=True,
        samesite="lax",
    )


def form_key(cookie: str) -> str:
    """Return what our forms carry. Another site cannot know it, as it cannot read the cookie."""
    return teams.digest(f"form:{cookie}")


def is_same_origin(request: Request) -> bool:
    if fetched_from := request.headers.get("Sec-Fetch-Site"):
        return fetched_from in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("Host")


async def check_form(request: Request, key: Annotated[str, Form(alias="csrf")] = "") -> None:
    cookie = read_cookie(request)
    matches = secrets.compare_digest(key.encode(errors="replace"), form_key(cookie).encode())
    if not (cookie and matches and is_same_origin(request)):
        raise HTTPException(
            403, "Nothing was saved: the form was out of date, or from another site. Try again."
        )


def visiting_team(request: Request) -> str | None:
    with request.app.state.engine.connect() as connection:
        return teams.holder(connection, read_cookie(request), session=True)


def signed_in_team(team: Annotated[str | None, Depends(visiting_team)]) -> str:
    if team is None:
        raise HTTPException(403, "You are signed out, so nothing was done. Sign in and try again.")
    return team


def bearing_team(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]
) -> str:
    with request.app.state.engine.connect() as connection:
        team = teams.holder(connection, given.credentials if given else "")
    if team is None:
        message = "Send a valid team token as 'Authorization: Bearer TOKEN'."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    return team


Visitor = Annotated[str | None, Depends(visiting_team)]
SignedIn = Annotated[str, Depends(signed_in_team)]
Bearer = Annotated[str, Depends(bearing_team)]
