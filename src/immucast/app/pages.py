"""What the app shows and hands out. Nothing here changes a run."""

import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    RedirectResponse,
    StreamingResponse,
)
from jinja2 import PackageLoader
from starlette.exceptions import HTTPException

from immucast.app import controls
from immucast.app.gate import SANDBOX
from immucast.app.messages import with_links
from immucast.app.plan import Plan
from immucast.app.runs import FIT, PREDICTED, ROOT, NoRunError, Run, list_runs, visible_files
from immucast.errors import DataError
from immucast.web import replies

SCRIPT = "repeat.sh"
STEPS = ("example", "read", "grid", "check", "fit", "predict")

router = APIRouter()
templates = replies.templates.overlay(loader=PackageLoader("immucast.app"))


def named_run(request: Request, key: str) -> Run:
    return Run.find(request.app.state.home, key)


Named = Annotated[Run, Depends(named_run)]


def page(request: Request, name: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    shared = {"home": request.app.state.home, "running": request.app.state.jobs.running}
    return HTMLResponse(templates.get_template(name).render(shared | context, root=ROOT), status)


def go_to(url: str) -> Response:
    return RedirectResponse(url, 303)


def refuse(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case DataError():
            status, message = 404 if isinstance(error, NoRunError) else 400, str(error)
        case OSError():
            status, message = 500, f"The app could not use its folder: {error.strerror}."
        case _:
            status, message = 400, "The request is incomplete. Reload the page, and try again."
    if "text/html" in request.headers.get("Accept", ""):
        return page(request, "error.html", status, message=message)
    return JSONResponse({"message": message}, status)


@router.get("/")
def start(request: Request) -> Response:
    return page(request, "start.html", runs=list_runs(request.app.state.home))


@router.get("/runs/{key}")
def show_run(request: Request, run: Named) -> Response:
    if job := request.app.state.jobs.running(run):
        return page(request, "waiting.html", run=run, job=job)
    if run.fitted:
        return page(request, "report.html", run=run)
    results = {step: run.result(step) or {} for step in STEPS}
    offered = controls.COHORT_CONTROLS if run.parent else controls.STUDY_CONTROLS
    roles = controls.COHORT_ROLES if run.parent else controls.STUDY_ROLES
    plan = Plan.of(run)
    return page(
        request,
        "cohort.html" if run.parent else "study.html",
        run=run,
        plan=plan,
        columns=offered_columns(plan),
        controls=controls,
        roles=roles,
        linked=partial(with_links, present={*offered, *roles}),
        refusals=list(dict.fromkeys(one["error"] for one in results.values() if "error" in one)),
        built=(run.result("built") or {}).get("tables", {}),
        found=results["predict" if run.parent else "check"],
    )


def offered_columns(plan: Plan) -> dict[str, list[dict[str, Any]]]:
    """Return the columns by table, the outcomes' first, and each name once."""
    seen: set[str] = set()
    offered, has_sheet = {}, "outcome" in plan.roles.values()
    for role in ("outcome", "features", "samples", "data"):
        for table in (table for table in plan.tables if plan.roles[table["name"]] == role):
            columns = [one for one in table.get("columns", ()) if one["name"] not in seen]
            if role == "features" and has_sheet:
                columns = [one for one in columns if one["detail"]]
            if columns:
                offered[table["name"]] = columns
                seen.update(one["name"] for one in columns)
    return offered


@router.get("/runs/{key}/status")
def status(request: Request, run: Named) -> dict[str, Any]:
    job = request.app.state.jobs.running(run)
    return job.status if job else {}


@router.get("/runs/{key}/priors")
def show_grid(request: Request, run: Named) -> Response:
    if job := request.app.state.jobs.running(run):
        return page(request, "waiting.html", run=run, job=job)
    if run.fitted or "sheets" not in (grid := run.result("grid") or {}):
        return go_to(run.url)
    saved = run.result("scores") or {"scores": {}, "from_suggestions": False}
    return page(request, "grid.html", run=run, plan=Plan.of(run), **grid, **saved)


@router.get("/runs/{key}/predict")
def show_cohorts(request: Request, run: Named) -> Response:
    if not run.fitted:
        return go_to(run.url)
    return page(request, "predict.html", run=run, plan=Plan.of(run))


@router.get("/runs/{key}/files")
def show_files(request: Request, run: Named) -> Response:
    if not run.fitted:
        return go_to(run.url)
    script = (run.folder / SCRIPT).read_text(encoding="utf-8")
    files = [file.relative_to(run.folder / FIT) for file in visible_files(run.folder / FIT)]
    return page(request, "files.html", run=run, script=script, files=files)


@router.get("/runs/{key}/files/{name:path}")
def send_file(run: Named, name: str, show: bool = False) -> Response:
    """Send a file to be saved. Only pages that immucast wrote are shown."""
    if (path := run.folder / name) not in visible_files(run.folder):
        raise HTTPException(404, "This run has no such file.")
    if (
        show
        and path.suffix == ".html"
        and path.parent in (run.folder / FIT, run.folder / PREDICTED)
    ):
        return FileResponse(path, headers=SANDBOX)
    return FileResponse(path, filename=path.name, media_type="application/octet-stream")


@router.get("/runs/{key}/zip")
def send_zip(run: Named) -> Response:
    packed = tempfile.TemporaryFile(dir=run.folder)  # noqa: SIM115
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in visible_files(run.folder):
            archive.write(file, file.relative_to(run.folder))
    headers = replies.attachment(f"{run.name}.zip") | {"Content-Length": str(packed.tell())}
    return StreamingResponse(_chunks(packed), headers=headers, media_type="application/zip")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 2**20), b"")
