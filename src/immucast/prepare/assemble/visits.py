"""Make one sample of each subject, with a block of features for each of its visits."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.identifiers import names_subjects
from immucast.io.matrix import Matrix
from immucast.io.tables import find_column
from immucast.notes import setting
from immucast.prepare.assemble.labels import label_key, labels_of, values_of
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import is_baseline, selected_rows


def visits_as_blocks(files: Files, schema: Schema, column: str) -> tuple[Files, dict[str, str]]:
    """Return the files with a row per subject, and the ending that each new block's name has."""
    sheet, subjects = files.sheet, _subjects(files, schema)
    visits = values_of(sheet, column).map(lambda v: ending(column, v), na_action="ignore")
    rest = sheet.drop(columns=column)
    passes = pd.Series(selected_rows(rest, schema.only, schema.exclude), sheet.index)
    wanted = selected_rows(sheet[[column]], schema.only, schema.exclude) | is_baseline(
        files, schema
    )
    rows = (passes | ~passes.groupby(subjects).transform("any")) & wanted & visits.notna()

    if not rows.any():
        raise DataError(
            f"{files.place}: no row is left with a value in {column!r}. Check that column, "
            f"{setting('only')} and {setting('exclude')}."
        )

    blocks, endings, parts = {}, {}, {}
    for name, matrix in files.blocks.items():
        matrix = matrix.take(np.flatnonzero(rows.reindex(matrix.samples, fill_value=False)))
        own = pd.DataFrame({"subject": subjects, "visit": visits}).loc[matrix.samples]
        if own.duplicated().any():
            subject, visit = own[own.duplicated()].iloc[0]
            twice = own.index[(own["subject"] == subject) & (own["visit"] == visit)]
            raise DataError(
                f"{matrix.source}: subject {subject!r} has several samples at one {column!r} "
                f"({a_few(twice)}). Keep one, or choose among them with {setting('only')}."
            )
        if _is_per_subject(matrix, own["subject"]):
            own["visit"] = ""
        for visit in sorted(own["visit"].unique()):
            at = np.flatnonzero((own["visit"] == visit) & ~own.duplicated())
            names = own["subject"].to_numpy(str)[at]
            blocks[name + visit] = replace(matrix.take(at), samples=names)
            endings[name + visit] = visit
            if name in files.parts:
                parts[name + visit] = files.parts[name][own.index[at]].set_axis(names)
    merged = _per_subject(files, schema, rest[rows], subjects[rows], visits[rows], column)
    text = (
        f"Each {column!r} is a block ({a_few(blocks, 8)}), and each of "
        f"{counted(len(merged), 'subject')} is one sample."
    )
    files.note("visits-as-blocks", text)
    origins = dict.fromkeys(merged.columns, files.place) | files.origins
    return replace(
        files, blocks=blocks, sheet=merged, origins=origins, shared_ids=None, parts=parts
    ), endings


def ending(column: str, visit: str) -> str:
    """Return what a visit adds to a block's name: _day7, or _baseline."""
    visit = label_key(visit)
    return "_" + re.sub(r"[\s:=]+", "_", visit if visit[0].isalpha() else column.lower() + visit)


def _subjects(files: Files, schema: Schema) -> pd.Series:
    named = schema.subject and files.find(schema.subject)
    if not named and not files.ids.index.equals(pd.Index(files.ids)):
        return files.ids
    labels = [c for matrix in files.blocks.values() for c in matrix.labels.columns]
    evident = {files.find(c) for c in (*files.sheet.columns, *labels) if names_subjects(c)}
    if column := named or (len(evident) == 1 and evident.pop()):
        return labels_of(files.sheet, column).fillna(files.ids)
    if schema.blocks:  # A new cohort may have had just one visit.
        return files.ids
    raise DataError(
        f"{setting('visits_as_blocks')} needs to know whose visits they are. Name the column "
        f"with {setting('subject')}."
    )


def _is_per_subject(matrix: Matrix, subjects: pd.Series) -> bool:
    """Tell a table that has no visits, and so gave each of them the same row."""
    codes = pd.factorize(subjects)[0]
    first = np.unique(codes, return_index=True)[1][codes]
    return subjects.duplicated().any() and all(
        np.array_equal(matrix.values[row], matrix.values[other], equal_nan=True)
        for row, other in enumerate(first)
    )


def _per_subject(
    files: Files,
    schema: Schema,
    sheet: pd.DataFrame,
    subjects: pd.Series,
    visits: pd.Series,
    column: str,
) -> pd.DataFrame:
    """Keep what a subject's visits agree on. Any other column becomes one for each visit."""
    groups = sheet.groupby(subjects.rename(None))
    differs = groups.nunique() > 1
    for name in filter(None, (*schema.modelled, schema.batch)):
        if (found := find_column(sheet.columns, name)) and differs[found].any():
            raise DataError(
                f"{files.origins[found]}: {found!r} differs between the visits of "
                f"{a_few(differs.index[differs[found]], 3)}, and "
                f"{setting('visits_as_blocks', column)} makes one sample of them. Give it on one "
                "of each subject's rows only."
            )
    varying = [c for c in sheet.columns[differs.any()] if not find_column(schema.conditions, c)]
    by_visit = {
        name + visit: cells.groupby(subjects).first()
        for name in varying
        for visit, cells in sheet[name].groupby(visits)
    }
    merged = groups.first().drop(columns=varying).assign(**by_visit)
    merged.attrs = sheet.attrs
    return merged
