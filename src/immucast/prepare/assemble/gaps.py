"""Turn the codes that the user declares missing into gaps, and refuse those left undeclared."""

from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Tables
from immucast.io.codes import Codes, as_number
from immucast.io.matrix import Matrix
from immucast.io.tables import find_column, try_numbers
from immucast.notes import Note, setting
from immucast.prepare.assemble.schema import Schema
from immucast.study import Profiles


def with_declared_gaps(tables: Tables, schema: Schema) -> Tables:
    """Blank the codes in features, in the outcome and in covariates; ids and visits keep theirs."""
    if not schema.blocks:
        _check_scopes(tables, schema.codes)
    if not schema.missing:
        return tables
    twins = {sheet.source for sheet in tables.sheets}

    def blanked(table: Matrix, block: str = "") -> Matrix:
        gaps = schema.codes.gaps(table.values, table.features, block)
        counts = dict(zip(table.features.tolist(), gaps.sum(axis=0).tolist(), strict=True))
        labels = table.labels.copy()
        for column in filter(None, (find_column(labels.columns, n) for n in schema.modelled)):
            coded = coded_cells(labels, column, schema.codes)
            labels[column] = labels[column].mask(coded)
            counts[column] = 0 if block and table.source in twins else int(coded.sum())
        tables.notes.extend(gap_notes(counts, table.source))
        return replace(table, values=np.where(gaps, np.nan, table.values), labels=labels)

    blocks = {name: blanked(table, name) for name, table in tables.blocks.items()}
    return replace(tables, blocks=blocks, sheets=list(map(blanked, tables.sheets)))


def coded_cells(table: pd.DataFrame, column: str, codes: Codes) -> np.ndarray:
    """Say which cells of an outcome or a covariate are declared missing, as numbers or as words."""
    if not codes.missing:
        return np.zeros(len(table), dtype=bool)
    # 0 is a class or a count in these, unless the declaration names the column.
    codes = replace(codes, missing=tuple(one for one in codes.missing if as_number(one) != 0))
    worded = table[column].astype(str).str.strip().str.casefold().isin(codes.words(column))
    return codes.gaps(try_numbers(table, column)[0][:, None], [column])[:, 0] | worded.to_numpy()


def gap_notes(counts: dict[str, int], place: object) -> list[Note]:
    columns = [column for column, count in counts.items() if count]
    text = (
        f"{place}: {setting('missing')} makes a gap of {counted(sum(counts.values()), 'value')}, "
        f"in {a_few(columns)}."
    )
    return [Note("missing-codes", text)] if columns else []


def refuse_coded_cells(table: pd.DataFrame, column: str, codes: Codes, place: object) -> None:
    codes.refuse_others(try_numbers(table, column)[0][:, None], [column], place)


def refuse_coded_features(profiles: Profiles, schema: Schema, places: dict[str, str]) -> None:
    """`places` gives the files of each block that is to be checked."""
    for block, place in places.items():
        own = profiles.blocks == block
        names = [name.removeprefix(f"{block}:") for name in profiles.features[own].tolist()]
        for values in (profiles.values, profiles.baseline):
            if values is not None:
                schema.codes.refuse_others(values if own.all() else values[:, own], names, place)


def _check_scopes(tables: Tables, codes: Codes) -> None:
    every = (*tables.blocks.values(), *tables.sheets)
    for keyword, declarations in (("missing", codes.missing), ("real", codes.real)):
        for declaration in declarations:
            scope = declaration.rpartition("=")[0]
            named = (tables.blocks, *(table.columns for table in every))
            if scope and not any(find_column(names, scope, declaration) for names in named):
                raise DataError(
                    f"{setting(keyword, declaration)}: no column or block is named {scope!r}. "
                    f"The blocks are {a_few(tables.blocks, 12)}."
                )
