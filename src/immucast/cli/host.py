"""`immucast host`: the organiser's side of `immucast serve`. A running server follows at once."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from immucast.cli.challenge import ChallengeOption, StoreOption
from immucast.cli.serve import DATABASE, DATABASE_HELP
from immucast.cli.terminal import new_app, print_notes, print_table
from immucast.errors import counted, import_extra

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from immucast.web.state.contests import Contest
    from immucast.web.state.signup import SignUp

app = new_app("Organise a server's challenges and teams, and back it up.")

Database = Annotated[str, typer.Option(help=DATABASE_HELP, envvar="IMMUCAST_DATABASE")]
Name = Annotated[str, typer.Argument(help="The challenge's name.")]
Team = Annotated[str, typer.Argument(help="The team's name, as the leaderboard shows it.")]
SIGNUP_MODES = {
    "closed": "Only you make teams, with `immucast host token`.",
    "approval": "Visitors can make a team, which enters once you run `immucast host approve`.",
    "code": "Visitors who have the invitation code can make a team.",
    "open": "Any visitor can make a team.",
}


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


def signup_in_words(terms: "SignUp") -> str:
    limits = (
        f" The limits are {counted(terms.most_teams, 'team')} in all, and "
        f"{terms.teams_per_address} from one network address in 24 hours."
    )
    contact = f"The contact is {terms.contact}." if terms.contact else "No contact is set."
    return f"{SIGNUP_MODES[terms.mode]}{limits * (terms.mode != 'closed')} {contact}"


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
def signup(
    mode: Annotated[
        Literal["closed", "approval", "code", "open"] | None,
        typer.Argument(help="Who may make a team on the site. At first it is closed."),
    ] = None,
    contact: Annotated[
        str | None, typer.Option(help="Your e-mail or web address, shown on every page.")
    ] = None,
    most_teams: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Teams that visitors may make. [default: 200]"),
    ] = None,
    teams_per_address: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="From one network address in 24 hours. [default: 3]"),
    ] = None,
    database: Database = DATABASE,
) -> None:
    """Say how visitors can join and whom they can ask. What you leave out stays as it is."""
    from immucast.web.state.signup import change_signup

    limits = {"most_teams": most_teams, "teams_per_address": teams_per_address}
    with opened(database) as engine:
        terms, code = change_signup(engine, mode=mode, contact=contact, **limits)
    typer.echo(signup_in_words(terms))
    if code:
        typer.echo(f"The invitation code replaces any other, and cannot be shown again: {code}")


@app.command()
def approve(team: Team, database: Database = DATABASE) -> None:
    """Let a waiting or excluded team make entries and be scored."""
    from immucast.web.state.teams import set_standing

    with opened(database) as engine:
        typer.echo(f"{set_standing(engine, team, 'approved')} can make entries now.")


@app.command()
def exclude(team: Team, database: Database = DATABASE) -> None:
    """Bar a team from entering, and take it off the leaderboards. `approve` undoes this."""
    from immucast.web.state.teams import set_standing

    with opened(database) as engine:
        typer.echo(f"{set_standing(engine, team, 'excluded')} is excluded. Its entries are kept.")


@app.command()
def token(team: Team, database: Database = DATABASE) -> None:
    """Print a new token for a team, which is made if need be."""
    from immucast.web.state.teams import issue_token

    with opened(database) as engine:
        found, secret = issue_token(engine, team)
    origin = f", which {found.email} made on the site ({found.standing})" if found.email else ""
    typer.echo(f"A token for {found.name}{origin}. It cannot be shown again:", err=True)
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
    from immucast.web.state.signup import read_signup

    with opened(database) as engine, engine.connect() as connection:
        running = contests.read_contests(connection)
        published = sorted(contests.read_published(connection))
        terms, tokens = read_signup(connection), teams.count_tokens(connection)
        rows = [
            [team.name, tokens[team.name]]
            + [len(entries.list_entries(connection, name, team.name)) for name in running]
            + [team.standing, team.email or "", team.network or ""]
            for team in teams.read_teams(connection)
        ]
    print_table(
        ["Challenge", "Test cohort", "Quota", "State"],
        ([one.name, one.challenge.test, one.quota, standing(one)] for one in running.values()),
    )
    typer.echo(f"\nCohorts whose responses are public: {', '.join(published) or 'none'}")
    typer.echo(f"{signup_in_words(terms)}\n")
    counts = [f"Entries to {name}" for name in running]
    print_table(["Team", "Tokens", *counts, "Standing", "E-mail", "Signed up from"], rows)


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
