from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from immucast.cli.search_options import SearchOptions, with_search_options
from immucast.cli.shared_options import option
from immucast.cli.study_options import with_study_inputs
from immucast.cli.terminal import new_app, print_notes, print_table
from immucast.errors import counted

if TYPE_CHECKING:
    from immucast.prepare.from_files import StudyInputs

app = new_app()


@app.command()
@with_study_inputs
@with_search_options
def check(
    inputs: "StudyInputs",
    search: SearchOptions,
    out: Annotated[
        Path | None, option("--out", "DIR", "Folder for check.json and subjects.csv.")
    ] = None,
) -> None:
    """Read and audit a study without fitting it."""
    from immucast.evaluate.metrics import study_metric
    from immucast.report.answers import study_line
    from immucast.report.numbers import with_interval
    from immucast.workflows.check import check

    checked = check(inputs, out, search.settings())
    typer.echo(f"{study_line(checked.study)}.")
    print_notes(checked.warnings)
    if checked.controls:
        print_table(
            ("Known of each sample", study_metric(checked.study).label, "Predicts"),
            [
                (one.control.label, with_interval(one.score), "yes" if one.predicts else "no")
                for one in checked.controls
            ],
        )
    print_notes(note for note in checked.notes if note not in checked.warnings)
    found = counted(len(checked.warnings), "warning") if checked.warnings else "no warning"
    typer.echo(f"The study can be fitted, with {found}.")
