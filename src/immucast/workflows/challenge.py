"""What `immucast challenge template`, `validate` and `answers` do."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from immucast.challenge.answers import Answers, compute_answers
from immucast.challenge.definition import load_challenge
from immucast.challenge.submission import template, whole_where_possible
from immucast.challenge.validation import Problem, Validation, validate
from immucast.io.output import refuse_overwriting, write_table
from immucast.store.store import Store


def write_template(challenge: str, store: Path, out: Path, test: str | None = None) -> pd.DataFrame:
    """Write the file that contestants fill in."""
    refuse_overwriting(out, [challenge])
    table = template(load_challenge(challenge).with_cohorts(test=test), Store.open(store))
    write_table(table, out)
    return table


def validate_submissions(
    paths: Sequence[Path], challenge: str, store: Path | None = None, test: str | None = None
) -> list[Validation]:
    """Check each file's layout and ranks, and given the store also its subjects."""
    rules = load_challenge(challenge).with_cohorts(test=test)
    subjects = None if store is None else list(rules.subjects(Store.open(store)).index)
    empty = Validation(None, (Problem("There is no rank at all. Fill in at least one task."),))
    results = [validate(path, rules, subjects) for path in paths]
    return [empty if r.submission and not r.submission.ranks.size else r for r in results]


def write_answers(challenge: str, store: Path, out: Path, test: str | None = None) -> Answers:
    """Write the test cohort's true values and ranks."""
    refuse_overwriting(out, [challenge])
    answers = compute_answers(load_challenge(challenge).with_cohorts(test=test), Store.open(store))
    write_table(answers.table.assign(rank=whole_where_possible(answers.table["rank"])), out)
    return answers
