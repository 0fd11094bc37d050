"""`immucast priors`: templates, suggestions, merging and checking."""

from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.terminal import new_app, print_notes, print_table
from immucast.errors import counted

app = new_app("Collect, suggest, merge and check priors.")

SHOWN = 15
Features = Annotated[list[Path], typer.Argument(help="The study's feature tables.")]


@app.command()
def template(
    features: Features,
    out: Annotated[Path, typer.Option(help="A workbook (.xlsx) or a table (.csv).")],
) -> None:
    """Write a workbook for an expert to fill in, with a sheet per stimulation."""
    from immucast.workflows.priors import write_template

    result = write_template(features, out)
    print_table(list(result.table), result.table.to_numpy())
    typer.echo(f"Wrote {out}. Give each expert a copy.")


@app.command()
def suggest(
    features: Features,
    out: Annotated[Path, typer.Option(help="A table (.csv), or a workbook to correct (.xlsx).")],
    knowledge: Annotated[
        list[Path] | None, typer.Option(help="A TOML file that extends the signalling table.")
    ] = None,
) -> None:
    """Suggest model-labelled priors from feature names and textbook signalling."""
    from immucast.workflows.priors import write_suggestions

    result = write_suggestions(features, out, knowledge or ())
    print_notes(result.notes)
    typer.echo(f"Wrote {counted(len(result.table), 'feature')}, each with a reason, to {out}.")


@app.command()
def merge(
    files: Annotated[list[Path], typer.Argument(help="The experts' workbooks or tables.")],
    out: Annotated[Path, typer.Option(help="The table of medians, SDs and counts.")],
    features: Annotated[
        list[Path] | None, typer.Option(help="A feature table whose names to use. Repeatable.")
    ] = None,
) -> None:
    """Take experts' scores to their median, and show where they disagree."""
    from immucast.workflows.priors import merge_priors

    result = merge_priors(files, out, features or ())
    print_notes(result.notes)
    disputed = result.table[result.table["disagree"]]
    typer.echo(f"The experts disagree on {counted(len(disputed), 'feature')}.")
    if len(disputed):
        most = disputed.nlargest(SHOWN, "sd").drop(columns=["disagree", "source"], errors="ignore")
        print_table(list(most), most.round(2).to_numpy())
    typer.echo(f"Wrote {counted(len(result.table), 'feature')} to {out}.")


@app.command()
def check(
    features: Features,
    priors: Annotated[
        list[str], typer.Option(help="Anything that fit --priors takes. Repeatable.")
    ],
    out: Annotated[Path | None, typer.Option(help="A table of every name's fate.")] = None,
) -> None:
    """Show which priors match which features, and which are doubtful or unmatched."""
    from immucast.workflows.priors import check_priors

    result = check_priors(features, priors, out)
    table = result.table
    counts = table.groupby(["source", "status"], sort=False).size()
    print_table(["source", "status", "count"], counts.reset_index().to_numpy())
    for status in ("doubtful", "unmatched", "respelt"):
        rows = table.loc[table["status"] == status, ["source", "name", "feature"]]
        if len(rows):
            shown = rows.head(3 if status == "respelt" else SHOWN)
            typer.echo(f"\n{status.capitalize()}, {len(shown)} of {len(rows):,}:")
            print_table(list(shown), shown.to_numpy())
    typer.echo()
    print_notes(result.notes)
    typer.echo(f"Wrote every name to {out}." if out else "Add --out FILE to list every name.")
