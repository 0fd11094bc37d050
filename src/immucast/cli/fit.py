from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from immucast.cli.long_runs import NoReport, print_written
from immucast.cli.search_options import SearchOptions, with_search_options
from immucast.cli.shared_options import Model, option
from immucast.cli.study_options import with_study_inputs
from immucast.cli.terminal import new_app, print_notes, progress_bar
from immucast.errors import counted

if TYPE_CHECKING:
    from immucast.models.result import FitResult
    from immucast.prepare.from_files import StudyInputs

app = new_app()


@app.command()
@with_study_inputs
@with_search_options
def fit(
    inputs: "StudyInputs",
    search: SearchOptions,
    out: Annotated[Path, option("--out", "DIR", "Folder for the model, tables and report.")],
    model: Model = "ien",
    no_blend: Annotated[
        bool, typer.Option("--no-blend", help="Do not try whether a flexible model does better.")
    ] = False,
    sensitivity: Annotated[
        float | None, option("--sensitivity", "P", "Set the threshold to catch this share, as 0.9.")
    ] = None,
    specificity: Annotated[
        float | None, option("--specificity", "P", "Set it to clear this share of the other class.")
    ] = None,
    horizon: Annotated[
        float | None, option("--horizon", "TIME", "For survival: judge the risk by this time.")
    ] = None,
    max_features: Annotated[
        int | None, option("--max-features", "K", "Keep the signature to at most K features.")
    ] = None,
    signature_size: Annotated[
        int | None, option("--signature-size", "K", "Give a signature of exactly K features.")
    ] = None,
    costs: Annotated[
        list[str] | None,
        option("--cost", "BLOCK=N", "What a block costs to measure; cheaper wins. Repeatable."),
    ] = None,
    stabl: Annotated[
        bool, typer.Option("--stabl", help="Also list biomarkers by Stabl, with their FDP.")
    ] = False,
    test: Annotated[
        str | None,
        option("--test", "COLUMN=VALUE", "Hold these rows out untouched, and score them once."),
    ] = None,
    by: Annotated[
        list[str] | None,
        option("--by", "COLUMN", "Score each of this column's groups, and compare. Repeatable."),
    ] = None,
    validation: Annotated[
        list[str] | None,
        option("--validation", "FILE", "Features of a cohort to show in the report. Repeatable."),
    ] = None,
    validation_outcome: Annotated[
        list[str] | None, option("--validation-outcome", "FILE", "That cohort's outcomes.")
    ] = None,
    no_report: NoReport = False,
) -> None:
    """Fit a model and judge it by nested cross-validation."""
    from immucast.audit.subjects import GROUPED, SUBJECTS_FILE
    from immucast.workflows.fit import fit

    settings = search.settings()
    with progress_bar() as progress:
        result = fit(
            inputs,
            out,
            settings,
            model=model,
            blend=not no_blend,
            sensitivity=sensitivity,
            specificity=specificity,
            horizon=horizon,
            max_features=max_features,
            signature_size=signature_size,
            costs=costs or (),
            stabl=stabl,
            test=test,
            by=by or (),
            validation=validation or (),
            validation_outcome=validation_outcome or (),
            report=not no_report,
            jobs=search.jobs,
            cluster=search.cluster,
            progress=progress,
        )
    print_fit(result)
    if any(note.kind == GROUPED for note in result.notes):
        typer.echo(
            f"To correct the groups, edit a copy of {out / SUBJECTS_FILE} and add: "
            "--outcome THAT_COPY --subject subject_group"
        )
    print_written(out, no_report)


def print_fit(result: "FitResult") -> None:
    from immucast.report.answers import answers, study_line

    folds = result.search.folds
    warnings = [note for note in result.notes if note.level == "warning"]
    design = f"{counted(len(folds), 'repeat')} of {folds.max() + 1} folds"
    if result.transfer:
        design = f"{len(result.transfer.table)} cohorts, each left out in turn"
    typer.echo(f"{study_line(result.study)}; {design}.")
    print_notes(warnings)
    for answer in answers(result):
        typer.secho(f"\n{answer.question}", bold=True)
        for line in (answer.verdict, *answer.details):
            typer.echo(f"  {line}")
    typer.echo()
    print_notes(note for note in result.notes if note not in warnings)
