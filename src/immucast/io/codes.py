"""Find numbers such as -999 that stand for "missing", and refuse them until they are declared."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import pdtrc

from immucast.arrays import Bools, Floats, Texts
from immucast.errors import DataError, counted
from immucast.io.tables import plain_name
from immucast.notes import setting

_SIZES = [
    *(9, 99, 777, 888, 997, 998, 999.9, 999.99, 7777, 8888, 9998, 9999.9, 9999.99),
    *(10**digits - 1 for digits in range(3, 10)),
]
CODES = np.array([*_SIZES, *(-size for size in _SIZES), -77, -88, -98, -99.9, -99.99])
_SURE = {sign * (10**digits - 1) for digits in range(3, 10) for sign in (1, -1)}  # Even once.
CHANCE = 1e-3
HEAPED, FEWEST_HEAPED = (99, 999, 9999), 3
CELLS_AT_ONCE = 100_000


@dataclass(frozen=True, slots=True)
class Codes:
    """What the user has declared, each as "CODE", "COLUMN=CODE" or "BLOCK=CODE".

    `real` may also name a feature, which is then not taken for a part of the outcome.
    `blocks` gives the columns of blocks that may come under other names, as in a new cohort.
    """

    missing: tuple[str, ...] = ()
    real: tuple[str, ...] = ()
    blocks: Mapping[str, Collection[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, missing: Any = (), real: Any = ()) -> "Codes":
        """Take each as one declaration or several, as text or as numbers."""
        return cls(_texts(missing), _texts(real))

    def gaps(self, values: Floats, names: Sequence[str] | Texts, block: str = "") -> Bools:
        """Say which cells of samples × columns are declared missing.

        What is declared for one column overrides what is declared for all.
        """
        gaps = np.zeros(values.shape, dtype=bool)
        for code, columns, is_missing in self._declared(names, block):
            if columns.any():
                gaps[(values == code) & columns] = is_missing
        return gaps

    def vouched(self, names: Sequence[str] | Texts) -> Bools:
        """Say which features are declared real as a whole."""
        real = {plain_name(one) for one in self.real}
        return np.array([plain_name(name) in real for name in names], bool)

    def words(self, column: str) -> set[str]:
        """Return the words that are declared missing in a column, in lower case."""
        declared = (one.rpartition("=") for one in self.missing)
        return {
            code.strip().casefold()
            for scope, _, code in declared
            if as_number(code) is None and plain_name(scope) in ("", plain_name(column))
        }

    def refuse_others(
        self, values: Floats, names: Sequence[str] | Texts, place: object, block: str = ""
    ) -> None:
        """Refuse the codes in samples × columns that are declared neither missing nor real."""
        far = find_codes(values)
        found = sorted({*far, *find_heaps(values)})
        for code, columns, _ in self._declared(names, block) if found else ():
            found = [one for one in found if one[1] != code or not columns[one[0]]]
        if not found:
            return
        listed = ", ".join(
            f"column {str(names[at])!r} holds {code:.10g} in {counted(count, 'sample')}"
            for at, code, count in found[:5]
        )
        more = f" (and {len(found) - 5:,} more such)" if len(found) > 5 else ""
        codes = [f"{code:.10g}" for code in sorted({code for _, code, _ in found})]
        missing, real = (" ".join(setting(key, c) for c in codes) for key in ("missing", "real"))
        how = "far from all other values" if found[0] in far else "far too often for chance"
        raise DataError(
            f"{place}: {listed}{more}, {how}. If that is a code for a missing "
            f"value, add {missing}. If it was measured, add {real}."
        )

    def _declared(
        self, names: Sequence[str] | Texts, block: str
    ) -> Iterable[tuple[float, Bools, bool]]:
        both = [(one, True) for one in self.missing] + [(one, False) for one in self.real]
        for declaration, is_missing in sorted(both, key=lambda one: "=" in one[0]):
            scope, _, code = declaration.rpartition("=")
            if (number := as_number(code)) is not None:
                columns = np.ones(len(names), dtype=bool)
                if scope and plain_name(scope) != plain_name(block):
                    own = () if block in self.blocks else self._columns_of(scope)
                    wanted = {plain_name(name) for name in (scope, *own)}
                    columns = np.array([plain_name(name) in wanted for name in names], dtype=bool)
                yield number, columns, is_missing

    def _columns_of(self, scope: str) -> list[str]:
        own = [block for block in self.blocks if f"{block}_".startswith(f"{scope}_")]
        return [column for block in own for column in self.blocks[block]]


NO_CODES = Codes()


def as_number(text: str) -> float | None:
    text = text.strip().replace("−", "-")
    return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text) else None


def find_codes(values: Floats) -> list[tuple[int, float, int]]:
    """Return the column, value and count of each evident code in samples × columns.

    A code is one of `CODES` that lies far beyond a column's other values. Among thousands of
    skewed counts some maximum is 99 by chance, so a code must also stand out in that way more
    often than the whole numbers near it do.
    """
    found = []
    for extreme, start in ((np.fmax, -np.inf), (np.fmin, np.inf)):
        ends = extreme.reduce(values, initial=start)
        marked = values[:, ends == -start]  # Values beyond a limit are infinite.
        ends[ends == -start] = extreme.reduce(marked, where=np.isfinite(marked), initial=start)
        for code in CODES[np.isin(CODES, ends) & (CODES * start < 0)]:
            columns = np.flatnonzero(ends == code)
            counts = _outlying(values[:, columns], ends[columns])
            if code not in _SURE and (abs(code) != 99 or len(values) < 10):
                counts[counts < 2] = 0
            if not counts.any():
                continue
            near = whole_numbers_near(ends, code) & (ends != code)
            rivals = _outlying(values[:, near], ends[near])
            for least in np.unique(counts[counts > 0]):
                # The rate per whole number, with room for its being uneven and poorly known.
                expected = 3 * (np.sum(rivals >= least) + near.sum() * 0.1**least) / abs(code)
                if pdtrc(np.sum(counts >= least) - 1, expected) < CHANCE:
                    found += [
                        one for at in columns[counts >= least] for one in _beyond(values, at, code)
                    ]
                    break
    return sorted(set(found))


def find_heaps(values: Floats) -> list[tuple[int, float, int]]:
    """Like `find_codes`, for a code within its column's range, as 99 is among percentages.

    It must be the commonest value inside that range, and far commoner than the numbers near it.
    """
    found, held = [], np.zeros(values.shape[1], dtype=int)
    for rows in np.array_split(values, 1 + values.size // CELLS_AT_ONCE):
        sizes = np.abs(rows)
        if (hits := np.logical_or.reduce([sizes == code for code in HEAPED])).any():
            held += hits.sum(axis=0)
    for at in np.flatnonzero(held >= FEWEST_HEAPED).tolist():
        column = values[np.isfinite(values[:, at]), at]
        distinct, counts = np.unique(column, return_counts=True)
        if len(distinct) < FEWEST_HEAPED:
            continue
        counts[distinct == 0] = 0
        counts[[0, -1]] *= np.isin(distinct[[0, -1]], CODES)  # Values gather at limits too.
        code, count = float(distinct[counts.argmax()]), int(counts.max())
        if abs(code) not in HEAPED or np.sum(2 * counts > count) > 1:
            continue
        apart = np.abs(column[column != code] - code)
        # Per whole number, with room for its being uneven.
        rate = 3 * max((np.sum(apart <= near) + 1) / (2 * near) for near in (3, abs(code) / 2))
        if pdtrc(count - 1, rate) < CHANCE / values.shape[1]:
            found.append((at, code, count))
    return found


def whole_numbers_near(values: Floats, code: float) -> Bools:
    return (values / code > 0.5) & (values / code < 2) & (np.round(values) == values)


def _others(values: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Return the least and greatest of each column's values, but for codes and its end."""
    ordinary = np.isfinite(values) & (values != ends) & ~np.isin(values, CODES[abs(CODES) > 9])
    return (
        np.min(values, axis=0, where=ordinary, initial=np.inf),
        np.max(values, axis=0, where=ordinary, initial=-np.inf),
    )


