"""The group of subcommands, each imported only when it is wanted."""

import warnings
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from immucast.cli.repeats import refuse_repeats
from immucast.errors import ImmucastWarning

COMMANDS = (
    "app",
    "demo",
    "features",
    "priors",
    "check",
    "fit",
    "predict",
    "plan",
    "screen",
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

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        refuse_repeats(command, rest)
        return name, command, rest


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
    warnings.simplefilter("ignore", ImmucastWarning)  # Each command prints its own.
