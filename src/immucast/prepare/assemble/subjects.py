"""Find out which samples share a subject when the user has not said."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import a_few
from immucast.io.blocks import Files
from immucast.io.identifiers import id_rank, names_subjects
from immucast.io.joins import subject_and_visit, visit_and_subject
from immucast.notes import Note, setting
from immucast.prepare.assemble.encoding import labels_of

FEWEST_SUBJECTS = 5
MOST_COLUMNS = 500
FEWEST_FEATURES = 20  # In fewer, samples look alike just by having a similar outcome.
FEATURES_COMPARED = 1_000
ALIKE = 0.25  # A subject's other samples rank 0.07 to 0.16 in four studies, and strangers 0.5.

# What else repeats in a sample sheet. Grouping by these would not keep subjects whole.
_NOT_SUBJECTS = re.compile(
    r"visit|time|day|date|week|month|year|hour|batch|plate|run|well|lane|chip|slide|site"
    r"|center|centre|fold|group|arm|dose|stim|treat|condition|sex|gender|race|ethnic|\bage|stage"
    r"|grade|score|type|class|status|cohort|study|trial|operator|replicate|tissue|panel|lot|hla|allele"
)


def find_subjects(files: Files, taken: Collection[str]) -> tuple[str | None, pd.Series]:
    """Return the evident subject column, if any, and each sample's subject; note what is found."""
    for matrix in files.blocks.values():
        for name in matrix.labels.columns:
            files.find(name)
    ids = files.sheet.index.to_series()
    column = evident_subject_column(files.sheet, taken)
    if column is not None:
        subjects, origin = labels_of(files.sheet, column).fillna(ids), f"Column {column!r}"
    elif (spelt := subjects_in_ids(ids.tolist())) is not None:
        subjects = pd.Series(spelt, index=ids.index)
        first = subjects[subjects.duplicated()].iloc[0]
        origin = f"The {first!r} in the sample id {a_few(ids[subjects == first][:1])}"
    elif (column := _column_of_lookalikes(files, taken)) is not None:
        subjects = labels_of(files.sheet, column)
        origin = f"Column {column!r}, whose groups have very similar profiles,"
    else:
        return None, ids
    if not subjects.duplicated().any():
        return None, ids
    text = (
        f"{origin} evidently names the subject, so folds keep each one's samples together. "
        f"{setting('subject')} names another column, and {setting('independent_samples')} turns "
        "this off."
    )
    files.notes.append(Note("subjects", text))
    return column, subjects


def evident_subject_column(sheet: pd.DataFrame, taken: Collection[str]) -> str | None:
    """Return the column that evidently holds repeating subject ids, by its name or by its cells.

    `sheet` is indexed by sample, and the columns that are `taken` have another role.
    """
    named = [column for column in sorted(sheet.columns) if names_subjects(column)]
    named = [c for c in named if c not in taken and _names_individuals(sheet[c].dropna())]
    if named:  # Of mother and infant, the coarser grouping is the safe one.
        return min(named, key=lambda column: sheet[column].nunique())
    free = [c for c in sheet.columns[:MOST_COLUMNS] if c not in taken]
    shaped = [column for column in sorted(free) if _looks_like_subjects(column, sheet[column])]
    return max(shaped, key=lambda column: sheet[column].nunique(), default=None)


def subjects_in_ids(samples: Sequence[str]) -> np.ndarray | None:
    """Return the subjects that ids such as P01_V1 and P01_V2 spell out, if they evidently do."""
    samples = [re.sub(r"(?i)\.fcs$", "", sample) for sample in samples]
    for split in (subject_and_visit, visit_and_subject):
        parts = [split(sample) or (sample, "") for sample in samples]
        subjects = Counter(subject for subject, _ in parts)
        # "case_1" and "control_1" are different people; "1_pre" and "1_post" are not.
        numbered = split is subject_and_visit or all(
            re.fullmatch(r"(?i)(v|d|t|w|m|tp|visit|day|week)-?\d+|pre|post|bl|baseline", visit)
            for _, visit in parts
        )
        with_digits = sum(any(map(str.isdigit, subject)) for subject in subjects)
        if numbered and 2 * with_digits > len(subjects) and _many_small_groups(subjects.values()):
            return np.array([subject for subject, _ in parts])
    return None


def _column_of_lookalikes(files: Files, taken: Collection[str]) -> str | None:
    """Return a column of any name in whose small groups the samples resemble each other."""
    sheet = files.sheet
    measured = [name for matrix in files.blocks.values() for name in matrix.features.tolist()]
    columns = [
        column
        for column in sorted(set(sheet.columns[:MOST_COLUMNS]).difference(taken, measured))
        if _may_be_subjects(sheet[column]) and not _names_another_grouping(column)
    ]
    if not columns or len(measured) < FEWEST_FEATURES:
        return None
    samples, distances = _distance_ranks(files)
    evidence = {}
    for column in columns:
        groups = pd.factorize(sheet.loc[samples, column])[0]
        mates = distances[(groups[:, None] == groups) & ~np.eye(len(groups), dtype=bool)]
        # By chance each pair's rank is uniform, with variance 1/12, and every pair counts twice.
        if len(mates) and mates.mean() < min(ALIKE, 0.5 - 4 / np.sqrt(6 * len(mates))):
            evidence[column] = (0.5 - mates.mean()) * np.sqrt(len(mates))
    return max(evidence, key=evidence.__getitem__, default=None)


def _distance_ranks(files: Files) -> tuple[pd.Index, Floats]:
    """Return the samples and, from each, how far the others are: 0 the nearest, 1 the farthest."""
    parts = []
    for matrix in files.blocks.values():
        chosen = np.argsort(matrix.features)[:: 1 + len(matrix.features) // FEATURES_COMPARED]
        parts.append(pd.DataFrame(matrix.values[:, chosen], matrix.samples).rank(pct=True) - 0.5)
    ranks = pd.concat(parts, axis=1).reindex(files.sheet.index).dropna(how="all").fillna(0.0)
    products = ranks.to_numpy() @ ranks.to_numpy().T
    distances = products.diagonal() - 2 * products
    np.fill_diagonal(distances, np.nan)
    return ranks.index, pd.DataFrame(distances).rank(axis=1, pct=True).to_numpy()


def _names_another_grouping(column: str) -> bool:
    return bool(_NOT_SUBJECTS.search(re.sub(r"[_.\-]", " ", column.casefold())))


def _names_individuals(cells: pd.Series) -> bool:
    """A column "patient" of yes and no is a label, and a copy of the sample ids says nothing."""
    return cells.nunique() > 2 and bool((cells != cells.index).any())


def _many_small_groups(sizes: Collection[int]) -> bool:
    return len(sizes) >= FEWEST_SUBJECTS and 1 < max(sizes) <= len(sizes)


def _may_be_subjects(cells: pd.Series) -> bool:
    return not cells.isna().any() and _many_small_groups(cells.value_counts().tolist())


def _looks_like_subjects(column: str, cells: pd.Series) -> bool:
    if not _may_be_subjects(cells):
        return False
    if id_rank(column):
        return True
    if _names_another_grouping(column):
        return False
    starts_ids = all(
        re.match(rf"\D*0*{re.escape(cell)}(?!\d)", str(sample)) for sample, cell in cells.items()
    )
    coded = cells.str.fullmatch(r"[A-Za-z][\w\-. ]*\d+").all()
    return bool(starts_ids or coded or re.search(r"[ _.\-][Ii][Dd]$|[a-z]I[Dd]$", column))
