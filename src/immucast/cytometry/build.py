"""The steps from any source to the feature table."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from immucast.cytometry.clustering import Clustering
from immucast.cytometry.design import find_design, shared_subjects
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.populations import summarise_tubes
from immucast.cytometry.readers import exports
from immucast.cytometry.readers.cell_table import read_cell_table
from immucast.cytometry.readers.channels import (
    LARGEST_TRANSFORMED,
    MASS_COFACTOR,
    transformed_already,
)
from immucast.cytometry.readers.columns import role_column
from immucast.cytometry.readers.fcs_tubes import find_fcs_files, is_fcs, read_fcs_tubes
from immucast.cytometry.readers.immunoassays import read_immunoassay
from immucast.cytometry.readers.statistics import INTENSITIES, Statistics
from immucast.cytometry.readers.tubes import Tubes
from immucast.cytometry.table import feature_table
from immucast.errors import DataError, a_few
from immucast.io.formats import format_of
from immucast.io.sources import Source
from immucast.io.tables import read_table
from immucast.notes import Note, setting
from immucast.progress import Progress, silent


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    """`table` is samples × features. `subjects` is given where samples share them."""

    table: pd.DataFrame
    notes: tuple[Note, ...]
    clustering: Clustering | None
    subjects: pd.Series | None


def build_features(inputs: FeatureInputs, progress: Progress = silent) -> Features:
    notes: list[Note] = []
    data: Statistics | Tubes
    if all(path.is_dir() or is_fcs(path) for path in inputs.data):
        files = find_fcs_files(inputs.data)
        design = find_design(pd.DataFrame(index=list(files)), inputs, notes, of_files=True)
        data = read_fcs_tubes({name: files[name] for name in design.index}, design, inputs)
    else:
        data = read_any_layout(inputs)
        design = find_design(data.described, inputs, notes)
    notes += data.notes
    clustering = None
    if isinstance(data, Tubes):
        data, clustering = summarise_tubes(data, design, inputs, notes, progress)
    table = feature_table(data, design, inputs, notes)
    return Features(table, tuple(notes), clustering, shared_subjects(design))


def read_any_layout(inputs: FeatureInputs) -> Statistics | Tubes:
    """Tell a table's layout from its columns, and read it accordingly."""
    path = inputs.source
    if len(inputs.data) > 1 or inputs.gates:
        raise DataError(
            "Give one table, or FCS files with their gates. Run the command once for each table: "
            "`immucast fit` takes the results as blocks."
        )
    if (known := format_of(Source.of(path))) and known.key == "text":
        raise DataError(
            f"{path} is a table of samples already ({known.name}). Give it to `immucast fit`."
        )
    table = read_table(path)
    if assayed := read_immunoassay(table, inputs):
        statistics = assayed
    elif not inputs.value and (headers := exports.statistic_headers(table)):
        statistics = exports.read_wide_export(table, headers, path)
    elif numbers := exports.value_columns(table, inputs):
        statistics = exports.read_long_table(table, numbers, inputs)
    elif role_column(table, "population", inputs) or inputs.uses_clusters:
        return read_cell_table(table, inputs)
    else:
        raise DataError(
            f"{path}: this is no FlowJo, CellEngine, OMIQ, Olink or MSD export. For a long table, "
            f"name its columns with {setting('marker')} and {setting('value')}; for a row per "
            f"cell, give {setting('population')} or {setting('cluster')}. A table with a row per "
            f"sample goes straight to `immucast fit`. The columns are {a_few(table.columns, 12)}."
        )
    if inputs.uses_clusters or inputs.panel:
        raise DataError(
            f"{path} holds statistics, not single cells. Drop {setting('cluster')} and "
            f"{setting('panel')}."
        )
    if statistics.values.empty:
        raise DataError(f"{path} holds no measurement of a study sample. Export it again.")
    notes = [] if assayed else list(table.attrs["notes"])  # Wide Olink repeats its header's names.
    statistics = replace(statistics, notes=(*notes, *statistics.notes))
    return with_true_scale(statistics, path) if inputs.cofactor is None else statistics


def with_true_scale(statistics: Statistics, source: Path) -> Statistics:
    """Keep an export that is transformed already from being transformed again."""
    rows = statistics.values
    largest = rows.loc[rows["statistic"].isin(INTENSITIES), "value"].abs().max()
    if not (statistics.cofactor and largest <= LARGEST_TRANSFORMED):
        return statistics
    if statistics.cofactor == MASS_COFACTOR:
        raise DataError(
            f"{source}: no intensity exceeds {largest:.3g}, which fits transformed values as well "
            f"as dim markers in mass cytometry. Pass {setting('cofactor', 0)} if the export is "
            f"transformed already, or {setting('cofactor', 5)} if it is raw."
        )
    notes = (*statistics.notes, transformed_already(largest, None))
    return replace(statistics, cofactor=0.0, notes=notes)
