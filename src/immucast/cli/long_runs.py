"""What fit, compare, robustness and the simulation experiment share on the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.shared_options import option

Out = Annotated[
    Path, option("--out", "DIR", "Folder for the results. An interrupted run resumes by itself.")
]
NoReport = Annotated[bool, typer.Option("--no-report", help="Skip report.html and the figures.")]


def print_answers(answers: Mapping[str, str], out: Path, no_report: bool) -> None:
    for question, answer in answers.items():
        typer.secho(f"\n{question}", bold=True)
        typer.echo(f"  {answer}")
    print_written(out, no_report)


def print_written(out: Path, no_report: bool) -> None:
    typer.echo(f"\nWrote {out}." + ("" if no_report else f" Open {out / 'report.html'}."))
