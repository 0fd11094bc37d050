from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.fit import print_fit
from immucast.cli.spelling import as_command
from immucast.cli.terminal import new_app, progress_bar

app = new_app()


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder to write.")] = Path(
        "immucast-demo"
    ),
) -> None:
    """Simulate a small study, fit it and write its report."""
    from immucast.workflows.demo import DATA, demo

    with progress_bar() as progress:
        result = demo(out, progress)
    print_fit(result)
    cohort = out / DATA / "new_features.csv"
    typer.echo(
        f"\nOpen {out / 'report.html'}. The simulated input files are in {out / DATA}. Next, try:\n"
        f"  {as_command('predict', out, cohort, '--out', 'predicted.csv')}"
    )
