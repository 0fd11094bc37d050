"""The read-only API over the study's tables, and the pages that describe all of the API."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from immucast.errors import a_few
from immucast.store.layout import table_name
from immucast.web import guard, postgrest, tables
from immucast.web.openapi import describe
from immucast.web.replies import page
from immucast.web.routes.given import Contests, Public

router = APIRouter(include_in_schema=False)


@router.get("/openapi.json")
def openapi(request: Request, public: Public, contests: Contests) -> Response:
    return JSONResponse(describe(request.app.openapi(), public, list(contests)))


@router.get("/api")
@router.get("/docs")
def docs(request: Request, public: Public) -> Response:
    limits = (
        f"One address may send {request.app.state.rate_limit:,} requests and "
        f"{guard.WRITES_A_MINUTE} uploads or forms a minute. A 429 says when to try again.",
        f"A query may have {postgrest.MOST_FILTERS} filters, {postgrest.MOST_VALUES:,} values in a "
        f"list and {guard.LONGEST_ADDRESS:,} characters, and {tables.LONGEST_SECONDS} seconds to "
        "find its first rows.",
        f"A sort of over {tables.MOST_SORTED_ROWS:,} rows gives its first "
        f"{tables.SHALLOW_ROWS:,} only.",
        f"At most {tables.STREAMS_AT_ONCE} replies of over {tables.STREAMED_FROM_ROWS:,} rows are "
        "sent at a time. Bulk files have no such limit.",
        f"An upload may have {guard.LARGEST_FILE >> 20} MB.",
    )
    paths = request.app.openapi()["paths"]
    return page(request, "api.html", public=public, paths=paths, limits=limits)


@router.get("/api/{table}")
@router.get("/api/v{version}/{table}")  # CMI-PB's clients name a version. Each gives the same.
async def rows(request: Request, public: Public, table: str) -> Response:
    if (name := table_name(table)) not in public.columns:
        known = a_few(public.columns, 30)
        raise HTTPException(404, f"There is no table {table[:60]!r}. There are: {known}.")
    parameters, headers = request.query_params.multi_items(), request.headers
    key = public.view.key(name)
    query = postgrest.parse_query(name, public.columns[name], key, parameters, headers.get("Range"))
    as_csv = "text/csv" in headers.get("Accept", "").lower()
    count = "count=" in headers.get("Prefer", "")
    return await request.app.state.tables.reply(public, query, as_csv, count)
