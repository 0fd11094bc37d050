"""A table with a row per cell and a column per marker."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.errors import DataError
from immucast.io.cytometry.channels import suitable_cofactor
from immucast.io.cytometry.columns import Columns, group_into_tubes
from immucast.io.cytometry.panel import Panel, choose_markers
from immucast.io.cytometry.statistics import ALL_CELLS
from immucast.io.cytometry.tubes import Cells, Tube, Tubes, left_out_channels
from immucast.io.tables import to_numbers, try_numbers

LARGEST_TRANSFORMED = 16.0  # The arcsinh of four million; raw cells reach hundreds.
PROBE_ROWS = 1_000


def read_cell_table(
    table: pd.DataFrame, population: str | None, columns: Columns, panel: Panel | None, path: Path
) -> tuple[Tubes, pd.DataFrame]:
    """Return the tubes, and what the table says about each. `population` holds the labels."""
    candidates = [column for column in table.columns if column != population]
    tube_of, described = group_into_tubes(table, columns, candidates, path)
    probe = table.iloc[:: 1 + len(table) // PROBE_ROWS]
    numeric = [
        column
        for column in candidates
        if column not in described and (~np.isnan(try_numbers(probe, column)[0])).any()
        if try_numbers(probe, column)[1].mean() < 0.5
    ]
    keys = [tube_of, table[population]] if population else [tube_of]
    if not numeric or table.groupby(keys).size().max() == 1:
        raise DataError(
            f"{path}: this is no table of single cells, which has many rows for each sample and "
            "a column of numbers for each marker. Give summaries as a long table, with --marker "
            "and --value."
        )
    markers, reasons = choose_markers(numeric, numeric, panel, path)
    values = {marker.name: to_numbers(table, numeric[marker.position], path) for marker in markers}
    whole = [name for name, row in values.items() if not (row % 1 > 0).any()]
    if panel is None and 2 * len(whole) < len(values):
        reasons |= dict.fromkeys(whole, "whole numbers among measurements (--panel keeps them)")
        markers = [marker for marker in markers if marker.name not in whole]
        values = {marker.name: values[marker.name] for marker in markers}
    codes, labels = pd.factorize(table[population]) if population else (np.zeros(len(table)), [])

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
    notes = left_out_channels(reasons)
    if cofactor == 0:
        notes.append(f"No value exceeds {largest:.3g}, so the cells look transformed already.")
    return Tubes(tubes, dict.fromkeys(labels, ALL_CELLS), cofactor, notes), described
