"""The `immucast` command: finds the subcommand and turns failures into one message."""

import atexit
import gc
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from immucast.cli.spelling import as_option
from immucast.errors import ImmucastError
from immucast.notes import spelling

COMMANDS = (
    "demo",
    "features",
    "priors",
    "fit",
    "predict",
    "compare",
    "robustness",
    "simulate",
    "data",
    "challenge",
    "forecast",
    "score",
    "benchmark",
    "serve",
    "host",
)


class LazyCommands(TyperGroup):
    """Import a command's module only when it is wanted, which keeps start-up short."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = typer.main.get_command(import_module(f"immucast.cli.{cmd_name}").app)
        command.name = cmd_name
        return command


app = typer.Typer(
    cls=LazyCommands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"immucast {version('immucast')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Predict clinical and vaccine outcomes from immune profiles."""


def run(arguments: list[str] | None = None) -> None:
    # Imports make many objects and little garbage, and none is worth collecting at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Schedulers and containers stop a run this way; it then cleans up as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with spelling(as_option):
            app(arguments, prog_name="immucast")
    except ImmucastError as error:
        fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        fail(f"{place}{error.strerror or error}.")
    except MemoryError:
        fail("Out of memory. Use fewer --jobs or a machine with more memory.")


def fail(message: str) -> None:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(1)
