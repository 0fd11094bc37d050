"""What `immucast app` does."""

import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from filelock import FileLock, Timeout
from starlette.exceptions import HTTPException

from immucast.app import actions, pages
from immucast.app.gate import Gate, Tokens
from immucast.app.jobs import Jobs
from immucast.app.runs import ROOT, list_runs
from immucast.errors import DataError
from immucast.notes import Speller, setting
from immucast.web.listening import listen, serve_on

LOOPBACK = "127.0.0.1"


def create_app(home: Path, tokens: Tokens, port: int, as_option: Speller) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.home, app.state.jobs, app.state.as_option = home, Jobs(), as_option
    app.include_router(pages.router, prefix=ROOT)
    app.include_router(actions.router, prefix=ROOT)
    folders = [("immucast.app", "static"), ("immucast.web", "static")]
    app.mount(f"{ROOT}/static", StaticFiles(packages=list(folders)))
    for kind in (HTTPException, RequestValidationError, DataError, OSError):
        app.add_exception_handler(kind, pages.refuse)
    app.add_middleware(Gate, tokens=tokens, port=port)
    return app


def serve(
    home: Path, port: int, browser: bool, as_option: Speller, announce: Callable[[str], None]
) -> None:
    """Serve until stopped. `as_option` spells the command that repeats a run."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(home / ".app.lock").acquire(blocking=False)
    except Timeout:
        raise DataError(
            f"Another immucast app has {home} open. Use the link that it printed, stop it, or "
            f"choose another {setting('folder')}."
        ) from None
    remedy = f"Leave out {setting('port')} to get a free one."
    with lock, listen(LOOPBACK, port, remedy) as listener:
        for run in list_runs(home):
            for one in (run, *run.cohorts):
                one.sweep()
        tokens, port = Tokens(), listener.getsockname()[1]
        app = create_app(home.resolve(), tokens, port, as_option)
        link = f"http://{LOOPBACK}:{port}/?token="
        announce(link + tokens.printed)
        if browser:
            threading.Thread(target=webbrowser.open, args=[link + tokens.once], daemon=True).start()
        serve_on(listener, app, lifespan="off", proxy_headers=False, timeout_graceful_shutdown=2)
