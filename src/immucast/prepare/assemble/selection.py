"""Choose rows by conditions such as day=7, and say which samples are left out and why."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from immucast.arrays import Bools
from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.numbers import MISSING
from immucast.notes import Note, setting
from immucast.prepare.assemble.encoding import label_key, labels_of


def split_condition(condition: str, keyword: str) -> tuple[str, str]:
    column, equals, value = condition.partition("=")
    if not equals or not column.strip():
        raise DataError(
            f"{setting(keyword, condition)} is not COLUMN=VALUE, as in "
            f"{setting(keyword, 'visit=2')}."
        )
    return column.strip(), value.strip()


def rows_where(files: Files, condition: str, keyword: str, must_occur: bool) -> Bools:
    """Say which of the sheet's rows meet COLUMN=VALUE. An empty VALUE means an empty cell."""
    name, value = split_condition(condition, keyword)
    column = files.require(name, setting(keyword))
    labels = labels_of(files.sheet, column)
    if value in MISSING:
        return labels.isna().to_numpy()
    met = (labels.map(label_key, na_action="ignore") == label_key(value)).to_numpy()
    if must_occur and not met.any():
        raise DataError(
            f"{files.origins[column]}: no row has {value!r} in column {column!r} "
            f"({setting(keyword)}). It holds {a_few(sorted(labels.dropna().unique()), 12)}."
        )
    return met


def selected_rows(
    files: Files, only: Iterable[str], exclude: Iterable[str], must_occur: bool
) -> Bools:
    """A row must meet one `only` condition on each of their columns, and no `exclude` one."""
    allowed: dict[str, Bools] = {}
    for condition in only:
        column = files.require(split_condition(condition, "only")[0], setting("only"))
        met = rows_where(files, condition, "only", must_occur)
        allowed[column] = allowed.get(column, met) | met
    rules = [~rows_where(files, condition, "exclude", must_occur) for condition in exclude]
    return np.all([np.ones(len(files.sheet), dtype=bool), *allowed.values(), *rules], axis=0)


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
