"""`immucast app`: the main job in a browser."""

from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.shared_options import option
from immucast.cli.spelling import as_option
from immucast.cli.terminal import new_app
from immucast.errors import import_extra

app = new_app()


@app.command()
def open_app(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="Default: a free one.", show_default=False)
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print the link, and do not open it.")
    ] = False,
    folder: Annotated[
        Path | None, option("--folder", "DIR", "Where runs are kept. Default: ~/immucast-runs.")
    ] = None,
) -> None:
    """Go from spreadsheets to a report, in your browser."""
    home = folder or Path.home() / "immucast-runs"

    def announce(link: str) -> None:
        typer.echo(f"Open {link}")
        typer.echo(f"Keep that link to yourself. Runs are kept in {home}. Ctrl+C stops the app.")

    import_extra("immucast.app.server", "web").serve(
        home, port, not no_browser, as_option, announce
    )
