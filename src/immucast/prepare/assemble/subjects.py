"""The columns, and the parts of ids, that may say which samples share a subject."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from immucast.arrays import Texts
from immucast.io.blocks import Files
from immucast.io.identifiers import id_rank, names_subjects
from immucast.prepare.assemble.labels import labels_of

FEWEST_SUBJECTS = 5
MOST_COLUMNS = 500
MOST_PARTS = 8
MOST_VISITS = 25

# What else repeats in a sample sheet. Grouping by these would not keep subjects whole.
_NOT_SUBJECTS = re.compile(
    r"visit|time|day|date|week|month|year|hour|batch|plate|run|well|lane|chip|slide|site"
    r"|center|centre|fold|group|arm|dose|stim|treat|condition|sex|gender|race|ethnic|\bage|stage"
    r"|grade|score|type|class|status|cohort|study$|trial$|operator|replicate|tissue|panel|lot|hla"
    r"|allele|diagnos|disease|outcome|respon"
)
_VISIT = re.compile(
    r"(?i)(v|d|t|w|m|h|tp|wk|mo|visit|day|week|month|time|rep)[_ ]?-?\d+|\d+(d|w|h|m|wk|hr|dpi)"
    r"|pre|post|bl|baseline|(19|20)\d\d-?[01]\d-?[0-3]\d"
)
_PART = re.compile(r"(?:19|20)\d\d-[01]\d-[0-3]\d|(?i:(?:visit|day|week)[_ ]?-?\d+)|[^\W_]+")


@dataclass(frozen=True, slots=True, eq=False)
class Sign:
    """A way to group samples, and where it was read.

    An `evident` one says what it is. A `coded` one looks like a list of codes, and a `possible`
    one merely has many small groups: those two need the profiles' support.
    """

    origin: str
    labels: Texts
    strength: Literal["evident", "coded", "possible"]
    column: str | None = None


def find_subjects(files: Files, taken: Collection[str]) -> tuple[str | None, pd.Series]:
    """Return the evident subject column, if any, and each sample's subject, for pairing visits."""
    for matrix in files.blocks.values():
        for name in matrix.labels.columns:
            files.find(name)
    ids = files.sheet.index
    sheet = files.sheet.drop(columns=list(taken), errors="ignore")
    for sign in (*column_signs(sheet), *id_signs(ids.tolist())):
        if sign.strength == "evident":
            return sign.column, pd.Series(sign.labels, ids)
    return None, ids.to_series()


def column_signs(sheet: pd.DataFrame) -> list[Sign]:
    """Return the columns that may hold subjects, the coarsest first. `sheet` goes by sample."""
    signs = []
    for column in sorted(sheet.columns[:MOST_COLUMNS]):
        cells = sheet[column].dropna()
        if not 2 < cells.nunique() < len(cells):  # A column "patient" of yes and no is a label.
            continue
        strength: Literal["evident", "coded", "possible"] = "evident"
        if not names_subjects(column):
            another = _NOT_SUBJECTS.search(re.sub(r"[_.\-]", " ", column.casefold()))
            if cells.nunique() < FEWEST_SUBJECTS or (another and not id_rank(column)):
                continue
            if not id_rank(column) and not (_small_groups(cells) and _starts_ids(cells)):
                coded = cells.str.fullmatch(r"[A-Za-z][\w\-. ]*\d+").all()
                coded |= bool(re.search(r"[ _.\-][Ii][Dd]$|[a-z]I[Dd]$", column))
                strength = "coded" if coded and _small_groups(cells) else "possible"
        labels = labels_of(sheet, column).fillna(sheet.index.to_series()).to_numpy(str)
        signs.append(Sign(f"column {column!r}", labels, strength, column))
    return sorted(signs, key=lambda sign: len(np.unique(sign.labels)))


def id_signs(samples: Sequence[str]) -> list[Sign]:
    """Return the parts of ids such as P01_V1_PBMC that may be subjects, the coarsest first."""
    ids = [_parts(sample) for sample in samples]
    signs: dict[bytes, Sign] = {}
    finest = True
    for part, leads in _cuts(min(max(map(len, ids)), MOST_PARTS)):
        labels = pd.Series(["_".join(one[part]) or "_".join(one) for one in ids])
        if not FEWEST_SUBJECTS <= labels.nunique() < len(labels):
            continue
        beside = [one[part.stop :] if leads else one[: part.start] for one in ids]
        other = pd.Series([next(iter(one), "") for one in beside])
        # "case_1" and "control_1" are different people; "1_pre" and "1_post" are not.
        if _mostly_visits(labels):  # D7 may be a day or a donor. Two such parts: the first is who.
            evident = leads and _mostly_visits(other) and labels.nunique() > other.nunique()
        elif leads:
            numbered = labels.str.contains(r"\d").mean() > 0.5
            evident = _mostly_visits(other)
            if not evident and (evident := finest and numbered and _small_groups(labels)):
                # Beside "P07_1" and "P07_2", "Penn_1" and "Penn_2" are two people of one site.
                labels = labels.where(labels.str.contains(r"\d"), pd.Series(samples))
        else:
            plain = labels.str.isdecimal().all() and other.str.fullmatch(r"(?i)[a-z]\d+").all()
            evident = _mostly_visits(other) and max(map(len, beside)) == 1 and not plain
        finest &= not leads
        design = labels.str.fullmatch(r"(?i)(plate|batch|run|site|cent(er|re)|cohort)_?\d+").all()
        at = int(labels.duplicated().argmax())
        origin = f"the {labels[at]!r} in ids such as {samples[at]!r}"
        key = pd.factorize(labels)[0].tobytes()
        if not design and (evident or key not in signs):
            signs[key] = Sign(origin, labels.to_numpy(str), "evident" if evident else "possible")
    return sorted(signs.values(), key=lambda sign: len(np.unique(sign.labels)))


def _parts(sample: str) -> list[str]:
    if sample.isdecimal():
        return [sample]
    parts = _PART.findall(re.sub(r"(?i)\.(fcs|cel|bam|csv|txt)$", "", sample))
    if len(parts) == 1 and (joined := re.fullmatch(r"(.*\d)([A-Za-z]+\d*)", parts[0])):
        return list(joined.groups())
    return parts


def _cuts(most: int) -> Iterator[tuple[slice, bool]]:
    """Yield the leading parts, the longest first, and then each later part and all of them."""
    for count in range(1, most):
        yield slice(0, -count), True
        yield slice(0, most - count), True
    for start in range(1, most):
        yield slice(start, start + 1), False
    yield slice(1, None), False


def _mostly_visits(labels: pd.Series) -> bool:
    """D001 to D244 are donors, not days: a study has few visits beside its samples."""
    named = labels.map(lambda label: _VISIT.fullmatch(label) is not None).mean() > 0.8
    return named and not labels.str.fullmatch(r"(?i)[dmwh]0\d+").sum() > 0.25 * len(labels)


def _small_groups(labels: pd.Series) -> bool:
    """A few large groups among single samples are cohorts whose ids have another form."""
    sizes = labels.value_counts()
    usual = sizes.max() <= MOST_VISITS or labels.duplicated(keep=False).mean() > 0.5
    return usual and sizes.max() <= len(sizes)


def _starts_ids(cells: pd.Series) -> bool:
    return all(
        re.match(rf"\D*0*{re.escape(cell)}(?!\d)", str(sample)) for sample, cell in cells.items()
    )
