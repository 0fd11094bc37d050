"""What all commands share: their Typer settings, progress bars, notes and tables."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer

from immucast.notes import Note
from immucast.progress import Progress


def new_app(help: str | None = None) -> typer.Typer:
    """Return a command's application; give `help` where it has subcommands."""
    return typer.Typer(
        help=help, add_completion=False, no_args_is_help=help is not None, rich_markup_mode=None
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar per stage on a terminal, and a line per stage in a log."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    tasks: dict[str, bars.TaskID] = {}
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    quiet = not console.is_terminal
    with bars.Progress(*columns, console=console, transient=True, disable=quiet) as display:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage)
                if quiet:
                    typer.echo(f"{stage} ...", err=True)
            display.update(tasks[stage], completed=done, total=total, visible=done < total)

        yield advance


def print_notes(notes: Iterable[Note]) -> None:
    """Print the warnings first, and the plain notes faintly."""
    for note in sorted(notes, key=lambda note: note.level != "warning"):
        if note.level == "warning":
            typer.secho(f"Warning: {note}", fg="red", bold=True)
        else:
            typer.secho(f"Note: {note}", dim=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)
