"""`immucast serve`: a study's website, with its challenges."""

from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.challenge import CHALLENGE_HELP
from immucast.cli.terminal import new_app, print_notes
from immucast.errors import DataError, import_extra
from immucast.notes import Note

app = new_app()

DATABASE = "immucast-server.sqlite"
DATABASE_HELP = "A SQLite file, or postgresql://user@host/database."


@app.command()
def serve(
    context: typer.Context,
    demo: Annotated[
        bool, typer.Option("--demo", help="Serve a simulated study, kept in immucast-demo-site.")
    ] = False,
    store: Annotated[Path | None, typer.Option(help="The store's folder.")] = None,
    challenge: Annotated[str | None, typer.Option(help=CHALLENGE_HELP)] = None,
    database: Annotated[
        str, typer.Option(help=DATABASE_HELP, envvar="IMMUCAST_DATABASE")
    ] = DATABASE,
    publish: Annotated[
        list[str] | None,
        typer.Option(help="Show the responses of a cohort that no challenge uses. Repeatable."),
    ] = None,
    title: Annotated[str | None, typer.Option(help="The site's name.")] = None,
    pages: Annotated[Path | None, typer.Option(help="A folder of your Markdown pages.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 8000,
    proxy: Annotated[
        str, typer.Option(help="Believe X-Forwarded-For and -Proto from these addresses.")
    ] = "127.0.0.1,::1",
    rate_limit: Annotated[
        int, typer.Option(min=1, help="Requests a minute from one address.")
    ] = 3000,
) -> None:
    """Serve a study's data and its challenges as a website."""
    if demo == (store is not None) or (demo and challenge):
        raise DataError("Give either --demo, or --store FOLDER with an optional --challenge.")
    web = import_extra("immucast.web.server", "web")
    source = context.get_parameter_source("database")
    if demo and source and source.name != "COMMANDLINE":  # Never a real server's by accident.
        database = str(web.demo.DATABASE)
    options = web.SiteOptions(
        store, challenge, database, publish or (), title, pages, host, port, proxy, rate_limit
    )
    web.serve(options, announce)


def announce(url: str, notes: list[Note], token: str | None) -> None:
    print_notes(notes)
    if token:
        typer.echo(f"To make an entry, sign in with the token {token}")
    typer.echo(f"Serving on {url} (Ctrl+C stops it).")
