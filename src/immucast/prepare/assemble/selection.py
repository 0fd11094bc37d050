"""Choose rows by conditions such as day=7, and say which samples are left out and why."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from immucast.arrays import Bools
from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.matrix import Matrix
from immucast.io.metadata import names_design
from immucast.io.numbers import MISSING
from immucast.io.tables import find_column
from immucast.notes import Note, setting
from immucast.prepare.assemble.labels import labels_of, same_value
from immucast.prepare.assemble.schema import Schema, split_condition


def check_conditions(tables: Sequence[Matrix], schema: Schema) -> None:
    """Refuse a value that no row has. It is probably mistyped."""
    for keyword, condition in schema.all_conditions:
        name, value = split_condition(condition, keyword)
        held = {
            str(table.source): table.text(column) if column else pd.Series(table.samples)
            for table in tables
            if (column := find_column(table.columns, name)) or find_column([table.key or ""], name)
        }
        if held and value not in MISSING:
            cells = pd.concat(held.values(), ignore_index=True).to_frame(name)
            if not rows_where(cells, condition).any():
                raise DataError(
                    f"{next(iter(held))}: no row has {value!r} in column {name!r} "
                    f"({setting(keyword)}). It holds "
                    f"{a_few(sorted(labels_of(cells, name).dropna().unique()), 12)}."
                )


def rows_where(sheet: pd.DataFrame, condition: str) -> Bools:
    """Say which rows meet COLUMN=VALUE. An empty VALUE means an empty cell."""
    name, value = split_condition(condition)
    column = find_column(sheet.columns, name) or name
    if value in MISSING:
        return labels_of(sheet, column).isna().to_numpy()
    return same_value(sheet, column, value)


def selected_rows(sheet: pd.DataFrame, only: Iterable[str], exclude: Iterable[str]) -> Bools:
    """A row must meet one `only` condition on each of their columns, and no `exclude` one.

    Conditions on columns that the sheet lacks do not count.
    """
    allowed: dict[str, Bools] = {}
    for condition in only:
        if column := find_column(sheet.columns, split_condition(condition)[0]):
            met = rows_where(sheet, condition)
            allowed[column] = allowed.get(column, met) | met
    barred = [c for c in exclude if find_column(sheet.columns, split_condition(c)[0])]
    rules = [~rows_where(sheet, condition) for condition in barred]
    return np.all([np.ones(len(sheet), dtype=bool), *allowed.values(), *rules], axis=0)


def is_selected(files: Files, schema: Schema) -> Bools:
    return selected_rows(files.sheet, schema.only, schema.exclude)


def admitting_new(files: Files, schema: Schema, new: pd.Index) -> Schema:
    """Drop the conditions on as few columns as will admit a `new` sample with an outcome.

    Such a column chose the training cohort, where another, such as the day, chooses rows in any.
    """
    target = files.find(schema.target.column)
    if not target or (sheet := files.sheet.loc[new].dropna(subset=[target])).empty:
        return schema
    column_of = {one: files.find(split_condition(one)[0]) for one in schema.only + schema.exclude}
    sheet = files.sheet.loc[sheet.index]  # Finding a column may have added it.
    columns = dict.fromkeys(one for one in column_of.values() if one and one != target)
    likely = sorted(columns, key=lambda one: one != schema.cohort and not names_design(one))
    for dropped in (one for n in range(len(likely) + 1) for one in combinations(likely, n)):
        only, exclude = (
            tuple(one for one in given if column_of[one] not in dropped)
            for given in (schema.only, schema.exclude)
        )
        if selected_rows(sheet, only, exclude).any():
            if dropped:
                text = f"The model was fitted on other values of {a_few(dropped)} than these."
                files.note("other-rows", f"{text} The new subjects are scored all the same.")
            return replace(schema, only=only, exclude=exclude)
    return schema


def is_baseline(files: Files, schema: Schema) -> Bools:
    visit = schema.baseline_visit
    if visit and files.find(split_condition(visit)[0]):
        return rows_where(files.sheet, visit)
    return np.zeros(len(files.sheet), dtype=bool)


def apply_rules(
    samples: pd.Index, rules: Mapping[str, Bools], notes: list[Note], verdict: str = "Left out"
) -> pd.Index:
    """Return the samples that pass every rule, and note the others under the first they fail."""
    kept = np.ones(len(samples), dtype=bool)
    for reason, passes in rules.items():
        if len(failed := samples[kept & ~passes]):
            text = f"{verdict} {reason}: {counted(len(failed), 'sample')} ({a_few(failed, 10)})."
            notes.append(Note("left-out", text))
        kept &= passes
    return samples[kept]
