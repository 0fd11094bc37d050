"""The options that define a study, declared once for fit, compare and robustness."""

from functools import wraps
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from immucast.cli.shared_options import Command, option, with_options
from immucast.errors import DataError
from immucast.notes import setting

MissingCodes = Annotated[
    list[str] | None,
    option("--missing", "[COLUMN=]CODE", "A value that means missing, such as -999. Repeatable."),
]
RealCodes = Annotated[
    list[str] | None,
    option("--real", "[COLUMN=]VALUE", "A value like 99, or a feature, that was really measured."),
]


def declaration(
    features: Annotated[
        list[str],
        typer.Argument(
            metavar="FEATURES...",
            help="Tables of samples × features, one per block: CSV, TSV, Excel (book.xlsx#Sheet), "
            "Parquet, R data, AnnData or MuData. Or a store's folder.",
        ),
    ],
    *,
    outcome: Annotated[
        list[str] | None,
        option(
            "--outcome",
            "FILE",
            "Table of outcomes, unless one file holds everything. Repeat to join several by id.",
        ),
    ] = None,
    target: Annotated[
        str, option("--target", "COLUMN", "The outcome to predict; of a store, READOUT@DAY.")
    ],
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
            "study's folder or results. each=FILE.gmt#WORD makes a source of each gene set with "
            "that word in its name. Repeatable.",
        ),
    ] = None,
    covariates: Annotated[
        list[str] | None,
        option("--covariate", "COLUMN", "Enters the model unpenalised, as age might. Repeatable."),
    ] = None,
    family: Annotated[
        str,
        option(
            "--family",
            "NAME",
            "auto (default), gaussian, binomial, multinomial, ordinal, poisson, cox.",
        ),
    ] = "auto",
    levels: Annotated[
        str | None,
        option("--levels", "LIST", "An ordinal target's levels, lowest first: cold,warm,hot."),
    ] = None,
    target_transform: Annotated[
        str,
        option(
            "--target-transform",
            "NAME",
            "auto (default: log if positive and very skewed), none or log.",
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
    cohort: Annotated[
        str | None,
        option(
            "--cohort", "COLUMN", "Leave each cohort out in turn. Of a store: its own, or none."
        ),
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
            "auto (default), none, log, log1p, asinh, asinh/COFACTOR, counts or clr. Repeatable.",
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
    visits_as_blocks: Annotated[
        str | None,
        option("--visits-as-blocks", "COLUMN", "One sample per subject, with a block per visit."),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        option("--categorical", "COLUMN", "A covariate whose numbers are categories. Repeatable."),
    ] = None,
    missing: MissingCodes = None,
    real: RealCodes = None,
    independent_priors: Annotated[
        bool,
        typer.Option(
            "--independent-priors",
            help="Declare that the priors were made without these samples, and skip the check.",
        ),
    ] = False,
    assays: Annotated[
        list[str] | None,
        option("--assay", "NAME", "Of a store: use this assay, not all. Repeatable."),
    ] = None,
    days: Annotated[
        list[int] | None,
        option("--day", "N", "Of a store: use this planned day, not day 0. Repeatable."),
    ] = None,
    keep_doubtful: Annotated[
        bool,
        typer.Option(
            "--keep-doubtful", help="Of a store: keep an assay whose samples look mislabelled."
        ),
    ] = False,
    annotations: Annotated[
        str | None,
        option("--annotations", "FILE", "Table of the features' symbols, names and groups."),
    ] = None,
    gene_sets: Annotated[
        list[str] | None,
        option("--gene-sets", "FILE", "GMT file of gene sets to total and test. Repeatable."),
    ] = None,
    module_scores: Annotated[
        list[str] | None,
        option(
            "--module-scores", "BLOCK", "Model this block by its gene sets' scores. Repeatable."
        ),
    ] = None,
) -> None:
    """Only the signature counts; its names are the fields of `StudyInputs`."""


def _study_inputs(**options: Any) -> object:
    from immucast.prepare.from_files import StudyInputs

    return StudyInputs(**options)


def with_study_inputs(command: Command) -> Command:
    return with_options(declaration, "inputs", _study_inputs)(proposing_id_map(command))


def proposing_id_map(command: Command) -> Command:
    """Where visits are refused as shifted, write the id map that pairs them in their order."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        from immucast.io.joins import ShiftedVisitsError
        from immucast.io.output import write_table

        try:
            command(**arguments)
        except ShiftedVisitsError as error:
            folder = Path(arguments.get("out") or "").parent
            if error.proposal is None or not folder.is_dir():
                raise
            paths = (folder / f"proposed_id_map{f'_{n}' * (n > 1)}.csv" for n in count(1))
            path = next(path for path in paths if not path.exists())
            write_table(error.proposal, path)
            raise DataError(
                f"{error}\n{path} pairs the visits in their order. Check it, and if it is right, "
                f"add {setting('id_map', path)}."
            ) from error

    return run
