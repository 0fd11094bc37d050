"""A simulated study to try the site on: one finished challenge and one that is open."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import sqlalchemy as sa

from immucast.challenge.definition import Challenge, load_challenge
from immucast.challenge.submission import Submission, write_submission
from immucast.simulate.longitudinal import write_longitudinal_study
from immucast.store.load import load
from immucast.store.manifest import MANIFEST
from immucast.store.store import Store
from immucast.web.state import contests, signup, teams
from immucast.web.state.database import writing
from immucast.web.state.entries import Upload, add_entry
from immucast.web.state.schema import now

FOLDER = Path("immucast-demo-site")
STORE, FILES, DATABASE = FOLDER / "store", FOLDER / "files", FOLDER / "server.sqlite"
TITLE = "Simulated booster study"
TEAM, CHALLENGE = "Demo team", "simulated"
CONTACT = "whoever started this demonstration"


def make_store() -> Path:
    if not (STORE / MANIFEST).exists():
        write_longitudinal_study(FILES)
        load(FILES, STORE)
    return STORE


def open_challenges(engine: sa.Engine, store: Store) -> None:
    """Set the demonstration up, unless an earlier run has."""
    current = load_challenge(FILES / "challenge.toml")
    with engine.connect() as connection:
        known, terms = contests.read_contests(connection), signup.read_signup(connection)
    if not terms.contact:
        signup.change_signup(engine, mode="open", contact=CONTACT, teams_per_address=100)
    if current.name in known:
        return
    earlier = current.with_cohorts(test=current.train[-1])
    earlier = replace(earlier, name="warm-up", title="A finished warm-up round")
    if earlier.name not in known:
        contests.open_contest(engine, earlier)
        for name, scores in example_models(earlier, earlier.view(store)).items():
            enter(engine, store, earlier, Submission.from_scores(name, scores))
    contests.close_contest(engine, earlier.name)
    contests.release(engine, earlier.name)
    contests.open_contest(engine, current, next_deadline())


def next_deadline() -> datetime:
    return (now() + timedelta(days=90)).replace(hour=23, minute=59, second=59, microsecond=0)


def move_deadline(engine: sa.Engine, close: bool) -> None:
    """Let a visitor see her scores, and then try again. No real challenge can reopen."""
    with writing(engine) as connection:
        contests.update(connection, CHALLENGE, deadline=now() if close else next_deadline())


def example_models(challenge: Challenge, view: Store) -> dict[str, pd.DataFrame]:
    subjects = challenge.subjects(view)

    def baseline(day: int) -> pd.DataFrame:
        ranks = {
            task.name: task.readout(view, day, [challenge.test]).rank(
                ascending=task.kind == "level"
            )
            for task in challenge.tasks
        }
        return pd.DataFrame(ranks).reindex(subjects.index)

    youth = pd.DataFrame({task.name: (-subjects["age"]).rank() for task in challenge.tasks})
    return {
        "Example: three baselines": baseline(-30) + baseline(-15) + baseline(0),
        "Example: day 0 and youth": baseline(0) + youth / 2,
        "Example: day -30": baseline(-30),
        "Example: youth": youth,
    }


def enter(engine: sa.Engine, store: Store, challenge: Challenge, entry: Submission) -> None:
    teams.issue_token(engine, entry.name)
    teams.revoke_tokens(engine, entry.name)
    with TemporaryDirectory() as folder:
        write_submission(entry, challenge, store, path := Path(folder) / "entry.tsv")
        upload = Upload(path.name, path.read_bytes(), now())
    add_entry(engine, challenge.name, entry.name, upload, entry.ranks, [])
