"""What the user does to a run. Anything slow is handed to a job."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandas as pd
from anyio import open_file, to_thread
from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from msgspec.structs import replace
from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect

from immucast.app import controls
from immucast.app.jobs import Jobs
from immucast.app.pages import SCRIPT, STEPS, Named, go_to
from immucast.app.plan import Plan, read_form
from immucast.app.runs import BUILT, DATA, Choices, Run, file_name
from immucast.errors import DataError
from immucast.io.output import write_table
from immucast.io.sources import MAX_BYTES, check_size
from immucast.priors.opinions import MODEL_LABELLED

GRID_FILE = "grid_priors.csv"
MOST_FIELDS = 200_000
LONGEST_RUN_NAME = 100

router = APIRouter()


async def sent_form(request: Request) -> FormData:
    return await request.form(max_files=0, max_fields=MOST_FIELDS)


Sent = Annotated[FormData, Depends(sent_form)]


def check_changeable(jobs: Jobs, run: Run) -> None:
    if jobs.running(run):
        raise HTTPException(409, "This run is at work. Wait for it, or cancel it.")
    if run.fitted:
        raise HTTPException(409, "This run is fitted, and stays as it is. Change a copy of it.")


@contextmanager
def changing(request: Request, run: Run) -> Iterator[Jobs]:
    jobs: Jobs = request.app.state.jobs
    with jobs.lock:
        check_changeable(jobs, run)
        yield jobs


@router.post("/runs")
def new_run(request: Request) -> dict[str, str]:
    return {"url": Run.create(request.app.state.home, Choices()).url}


@router.post("/example")
def new_example(request: Request) -> Response:
    run = Run.create(request.app.state.home, Choices("Example study (simulated)"))
    request.app.state.jobs.start(run, "example")
    return go_to(run.url)


@router.put("/runs/{key}/data")
async def add_file(request: Request, run: Named, name: str) -> None:
    """The body is the file. It goes straight to the run's folder, and replaces its namesake."""
    check_changeable(request.app.state.jobs, run)
    path, size = run.folder / DATA / file_name(name), 0
    with TemporaryDirectory(prefix=".immucast-", dir=run.folder) as scratch:
        received = Path(scratch, "upload")
        async with await open_file(received, "wb") as file:
            try:
                async for chunk in request.stream():
                    check_size(size := size + len(chunk), MAX_BYTES, "bytes", path.name)
                    await file.write(chunk)
            except ClientDisconnect:
                raise HTTPException(400, f"{path.name} did not arrive whole.") from None

        def keep() -> None:
            with changing(request, run):
                run.forget(*STEPS, "built")
                received.replace(path)
                # A file that could not be read was set aside. Its correction gets a new guess.
                roles = run.choices.roles
                if roles.get(path.name) == controls.UNUSED:
                    del roles[path.name]
                    run.save(replace(run.choices, roles=roles))

        await to_thread.run_sync(keep)


@router.post("/runs/{key}/read")
def read_files(request: Request, run: Named) -> None:
    with changing(request, run) as jobs:
        jobs.start(run, "predict" if run.parent else "read")


@router.post("/runs/{key}")
def submit(request: Request, run: Named, form: Sent) -> Response:
    """Keep the form's choices, and start the step that its button names."""
    offered = controls.COHORT_CONTROLS if run.parent else controls.STUDY_CONTROLS
    roles, settings = read_form(form.multi_items(), offered)
    step, removed = form.get("step"), form.get("remove")
    with changing(request, run) as jobs:
        before = Plan.of(run)
        run.save(replace(run.choices, roles=roles, settings=settings))
        plan = Plan.of(run)
        if removed or (plan.roles, plan.settings) != (before.roles, before.settings):
            run.forget(*STEPS)
        if removed:
            (run.folder / DATA / file_name(str(removed))).unlink(missing_ok=True)
            if removed == GRID_FILE:
                run.forget("scores")
            step = "read"
        if step == "fit" and "facts" not in (run.result("check") or {}):
            step = "check"  # Nobody has seen the audit of these choices yet.
        if step == "fit":
            script = plan.script(request.app.state.as_option)
            (run.folder / SCRIPT).write_text(script, encoding="utf-8", newline="\n")
        if step in (("read", "predict") if run.parent else ("read", "check", "grid", "fit")):
            run.forget("grid", "fit")
            jobs.start(run, str(step))
    return go_to(f"{run.url}/priors" if step == "grid" else run.url)


