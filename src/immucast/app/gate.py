"""Let in only the browser that followed the printed link, and only from the app's own pages."""

import secrets

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from immucast.app.runs import ROOT
from immucast.web.guard import HEADERS
from immucast.web.sessions import is_same_origin

COOKIE, POLICY = "immucast-app", "Content-Security-Policy"
PRIVATE = HEADERS | {
    POLICY: f"{HEADERS[POLICY]}; frame-src 'self'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
}
# A report holds its own scripts, so it is shown as if from another site, and can reach nothing.
SANDBOX = {POLICY: "sandbox allow-scripts allow-downloads allow-popups; frame-ancestors 'self'"}


class Tokens:
    """`printed` holds while the app runs. `once` opens the browser, and is spent by that.

    Other users of the computer can read the command that opens a browser.
    """

    def __init__(self) -> None:
        self.printed, self.once = secrets.token_urlsafe(32), secrets.token_urlsafe(32)

    def admit(self, given: str) -> bool:
        if secrets.compare_digest(given.encode(errors="replace"), self.once.encode()):
            self.once = secrets.token_urlsafe(32)
            return True
        return secrets.compare_digest(given.encode(errors="replace"), self.printed.encode())


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens, port: int) -> None:
        self.app, self.tokens = app, tokens
        self.hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in PRIVATE.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self.own_reply(Request(scope)) or self.app)(scope, receive, send_with_headers)

    def own_reply(self, request: Request) -> Response | None:
        headers = request.headers
        if (host := headers.get("Host")) not in self.hosts:
            return PlainTextResponse("The app answers only at the address that it printed.", 403)
        follows_link = request.method == "GET" and headers.get("Sec-Fetch-Mode") == "navigate"
        is_foreign = headers.get("Origin", f"http://{host}") != f"http://{host}"
        if is_foreign or not (follows_link or is_same_origin(request)):
            return PlainTextResponse("The app takes requests only from its own pages.", 403)
        in_link = request.query_params.get("token")
        if not self.tokens.admit(in_link or request.cookies.get(COOKIE, "")):
            advice = "Open the whole link that immucast app printed. Each start prints a new one."
            return PlainTextResponse(advice, 403)
        if not in_link:
            return None
        reply = RedirectResponse(f"{ROOT}/", 303)
        reply.set_cookie(COOKIE, self.tokens.printed, path=ROOT, httponly=True, samesite="lax")
        return reply
