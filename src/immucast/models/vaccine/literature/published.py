"""Turning a score per subject into a model: the 24 published ones, and a user's own signature."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from immucast.models.problem import Forecast, Model, Problem
from immucast.models.vaccine.literature.cohort import DayZero
from immucast.models.vaccine.literature.evaluation import Direction, evaluate
from immucast.models.vaccine.literature.forest import random_forest
from immucast.models.vaccine.literature.methods import METHODS, SignatureScores, nothing
from immucast.models.vaccine.literature.tables import packaged
from immucast.notes import Note, setting
from immucast.store.layout import ANTIBODIES
from immucast.store.task import Task

FROM_COUNTS = ("vst", "log_rpm", "median_scaled_counts", "quantile")
SURROGATE = "it is a surrogate: the study's gene modules are unavailable, so other genes stand in"


def published_models() -> list[Model]:
    return [
        Model(
            row.model,
            f"{row.citation}; {row.vaccine}",
            partial(_forecast, row),
            surrogate=row.surrogate == "yes",
        )
        for row in packaged("models").itertuples()
    ]


def published_scores(name: str, problem: Problem, cohort: str) -> SignatureScores:
    """Return one published model's scores for a cohort, before any change of direction."""
    row = packaged("models").set_index("model").loc[name]
    data = DayZero.of(problem, cohort)
    source = data.tpm if row.scale in FROM_COUNTS else data.scaled(row.scale)
    if len(source) < 2:
        return nothing("the cohort lacks its day-0 data")
    method = (METHODS | {"random_forest": random_forest})[row.method]
    scored = method(name, data.scaled(row.scale), data)
    return replace(scored, remarks=(SURROGATE,) * (row.surrogate == "yes") + scored.remarks)


def same_score_for_all(
    name: str,
    score: Callable[[str], SignatureScores],
    direction: Direction,
    tasks: Sequence[Task],
    problem: Problem,
) -> Forecast:
    """Rank all tasks by one score, and test it on each training cohort's levels and changes."""
    tested = score(problem.test)
    notes = tuple(Note("literature-model", f"{name}: {remark}.") for remark in tested.remarks)
    subjects = problem.subjects(problem.test).index
    if tested.scores.dropna().empty:
        return Forecast(pd.DataFrame(index=subjects), notes)
    # The submissions put the highest score first, even where the study expects it to respond least.
    oriented = -tested.scores if direction == "low" and not problem.replay else tested.scores
    rows = []
    for cohort in problem.train:
        scores = score(cohort).scores
        for task in {(t.assay, t.feature, t.over, t.day): t for t in reversed(tasks)}.values():
            for kind in ("level", "fold_change"):
                asked = replace(task, kind=kind)
                known = problem.shared(
                    (asked, cohort), partial(asked.outcome, problem.view, [cohort])
                )
                readout = " / ".join(filter(None, (task.feature, task.over)))
                place = {"cohort": cohort, "readout": readout, "day": task.day, "response": kind}
                rows.append(place | evaluate(scores, known, direction))
    evidence = pd.DataFrame([row for row in rows if row["n"]])
    if len(evidence):
        evidence = evidence.sort_values(["cohort", "readout", "day"], ignore_index=True)
    table = pd.DataFrame({task.name: oriented for task in tasks}).reindex(subjects)
    return Forecast(table, notes, evidence if len(evidence) else None)


def _forecast(row: Any, problem: Problem) -> Forecast:
    tasks = [task for task in problem.tasks if task.assay == ANTIBODIES]
    if not tasks:
        note = Note(
            "not-attempted", "The literature models predict antibody responses, and no task is one."
        )
        return Forecast(pd.DataFrame(index=problem.subjects(problem.test).index), (note,))
    score = partial(published_scores, row.model, problem)
    result = same_score_for_all(row.model, score, row.direction, tasks, problem)
    from_counts = row.scale in FROM_COUNTS and result.scores.size
    if from_counts and DayZero.of(problem, problem.test).reads is None:
        text = (
            "The gene models take TPM in place of read counts. For counts, give as "
            f"{setting('resources')} a folder that holds gene_length.tsv.gz."
        )
        return replace(result, notes=(*result.notes, Note("literature-model", text)))
    return result
