"""The sample sheet: a row per file, saying whose it is and how it was stimulated."""

import re
from pathlib import Path

import pandas as pd

from immucast.cytometry.readers.columns import tidy, usual_column
from immucast.errors import DataError, a_few, counted
from immucast.io.tables import read_table


def without_suffix(name: str) -> str:
    return re.sub(r"\.fcs$", "", name, flags=re.IGNORECASE)


def join_sheet(tubes: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Keep the tubes that the sheet lists, and add its columns to theirs."""
    sheet = read_table(path)
    depth = 1 + max(name.count("/") for name in tubes.index)

    def key(name: str) -> str:
        return "/".join(re.split(r"[/\\]", without_suffix(tidy(name)).casefold())[-depth:])

    wanted = tubes.index.map(key)
    keys = {column: sheet[column].dropna().map(key) for column in sheet.columns}
    column = max(keys, key=lambda column: wanted.isin(keys[column]).sum())
    if not wanted.isin(keys[column]).any():
        column = usual_column(sheet, "file") or sheet.columns[0]
        raise DataError(
            f"{path}: no column holds the names {a_few(tubes.index, 3)}; {column!r} has "
            f"{a_few(sheet[column].dropna(), 3)}. List each file by its name."
        )
    listed = sheet.loc[keys[column].index].drop_duplicates()
    found = keys[column][listed.index]
    if len(repeated := found[found.duplicated()]):
        lines = found.index[found == repeated.iloc[0]]
        raise DataError(
            f"{path}: {sheet.at[lines[0], column]!r} is on lines {a_few(lines)}, which differ. "
            "Keep one row for each file."
        )
    kept = wanted.isin(found)
    rows = listed.set_axis(found.to_numpy()).loc[wanted[kept]].set_axis(tubes.index[kept])
    notes = []
    if not kept.all():
        notes.append(
            f"Left out {counted(int((~kept).sum()), 'tube')} that {path.name} does not list: "
            f"{a_few(tubes.index[~kept])}."
        )
    if len(absent := listed.loc[~found.isin(wanted), column]):
        notes.append(
            f"{path.name} lists {counted(len(absent), 'tube')} with no data: {a_few(absent)}."
        )
    return rows.join(tubes.drop(columns=rows.columns, errors="ignore")), notes
