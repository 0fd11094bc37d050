"""Headers of more than one row: groups above the names, and units below them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from immucast.arrays import Texts
from immucast.errors import a_few
from immucast.io.numbers import MISSING_NUMBER, is_beyond_limit
from immucast.io.rows import Rows
from immucast.notes import Note

NUMBER = re.compile(r"[+\-−]?[\d.,]*\d([eE][+-]?\d+)?%?")
ID_NAME = re.compile(r"(?i)(sample|subject|patient)?.?id|sample")
_UNITS = re.compile(r"(?i)[(\[]?units?[)\]:]?|#q2:types|")


def whole_header(
    at: int, head: Rows, grid: Texts, source: object, notes: list[Note]
) -> tuple[list[str], int]:
    """Return the names that row `at` and its neighbours give, and the place of the last such row.

    `grid` has the first columns of `head`.
    """
    own = head.row(at)
    in_use = 2 * (grid[at:, : len(own)] != "").sum(axis=0) > len(grid) - at
    named = np.array([bool(ID_NAME.fullmatch(name)) for name in grid[at]])
    ids = int(np.argmax(named if named.any() else in_use))
    header = _under_groups(_padded(head, at - 1, len(own)), own, ids) if at else list(own)
    while at + 2 < len(grid) and _has_no_values(np.delete(grid[at + 1 :], ids, axis=1)):
        lower = _padded(head, at + 1, len(own))
        corner, lower[ids] = lower[ids], ""
        pairs = [pair for pair in zip(header, lower, strict=True) if pair[0]]
        if len(dict(pairs)) < len(set(pairs)) == len(pairs):  # It tells repeated names apart.
            header = [f"{top} {name}".strip() for top, name in zip(header, lower, strict=True)]
            header[ids] = header[ids] or corner
        elif not any(lower) and ID_NAME.fullmatch(corner):
            header[ids] = corner  # pandas gives the name of its index a row.
        elif any(lower) and (_UNITS.fullmatch(corner) or corner == header[ids]):
            units = a_few(dict.fromkeys(filter(None, lower)), 3)
            text = f"{source}: line {head.lines[at + 1]} holds units, and is left out ({units})."
            notes.append(Note("layout", text))
        else:
            break
        at += 1
    if joined := [name for name, old in zip(header, own, strict=True) if old and name != old]:
        text = f"{source} has two header rows, which are joined, as in {joined[-1]!r}."
        notes.append(Note("layout", text))
    return header, at


def is_word(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or is_beyond_limit(cell) or cell in MISSING_NUMBER)


def _padded(head: Rows, at: int, width: int) -> list[str]:
    return (head.row(at) + [""] * width)[:width]


def _under_groups(upper: list[str], lower: list[str], ids: int) -> list[str]:
    """Put its group's label before each name that repeats, if that tells them apart.

    A label holds until the next. The other names stay, since an outcome at the right of the last
    group is not one of it.
    """
    groups = ["" if at == ids else label for at, label in enumerate(upper)]
    labels: Iterator[str] = accumulate(groups, lambda old, new: new or old)
    uses = Counter(filter(None, lower))
    names = [
        f"{label} {name}".strip() if uses[name] > 1 else name
        for label, name in zip(labels, lower, strict=True)
    ]
    are_groups = len(set(names)) > len(set(lower))
    if not (are_groups or ID_NAME.fullmatch(upper[ids])):
        return list(lower)
    # A name that stands above an empty cell is merged down.
    return [
        name or above for name, above in zip(names if are_groups else lower, upper, strict=True)
    ]


def _has_no_values(rows: Texts) -> bool:
    """Say whether the first row has no value in any column that has numbers further down."""
    cells = rows[0, np.vectorize(NUMBER.fullmatch, otypes=[bool])(rows[1:]).any(axis=0)]
    return len(cells) > 0 and all(is_word(cell) or cell in ("", "-") for cell in cells)
