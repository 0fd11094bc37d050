"""The options that define a study, declared once for fit, compare and robustness."""

from typing import Annotated, Any

import typer

from immucast.cli.shared_options import option, with_options


def declaration(
    features: Annotated[
        list[str],
        typer.Argument(
            metavar="FEATURES...",
            help="Tables of samples × features, one per block: CSV, TSV, Excel (book.xlsx#Sheet), "
            "Parquet, R data, AnnData or MuData.",
        ),
    ],
    outcome: Annotated[
        list[str],
        option(
            "--outcome",
            "FILE",
            "Table with a row per sample; may be a feature file. Repeat to join several by id.",
        ),
    ],
    target: Annotated[str, option("--target", "COLUMN", "The outcome to predict.")],
    subject: Annotated[
        str | None,
        option("--subject", "COLUMN", "Subject ids; folds keep a subject whole. Found if evident."),
    ] = None,
    priors: Annotated[
        list[str] | None,
        option(
            "--priors",
            "FILE",
            "Experts' table or workbook, 'suggest', a GMT file, 'literature', or an earlier "
            "study's folder or results. Repeatable.",
        ),
    ] = None,
    covariates: Annotated[
        list[str] | None,
        option("--covariate", "COLUMN", "Enters the model unpenalised, as age might. Repeatable."),
    ] = None,
    family: Annotated[
        str,
        option(
            "--family", "NAME", "auto (default), gaussian, binomial, multinomial, poisson, cox."
        ),
    ] = "auto",
    positive: Annotated[
        str | None,
        option("--positive", "LABEL", "The class to predict, or the value that marks an event."),
    ] = None,
    event: Annotated[
        str | None,
        option("--event", "COLUMN", "1 for an event, 0 if censored; the target is then a time."),
    ] = None,
    fold_column: Annotated[
        str | None, option("--fold-column", "COLUMN", "Use these folds, not random ones.")
    ] = None,
    independent_samples: Annotated[
        bool,
        typer.Option("--independent-samples", help="Take every sample for a different subject."),
    ] = False,
    only: Annotated[
        list[str] | None, option("--only", "COLUMN=VALUE", "Use just these rows. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, option("--exclude", "COLUMN=VALUE", "Leave these rows out. Repeatable.")
    ] = None,
    id_column: Annotated[
        str | None, option("--id", "COLUMN", "The column of sample ids, if it is not evident.")
    ] = None,
    id_map: Annotated[
        str | None,
        option("--id-map", "FILE", "Column 'sample', and a column of ids per block that differs."),
    ] = None,
    average_repeats: Annotated[
        bool, typer.Option("--average-repeats", help="Average a sample's repeated measurements.")
    ] = False,
    transforms: Annotated[
        list[str] | None,
        option(
            "--transform",
            "[BLOCK=]NAME",
            "auto (default), none, log, log1p, asinh or asinh/COFACTOR. Repeatable.",
        ),
    ] = None,
    baseline: Annotated[
        list[str] | None,
        option(
            "--baseline",
            "COLUMN=VALUE|BLOCK",
            "Model the change from each subject's baseline: a visit's rows, or a feature file.",
        ),
    ] = None,
    within_subject: Annotated[
        bool, typer.Option("--within-subject", help="Subtract each subject's mean from features.")
    ] = False,
    batch: Annotated[
        str | None, option("--batch", "COLUMN", "Remove differences between batches with ComBat.")
    ] = None,
    reference_batch: Annotated[
        str | None, option("--reference-batch", "LABEL", "Adjust the other batches to this one.")
    ] = None,
) -> None:
    """Only the signature counts; its names are the fields of `StudyInputs`."""


def _study_inputs(**options: Any) -> object:
    from immucast.prepare.from_files import StudyInputs

    return StudyInputs(**options)


with_study_inputs = with_options(declaration, "inputs", _study_inputs)
