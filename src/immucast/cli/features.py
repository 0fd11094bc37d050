"""`immucast features`"""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from immucast.cli.terminal import new_app, print_notes, progress_bar
from immucast.errors import counted

app = new_app()


def file_option(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=help)


def column_option(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=help)


@app.command()
def features(
    data: Annotated[
        list[Path],
        typer.Argument(
            help="An export, a long table, a table of cells, FCS or LMD files, or a folder."
        ),
    ],
    out: Annotated[Path, file_option("The table to write: .csv, .tsv, .parquet or .xlsx.")],
    samples: Annotated[Path | None, file_option("Sample sheet, with a row per file.")] = None,
    sample: Annotated[
        list[str] | None, column_option("Identifies a sample; repeat it, as for donor and visit.")
    ] = None,
    stimulation: Annotated[str | None, column_option("Holds the stimulation.")] = None,
    unstimulated: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The stimulation to subtract.")
    ] = None,
    population: Annotated[str | None, column_option("Holds the cell type.")] = None,
    marker: Annotated[str | None, column_option("In a long table, what was measured.")] = None,
    value: Annotated[str | None, column_option("In a long table, the number.")] = None,
    cofactor: Annotated[
        float | None,
        typer.Option(help="Of the arcsinh; 0 for no transform.  [default: by instrument]"),
    ] = None,
    min_cells: Annotated[int, typer.Option(help="Fewer cells than this give a gap.")] = 20,
    frequency_of: Annotated[
        str | None,
        typer.Option(
            metavar="POPULATION",
            help="The denominator of all frequencies, or `parent` for an export's own percentages.",
        ),
    ] = None,
    average: Annotated[bool, typer.Option("--average", help="Average replicates.")] = False,
    panel: Annotated[Path | None, file_option("Each channel's marker and class.")] = None,
    override_labels: Annotated[
        bool, typer.Option("--override-labels", help="Trust the panel against the files' labels.")
    ] = False,
    gates: Annotated[Path | None, file_option("FlowJo workspace (.wsp) or Gating-ML.")] = None,
    accept_counts: Annotated[
        bool, typer.Option("--accept-counts", help="Go on where counts differ from FlowJo's.")
    ] = False,
    compensate: Annotated[bool, typer.Option(help="Apply the spillover matrix.")] = True,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Find and name the cell types by clustering.")
    ] = False,
    cell_types: Annotated[
        Path | None, file_option("Cluster, and name by this marker table, not the built-in one.")
    ] = None,
    clustering: Annotated[Path | None, file_option("Apply a saved .clusters.json.")] = None,
    within: Annotated[
        str | None, typer.Option(metavar="GATE", help="Cluster only the cells of this gate.")
    ] = None,
) -> None:
    """Build the cell type × stimulation × marker table.

    Columns with usual names (sample, donor, visit, stimulation, population, marker, value) are
    found without being named.
    """
    options: dict[str, Any] = locals() | {"data": tuple(data), "sample": tuple(sample or ())}
    from immucast.cytometry.inputs import FeatureInputs
    from immucast.workflows.features import save_features

    inputs = FeatureInputs(**{field.name: options[field.name] for field in fields(FeatureInputs)})
    with progress_bar() as progress:
        result, written = save_features(inputs, out, progress)
    print_notes(result.notes)
    n_samples, n_features = result.table.shape
    gaps = int(result.table.isna().to_numpy().sum())
    typer.echo(
        f"{counted(n_samples, 'sample')} × {counted(n_features, 'feature')}, "
        f"with {counted(gaps, 'gap')}. Wrote {', '.join(map(str, written))}"
    )
