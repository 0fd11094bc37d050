"""Pages, tables to download and errors, each made in one way."""

import re
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urlencode

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from fastapi import Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException

from immucast.errors import counted
from immucast.report.numbers import number, rho_text
from immucast.store.export import text_chunks
from immucast.store.layout import ASSAYS
from immucast.web.chart_library import map_style_ids
from immucast.web.lessons import to_html
from immucast.web.overview import SPLITS
from immucast.web.state.schema import in_words
from immucast.web.state.signup import SignUp, read_signup
from immucast.web.vocabulary import antigens_in

TABLE_TYPES = {"csv": (",", "text/csv"), "tsv": ("\t", "text/tab-separated-values")}


def link(path: str, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    return quote(path) + (f"?{urlencode(given)}" if given else "")


templates = Environment(
    loader=PackageLoader("immucast.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"link": link, "version": version("immucast"), "plotly": version("plotly")}
templates.globals |= {"map_style_ids": map_style_ids, "built_in_assays": ASSAYS, "splits": SPLITS}
templates.filters |= {
    "markdown": to_html,
    "number": number,
    "counted": counted,
    "zip": zip,
    "antigens": antigens_in,
    "in_words": in_words,
    "thousands": "{:,}".format,
    "rho": rho_text,
}
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def site_url(request: Request) -> str:
    return f"{request.scope['scheme']}://{request.headers.get('Host', '')}"


def signup_terms(request: Request) -> SignUp:
    """Every page shows the organiser's contact, but for one that reports a database's failure."""
    with suppress(sa.exc.OperationalError), request.app.state.engine.connect() as connection:
        return read_signup(connection)
    return SignUp()


def page(request: Request, name: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    shared = {"site": request.app.title, "url": site_url(request), "path": request.scope["path"]}
    shared["signup"] = signup_terms(request)
    return HTMLResponse(templates.get_template(name).render(shared | context), status)


def attachment(name: str) -> dict[str, str]:
    plain = re.sub(r"[^A-Za-z0-9_.+-]+", "_", name)[-120:]
    return {"Content-Disposition": f'attachment; filename="{plain}"'}


def table_reply(table: pd.DataFrame | pa.Table, name: str) -> Response:
    """Send a table as CSV or TSV, by the ending of `name`, safe to open in a spreadsheet."""
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    # The writer guards Arrow's plain text type, and pandas gives the large one.
    fields = [f.with_type(pa.string()) if f.type == pa.large_string() else f for f in table.schema]
    delimiter, kind = TABLE_TYPES[name.rpartition(".")[2]]
    content = b"".join(text_chunks(table.cast(pa.schema(fields)).to_reader(), delimiter))
    return Response(content, headers=attachment(name), media_type=kind)


def error_reply(request: Request, error: HTTPException) -> Response:
    """Answer a program with `{"message": ...}`, and a browser with a page."""
    status, accepted = error.status_code, request.headers.get("Accept", "")
    reply: Response = JSONResponse({"message": error.detail}, status)
    if "text/html" in accepted and not request.scope["path"].startswith("/api/"):
        title = "Not found" if status == 404 else "That did not work"
        reply = page(request, "error.html", status, title=title, message=error.detail)
    reply.headers.update(error.headers or {})
    return reply
