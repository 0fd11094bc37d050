"""Turn covariates' cells into numbers, for files and arrays alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few, counted
from immucast.io.metadata import names_design
from immucast.io.tables import to_numbers
from immucast.notes import Note, setting
from immucast.prepare.assemble.labels import (
    FEW_LEVELS,
    has_value,
    is_numeric,
    name_words,
    positions,
    refuse_dates,
    values_of,
)

_CATEGORIES = {
    *("site", "center", "centre", "batch", "plate", "cohort", "study", "hospital", "clinic"),
    *("race", "ethnicity", "ancestry", "country", "region", "arm", "group", "treatment"),
}


@dataclass(frozen=True, slots=True)
class Covariate:
    """A covariate's column. A categorical one has `levels`, the first being the reference."""

    column: str
    levels: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={level}" for level in self.levels[1:]) or (self.column,)


def learn_covariate(
    table: pd.DataFrame, column: str, place: object, categorical: bool = False
) -> tuple[Covariate, list[Note]]:
    """Take numbers as a slope, unless they are `categorical` or code something like a site."""
    given = has_value(table, column, place, as_labels=False)
    counts = values_of(table, column)[given].value_counts().sort_index()
    if len(counts) < 2:
        raise DataError(
            f"{place}: the covariate {column!r} is {'constant' if len(counts) else 'empty'} in "
            "the samples used, so it cannot help. Leave it out."
        )
    refuse_dates(table, column, place)
    notes, numeric = [], not categorical and is_numeric(table, column, place)
    if numeric and len(counts) > 2 and counts.index.str.fullmatch(r"\d+").all():
        is_category = names_design(column) or name_words(column)[-1] in _CATEGORIES
        if is_category and len(counts) <= len(table) // 3:
            numeric = False
        elif len(counts) <= FEW_LEVELS:
            text = (
                f"The covariate {column!r} is fitted as one slope. If its {len(counts)} values are "
                f"categories, give {setting('categorical', column)}."
            )
            notes.append(Note("covariate", text))
    if not given.all():
        text = (
            f"The covariate {column!r} is missing for {counted(int((~given).sum()), 'sample')} "
            f"({a_few(table.index[~given])}) and is filled with the training "
            f"{'median' if numeric else 'mode'}."
        )
        notes.append(Note("gaps", text))
    if numeric:
        return Covariate(column), notes
    if len(counts) > max(2, len(table) // 3):
        raise DataError(
            f"{place}: the covariate {column!r} has {len(counts):,} categories "
            f"({a_few(counts.index, 3)}) in {len(table):,} samples, too many to estimate. "
            "Merge categories, give it as a number, or leave it out."
        )
    levels = tuple(counts.sort_values(ascending=False, kind="stable").index)
    text = f"The covariate {column!r} is categorical: {a_few(levels[1:])} against {levels[0]!r}."
    return Covariate(column, levels), [*notes, Note("covariate", text)]


def encode_covariates(
    table: pd.DataFrame, covariates: tuple[Covariate, ...], place: object
) -> tuple[tuple[str, ...], Floats]:
    columns = [np.empty((len(table), 0))]
    for covariate in covariates:
        if not covariate.levels:
            columns.append(to_numbers(table, covariate.column, place)[:, None])
            continue
        given = has_value(table, covariate.column, place, as_labels=True)
        level = positions(table[given], covariate.column, covariate.levels, place)
        columns.append(np.full((len(table), len(covariate.levels) - 1), np.nan))
        columns[-1][given] = level[:, None] == np.arange(1, len(covariate.levels))
    return tuple(name for covariate in covariates for name in covariate.names), np.hstack(columns)
