"""The true rankings of a challenge, and the two controls that any entry should beat."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from immucast.challenge.definition import Challenge, header_key
from immucast.challenge.submission import Submission, to_ranks
from immucast.errors import DataError, a_few
from immucast.io.tables import find_column, read_table, require_column, to_numbers
from immucast.notes import Note
from immucast.store.layout import whole_ids
from immucast.store.store import Store
from immucast.store.task import unknown_readouts

DAY_0_CONTROL, AGE_CONTROL = "control: day 0", "control: age"


@dataclass(frozen=True, slots=True, eq=False)
class Answers:
    """`table` has `task`, `subject_id`, `value` and `rank`; rank 1 is the highest value."""

    table: pd.DataFrame
    notes: tuple[Note, ...] = ()

    @property
    def tasks(self) -> list[str]:
        return list(self.table["task"].unique())

    @property
    def ranks(self) -> pd.DataFrame:
        """Subjects × tasks."""
        return self.table.pivot(index="subject_id", columns="task", values="rank")[self.tasks]

    def of(self, challenge: Challenge, path: Path | str) -> Self:
        """Return the answers to a challenge's tasks alone, under the names that it gives them."""
        known = challenge.spellings
        tasks = self.table["task"].map({name: known.get(header_key(name)) for name in self.tasks})
        table = self.table.assign(task=tasks).dropna(subset="task")
        if table.empty:
            raise DataError(f"{path} answers {a_few(self.tasks)}, and no task of {challenge.name}.")
        if len(twice := table["task"][table.duplicated(["task", "subject_id"])]):
            raise DataError(f"{path} answers {twice.iloc[0]!r} under two names. Keep one.")
        notes = []
        if len(others := self.table["task"][tasks.isna()].unique()):
            text = f"{challenge.name} has no task {a_few(others)}: not scored."
            notes.append(Note("not-scored", text))
        if absent := [task.name for task in challenge.tasks if task.name not in set(tasks)]:
            text = f"{path} has no answers to {a_few(absent)}: not scored."
            notes.append(Note("not-scored", text))
        return type(self)(table, (*self.notes, *notes))


def compute_answers(challenge: Challenge, store: Store) -> Answers:
    """Read the answers off the full store, leaving out tasks that the cohort lacks."""
    cohort = store.cohort(challenge.test)
    subjects = challenge.subjects(store).index
    tables, unmeasured = [], []
    notes = unknown_readouts(challenge.tasks, store)
    for task in challenge.tasks:
        columns = store.assays[task.assay].values if task.assay in store.assays else ()
        for column in columns:
            values = task.outcome(store, [cohort], column)
            if len(values := values[values.index.isin(subjects)]):
                ranked = {"value": values, "rank": to_ranks(values)}
                tables.append(pd.DataFrame(ranked).reset_index().assign(task=task.name))
                if column != columns[0]:
                    text = (
                        f"{task.name}: cohort {cohort} has no {columns[0]}, so {column} is ranked."
                    )
                    notes.append(Note("other-column", text))
                break
        else:
            unmeasured.append(task.name)
    if not tables:
        raise DataError(
            f"The store has no post-vaccination values of cohort {cohort} for any task of "
            f"{challenge.name}. {' '.join(['Load them, or give a file of answers.', *notes])}"
        )
    if unmeasured:
        text = f"Cohort {cohort} has no values for {a_few(unmeasured, 20)}: not scored."
        notes.append(Note("not-scored", text))
    table = pd.concat(tables, ignore_index=True)
    return Answers(table[["task", "subject_id", "value", "rank"]], tuple(notes))


def read_answers(path: Path | str) -> Answers:
    """Read `task`, `subject_id`, and `rank` or else `value`."""
    path = Path(path)
    cells = read_table(path)
    subject = find_column(cells, "subject") or require_column(cells, "subject_id", path)
    keys = {
        "task": cells[require_column(cells, "task", path)],
        "subject_id": whole_ids(cells[subject]),
    }
    table = pd.DataFrame(keys)
    if (nameless := table.isna().any(axis=1)).any():
        raise DataError(f"{path}, line {nameless.idxmax()}: the task or the subject is empty.")
    if (repeated := table.duplicated()).any():
        task, name = table[repeated].iloc[0]
        raise DataError(
            f"{path}, line {repeated.idxmax()}: subject {name!r} has a second answer for "
            f"{task!r}. Keep one."
        )
    rank = find_column(cells, "rank")
    value = find_column(cells, "value") if rank else require_column(cells, "value", path)
    table["value"] = to_numbers(cells, value, path) if value else float("nan")
    by_value = table.groupby("task")["value"].transform(to_ranks)
    table["rank"] = to_numbers(cells, rank, path) if rank else by_value
    table["rank"] = table["rank"].where(
        table.groupby("task")["rank"].transform("count") > 0, by_value
    )
    if (table := table.dropna(subset="rank")).empty:
        raise DataError(f"{path} holds no answer: its values and ranks are all empty.")
    for task, rows in table.dropna().sort_values("rank").groupby("task"):
        if rows["value"].iloc[0] < rows["value"].iloc[-1] and rows["rank"].nunique() > 1:
            raise DataError(
                f"{path}: the ranks of {task!r} rise with its values, so every score would be "
                "reversed. Give rank 1 to the highest value, or remove the column of ranks."
            )
    return Answers(table.reset_index(drop=True))


def controls(challenge: Challenge, store: Store) -> list[Submission]:
    """Rank by each readout's day-0 value, and by age with the oldest first.

    A fold change divides by day 0, so there the lowest day-0 value comes first.
    """
    view, subjects = challenge.view(store), challenge.subjects(store)
    day_0 = {
        task.name: task.readout(view, 0, [challenge.test]) * (1 if task.kind == "level" else -1)
        for task in challenge.tasks
    }
    ages = {task.name: subjects["age"] for task in challenge.tasks}
    entries = (
        Submission.from_scores(name, pd.DataFrame(scores).reindex(subjects.index), control=True)
        for name, scores in ((DAY_0_CONTROL, day_0), (AGE_CONTROL, ages))
    )
    return [entry for entry in entries if entry.ranks.size]
