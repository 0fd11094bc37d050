"""Find the columns beside a target that cannot have been known before it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import DataError
from immucast.io.matrix import Matrix
from immucast.io.tables import try_numbers
from immucast.notes import setting
from immucast.prepare.assemble.labels import spaced_name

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
