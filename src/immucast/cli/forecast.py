"""`immucast forecast`: rank a cohort's vaccine responses from its pre-vaccination values."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from immucast.cli.challenge import ChallengeOption, KeepDoubtfulOption, StoreOption, TestOption
from immucast.cli.terminal import new_app, print_notes, print_table

if TYPE_CHECKING:
    import pandas as pd

app = new_app()

TrainOption = Annotated[
    list[str] | None,
    typer.Option(help="A cohort to learn from. Repeatable. [default: the challenge's]"),
]
ResourcesOption = Annotated[
    Path | None,
    typer.Option(help="A folder with the literature models' gene lengths and forest."),
]
ReplayOption = Annotated[
    bool,
    typer.Option(
        "--replay", help="Run literature models as they were submitted, mistakes and all."
    ),
]
MODEL_HELP = "A name from --list-models, a folder from fit, a table of genes, or FILE.gmt#SET."


def list_models(wanted: bool) -> None:
    if wanted:
        from immucast.models.vaccine.catalogue import MODELS

        print_table(["Model", "What it is"], [(m.label, m.summary) for m in MODELS.values()])
        raise typer.Exit


@app.command()
def forecast(
    store: StoreOption,
    challenge: ChallengeOption,
    out: Annotated[Path, typer.Option(help="The submission to write: TSV, CSV or xlsx.")],
    model: Annotated[str, typer.Option(help=MODEL_HELP)] = "immucast",
    train: TrainOption = None,
    test: TestOption = None,
    report: Annotated[
        Path | None, typer.Option(help="A folder for a page with the evidence and figures.")
    ] = None,
    resources: ResourcesOption = None,
    replay: ReplayOption = False,
    keep_doubtful: KeepDoubtfulOption = False,
    listing: Annotated[
        bool,
        typer.Option("--list-models", callback=list_models, is_eager=True, help="List the models."),
    ] = False,
) -> None:
    """Rank a cohort's vaccine responses before vaccination."""
    from immucast.workflows import forecast as workflow

    entry = workflow.forecast(
        store,
        challenge,
        model,
        train=train,
        test=test,
        resources=resources,
        replay=replay,
        keep_doubtful=keep_doubtful,
        out=out,
        report=report,
    )
    if entry.forecast.evidence is not None:
        print_evidence(entry.forecast.evidence)
    print_notes(entry.notes)
    subjects, tasks = entry.ranks.dropna(how="all").shape
    typer.echo(
        f"Wrote {out}: {entry.model.label} ranks {subjects} subjects on {tasks} of the tasks."
    )
    if report:
        typer.echo(f"Wrote {report / 'report.html'}.")


def print_evidence(evidence: "pd.DataFrame") -> None:
    typer.echo("On the training cohorts:")
    numbers = {
        name: column.map(("{:.3f}" if str(name).endswith("_p") else "{:.2f}").format)
        for name, column in evidence.select_dtypes(float).items()
    }
    cells = evidence.assign(**numbers).astype(object).where(evidence.notna(), "")
    print_table([name.replace("_", " ").replace("rho", "ρ") for name in cells], cells.to_numpy())
