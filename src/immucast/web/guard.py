"""What holds for every request: limits on its rate and size, and the reply's security headers."""

import ipaddress
import math
import time
from functools import lru_cache

from anyio import to_thread
from fastapi import HTTPException, Request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from immucast.challenge.limits import LARGEST_FILE
from immucast.web.replies import error_reply

READS_A_MINUTE, WRITES_A_MINUTE = 3000, 300
OWN_MACHINE_FACTOR = 100  # The organiser's own scripts, or a proxy that does not name its clients.
LONGEST_ADDRESS = 32_000
LARGEST_BODY = LARGEST_FILE + 65_536
TOO_LARGE = f"The upload is over {LARGEST_FILE >> 20} MB. Send the filled template alone."
# Plotly fills an empty style element, whose hash this is, through the CSS object model.
EMPTY = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {EMPTY}; connect-src 'self'; "
        "img-src 'self' data: blob:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


@lru_cache(4096)
def network(host: str) -> tuple[str, bool]:
    """Return what counts as one client, and whether it is this machine."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host, False
    address = getattr(address, "ipv4_mapped", None) or address
    # One IPv6 customer has a whole /64.
    client = address if address.version == 4 else ipaddress.IPv6Network((int(address), 64), False)
    return str(client), address.is_loopback


def client_network(request: Request) -> tuple[str, bool]:
    return network(request.client.host if request.client else "")


class Guard:
    def __init__(self, app: ASGIApp, reads: int) -> None:
        self.app, self.reads = app, reads
        self.limiter = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if scope["method"] == "HEAD":  # The HTTP server drops the body.
            scope = {**scope, "method": "GET"}
        request, received = Request(scope), 0
        stated = request.headers.get("Content-Length", "")

        async def receive_within_limit() -> Message:
            """Refuse from within the route, so that a form's refusal is shown on its page."""
            nonlocal received
            if stated.isdecimal() and float(stated) > LARGEST_BODY:
                raise HTTPException(413, TOO_LARGE)
            message = await receive()
            if (received := received + len(message.get("body", b""))) > LARGEST_BODY:
                raise HTTPException(413, TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self.past_rate(request) or past_length(request)
        app = await to_thread.run_sync(error_reply, request, refusal) if refusal else self.app
        await app(scope, receive_within_limit, send_with_headers)

    def past_rate(self, request: Request) -> HTTPException | None:
        client, is_own = client_network(request)
        kind, most = "uploads and forms", WRITES_A_MINUTE
        if request.method == "GET":
            kind, most = "requests", self.reads * (OWN_MACHINE_FACTOR if is_own else 1)
        limit = RateLimitItemPerMinute(most)
        if self.limiter.hit(limit, kind, client):
            return None
        reset = self.limiter.get_window_stats(limit, kind, client).reset_time
        wait = max(1, math.ceil(reset - time.time()))
        message = f"One address may send {most:,} {kind} a minute. Try again in {wait} s."
        return HTTPException(429, message, {"Retry-After": str(wait)})


def past_length(request: Request) -> HTTPException | None:
    if len(request.scope["path"]) + len(request.scope["query_string"]) > LONGEST_ADDRESS:
        return HTTPException(414, f"An address may have {LONGEST_ADDRESS:,} characters.")
    return None
