"""Find the column that names a table's samples, and check the ids in it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.errors import DataError, counted
from immucast.io.tables import plain_name

FIRST_COLUMNS = 10  # A column of visits that its name does not betray comes among these.

_ID = r"(id|ids|identifier|name|no|nr|num|number|code|key|#)"
_SAMPLE = re.compile(rf"(sample|specimen|aliquot|biosample|observation)s?{_ID}?|barcode|sid")
_ANY_ID = re.compile(r"(study|record|lab|obs|row)?id|identifier|rownames?|(fcs)?file(name)?")
_PERSON = (
    r"(subject|subj|patient|pat|participant|donor|individual|indiv|person|volunteer|proband|"
    r"woman|mother|infant|child|animal|mouse|monkey|macaque|vaccinee|recipient)"
)
_SUBJECT = re.compile(
    rf"(study|unique|u)?{_PERSON}s?{_ID}?|pid|(pt|case|sub)(id|no)|mrn|id{_PERSON}"
)
_COUNTER = re.compile(r"|column\d+|x1?|v1|1|unnamed:0|index|row|no|nr|#")
_ID_OR_COUNTER = re.compile("|".join(p.pattern for p in (_SAMPLE, _ANY_ID, _SUBJECT, _COUNTER)))
_VISIT = re.compile(
    r"(study|sample|sampling|collection|draw|a)?"
    r"(visit|timepoint|time|day|week|month|hour|date|trimester|tissue|compartment|organ|stim"
    r"|stimulus|stimulation|condition)s?(id|no|nr|num|number|name|code|label|type|date|day|n)?"
    r"|tp|eventname|(sample|specimen|cell)type|redcap(eventname|repeatinstrument|repeatinstance)"
)
ID_OR_VISIT = re.compile(f"{_ID_OR_COUNTER.pattern}|{_VISIT.pattern}")


def names_subjects(column: str) -> bool:
    return bool(_SUBJECT.fullmatch(bare_name(column)))


def names_visits(column: str) -> bool:
    """Say whether a column's name promises what tells one subject's samples apart."""
    return bool(_VISIT.fullmatch(bare_name(column)))


def label_test(names: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of whether a column is one of `names`, or is named like ids or visits."""
    wanted = set(map(plain_name, names))

    def is_label(column: str) -> bool:
        plain = plain_name(column)
        return plain in wanted or bool(ID_OR_VISIT.fullmatch(plain.replace("-", "")))

    return is_label


def id_rank(column: str) -> int:
    """Say how surely a column's name promises sample ids, from 0 (not at all) to 3."""
    name = bare_name(column)
    patterns = (_SUBJECT, _ANY_ID, _SAMPLE)
    return max(rank * bool(pattern.fullmatch(name)) for rank, pattern in enumerate(patterns, 1))


def may_be_ids(column: str) -> bool:
    return bool(_ID_OR_COUNTER.fullmatch(bare_name(column)))


def id_key(name: str) -> str:
    """Reduce an id to what survives retyping and R: "p01-v2" is "P01.V2", but 007 is not 7."""
    return re.sub(r"(?<=\w)[ .\-](?=\w)", "_", name.casefold().removesuffix(".fcs"))


def counts_rows(column: str, cells: Sequence[str]) -> bool:
    """Recognise the row numbers that R and pandas write before a table."""
    if not _COUNTER.fullmatch(bare_name(column)) or not all(cell.isdecimal() for cell in cells):
        return False
    numbers = sorted(map(int, cells))
    nameless = plain_name(column).startswith(("column", "unnamed")) or not column
    return nameless or numbers in (list(range(start, start + len(cells))) for start in (0, 1))


def choose_ids(candidates: Mapping[str, Sequence[str]], known: Collection[str]) -> str:
    """Choose by how many `known` ids a column holds, then by its name, then by its place."""
    known = set(known)

    def merit(column: str) -> tuple[bool, int, int, bool]:
        cells = list(filter(None, candidates[column]))
        distinct, rank = set(cells), id_rank(column)
        unique = len(distinct) == len(cells) > len(candidates[column]) / 2
        matches = len(distinct & known) if unique or rank > 1 else 0
        return (
            not counts_rows(column, cells or [""])
            and (unique or rank > 0)
            and not names_visits(column),
            matches,
            rank,
            unique,
        )

    best = max(candidates, key=merit)
    return best if merit(best)[0] else next(iter(candidates))


def holds_ids(column: str, cells: Sequence[str], numbers: Floats) -> bool:
    """Tell a column of ids from one of groups or measurements, with no other file to go by."""
    if id_rank(column) or counts_rows(column, cells):
        return True
    distinct = len(set(cells))
    many = distinct == len(cells) or (
        distinct**2 >= max(len(cells), 25) and not names_visits(column)
    )
    if not many or "" in cells:
        return False
    if np.isnan(numbers).mean() > 0.5:
        return True
    numbers = numbers[np.isfinite(numbers)]
    barcodes = len(set(map(len, cells))) == 1 and len(cells[0]) > 4
    dense = distinct == len(cells) and np.ptp(numbers) < 3 * len(cells)
    return not fractions(numbers).any() and bool(barcodes or dense or (np.diff(numbers) >= 0).all())


def fractions(numbers: Floats) -> Bools:
    return np.floor(numbers) < numbers


def check_given(ids: Texts, lines: Ints, column: str, source: object) -> None:
    if (ids == "").any():
        raise DataError(
            f"{source}, line {lines[np.argmax(ids == '')]}: column {column!r} is empty, so the "
            "row belongs to nothing. Fill it in on every row, also where it is the same as "
            "above, or remove the row if it holds units, totals or a note."
        )


def check_unique(ids: Texts, places: Ints, noun: str, source: object, remedy: str) -> None:
    """`places` are the ids' line or column numbers, as `noun` says."""
    distinct, counts = np.unique(ids, return_counts=True)
    if len(repeated := distinct[counts > 1]):
        first = ids[np.isin(ids, repeated)][0]
        where = " and ".join(map(str, places[ids == first][:4]))
        others = f" ({counted(len(repeated), 'id')} repeat in all)" if len(repeated) > 1 else ""
        raise DataError(
            f"{source}: sample {str(first)!r} occurs more than once, in {noun}s {where}{others}. "
            f"{remedy}"
        )


def bare_name(column: str) -> str:
    return plain_name(column).replace("-", "")