def _outlying(values: Floats, ends: Floats) -> np.ndarray:
    """Count the cells that hold each column's end, or give 0 where it is not far from the rest."""
    counts = (values == ends).sum(axis=0)
    low, high = _others(values, ends)
    gap, spread = np.maximum(ends - high, low - ends), high - low
    far = gap > np.where(counts > 1, 0.5, 10) * spread
    far |= (ends < 0) & (low >= 0)  # No other value is negative.
    # One digit is a code only beside classes or, with a minus sign, when it recurs.
    far &= (abs(ends) > 20) | (counts > 1) & ((ends < 0) | (low >= 0) & (high <= 2))
    return counts * np.where(low > high, (abs(ends) > 500) | (ends < -50), far)


def _beyond(values: Floats, at: int, end: float) -> list[tuple[int, float, int]]:
    """List a column's codes on the side of `end`, since it may have several: 998 and 999."""
    column = values[:, at]
    low, high = _others(column[:, None], np.array([end]))
    outside = (column > high) if end > 0 else (column < low)
    codes, counts = np.unique(column[outside & np.isin(column, CODES)], return_counts=True)
    return [(int(at), code, n) for code, n in zip(codes.tolist(), counts.tolist(), strict=True)]


def _texts(given: Any) -> tuple[str, ...]:
    return () if given is None else tuple(map(str, [given] if np.ndim(given) == 0 else given))
