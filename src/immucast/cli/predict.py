from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from immucast.cli.shared_options import option
from immucast.cli.study_options import MissingCodes, RealCodes, proposing_id_map
from immucast.cli.terminal import new_app, print_notes, print_table
from immucast.errors import counted

if TYPE_CHECKING:
    from immucast.models.recalibration import Recalibration

app = new_app()


@app.command()
@proposing_id_map
def predict(
    model: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that fit wrote.")],
    features: Annotated[
        list[str],
        typer.Argument(metavar="FEATURES...", help="The new cohort's tables, or a store."),
    ],
    out: Annotated[Path, option("--out", "FILE", "Table to write: .csv, .tsv, .xlsx, .parquet.")],
    outcome: Annotated[
        list[str] | None,
        option("--outcome", "FILE", "Table of covariates, or of outcomes to score. Repeatable."),
    ] = None,
    signature: Annotated[
        bool, typer.Option("--signature", help="Use the short model, and need only its columns.")
    ] = False,
    horizon: Annotated[
        float | None, option("--horizon", "TIME", "For survival: give the risk by this time.")
    ] = None,
    explain: Annotated[
        Path | None,
        option("--explain", "FILE", "Table of each feature's contribution, with a page beside it."),
    ] = None,
    recalibrate: Annotated[
        bool,
        typer.Option(
            "--recalibrate",
            help="Refit level and slope on these outcomes. The new model's folder is --out.",
        ),
    ] = False,
    adjust_batch: Annotated[
        bool,
        typer.Option("--adjust-batch", help="Give the features the training mean and spread."),
    ] = False,
    feature_map: Annotated[
        Path | None, option("--feature-map", "FILE", "Two columns: your names, and the model's.")
    ] = None,
    id_map: Annotated[
        str | None, option("--id-map", "FILE", "As for fit, where the blocks' ids differ.")
    ] = None,
    missing: MissingCodes = None,
    real: RealCodes = None,
    average_repeats: Annotated[
        bool, typer.Option("--average-repeats", help="Average a sample's repeated measurements.")
    ] = False,
) -> None:
    """Predict a new cohort with a fitted model."""
    from immucast.report.decisions import labelled_scores
    from immucast.report.numbers import number
    from immucast.workflows.explain import ExplanationFiles
    from immucast.workflows.predict import predict

    def interval(value: float, low: float, high: float) -> str:
        return f"{number(low)} to {number(high)}" if low <= high and not isnan(value) else ""

    result = predict(
        model,
        features,
        out,
        outcome=outcome or (),
        signature=signature,
        horizon=horizon,
        explain=explain,
        recalibrate=recalibrate,
        adjust_batch=adjust_batch,
        feature_map=feature_map,
        id_map=id_map,
        missing=missing or (),
        real=real or (),
        average_repeats=average_repeats,
    )
    print_notes(result.notes)
    if result.recalibration:
        print_recalibration(result.recalibration, out)
    elif result.scores:
        heading = "Training error" if result.training_error else "Scores"
        typer.echo(f"{heading} on {counted(len(result.predicted), 'sample')}:")
        print_table(
            ("Metric", "Value", "95% CI"),
            [
                (label, number(one.value), interval(one.value, one.low, one.high))
                for label, one in labelled_scores(result.scores).items()
            ],
        )
    typer.echo(f"Wrote {counted(len(result.table), 'prediction')} to {out}.")
    if explain is not None:
        files = ExplanationFiles.named(explain)
        typer.echo(f"Wrote the contributions to {files.table}. Open {files.page} for the charts.")


def print_recalibration(found: "Recalibration", out: Path) -> None:
    from immucast.evaluate.metrics import LABELS
    from immucast.report.decisions import recalibration_line
    from immucast.report.numbers import with_interval
    from immucast.workflows.recalibrate import model_folder

    typer.echo(recalibration_line(found))
    print_table(
        ("Metric", "Before (95% CI)", "After, cross-validated"),
        [
            (LABELS[name], with_interval(found.before[name], ""), with_interval(after, ""))
            for name, after in found.after.items()
        ],
    )
    typer.echo(f"Wrote the new model to {model_folder(out)}.")
