"""Reading experts' scores: lists of features, or a grid of cell types by markers on each sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few
from immucast.io.numbers import MISSING, why_not_a_number
from immucast.io.sources import Source
from immucast.io.tables import find_column, read_cells, read_table, sheet_names, try_numbers
from immucast.priors.names import parse_feature

READ_ME, REASONS = "Read me", "Reasons"
MODEL_LABELLED = "model-labelled"
CELL_TYPE = "cell type"
SCORE_COLUMNS = ("prior", "priors", "score", "prior score", "median", "weight", "value")
NAME_COLUMNS = ("feature", "features", "feature name", "name", "variable", "gene", "symbol")
PART_COLUMNS = (
    (CELL_TYPE, "cell", "population"),
    ("stimulation", "stim", "stimulus", "condition"),
    ("marker", "readout"),
)
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_NAMELESS = re.compile(r"column \d+")
_UNTITLED = re.compile(r"(?i)(sheet|tabelle|feuil|hoja|no stimulation) ?\d*")


@dataclass(frozen=True, slots=True, eq=False)
class Opinion:
    """One expert's scores, indexed by their own names for the features; NaN is no opinion."""

    expert: str
    origin: str
    scores: pd.Series
    model_labelled: bool = False


def read_opinions(path: Path | str) -> list[Opinion]:
    """Return the opinions in a table or workbook, which may hold several experts'."""
    source = Source.of(path)
    if source.format != "workbook" or source.part:
        opinions = _sheet_opinions(read_table(path), source)
    else:
        opinions = _workbook_opinions(source)
    opinions = [opinion for opinion in opinions if opinion.scores.notna().any()]
    if not opinions:
        raise DataError(
            f"{source} holds no scores. Give a table with the columns 'feature' and 'prior', or "
            "fill in a workbook from `immucast priors template` with numbers from 0 to 1."
        )
    return opinions


def feature_names(table: pd.DataFrame, other_than: Sequence[str] = ()) -> pd.Series:
    """Name each row by its feature column, by its parts' columns, or by the first with text."""
    if column := find_column(table.columns, *NAME_COLUMNS):
        return table[column]
    if len(parts := _part_columns(table)) > 1:
        return _joined(table, parts)
    columns = [column for column in table if column not in other_than] or list(table)
    return table[next((c for c in columns if try_numbers(table, c)[1].any()), columns[0])]


def is_reserved(label: str) -> bool:
    """Say whether a grid's row or column with this label would be read as something else."""
    special = (*SCORE_COLUMNS, *NAME_COLUMNS, *chain(*PART_COLUMNS), *_TOTALS)
    return label in MISSING or bool(find_column([label], *special) or _NAMELESS.fullmatch(label))


def _workbook_opinions(source: Source) -> list[Opinion]:
    titles = sheet_names(source.file)
    sheets = []
    for title in titles:
        sheet = Source(source.file, title)
        if title not in (READ_ME, REASONS) and read_cells(str(sheet)).notna().any(axis=1).sum() > 1:
            sheets += [(title, found) for found in _sheet_opinions(read_table(str(sheet)), sheet)]
    if not sheets:
        return []
    labelled = any(opinion.model_labelled for _, opinion in sheets)
    if READ_ME in titles:
        labelled |= MODEL_LABELLED in read_cells(str(Source(source.file, READ_ME))).to_csv()
    together = pd.concat([opinion.scores for _, opinion in sheets])
    if not together.index.has_duplicates:
        return [Opinion(source.stem, str(source), together, labelled)]
    # Sheets that score the same features are different experts'.
    return [
        replace(one, expert=title if one.expert == source.stem else one.expert,
                model_labelled=labelled)
        for title, one in sheets
    ]  # fmt: skip


