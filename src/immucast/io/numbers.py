"""Read numbers as people write them, and refuse those that could mean two things."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Bools, Floats

MISSING = (
    *("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "#N/A", "<NA>"),
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]", "[Discrepancy]"),
)
# These can be labels, so they are gaps only among numbers.
_DASHES = ("-", "--", "–", "—")
MISSING_NUMBER = (*MISSING, *_DASHES, ".", "?", "none", "missing", "unknown", "n.a.", "#nv")
LARGEST = 1e100  # Sums of squares of anything larger may overflow.

_EITHER_SIDE = ("nd", "n.d.", "oor")  # ND is "not detected" to some and "not done" to others.
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"
_WHOLE = r"^[+-]?\d+$"
_DECIMAL_COMMA = r"^[+-]?\d*,\d+(e[+-]?\d+)?$"
_DECIMAL_POINT = r"^[+-]?\d*\.\d+(e[+-]?\d+)?$"
_LEAD = r"^[+-]?[1-9]\d{0,2}"
_EITHER_COMMA = _LEAD + r",\d{3}$"
_EITHER_POINT = _LEAD + r"\.\d{3}$"
_COMMA_GROUPS = _LEAD + r"((,\d{3})+\.\d+|(,\d{3}){2,})$"
_POINT_GROUPS = _LEAD + r"((\.\d{3})+,\d+|(\.\d{3}){2,})$"
_SPACE_GROUPS = _LEAD + r"([ '’]\d{3})+([.,]\d+)?$"


class Notation(NamedTuple):
    """What 1,234 and 1.234 mean in a table: "decimal", "thousands" or "unknown"."""

    comma: str = "unknown"
    point: str = "decimal"

    @classmethod
    def of(cls, cells: pa.Array) -> "Notation":
        """Judge by the table's numbers that can be read in one way only."""
        if not pc.any(pc.match_substring(cells, ",")).as_py():
            return cls()
        cells = tidy(cells)
        comma = (matching(cells, _DECIMAL_COMMA) & ~matching(cells, _EITHER_COMMA)).any()
        point = (matching(cells, _DECIMAL_POINT) & ~matching(cells, _EITHER_POINT)).any()
        comma_groups, point_groups = (
            matching(cells, g).any() for g in (_COMMA_GROUPS, _POINT_GROUPS)
        )
        if (comma or point_groups) and not (point or comma_groups):
            return cls("decimal", "thousands" if point_groups else "unknown")
        return cls("thousands") if comma_groups and not (comma or point_groups) else cls()

    def doubting_points(self, cells: pa.Array, width: int) -> "Notation":
        """Doubt 1.234 where a column mixes it with 567, and no number has other decimals.

        `cells` are the table's first rows, `width` to a row.
        """
        either = matching(cells, _EITHER_POINT)
        if not either.any() or (matching(cells, _DECIMAL_POINT) & ~either).any():
            return self
        hundreds = matching(cells, r"^[1-9]\d\d$").reshape(-1, width)
        mixed = hundreds & either.reshape(-1, width).any(axis=0)
        doubtful = self.point == "decimal" and len(cells.filter(mixed.ravel()).unique()) > 2
        return self._replace(point="unknown") if doubtful else self


def parse_numbers(
    cells: pa.Array, notation: Notation, skip: Bools | bool = False
) -> tuple[Floats, Bools]:
    """Return the cells' values, NaN for gaps, and which cells are neither number nor gap."""
    cells = blank_out(cells, MISSING, skip)
    if notation.point == "decimal" or not pc.any(pc.match_substring(cells, ".")).as_py():
        plain = pc.replace_substring(cells, ",", ".") if notation.comma == "decimal" else cells
        try:
            return _checked(pc.cast(plain, pa.float64()))
        except pa.ArrowInvalid:
            pass
    # Only the cells that are not plain take the slow way.
    odd = ~matching(cells, _PLAIN if notation.point == "decimal" else _WHOLE)
    values, bad = _checked(pc.cast(pc.if_else(odd, None, cells), pa.float64()))
    values[odd], bad[odd] = _parse_written(cells.filter(odd), notation)
    return values, bad


