"""A table with a row per cell and a column per marker."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.channels import (
    LARGEST_TRANSFORMED,
    suitable_cofactor,
    transformed_already,
)
from immucast.cytometry.readers.columns import (
    PROBE_ROWS,
    group_into_tubes,
    one_spelling,
    role_column,
)
from immucast.cytometry.readers.panel import choose_markers, read_panel
from immucast.cytometry.readers.statistics import ALL_CELLS
from immucast.cytometry.readers.tubes import Cells, Tube, Tubes, left_out_channels
from immucast.errors import DataError
from immucast.io.tables import to_numbers, try_numbers
from immucast.notes import setting


def read_cell_table(table: pd.DataFrame, inputs: FeatureInputs) -> Tubes:
    path, panel = inputs.source, read_panel(inputs.panel)
    population = role_column(table, "population", inputs)
    candidates = [column for column in table.columns if column != population]
    tube_of, described = group_into_tubes(table, candidates, inputs)
    probe = table.iloc[:: 1 + len(table) // PROBE_ROWS]
    numeric = [c for c in candidates if c not in described and is_mostly_numbers(probe, c)]
    keys = [tube_of, table[population]] if population else [tube_of]
    if not numeric or table.groupby(keys).size().max() == 1:
        raise DataError(
            f"{path}: this is no table of single cells, which has many rows for each sample and "
            "a column of numbers for each marker. Give summaries as a long table, with "
            f"{setting('marker')} and {setting('value')}."
        )
    markers, reasons = choose_markers(numeric, numeric, panel, path)
    with ThreadPoolExecutor(2) as pool:
        parsed = pool.map(lambda marker: to_numbers(table, numeric[marker.position], path), markers)
        values = {marker.name: row for marker, row in zip(markers, parsed, strict=True)}
    whole = [name for name, row in values.items() if not (row > np.floor(row)).any()]
    if panel is None and 2 * len(whole) < len(values):
        reasons |= dict.fromkeys(
            whole, f"whole numbers among measurements (a {setting('panel')} keeps them)"
        )
        markers = [marker for marker in markers if marker.name not in whole]
        values = {marker.name: values[marker.name] for marker in markers}
    codes, labels = np.zeros(len(table)), []
    if population:
        codes, labels = pd.factorize(one_spelling(table[population]).replace("", np.nan))
        if not len(labels):
            raise DataError(
                f"{path}: column {population!r} is empty. Name one with {setting('population')}."
            )

    def load(rows: Ints) -> Cells:
        label_of = codes[rows]
        members = {label: np.flatnonzero(label_of == code) for code, label in enumerate(labels)}
        own: dict[str, Floats] = {name: row[rows] for name, row in values.items()}
        return Cells(own, {ALL_CELLS: None, **members}, len(rows))

    tubes = [
        Tube(name, markers, 8 * len(rows) * len(markers), partial(load, rows))
        for name, rows in sorted(tube_of.groupby(tube_of).indices.items())
    ]
    largest = max(np.fmax.reduce(row) for row in values.values())
    cofactor = 0.0 if largest <= LARGEST_TRANSFORMED else suitable_cofactor(numeric)
    notes = [*table.attrs["notes"], *left_out_channels(reasons)]
    if cofactor == 0:
        notes.append(transformed_already(largest, inputs.cofactor))
    return Tubes(tubes, described, dict.fromkeys(labels, ALL_CELLS), cofactor, notes)


def is_mostly_numbers(table: pd.DataFrame, column: str) -> bool:
    """A marker with a typo in it must be refused later, not taken for a column of text."""
    values, bad = try_numbers(table, column)
    return bool(np.isfinite(values).sum() > bad.sum())