def _sheet_opinions(table: pd.DataFrame, source: Source) -> list[Opinion]:
    table = _without_margins(_with_true_header(table))
    score = find_column(table.columns, *SCORE_COLUMNS)
    if score and (score != table.columns[0] or find_column(table.columns, *NAME_COLUMNS)):
        return _listed(table, source, [score])
    if _is_grid(table, source):
        return [_grid(table, source)]
    if _runs_across(table):
        return _across(table, source)
    names = feature_names(table, [score] if score else []).name
    columns = [c for c in _with_numbers(table) if c != names and not _is_row_number(table, c)]
    named = [column for column in columns if not _NAMELESS.fullmatch(column)]
    headed = find_column(table.columns, *NAME_COLUMNS)
    starts_with_names = try_numbers(table, table.columns[0])[1].any()
    if source.format == "workbook" and not (headed or (named and starts_with_names)):
        return []  # A sheet of remarks, or a legend.
    return _listed(table, source, named or columns)


def _without_margins(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the totals that people add below and beside their scores."""
    labels = table[_label_column(table)].fillna("").str.casefold()
    return table.loc[~labels.isin(_TOTALS), ~table.columns.str.casefold().isin(_TOTALS)]


def _label_column(table: pd.DataFrame) -> str:
    """Return the column that names the rows: the first with text, unless it is headed so."""
    texts = (column for column in table if try_numbers(table.head(50), column)[1].any())
    return find_column(table.columns, CELL_TYPE) or next(texts, table.columns[0])


def _with_true_header(table: pd.DataFrame) -> pd.DataFrame:
    """Mend a narrow list, whose header is hard to tell from a title above or from its first row."""
    below = table.iloc[0].dropna()
    if below.is_unique and find_column(below, *NAME_COLUMNS) and find_column(below, *SCORE_COLUMNS):
        return table.iloc[1:][below.index].set_axis(below.tolist(), axis=1)
    if len(table.columns) != 2 or find_column(table.columns, *NAME_COLUMNS):
        return table
    first = pd.DataFrame([table.columns], columns=table.columns, index=[table.index[0] - 1])
    first.attrs = table.attrs
    if np.isnan(try_numbers(first, table.columns[1])[0][0]):
        return table
    whole = pd.concat([first, table]).set_axis(["feature", "prior"], axis=1)
    whole.attrs = table.attrs
    return whole


def _listed(table: pd.DataFrame, source: Source, columns: Sequence[str]) -> list[Opinion]:
    """Read a row per feature, with a column of scores per expert or a column that names them."""
    expert = find_column(table.columns, "expert", "rater")
    names = feature_names(table, [*columns, expert or ""])
    labelled = "source" in table and bool((table["source"] == MODEL_LABELLED).any())
    opinions = []
    for column in columns:
        rows = _rows(names, _scores(table, column, names, source))
        alone = column if len(columns) > 1 else source.stem
        for who, own in rows.groupby(table[expert].fillna(alone)) if expert else [(alone, rows)]:
            opinions.append(Opinion(str(who), str(source), _once_each(own, source), labelled))
    return opinions


def _across(table: pd.DataFrame, source: Source) -> list[Opinion]:
    """Read a column per feature and a row per expert."""
    first = table.columns[0]
    labelled_rows = try_numbers(table, first)[1].any() or _NAMELESS.fullmatch(first)
    scored = table.iloc[:, 1:] if labelled_rows else table
    opinions = []
    for line, cells in scored.iterrows():
        row = pd.DataFrame({"prior": cells.to_numpy()}, index=[line] * len(cells), dtype="str")
        row.attrs = table.attrs
        scores = _scores(row, "prior", pd.Series(scored.columns), source)
        expert = f"{source.stem} {line}" if len(table) > 1 else source.stem
        opinions.append(Opinion(expert, str(source), pd.Series(scores, index=scored.columns)))
    return opinions


def _is_grid(table: pd.DataFrame, source: Source) -> bool:
    """Say whether the columns, like the rows, name a part of each feature and not an expert."""
    marker, labels = find_column(table.columns, *PART_COLUMNS[2]), _label_column(table)
    if find_column(table.columns, *NAME_COLUMNS) or marker not in (None, labels):
        return False
    rows = [parse_feature(label) for label in table[labels].head(50).dropna()]
    if any(row.cell_type and row.readout for row in rows):
        return False
    heads = [parse_feature(column) for column in table.columns.drop(labels)[:50]]
    crossed = any(head.readout and not head.cell for head in heads) or (
        any(head.cell_type for head in heads) and any(row.readout for row in rows)
    )
    return crossed or bool(
        source.part and (labels == CELL_TYPE or parse_feature(source.part).stimuli)
    )


def _runs_across(table: pd.DataFrame) -> bool:
    """Say whether the header holds the features: there are no names below it, or far fewer."""
    if find_column(table.columns, *NAME_COLUMNS) or len(table.columns) < 3:
        return False
    nameless_rows = not any(try_numbers(table, column)[1].any() for column in table.columns[:2])
    return len(table.columns) > max(len(table), 0 if nameless_rows else 20)


def _grid(table: pd.DataFrame, source: Source) -> Opinion:
    """Name each score by its row, sheet and column. Tallies in the margins are not scores."""
    labels = _part_columns(table) or [_label_column(table)]
    rows = _joined(table, labels)
    if source.part and not _UNTITLED.fullmatch(source.part):
        rows += f"|{source.part}"
    elif not source.part and len(labels) == 1:  # One sheet saved as "LPS.csv".
        stem = parse_feature(source.stem)
        rows += f"|{stem.stimulation}" if stem.stimuli else ""
    scored = set(_with_numbers(table))
    pieces = [_rows(rows[:0], np.empty(0))]
    for column in table.columns.difference(labels, sort=False):
        if not _NAMELESS.fullmatch(column) and (column in scored or parse_feature(column).readout):
            names = rows + f"|{column}"
            pieces.append(_rows(names, _scores(table, column, names, source)))
    return Opinion(source.stem, str(source), _once_each(pd.concat(pieces), source))


def _part_columns(table: pd.DataFrame) -> list[str]:
    return [found for names in PART_COLUMNS if (found := find_column(table.columns, *names))]


def _joined(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    parts = table[list(columns)].to_numpy(na_value="")
    names = ["|".join(filter(None, row)) or None for row in parts]
    return pd.Series(names, index=table.index, dtype="str")


def _with_numbers(table: pd.DataFrame) -> list[str]:
    return [column for column in table if not np.isnan(try_numbers(table, column)[0]).all()]


def _is_row_number(table: pd.DataFrame, column: str) -> bool:
    return len(table) > 2 and bool((np.diff(try_numbers(table, column)[0]) == 1).all())


def _scores(table: pd.DataFrame, column: str, names: pd.Series, source: Source) -> np.ndarray:
    scores, text = try_numbers(table, column)
    wrong = (text | (scores < 0) | (scores > 1)) & names.notna().to_numpy()
    if wrong.any():
        row = int(np.argmax(wrong))
        cell = str(table[column].iloc[row])[:60]
        cause = (
            f"{why_not_a_number(cell)} A prior is a number from 0 to 1, or an empty cell."
            if text[row]
            else "outside [0, 1]. Rescale the scores: 1 is an expected response, and 0 none."
        )
        raise DataError(
            f"{source}, line {table.index[row]}, column {column!r}: the prior of "
            f"{names.iloc[row]!r} is {cell!r}, {cause}"
        )
    return scores


def _rows(names: pd.Series, scores: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"name": names, "score": scores}).dropna(subset="name")


def _once_each(rows: pd.DataFrame, source: Source) -> pd.Series:
    given = rows.dropna().drop_duplicates()
    clashing = given[given["name"].duplicated(keep=False)]
    if not clashing.empty:
        name = clashing["name"].iloc[0]
        lines = a_few(clashing.index[clashing["name"] == name]).replace("'", "")
        raise DataError(
            f"{source} gives {name!r} different priors, on lines {lines}. Keep one, "
            "or give each expert a column or a file."
        )
    return rows.groupby("name", sort=False)["score"].max()