def blank_out(cells: pa.Array, spellings: Sequence[str], also: Bools | bool = False) -> pa.Array:
    """Make null the cells that are one of `spellings`, and those that `also` marks."""
    # Looking a cell up is slow, so only those that start as a spelling does are looked up.
    cells = cells.cast(pa.large_string())
    _, offsets, content = cells.buffers()
    starts = np.frombuffer(offsets, np.int64)[cells.offset :][: len(cells) + 1]
    is_initial = np.zeros(256, dtype=bool)
    is_initial[[word.encode()[0] for word in spellings if word]] = True
    gaps = starts[1:] == starts[:-1]
    if content and content.size:
        gaps |= is_initial.take(np.frombuffer(content, np.uint8).take(starts[:-1], mode="clip"))
    listed = pc.is_in(cells.filter(gaps), pa.array(spellings, cells.type))
    gaps[gaps] = listed.to_numpy(zero_copy_only=False)
    if cells.null_count:
        gaps |= cells.is_null().to_numpy(zero_copy_only=False)
    gaps |= also
    if cells.offset or not gaps.any():
        return pc.if_else(gaps, None, cells) if gaps.any() else cells
    # A new validity bitmap over the same text, which is not copied.
    buffers = [pa.py_buffer(np.packbits(~gaps, bitorder="little")), *cells.buffers()[1:]]
    return pa.Array.from_buffers(cells.type, len(cells), buffers)


def why_not_a_number(text: str) -> str:
    """Give the cause and the remedy, to follow the cell's place and content."""
    cell = tidy(pa.array([text]))
    if matching(cell, f"{_EITHER_COMMA}|{_EITHER_POINT}")[0]:
        return (
            "which could have a decimal mark or a thousands separator. "
            "Save the file with decimal points and without thousands separators."
        )
    if text.strip().casefold() in _EITHER_SIDE:
        return (
            "which does not say whether the value is low, high or missing. Write <LOD for a low "
            "value and >ULOQ for a high one, or leave the cell empty if it was not measured."
        )
    if is_beyond_limit(text):
        return (
            "which marks a value beyond a limit. Put in a number. Only features may have marks, "
            "written as <0.5, >100, <LOD or >ULOQ."
        )
    if matching(cell, rf"^[+-]?inf(inity)?$|{_PLAIN}")[0]:
        return "which is infinite or too large. Put in a finite number, or leave the cell empty."
    return "which is not a number. Correct it, or leave the cell empty if the value is missing."


def is_beyond_limit(text: str) -> bool:
    word = text.strip().casefold()
    marks = ("<", ">", "≤", "≥", "oor", "below", "above")
    return word.startswith(marks) or word in ("lod", "bdl", "blq", "bloq", "lloq", *_EITHER_SIDE)


def _parse_written(cells: pa.Array, notation: Notation) -> tuple[Floats, Bools]:
    cells = blank_out(tidy(cells), tuple(word.lower() for word in MISSING_NUMBER))
    cells = _rewrite(cells, _SPACE_GROUPS, " '’")
    unknown = np.zeros(len(cells), dtype=bool)
    for mark, meaning, either in (
        (",", notation.comma, _EITHER_COMMA),
        (".", notation.point, _EITHER_POINT),
    ):
        if meaning == "unknown":
            unknown |= matching(cells, either)
        elif meaning == "thousands":
            cells = _rewrite(cells, either, mark)
    cells = _rewrite(_rewrite(cells, _COMMA_GROUPS, ","), _POINT_GROUPS, ".")
    cells = pc.replace_substring(cells, ",", ".")
    good = matching(cells, _PLAIN) & ~unknown
    bad = ~good & cells.is_valid().to_numpy(zero_copy_only=False)
    return _checked(pc.cast(pc.if_else(good, cells, None), pa.float64()), bad)


def _checked(numbers: pa.Array, bad: Bools | bool = False) -> tuple[Floats, Bools]:
    values = numbers.to_numpy(zero_copy_only=False, writable=True)
    huge = (values > LARGEST) | (values < -LARGEST)
    values[huge] = np.nan
    return values, bad | huge


def tidy(cells: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring_regex(cells, "[\u00a0\u2009\u202f]", " ")
        cells = pc.replace_substring(cells, "−", "-")
    return pc.ascii_lower(pc.ascii_rtrim(pc.ascii_trim_whitespace(cells), "% "))


def matching(cells: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _rewrite(cells: pa.Array, pattern: str, separators: str) -> pa.Array:
    """Take the thousands separators out of the cells that match."""
    grouped = matching(cells, pattern)
    if not grouped.any():
        return cells
    return pc.if_else(grouped, pc.replace_substring_regex(cells, f"[{separators}]", ""), cells)
