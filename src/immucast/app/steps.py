"""The slow steps. Each runs in a process of its own, in the run's folder, and calls a workflow."""

import gc
import os
import shutil
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable
from multiprocessing import parent_process
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.app import controls
from immucast.app.guesses import guess_columns, guess_roles
from immucast.app.messages import as_control
from immucast.app.plan import EXPORT_FILES, Plan
from immucast.app.predictions import column_meanings, for_reading
from immucast.app.runs import DATA, FIT, PREDICTED, Run, visible_files
from immucast.app.survey import (
    PREVIEW_COLUMNS,
    PREVIEW_ROWS,
    PROPOSED_MAP,
    survey_file,
)
from immucast.cytometry.inputs import FeatureInputs
from immucast.errors import DataError, ImmucastError, ImmucastWarning
from immucast.evaluate.metrics import study_metric
from immucast.evaluate.settings import Settings
from immucast.io.joins import ShiftedVisitsError
from immucast.io.output import write_table
from immucast.models.frozen import FrozenModel
from immucast.notes import Note, setting, spelling
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress
from immucast.report.answers import answers, study_line
from immucast.report.decisions import labelled_scores
from immucast.report.numbers import with_interval
from immucast.workflows.check import check
from immucast.workflows.demo import write_example
from immucast.workflows.features import save_features
from immucast.workflows.fit import fit
from immucast.workflows.predict import predict
from immucast.workflows.priors import prior_grids

Result = dict[str, Any]


def work(run: Run, step: str) -> None:
    """Do a step, and record its result or its refusal."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The app stops its own steps.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(100_000)  # As on the command line: a step makes little garbage.
    if hasattr(os, "nice"):
        os.nice(5)  # The pages come first.
    warnings.simplefilter("ignore", ImmucastWarning)  # The page shows them.
    os.chdir(run.folder)
    with spelling(as_control):
        try:
            result = STEPS[step](run, _progress(run))
        except ShiftedVisitsError as error:
            result = {"error": f"{error} {_propose_id_map(run, error.proposal)}"}
        except (ImmucastError, OSError) as error:
            result = {"error": str(error)}
        except MemoryError:
            result = {"error": "This computer ran out of memory. Close other programs."}
        except Exception as error:
            traceback.print_exc()
            result = {"error": f"immucast has a fault: {error!r}. Its terminal has the details."}
    run.record(step, result)


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _progress(run: Run) -> Progress:
    last_stage, last_time = "", 0.0

    def report(stage: str, done: int, total: int) -> None:
        nonlocal last_stage, last_time
        if stage != last_stage or time.monotonic() - last_time > 0.3:
            last_stage, last_time = stage, time.monotonic()
            run.record("progress", {"stage": stage, "done": done, "total": total})

    return report


def _propose_id_map(run: Run, proposal: pd.DataFrame | None) -> str:
    if proposal is None or (path := Path(DATA, PROPOSED_MAP)).exists():
        return ""
    write_table(proposal, path)
    read_files(run, _progress(run))
    return (
        f"{PROPOSED_MAP}, now among the files, pairs the visits in their order. Check it, and if "
        f"it is right, give it the role {setting('id_map')}."
    )


def _stamps(run: Run) -> dict[str, str]:
    return {file.name: f"{file.stat().st_size} {file.stat().st_mtime_ns}" for file in run.files}


def read_files(run: Run, progress: Progress) -> Result:
    earlier, stamps = run.result("survey") or {"stamps": {}, "tables": []}, _stamps(run)
    tables, headers = [], run.result("headers") or {}
    for done, (name, stamp) in enumerate(stamps.items()):
        progress("Reading the files", done, len(stamps))
        if earlier["stamps"].get(name) == stamp:
            tables += [table for table in earlier["tables"] if table["file"] == name]
        else:
            tables += survey_file(Path(DATA, name))
    # Apart, because a page must not wait while 60,000 names are read.
    run.record("headers", headers | {t["name"]: t.pop("header") for t in tables if "header" in t})
    roles = guess_roles(tables, is_cohort=run.parent is not None)
    settings = {} if run.parent else guess_columns(tables, roles)
    run.record("survey", {"stamps": stamps, "tables": tables, "roles": roles, "settings": settings})
    return {}


def take_example(run: Run, progress: Progress) -> Result:
    write_example(Path(DATA))
    return read_files(run, progress)


def _ready(run: Run, progress: Progress) -> tuple[Plan, list[Result]]:
    """Read any new file and make the exports' feature tables. Return the notes on those too."""
    read_files(run, progress)
    plan = Plan.of(run)
    asked, built = repr((plan.exports, _stamps(run))), run.result("built") or {}
    if built.get("asked") != asked:
        run.forget("built")
        notes: list[Note] = []
        tables = {}
        for out, arguments in plan.exports.items():
            progress("Making features from the export", 0, 1)
            files = {k: Path(v) for k in EXPORT_FILES if (v := arguments[k])}
            given: Result = arguments | files | {"data": tuple(map(Path, arguments["data"]))}
            made = save_features(FeatureInputs(**given), Path(out), progress)[0]
            notes += made.notes
            corner = made.table.iloc[:PREVIEW_ROWS, :PREVIEW_COLUMNS]
            corner = corner.reset_index(names="sample", allow_duplicates=True)
            tables[out] = {"shape": made.table.shape, "preview": _cells(corner)}
        run.record("built", built := {"asked": asked, "notes": _notes(notes), "tables": tables})
    return plan, built["notes"]


