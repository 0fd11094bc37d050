"""Submissions: a rank per subject and task, in the layout of the challenge's template."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import pandas as pd

from immucast.challenge.definition import Challenge
from immucast.errors import DataError, a_few
from immucast.io.output import write_table
from immucast.store.store import Store

Values = TypeVar("Values", pd.Series, pd.DataFrame)


def to_ranks(values: Values) -> Values:
    """Give rank 1 to the highest value, and ties their mean rank."""
    return values.rank(ascending=False)


@dataclass(frozen=True, slots=True, eq=False)
class Submission:
    """`ranks` is subjects × the names of the tasks attempted, with NaN for a gap."""

    name: str
    ranks: pd.DataFrame
    control: bool = False

    @classmethod
    def from_scores(cls, name: str, scores: pd.DataFrame, control: bool = False) -> Self:
        """Rank subjects × tasks of predictions, where higher means a larger response."""
        ranks = to_ranks(scores.astype(float).dropna(axis=1, how="all"))
        return cls(name, ranks.set_axis(ranks.index.astype(str)), control)


def template(challenge: Challenge, store: Store) -> pd.DataFrame:
    """Return the test subjects with an empty column per task, indexed by subject."""
    subjects = challenge.subjects(store)
    if absent := challenge.columns.keys() - {"subject_id", *subjects}:
        raise DataError(
            f"{challenge.name} repeats {a_few(sorted(absent))} of the subject table, whose columns "
            f"are {a_few(subjects, 12)}. Change [columns] in the challenge's file."
        )
    age = subjects["age"]
    if {"date_of_boost", "year_of_birth"} <= set(subjects):  # As the official templates count it.
        age = (subjects["date_of_boost"].dt.year - subjects["year_of_birth"].dt.year).fillna(age)
    facts = subjects.assign(subject_id=subjects.index, age=age.round().astype("Int64"))
    headers = {"subject_id": challenge.subject_header, **challenge.columns}
    table = facts[list(headers)].set_axis(list(headers.values()), axis=1).rename_axis(None)
    return table.reindex(columns=[*table, *(task.header for task in challenge.tasks)])


def write_submission(entry: Submission, challenge: Challenge, store: Store, path: Path) -> None:
    """Write an entry in the official layout. Tasks that it does not attempt stay empty."""
    table = template(challenge, store)
    for task in challenge.tasks:
        if task.name in entry.ranks:
            table[task.header] = whole_where_possible(entry.ranks[task.name].reindex(table.index))
    write_table(table, path)


def whole_where_possible(ranks: pd.Series) -> pd.Series:
    return ranks.astype("Int64") if (ranks.dropna() % 1 == 0).all() else ranks
