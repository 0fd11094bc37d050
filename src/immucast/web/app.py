"""The web application: its routes, its errors and what it holds while it runs."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa
from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from immucast.errors import DataError
from immucast.web import chart_library
from immucast.web.custodian import OUTAGES, Custodian, ScoresHiddenError
from immucast.web.guard import READS_A_MINUTE, Guard
from immucast.web.replies import error_reply
from immucast.web.routes import compare, compete, contest_api, downloads, explore, learn, table_api
from immucast.web.state.entries import NoEntryError, TermsError
from immucast.web.tables import TableServer
from immucast.web.uploads import InvalidFileError

TITLE = "Vaccine response study"
THREADS = 8  # More would only queue for the interpreter, each with memory of its own.
STATUSES = {
    DataError: 400,
    ScoresHiddenError: 403,
    NoEntryError: 404,
    TermsError: 409,
    InvalidFileError: 422,
}
ROUTERS = (
    contest_api.router,  # Before the tables, whose addresses would match too.
    table_api.router,
    explore.router,
    compare.router,
    downloads.router,
    learn.router,
    compete.router,
    compete.forms,
)


def create_app(
    store: Path,
    engine: sa.Engine,
    title: str = TITLE,
    pages: Path | None = None,
    rate_limit: int = READS_A_MINUTE,
    demo: bool = False,
) -> FastAPI:
    custodian = Custodian(store, engine)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = THREADS
        yield
        custodian.close()

    app = FastAPI(title=title, version=version("immucast"), openapi_url=None, lifespan=lifespan)
    app.state.engine, app.state.pages, app.state.tables = engine, pages, TableServer()
    app.state.custodian, app.state.rate_limit, app.state.demo = custodian, rate_limit, demo
    for router in ROUTERS:
        app.include_router(router)
    app.add_api_route("/static/plotly.js", chart_library.script, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("immucast.web", "static")]))
    for kind in (HTTPException, RequestValidationError, *STATUSES, *OUTAGES):
        app.add_exception_handler(kind, refuse)
    app.add_middleware(Guard, reads=rate_limit)
    return app


def refuse(request: Request, error: Exception) -> Response:
    refusal = as_refusal(error)
    problems = error.problems if isinstance(error, InvalidFileError) else ()
    if form_page := compete.refused_form(request, refusal, problems):
        return form_page
    if problems:
        listed = [asdict(problem) for problem in problems]
        return JSONResponse({"message": refusal.detail, "problems": listed}, refusal.status_code)
    return error_reply(request, refusal)


def as_refusal(error: Exception) -> HTTPException:
    match error:
        case RequestValidationError() if error.errors()[0]["loc"] == ("body", "file"):
            advice = "Send the file as the form field `file`. With curl: -F file=@entry.tsv"
            refusal = HTTPException(422, advice)
        case RequestValidationError():
            causes = (f"{cause['loc'][-1]}: {cause['msg']}." for cause in error.errors())
            refusal = HTTPException(422, " ".join(dict.fromkeys(causes)))
        case _ if isinstance(error, OUTAGES):
            cause = getattr(error, "orig", error)  # SQLAlchemy's own text has the query's values.
            logging.getLogger("uvicorn.error").error("The database or a file failed: %s", cause)
            refusal = HTTPException(503, "The site's data is unavailable.", {"Retry-After": "10"})
        case HTTPException():
            refusal = error
        case _:
            status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
            refusal = HTTPException(status, str(error))
    return refusal
