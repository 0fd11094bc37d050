"""Checking that a challenge, and a database of challenges, belong with a store."""

from pathlib import Path

import sqlalchemy as sa

from immucast.challenge.definition import Challenge, load_challenge
from immucast.challenge.submission import template
from immucast.errors import DataError, a_few
from immucast.notes import Note, setting, warning
from immucast.store.store import Store
from immucast.store.task import unknown_readouts
from immucast.web.state.contests import read_contests, read_published
from immucast.web.state.database import shown
from immucast.web.state.signup import read_signup
from immucast.web.state.study import follow_store


def checked_challenge(name: str | Path, store: Store) -> Challenge:
    """Load a challenge, and make sure that it can be run on this store."""
    challenge = load_challenge(name)
    check_fit(challenge, store)
    return challenge


def check_fit(challenge: Challenge, store: Store) -> None:
    if absent := {*challenge.train, challenge.test} - {*store.cohorts}:
        raise DataError(
            f"The challenge {challenge.name} needs cohort {a_few(sorted(absent))}, and the store "
            f"has {a_few(store.cohorts, 20)}. Check {setting('store')}, and that "
            f"{setting('database')} belongs to it."
        )
    if template(challenge, store).empty:
        raise DataError(
            f"Cohort {challenge.test} has no pre-vaccination specimen, so {challenge.name} has "
            "nobody to rank. Load its specimen table."
        )


def notes_on_tasks(challenge: Challenge, store: Store) -> list[Note]:
    """Point out what may be a typing error now, not when the deadline has passed."""
    texts = unknown_readouts(challenge.tasks, store) + [
        f"The store has no {task.assay} on day {task.day}, which {task.name} asks for. Check it."
        for task in challenge.tasks
        if task.assay in store.assays
        and task.day not in set(store.visits(task.assay)["planned_day"])
    ]
    return [warning("unknown-readout", text) for text in texts]


def check_database(engine: sa.Engine, store: Store, vouched: bool = False) -> None:
    with engine.connect() as connection:
        for contest in read_contests(connection).values():
            check_fit(contest.challenge, store)
    follow_store(engine, store, vouched)


def notes_on_site(engine: sa.Engine, store: Store) -> list[Note]:
    with engine.connect() as connection:
        running, published = read_contests(connection), read_published(connection)
        contact = read_signup(connection).contact
    notes = [Note("database", f"Teams and entries are kept in {shown(engine)}.")]
    if running and not contact:
        text = (
            "Visitors can neither join nor see whom to ask. Set both with `immucast host signup`."
        )
        notes.append(Note("signup", text))
    if published:
        text = f"The responses of cohort {a_few(sorted(published), 20)} are public."
        notes.append(Note("published", text))
    tested = {contest.challenge.test for contest in running.values()}
    if held := sorted(tested - published):
        text = f"Test cohort {a_few(held)} is shown up to vaccination only."
        notes.append(Note("withheld", text))
    if unused := sorted({*store.cohorts} - tested - published):
        text = (
            f"No challenge trains on cohort {a_few(unused, 20)}, so it is shown up to vaccination "
            f"only. To show a cohort's responses, serve with {setting('publish', unused[0])}."
        )
        notes.append(Note("withheld", text))
    return notes + [
        Note("deadline", f"{contest.name} has no deadline yet. Set one with `immucast host open`.")
        for contest in running.values()
        if contest.deadline is None
    ]