def _notes(notes: Iterable[Note]) -> list[Result]:
    return [{"text": note, "level": note.level} for note in dict.fromkeys(notes)]


def _cells(table: pd.DataFrame) -> Result:
    def text(cell: Any) -> str:
        if pd.isna(cell):
            return ""
        if isinstance(cell, float):
            return f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:.0f}"
        return str(cell)

    rows = [[text(cell) for cell in row] for row in table.itertuples(index=False)]
    return {"header": list(map(str, table.columns)), "rows": rows}


def check_study(run: Run, progress: Progress) -> Result:
    plan, notes = _ready(run, progress)
    progress("Reading and auditing the study", 0, 1)
    checked = check(StudyInputs(**plan.study), settings=Settings(**plan.search))
    study, profiles = checked.study, checked.study.profiles
    corner = profiles.values[:, : PREVIEW_COLUMNS - 3]
    parts = [
        pd.DataFrame({"sample": profiles.samples, "subject": profiles.subjects}),
        pd.DataFrame(study.outcome.family.observed_columns(study.outcome)),
        pd.DataFrame(corner, columns=profiles.features[: corner.shape[1]]),
    ]
    preview = pd.concat(parts, axis=1).rename(columns={"observed": study.outcome.name})
    blocks, sizes = np.unique(profiles.blocks, return_counts=True)
    scored = [
        [one.control.label, with_interval(one.score), "yes" if one.predicts else "no"]
        for one in checked.controls
    ]
    kinds = dict(controls.FAMILIES)
    family = study.outcome.family.name
    facts = {
        "Outcome": f"{study.outcome.name} ({kinds.get(family, family).lower()})",
        "Samples": f"{len(profiles.samples):,}",
        "Subjects": f"{study.n_subjects:,}",
        "Features, by block": ", ".join(
            f"{n:,} in {b}" for b, n in zip(blocks, sizes, strict=True)
        ),
        "Covariates": ", ".join(profiles.covariate_names) or "none",
        "Priors": ", ".join(prior.name for prior in study.priors) or "none",
    }
    heads = ["Known of each sample", study_metric(study).label, "Predicts the outcome"]
    if study.outcome.family.censored:
        facts["Events"] = f"{np.sum(study.outcome.event == 1):,}"
    if profiles.cohorts is not None:
        facts["Cohorts, each left out in turn"] = f"{len(set(profiles.cohorts)):,}"
    if unused := [name for name, role in plan.roles.items() if role == controls.UNUSED]:
        facts["Files not used"] = ", ".join(unused)
    return {
        "facts": facts,
        "preview": _cells(preview.head(PREVIEW_ROWS)),
        "controls": {"header": heads, "rows": scored},
        "notes": notes + _notes(checked.notes),
    }


def fit_model(run: Run, progress: Progress) -> Result:
    plan, _ = _ready(run, progress)
    shutil.rmtree(FIT, ignore_errors=True)  # Only a killed fit has left one.
    progress("Reading the study", 0, 1)
    inputs, settings = StudyInputs(**plan.study), Settings(**plan.search)
    result = fit(inputs, FIT, settings, progress=progress, **plan.fit)
    return {"study": study_line(result.study), "verdict": answers(result)[0].verdict}


def lay_out_priors(run: Run, progress: Progress) -> Result:
    plan, _ = _ready(run, progress)
    progress("Reading the features' names", 0, 1)
    grids, suggested = prior_grids([Path(path) for path in plan.features])
    if not grids:
        raise DataError(
            "No feature's name gives a cell type and a marker, as CD4 T|IFNa|pSTAT1 does, so there "
            "is no grid to fill in. Add a table with the columns 'feature' and 'prior', or gene "
            f"sets (.gmt), with the role {setting('priors')}."
        )
    sheets = []
    for title, grid in grids.items():
        cells, markers = (sorted(set(names), key=str.casefold) for names in zip(*grid, strict=True))
        rows = {cell: [grid.get((cell, marker)) for marker in markers] for cell in cells}
        sheets.append({"title": title, "markers": markers, "rows": rows})
    return {"sheets": sheets, "suggested": suggested}


def predict_cohort(run: Run, progress: Progress) -> Result:
    assert run.parent
    shutil.rmtree(PREDICTED, ignore_errors=True)
    plan, notes = _ready(run, progress)
    progress("Predicting", 0, 1)
    folder = Path("..", "..", FIT)
    predicted = predict(
        folder,
        plan.features,
        Path(PREDICTED, "predictions.csv"),
        outcome=plan.outcome(Plan.of(run.parent).settings["target"]),
        explain=Path(PREDICTED, "explanations.csv"),
        id_map=plan.file("id_map"),
        feature_map=plan.file("feature_map"),
        **plan.values(controls.PREDICTION, controls.CELLS),
    )
    scores = {label: with_interval(one) for label, one in labelled_scores(predicted.scores).items()}
    return {
        "count": len(predicted.table),
        "table": _cells(for_reading(predicted.table)),
        "meanings": column_meanings(FrozenModel.load(folder), predicted.table),
        "scores": scores,
        "training_error": predicted.training_error,
        "notes": notes + _notes(predicted.notes),
        "written": [file.name for file in reversed(visible_files(Path(PREDICTED)))],
    }


STEPS: dict[str, Callable[[Run, Progress], Result]] = {
    "read": read_files,
    "example": take_example,
    "check": check_study,
    "grid": lay_out_priors,
    "fit": fit_model,
    "predict": predict_cohort,
}
