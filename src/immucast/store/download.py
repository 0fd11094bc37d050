"""HTTP downloads that try again after a failure and go on from where they stopped."""

import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import TypeVar

import httpx

from immucast.errors import DataError
from immucast.progress import Progress, silent

ATTEMPTS = 6
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
PASSING_FAILURES = {408, 429, 500, 502, 503, 504}
Result = TypeVar("Result")


def new_client() -> httpx.Client:
    return httpx.Client(follow_redirects=True, timeout=60, headers={"User-Agent": "immucast"})


def retried(
    url: str, attempt: Callable[[], Result], done: Callable[[], int] = int
) -> Result | None:
    """Return an attempt's result, or None for "not found".

    An attempt that raises `done` has made headway, and does not count as a failure.
    """
    failures, furthest = 0, done()
    while True:
        pause = FIRST_PAUSE * 2**failures
        try:
            return attempt()
        except httpx.HTTPStatusError as error:
            reply = error.response
            if reply.status_code == 404:
                return None
            cause = f"the server answered {reply.status_code} {reply.reason_phrase}"
            if reply.status_code not in PASSING_FAILURES:
                raise DataError(f"{url}: {cause}. Check the address.") from None
            pause = asked_pause(reply.headers, pause)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
            raise DataError(f"{url} cannot be fetched: {error}") from None
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
        failures = 0 if done() > furthest else failures + 1
        furthest = max(furthest, done())
        if failures == ATTEMPTS:
            raise DataError(
                f"{url} failed {ATTEMPTS} times ({cause}). Run the command again to resume."
            )
        time.sleep(min(pause, LONGEST_PAUSE))


def asked_pause(headers: Mapping[str, str], default: float) -> float:
    """Return the seconds that `Retry-After` asks for. A date counts by the server's own clock."""
    if (asked := headers.get("Retry-After", "")).isdecimal():
        return float(asked)
    until, now = parsedate_tz(asked), parsedate_tz(headers.get("Date", ""))
    try:
        return (
            max(mktime_tz(until) - (mktime_tz(now) if now else time.time()), 0)
            if until
            else default
        )
    except (ValueError, OverflowError):
        return default


def get(
    client: httpx.Client, url: str, accept: str, query: Mapping[str, str] | None = None
) -> bytes | None:
    """Return a short reply, or None if there is no such page."""

    def attempt() -> bytes | None:
        reply = client.get(url, params=query, headers={"Accept": accept}).raise_for_status()
        return None if is_web_page(reply) else reply.content

    return retried(url, attempt)


def is_web_page(reply: httpx.Response) -> bool:
    """Some sites answer an unknown address with their home page, not with 404."""
    return bool(reply.headers.get("Content-Type", "").startswith("text/html"))


def download(client: httpx.Client, url: str, path: Path, progress: Progress = silent) -> bool:
    """Complete the file at `path`, and say whether the server has it.

    What `path` already holds is kept only if the server confirms that its file is unchanged.
    """
    version = path.with_name(f"{path.name}.version")

    def size() -> int:
        return path.stat().st_size if path.exists() else 0

    def attempt() -> bool:
        start = size() if version.exists() else 0
        headers = {}
        if start:  # Asking for the last byte again keeps a finished file's range valid.
            start -= 1
            headers = {"Range": f"bytes={start}-", "If-Range": version.read_text("latin-1")}
        with client.stream("GET", url, headers=headers | {"Accept-Encoding": "identity"}) as reply:
            reply.raise_for_status()
            if is_web_page(reply):
                return False
            if reply.status_code != 206:
                start = 0
                path.write_bytes(b"")
                version.unlink(missing_ok=True)
                tag = reply.headers.get("ETag") or reply.headers.get("Last-Modified")
                if tag and not tag.startswith("W/") and "Content-Encoding" not in reply.headers:
                    version.write_text(tag, "latin-1")
            total = start + int(reply.headers.get("Content-Length", 0))
            with path.open("r+b") as file:
                file.seek(start)
                for chunk in reply.iter_bytes():
                    file.write(chunk)
                    progress(url.rpartition("/")[2], file.tell(), max(total, file.tell()))
        return True

    return bool(retried(url, attempt, size))
