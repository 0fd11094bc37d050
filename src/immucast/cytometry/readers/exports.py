"""Statistics exports of gating software, wide or long, and any other long table."""

from pathlib import Path

import numpy as np
import pandas as pd

from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.channels import marker_names, suitable_cofactor
from immucast.cytometry.readers.columns import (
    group_into_tubes,
    measurements,
    one_spelling,
    plain,
    require_filled,
    role_column,
    usual_column,
)
from immucast.cytometry.readers.headers import StatisticHeader, parse_header, statistic_name
from immucast.cytometry.readers.statistics import COLUMNS, INTENSITIES, Statistics, name_populations
from immucast.errors import DataError, a_few
from immucast.io.footers import SUMMARY
from immucast.io.tables import find_column, to_numbers
from immucast.notes import Note, setting


def statistic_headers(table: pd.DataFrame) -> dict[str, StatisticHeader]:
    """Return the columns that hold a population's statistic; none unless the export is wide."""
    parsed = {column: parse_header(column) for column in table.columns}
    headers = {column: header for column, header in parsed.items() if header}
    return headers if any(len(header.path) > 1 for header in headers.values()) else {}


def read_wide_export(
    table: pd.DataFrame, headers: dict[str, StatisticHeader], path: Path
) -> Statistics:
    others = [column for column in table.columns if column not in headers]
    if not others:
        raise DataError(f"{path}: no column names the files. Export the table with sample names.")
    id_column = usual_column(table, "file") or others[0]
    table = table[~table[id_column].str.fullmatch(SUMMARY.pattern)]
    require_filled(table, id_column, path)
    ids = table[id_column]
    if len(repeated := ids[ids.duplicated()]):
        lines = ids.index[ids == repeated.iloc[0]]
        raise DataError(
            f"{path}: {repeated.iloc[0]!r} is on lines {a_few(lines)}. "
            "Give each tube a name of its own, or delete the extra row."
        )
    names, parents = name_populations(header.path for header in headers.values())
    markers = name_markers([(header.label, header.channel) for header in headers.values()])
    described = [
        (names[h.path], markers[h.label, h.channel], h.statistic) for h in headers.values()
    ]
    values = pd.DataFrame(np.repeat(np.array(described, object), len(ids), 0), columns=COLUMNS[1:4])
    values["tube"] = np.tile(ids.to_numpy(), len(headers))
    values["value"] = np.concatenate([to_numbers(table, column, path) for column in headers])
    gates = tuple(f"{header.path[-1]}," for header in headers.values())
    unused = [c for c in others if "|" in c or c.rpartition("/")[2].startswith(gates)]
    return Statistics(
        values,
        table[[column for column in others if column not in unused]].set_axis(ids.to_numpy()),
        parents,
        suitable_cofactor(name for pair in markers for name in pair),
        tuple(left_out(unused)),
    )


def value_columns(table: pd.DataFrame, inputs: FeatureInputs) -> dict[str, str]:
    """Return a long table's columns of numbers with their statistics; none unless it is long."""
    if column := role_column(table, "value", inputs):
        return {column: statistic_name(column) or "value"}
    if not role_column(table, "marker", inputs) and not usual_column(table, "population"):
        return {}
    named = {column: statistic_name(column) for column in table.columns}
    return {column: statistic for column, statistic in named.items() if statistic}


def read_long_table(
    table: pd.DataFrame, numbers: dict[str, str], inputs: FeatureInputs
) -> Statistics:
    """Read a row per tube, population and marker, and perhaps per statistic."""
    path = inputs.source
    population = role_column(table, "population", inputs)
    marker = role_column(table, "marker", inputs)
    channel = find_column(table, "channel")
    statistic = find_column(table, "statistic")
    if not marker and not population:
        raise DataError(
            f"{path}: no column says what was measured. Name it with {setting('marker')} or "
            f"{setting('population')}; the columns are {a_few(table.columns, 12)}."
        )
    require_filled(table, population or str(marker), path)
    used = {population, marker, channel, statistic, *numbers}
    tube, tubes = group_into_tubes(table, [c for c in table if c not in used], inputs)

    def texts(column: str | None) -> pd.Series:
        return one_spelling(table[column]) if column else pd.Series("", index=table.index)

    pairs = list(zip(texts(marker).tolist(), texts(channel).tolist(), strict=True))
    markers = name_markers(pairs)
    rows = pd.DataFrame({"tube": tube, "population": texts(population), "line": table.index})
    rows["marker"] = [markers[pair] for pair in pairs]
    known = {text: statistic_name(text) for text in texts(statistic).unique()}
    notes = left_out([text for text, name in known.items() if text and not name])
    parts = []
    for kind, value in zip(
        numbers.values(), measurements(table, numbers, inputs, notes), strict=True
    ):
        part = rows.assign(value=value, statistic=kind)
        if kind == "value" and statistic:
            part = part.assign(statistic=texts(statistic).map(known)).dropna(subset="statistic")
        # A population's count is repeated beside each of its markers.
        whole = ~part["statistic"].isin(INTENSITIES)
        parts += [part[~whole], part[whole].assign(marker="").drop_duplicates(COLUMNS)]
    parents = {}
    if (parent := find_column(table, "parentpopulation", "parent")) and population:
        pairs_of_gates = rows[["population"]].assign(parent=texts(parent)).drop_duplicates()
        parents = dict(pairs_of_gates.to_numpy())
    cofactor = suitable_cofactor(name for pair in markers for name in pair) if population else None
    spare = [c for c in table if c not in used | {parent, *tubes} and plain(c) != "population"]
    if spare:
        notes.append(Note("columns", f"These columns were not used: {a_few(spare)}."))
    return Statistics(pd.concat(parts, ignore_index=True), tubes, parents, cofactor, tuple(notes))


def name_markers(pairs: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    unique = list(dict.fromkeys(pairs))
    names = marker_names([label for label, _ in unique], [channel for _, channel in unique])
    return dict(zip(unique, names, strict=True))


def left_out(statistics: list[str]) -> list[Note]:
    text = f"Left out as no count, frequency, median or mean: {a_few(statistics)}."
    return [Note("columns", text)] if statistics else []
