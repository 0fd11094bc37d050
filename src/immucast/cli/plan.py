from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.shared_options import option
from immucast.cli.terminal import new_app, print_notes, print_table

app = new_app()


@app.command()
def plan(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A folder that fit wrote. Or state the figures."),
    ] = None,
    width: Annotated[
        float, option("--width", "W", "Width of the 95% intervals; by default 0.1, or ±0.05.")
    ] = 0.1,
    auroc: Annotated[float | None, option("--auroc", "P", "The AUROC that you expect.")] = None,
    prevalence: Annotated[
        float | None, option("--prevalence", "P", "The positive class's share in the new study.")
    ] = None,
    sensitivity: Annotated[
        float | None, option("--sensitivity", "P", "The sensitivity that you expect.")
    ] = None,
    specificity: Annotated[
        float | None, option("--specificity", "P", "The specificity that you expect.")
    ] = None,
    r2: Annotated[
        float | None, option("--r2", "P", "The R² that you expect, for a measurement.")
    ] = None,
    subjects: Annotated[
        int | None, option("--subjects", "N", "How many subjects the model was trained on.")
    ] = None,
) -> None:
    """Say how many subjects the next study needs."""
    from immucast.report.numbers import number
    from immucast.workflows.plan import plan

    found = plan(
        model,
        width=width,
        auroc=auroc,
        prevalence=prevalence,
        sensitivity=sensitivity,
        specificity=specificity,
        r2=r2,
        subjects=subjects,
    )
    print_notes(found.notes)
    typer.secho("How large must a validation study be?", bold=True)
    typer.echo(f"  {found.validation_answer}\n")
    print_table(
        ("Measure", "Expected", "Within", "Subjects"),
        [
            (measure, number(expected), f"±{wide / 2:g}", f"{count:,}")
            for measure, expected, wide, count in found.validation.to_numpy()
        ],
    )
    typer.secho("\nWhat would more training subjects gain?", bold=True)
    typer.echo(f"  {found.training_answer}")
    if len(found.training):
        typer.echo()
        print_table(
            [name.replace("_", " ").capitalize() for name in found.training.columns],
            [(f"{n:,.0f}", *(f"{x:.2f}" for x in rest)) for n, *rest in found.training.to_numpy()],
        )
