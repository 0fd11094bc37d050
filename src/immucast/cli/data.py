"""`immucast data`: fetch, load, list and export a longitudinal study."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from immucast.cli.challenge import KeepDoubtfulOption, StoreOption, TestOption
from immucast.cli.spelling import as_command
from immucast.cli.terminal import new_app, print_notes, print_table, progress_bar
from immucast.errors import DataError, a_few, counted

app = new_app("Fetch, load, list and export a longitudinal multi-omics study.")

Cohorts = Annotated[
    list[str] | None, typer.Option("--cohort", help="Only this cohort. May be repeated.")
]
Dataset = Literal["cmipb", "ltp"]
Listing = Literal["cohort", "subject", "source"]
Format = Literal["tsv", "parquet", "mudata"]


@app.command()
def fetch(
    dataset: Annotated[Dataset, typer.Argument(case_sensitive=False)],
    out: Annotated[
        Path | None, typer.Option(help="Folder to write. [default: DATASET-files]")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            help="For cmipb the root of another site, such as an immucast server; for ltp the file."
        ),
    ] = None,
    api: Annotated[bool, typer.Option("--api", help="Page through the API.")] = False,
    release: Annotated[
        str | None,
        typer.Option(help="The challenge whose files to get (1, 2, 3), or an API version (v5_1)."),
    ] = None,
) -> None:
    """Download CMI-PB's tables, or the iEN paper's pregnancy cohort. Run it again to resume."""
    from immucast.workflows.fetch import fetch_cmipb, fetch_ltp

    out = out or Path(f"{dataset}-files")
    if dataset == "ltp" and (api or release):
        raise DataError("ltp is one file. Leave out --api and --release.")
    with progress_bar() as progress:
        if dataset == "ltp":
            fetched = fetch_ltp(out, url, progress)
        else:
            fetched = fetch_cmipb(out, url, api, release, progress)
    print_notes(fetched.notes)
    typer.echo(f"Wrote {counted(len(fetched.files), 'file')} to {out}. Next:")
    if dataset == "ltp":
        words = ["fit", out / "features.csv", "--outcome", out / "outcome.csv", "--target"]
        words += ["gestational_age", "--subject", "subject", "--priors", out / "priors.csv"]
        typer.echo(f"  {as_command(*words)} --out ltp-fit")
    else:
        typer.echo(f"  {as_command('data', 'load', out)} --store cmipb")


@app.command()
def load(
    folder: Annotated[Path, typer.Argument(help="Holds files named <cohort>_<table>.tsv.")],
    store: Annotated[Path, typer.Option(help="The store's folder; it is made if need be.")],
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Accept visits that look shifted, and files that drop specimens."
        ),
    ] = False,
    missing: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]CODE", help="A number that marks a gap, as -999. Repeatable."),
    ] = None,
    real: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]CODE", help="A number like that which was measured."),
    ] = None,
) -> None:
    """Check a folder's bulk files and add them to a store: all of them, or none."""
    # Arrow reads this on import. Its own allocator has the kernel clear pages again and again.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from immucast.store.load import load as load_store

    with progress_bar() as progress:
        loaded = load_store(folder, store, force, progress, missing=missing or (), real=real or ())
    print_notes(loaded.notes)
    if not loaded.parts:
        typer.echo(f"Nothing changed: {store} already holds these files.")
        return
    rows = counted(sum(part.rows for part in loaded.parts), "row")
    files = counted(len({part.source.file for part in loaded.parts}), "file")
    others = f"; {loaded.unchanged} more were unchanged" if loaded.unchanged else ""
    typer.echo(f"Loaded {rows} from {files} into {store}{others}.")


@app.command("list")
def list_(
    store: StoreOption,
    by: Annotated[
        Listing,
        typer.Option(
            case_sensitive=False,
            help="Count subjects by cohort, give each subject's days, or each table's file.",
        ),
    ] = "cohort",
    cohorts: Cohorts = None,
    out: Annotated[Path | None, typer.Option(help="Write the table to this file.")] = None,
) -> None:
    """Show which subjects have which assay on which planned day."""
    from immucast.io.atomic import refuse_overwriting
    from immucast.io.output import write_table
    from immucast.store.manifest import store_files
    from immucast.workflows.listing import list_store

    table = list_store(store, by, cohorts or ())
    if out:
        refuse_overwriting(out, store_files(store))
        write_table(table, out)
        typer.echo(f"Wrote {out}.")
        return
    if by == "cohort":
        days = table.iloc[:, 2:]
        subjects = [
            ", ".join(f"{day.removeprefix('day ')}: {n}" for day, n in row.items() if n)
            for _, row in days.iterrows()
        ]
        table = table.iloc[:, :2].assign(**{"day: subjects": subjects})
    elif by == "source":
        table = table.assign(sha256=table["sha256"].str[:8])
    print_table(list(table.columns), table.itertuples(index=False))


@app.command()
def export(
    store: StoreOption,
    out: Annotated[Path | None, typer.Option(help="Folder to write.")] = None,
    to: Annotated[
        str | None, typer.Option(help="Write all tables to postgresql://user@host/database.")
    ] = None,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = "tsv",
    raw: Annotated[bool, typer.Option("--raw", help="Write long tables, not matrices.")] = False,
    cohorts: Cohorts = None,
    assays: Annotated[
        list[str] | None, typer.Option("--assay", help="Only this assay. May be repeated.")
    ] = None,
    days: Annotated[
        list[int] | None,
        typer.Option("--day", help="The matrices' planned day. May be repeated. [default: 0]"),
    ] = None,
    outcomes: Annotated[
        list[str] | None,
        typer.Option("--outcome", help="Add an outcome: antibodies:IgG_PT:14, genes:CCL3:3:fc."),
    ] = None,
    challenge: Annotated[
        str | None,
        typer.Option(help="Withhold its test cohort's responses, and add its tasks as outcomes."),
    ] = None,
    test: TestOption = None,
    harmonise: Annotated[
        bool, typer.Option(help="Filter features, keep the shared ones and match cohorts' scales.")
    ] = True,
    keep_doubtful: KeepDoubtfulOption = False,
) -> None:
    """Write subject × feature matrices for `immucast fit`, raw tables, or a database."""
    from immucast.workflows import data

    if (out is None) == (to is None):
        raise DataError("Give either --out FOLDER or --to postgresql://user@host/database.")
    if ((to or raw) and (any(days or ()) or outcomes)) or (to and (cohorts or assays)):
        raise DataError(
            "--day and --outcome are for matrices, and --to writes all cohorts and assays. "
            "Leave out what does not apply."
        )
    if out is None:
        with progress_bar() as progress:
            done = data.export_database(store, str(to), challenge, test, progress)
    elif raw:
        done = data.export_raw(store, out, format, cohorts or (), assays or (), challenge, test)
    else:
        done = data.export_matrices(
            store,
            out,
            format,
            cohorts or (),
            assays or (),
            challenge,
            test,
            days or 0,
            outcomes or (),
            harmonise,
            keep_doubtful,
        )
    print_notes(done.notes)
    typer.echo(f"Wrote {a_few(done.names, 10)} to {out or 'the database'}.")
