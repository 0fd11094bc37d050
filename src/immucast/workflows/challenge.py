"""What `immucast challenge template`, `validate` and `answers` do."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from immucast.challenge.answers import Answers, compute_answers
from immucast.challenge.definition import load_challenge
from immucast.challenge.submission import template, whole_where_possible
from immucast.challenge.validation import Fault, Validation, validate
from immucast.errors import DataError
from immucast.io.atomic import refuse_overwriting
from immucast.io.output import write_table
from immucast.store.manifest import store_files
from immucast.store.store import Store


def write_template(
    challenge: Path | str, store: Path | str, out: Path | str, test: str | None = None
) -> pd.DataFrame:
    """Write the file that contestants fill in, unless `out` is one that has been filled in."""
    refuse_overwriting(out, [challenge, *store_files(store)])
    rules = load_challenge(challenge).with_cohorts(test=test)
    if Path(out).is_file() and (entry := validate(out, rules).submission) and entry.ranks.size:
        raise DataError(f"{out} holds ranks, which the template would erase. Choose another name.")
    table = template(rules, Store.open(store))
    write_table(table, out)
    return table


def validate_submissions(
    paths: Sequence[Path | str],
    challenge: Path | str,
    store: Path | str | None = None,
    test: str | None = None,
) -> list[Validation]:
    """Check each file's layout and ranks, and given the store also its subjects."""
    rules = load_challenge(challenge).with_cohorts(test=test)
    subjects = None if store is None else list(rules.subjects(Store.open(store)).index)
    empty = Validation(None, (Fault("There is no rank at all. Fill in at least one task."),))
    results = [validate(path, rules, subjects) for path in paths]
    return [empty if r.submission and not r.submission.ranks.size else r for r in results]


def write_answers(
    challenge: Path | str, store: Path | str, out: Path | str, test: str | None = None
) -> Answers:
    """Write the test cohort's true values and ranks."""
    refuse_overwriting(out, [challenge, *store_files(store)])
    answers = compute_answers(load_challenge(challenge).with_cohorts(test=test), Store.open(store))
    write_table(answers.table.assign(rank=whole_where_possible(answers.table["rank"])), out)
    return answers
