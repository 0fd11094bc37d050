"""`immucast host`: the organiser's side of `immucast serve`. A running server follows at once."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from immucast.cli.challenge import ChallengeOption, StoreOption
from immucast.cli.serve import DATABASE, DATABASE_HELP
from immucast.cli.terminal import new_app, print_notes, print_table
from immucast.errors import counted, import_extra

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from immucast.web.state.contests import Contest

app = new_app("Organise a server's challenges and teams, and back it up.")

Database = Annotated[str, typer.Option(help=DATABASE_HELP, envvar="IMMUCAST_DATABASE")]
Name = Annotated[str, typer.Argument(help="The challenge's name.")]
Team = Annotated[str, typer.Argument(help="The team's name, as the leaderboard shows it.")]


@app.callback()
def need_extra() -> None:
    import_extra("alembic", "web")


def opened(database: str, create: bool = False) -> AbstractContextManager["Engine"]:
    from immucast.web.state.database import open_database

    return open_database(database, create)


def standing(contest: "Contest") -> str:
    from immucast.web.state.schema import in_words

    if contest.deadline is None:
        return "open, with no deadline yet"
    return f"{'open until' if contest.is_open else 'closed since'} {in_words(contest.deadline)}"


@app.command("open")
def open_(
    challenge: ChallengeOption,
    store: StoreOption,
    deadline: Annotated[
        str | None, typer.Option(help="2030-06-30 (its end in UTC), or 2030-06-30T17:00-07:00.")
    ] = None,
    quota: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Valid entries per team. [default: 10]")
    ] = None,
    database: Database = DATABASE,
) -> None:
    """Open a challenge and publish its training cohorts, or change an open one's terms."""
    from immucast.store.store import Store
    from immucast.web.checks import check_database, checked_challenge, notes_on_site, notes_on_tasks
    from immucast.web.state.contests import open_contest, read_deadline

    study = Store.open(store)
    rules = checked_challenge(challenge, study)
    doubts = notes_on_tasks(rules, study)
    end = read_deadline(deadline) if deadline else None
    with opened(database, create=True) as engine:
        check_database(engine, study)
        contest = open_contest(engine, rules, end, quota)
        print_notes(notes_on_site(engine, study) + doubts)
    files = counted(contest.quota, "valid file")
    typer.echo(f"{contest.name} is {standing(contest)}. A team may send {files}.")


@app.command()
def close(name: Name, database: Database = DATABASE) -> None:
    """End a challenge now, for good. Its leaderboard appears."""
    from immucast.web.state.contests import close_contest

    with opened(database) as engine:
        contest = close_contest(engine, name)
    typer.echo(f"{contest.name} is {standing(contest)}. Its answers are public only on release.")


@app.command()
def release(name: Name, database: Database = DATABASE) -> None:
    """Publish a closed challenge's test cohort, so that the next challenge can train on it."""
    from immucast.web.state import contests

    with opened(database) as engine:
        typer.echo(f"All of cohort {contests.release(engine, name)} is now public.")


@app.command()
def adopt(store: StoreOption, database: Database = DATABASE) -> None:
    """Say that a store holds the server's study, though every measurement file is new."""
    from immucast.store.store import Store
    from immucast.web.checks import check_database, notes_on_site

    study = Store.open(store)
    with opened(database) as engine:
        check_database(engine, study, vouched=True)
        print_notes(notes_on_site(engine, study))


@app.command()
def token(team: Team, database: Database = DATABASE) -> None:
    """Print a new token for a team, which is made if need be."""
    from immucast.web.state.teams import issue_token

    with opened(database) as engine:
        name, secret = issue_token(engine, team)
    typer.echo(f"A token for {name}. It cannot be shown again:", err=True)
    typer.echo(secret)


@app.command()
def revoke(team: Team, database: Database = DATABASE) -> None:
    """End all of a team's tokens and browser sessions. Its entries stay."""
    from immucast.web.state.teams import revoke_tokens

    with opened(database) as engine:
        typer.echo(f"{revoke_tokens(engine, team)} has no valid token now.")


@app.command()
def status(database: Database = DATABASE) -> None:
    """List the challenges, the public cohorts, and the teams with their entries."""
    from immucast.web.state import contests, entries, teams

    with opened(database) as engine, engine.connect() as connection:
        running = contests.read_contests(connection)
        published = sorted(contests.read_published(connection))
        rows = [
            [team, tokens, *(len(entries.list_entries(connection, name, team)) for name in running)]
            for team, tokens in teams.count_tokens(engine).items()
        ]
    print_table(
        ["Challenge", "Test cohort", "Quota", "State"],
        ([one.name, one.challenge.test, one.quota, standing(one)] for one in running.values()),
    )
    typer.echo(f"\nCohorts whose responses are public: {', '.join(published) or 'none'}\n")
    print_table(["Team", "Tokens", *(f"Entries to {name}" for name in running)], rows)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The new SQLite file to write.")],
    database: Database = DATABASE,
) -> None:
    """Copy the challenges, teams and entries into one file. The server may keep running."""
    from immucast.web.state.backup import back_up

    typer.echo(f"Wrote {file}, with {counted(back_up(database, file), 'submission')}.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")],
    database: Database = DATABASE,
) -> None:
    """Copy a backup into a new database, SQLite or PostgreSQL."""
    from immucast.web.state import backup

    typer.echo(f"Restored {counted(backup.restore(file, database), 'submission')}.")