@router.post("/runs/{key}/priors")
def save_grid(request: Request, run: Named, form: Sent) -> Response:
    scores = {
        name.removeprefix("prior:"): _score(name.removeprefix("prior:"), str(value))
        for name, value in form.multi_items()
        if name.startswith("prior:") and value
    }
    from_suggestions = bool(form.get("from_suggestions"))
    table = pd.DataFrame(scores.items(), columns=["feature", "prior"])
    with changing(request, run) as jobs:
        run.forget(*STEPS)
        run.record("scores", {"scores": scores, "from_suggestions": from_suggestions})
        path = run.folder / DATA / GRID_FILE
        if scores:
            write_table(table.assign(source=MODEL_LABELLED) if from_suggestions else table, path)
        else:
            path.unlink(missing_ok=True)
        run.save(replace(run.choices, roles=run.choices.roles | {GRID_FILE: "priors"}))
        jobs.start(run, "check")
    return go_to(run.url)


def _score(feature: str, given: str) -> float:
    if not 0 <= (score := pd.to_numeric(given, errors="coerce")) <= 1:
        raise DataError(f"The prior of {feature!r} is {given!r}. Go back, and give 0 to 1.")
    return float(score)


@router.post("/runs/{key}/cancel")
def cancel(request: Request, run: Named) -> Response:
    request.app.state.jobs.cancel(run)
    return go_to(run.url)


@router.post("/runs/{key}/rename")
def rename(request: Request, run: Named, name: Annotated[str, Form()] = "") -> Response:
    with request.app.state.jobs.lock:
        run.save(replace(run.choices, name=" ".join(name.split())[:LONGEST_RUN_NAME]))
    return go_to(run.listed_at)


@router.post("/runs/{key}/delete")
def delete(request: Request, run: Named) -> Response:
    for one in (run, *run.cohorts):
        request.app.state.jobs.cancel(one)
    shutil.rmtree(run.folder)
    return go_to(run.listed_at)


@router.post("/runs/{key}/copy")
def copy(request: Request, run: Named) -> Response:
    choices = replace(run.choices, name=f"{run.name} (copy)")
    new = Run.create(request.app.state.home, choices, run.parent)
    new.take(run.files)
    for kept in ("survey", "headers", "scores"):
        if result := run.result(kept):
            new.record(kept, result)
    return go_to(new.url)


def _new_cohort(request: Request, run: Run) -> Run:
    """A cohort's exports must become features as the study's did, in the same cell types."""
    if not run.fitted:
        raise HTTPException(409, "Fit this run first.")
    plan = Plan.of(run)
    files = [run.folder / path for path in plan.files("panel") + plan.files("clustering")]
    settings = {k: v for k, v in plan.settings.items() if k in controls.EXPORTS and k != "cluster"}
    roles = {name: "panel" for name, role in plan.roles.items() if role == "panel"}
    cohort = Run.create(request.app.state.home, Choices(roles=roles, settings=settings), run)
    cohort.take(file for file in files if file.is_file())
    cohort.take((run.folder / BUILT).glob("*.clusters.json"))
    return cohort


@router.post("/runs/{key}/cohorts")
def new_cohort(request: Request, run: Named) -> dict[str, str]:
    return {"url": _new_cohort(request, run).url}


@router.post("/runs/{key}/validation")
def predict_validation(request: Request, run: Named) -> Response:
    cohort, plan = _new_cohort(request, run), Plan.of(run)
    as_cohort = {"validation": "features", "validation_outcome": "outcome"}
    roles = {name: as_cohort.get(role, controls.UNUSED) for name, role in plan.roles.items()}
    files = {table["file"] for table in plan.tables if roles[table["name"]] != controls.UNUSED}
    cohort.take(run.folder / DATA / name for name in files)
    cohort.save(replace(cohort.choices, name="Validation cohort", roles=roles))
    request.app.state.jobs.start(cohort, "predict")
    return go_to(cohort.url)
