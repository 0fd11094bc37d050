"""Find the columns and visits that cannot have been known before a target."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import DataError
from immucast.io.blocks import Files
from immucast.io.matrix import Matrix
from immucast.io.tables import find_column, try_numbers
from immucast.notes import setting
from immucast.prepare.assemble.labels import spaced_name
from immucast.prepare.assemble.schema import Schema

_OUTCOME = re.compile(
    r"((days?|weeks?|months?|years?|time) (to|until) .+)"
    r"|((is|best|overall|clinical|hospital|icu|total|\d+ ?(d|days?)) )*"
    r"(os|pfs|dfs|rfs|efs|dss|survival|(progression|disease|relapse|event) free survival|death|dead"
    r"|died|mortality|vital status|relapse|recurrence|progression|follow ?up|los|length of stay"
    r"|outcome|response|responder|seroconver(ted|sion)|(hospital|ventilator|icu) free days)"
    r"( (time|days|weeks|months|years|status|event|flag))*"
)
_TIME = re.compile(r"\b(d|day|wk?|week|month) ?(\d+)\b")
_DAYS = {"d": 1, "w": 7, "m": 30}
FEWEST_ROWS = 12
LIKELIEST = 10  # The columns that go most with the target, among which one of its parts must be.
UNEXPLAINED = 1e-3  # Of the target's variance, as rounding leaves it.


def named_as_later(names: Sequence[str], target: str) -> Bools:
    """Mark other outcomes, such as `os_months`, and `IL6_d56` beside the target `titre_d28`."""
    day = _day(spaced_name(target))
    worded = map(spaced_name, names)
    return np.array([bool(_OUTCOME.fullmatch(one)) or _day(one) > day for one in worded], bool)


def _day(words: str) -> float:
    times = _TIME.findall(words)
    return max((_DAYS[unit[0]] * int(count) for unit, count in times), default=np.nan)


def refuse_visits_at_outcome(files: Files, schema: Schema) -> None:
    """Refuse to guess which visits predict an outcome that is recorded at a later one."""
    target = files.find(schema.target.column)
    chosen = (*schema.conditions, schema.visits_as_blocks or "")
    keys = [files.find(key) or key for key in files.keys]
    if not target or not keys or any(find_column(chosen, key) for key in keys):
        return
    recorded = files.sheet[target].notna()
    if recorded.groupby(files.ids).sum().max() > 1:
        return
    for matrix in files.blocks.values():
        if matrix.lines.ndim > 1 or not (column := find_column(matrix.columns, keys[0])):
            continue
        # Visits go by their numbers where all have one, and else by the file's order.
        numbers = pd.to_numeric(matrix.text(column), errors="coerce").to_numpy(float)
        rows = np.argsort(matrix.lines if np.isnan(numbers).any() else numbers, kind="stable")
        rows = rows[np.any(~np.isnan(matrix.values), axis=1)[rows]]
        ids = files.ids.reindex(matrix.samples[rows]).dropna()
        late = ids.index[ids.duplicated() & recorded[ids.index]]
        if 2 * len(late) > recorded.sum():
            first, last = files.sheet.loc[[ids.index[0], late[0]], keys[0]]
            raise DataError(
                f"{files.origins[target]}: {target!r} is recorded at one {keys[0]!r} ({last!r}), "
                "whose features would predict it in hindsight. Choose the visits to predict from, "
                f"as in {setting('only', f'{keys[0]}={first}')} or "
                f"{setting('exclude', f'{keys[0]}={last}')}. If it holds for every visit, fill it "
                "in on every row."
            )


def refuse_parts(matrix: Matrix, columns: Ints, sheet: pd.DataFrame, target: str) -> None:
    """Refuse two columns of which the target is the difference or the ratio, as a fold rise is."""
    y = pd.Series(try_numbers(sheet, target)[0], sheet.index).reindex(matrix.samples).to_numpy()
    known = np.flatnonzero(np.isfinite(y))[:200]
    if len(known) < FEWEST_ROWS or len(np.unique(y[known])) < 4:
        return
    y, values = y[known], matrix.values[np.ix_(known, columns)]
    with np.errstate(divide="ignore", invalid="ignore"):
        logged = np.log(values)
        for own, parts in ((y, values), (y, logged), (np.log(y), logged)):
            if pair := _two_parts(own, parts):
                first, second = matrix.features[columns[list(pair)]].tolist()
                raise DataError(
                    f"{matrix.source}: {target!r} can be computed from columns {first!r} and "
                    f"{second!r}. Remove the one that is not known beforehand. If both are, add "
                    f"{setting('real', first)}."
                )


def _two_parts(y: Floats, values: Floats) -> tuple[int, int] | None:
    def unit(columns: Floats) -> Floats:
        centred = columns - columns.mean(axis=0)
        return np.nan_to_num(centred / np.linalg.norm(centred, axis=0))

    y, values = unit(y), unit(values)
    r = y @ values
    for first in np.argsort(-np.abs(r))[:LIKELIEST]:
        between = values[:, first] @ values
        added = (r - r[first] * between) ** 2 / np.maximum(1 - between**2, 1e-9)
        if 1 - r[first] ** 2 - added.max() < UNEXPLAINED * (1 - r[first] ** 2):
            pair = int(first), int(added.argmax())
            if _holds_for_most(y, values[:, pair]):
                return pair
    return None


def _holds_for_most(y: Floats, parts: Floats) -> bool:
    """Two rare features can explain nearly all of a skewed target by its two largest values."""
    distinct, left = np.unique(y), y - parts @ np.linalg.lstsq(parts, y)[0]
    return bool(np.median(np.abs(left)) < 0.1 * np.median(np.abs(distinct - np.median(distinct))))
