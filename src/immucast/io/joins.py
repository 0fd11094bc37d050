"""Check that ids which join also mean the same samples, and explain those that do not join."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.arrays import Texts
from immucast.errors import DataError, a_few, counted
from immucast.io.identifiers import check_unique, id_key
from immucast.io.matrix import Matrix
from immucast.io.tables import find_column, read_table, require_column
from immucast.notes import Note, setting

Parts = tuple[str, str]

_SLIPS: dict[str, Callable[[str], str]] = {
    "leading zeros were probably lost, as when a spreadsheet reads ids as numbers": (
        lambda name: re.sub(r"(?<!\d)0+(?=\d)", "", name)
    ),
    "one was probably saved as a decimal number": lambda name: re.sub(r"[.,]0+$", "", name),
    "they differ in letter case": str.casefold,
    "one has a file extension": lambda name: re.sub(r"(?i)\.(fcs|csv|txt|cel|bam)$", "", name),
    "they differ in punctuation or a leading X, as when R makes names of ids": (
        lambda name: re.sub(r"^x(?=\d)|[\W_]", "", name.casefold())
    ),
}


_FIRST_VISITS = ("screening", "scr", "pre", "bl", "base", "baseline")


class ShiftedVisitsError(DataError):
    """`proposal` is an id map that pairs the visits in their order, where they are equally many."""

    proposal: pd.DataFrame | None = None


def subject_and_visit(name: str) -> Parts | None:
    """Split "P01_V2" or "P01V2" before its last part."""
    found = re.fullmatch(r"(.+)[_\-. :|/]([^_\-. :|/]+)|(.*\d)([A-Za-z]+\d*)", name)
    return found and (found[1] or found[3], found[2] or found[4])


def visit_and_subject(name: str) -> Parts | None:
    """Split "V2_P01" after its first part, and return the subject first."""
    found = re.fullmatch(r"([^_\-. :|/]+)[_\-. :|/](.+)", name)
    return found and (found[2], found[1])


def respelt(ids: Texts, known: Collection[str], source: object, notes: list[Note]) -> Texts:
    """Spell ids as the `known` ones where they differ only in case, separators or `.fcs`."""
    ours, known = ids.tolist(), set(known)
    uses = Counter(map(id_key, known.union(ours)))
    theirs = {id_key(name): name for name in known.difference(ours)}
    keys = {name: id_key(name) for name in ours if name not in known}
    changes = {name: theirs[key] for name, key in keys.items() if key in theirs and uses[key] == 2}
    if changes:
        old, new = min(changes.items())
        notes.append(
            Note(
                "id-spelling",
                f"{source}: another spelling is accepted for {counted(len(changes), 'id')}, "
                f"as {old!r} for {new!r}.",
            )
        )
    return np.array([changes.get(name, name) for name in ours])


def likely_slip(ours: Iterable[str], theirs: Iterable[str]) -> str:
    """Return a sentence on why two lists of unmatched ids look alike, or nothing."""
    ours, theirs = sorted(map(str, ours)), sorted(map(str, theirs))
    for cause, reduce in _SLIPS.items():
        reduced = {reduce(name): name for name in reversed(theirs)}
        for name in ours:
            if reduce(name) in reduced:
                return f" {name!r} looks like {reduced[reduce(name)]!r}: {cause}."
    return ""


def check_shared(
    ours: Collection[str], source: object, theirs: Collection[str], other: object
) -> None:
    if set(ours).isdisjoint(theirs):
        tubes = any(name.lower().endswith(".fcs") for name in ours)
        raise DataError(
            f"No sample ids match between {source} ({a_few(ours, 3)}) and {other} "
            f"({a_few(theirs, 3)}).{likely_slip(ours, theirs)} Ids are text and must be the same "
            f"in both files. Correct them, name their column with {setting('id_column')}, or give "
            f"{setting('id_map')}."
            + (" `immucast features` turns an export of tubes into samples." if tubes else "")
        )


def check_visits(
    sheets: Mapping[str, list[str]], blocks: Mapping[str, tuple[str, list[str]]]
) -> None:
    """Refuse two files that name the same subjects' visits by different schemes.

    `sheets` gives each outcome file's ids, and `blocks` each block's file and ids.
    """
    files = {**sheets, **dict(blocks.values())}
    for split in (subject_and_visit, visit_and_subject):
        parts = {
            file: {part: name for name in ids if (part := split(id_key(name)))}
            for file, ids in files.items()
        }
        for one, other in combinations(files, 2):
            if _renumbered(set(parts[one]), set(parts[other])):
                error = _visits_differ(parts, one, other)
                error.proposal = _proposal(
                    parts[one], {b: parts[f] for b, (f, _) in blocks.items()}
                )
                raise error


def _renumbered(ours: set[Parts], theirs: set[Parts]) -> bool:
    """Say whether most shared subjects have, on each side, a visit that the other never uses."""
    joined = {subject for subject, _ in ours & theirs}
    for side, opposite in ((ours, theirs), (theirs, ours)):
        visits = Counter(visit for _, visit in side)
        used = {visit for _, visit in opposite}
        own = {visit for visit, count in visits.items() if visit not in used and count > 1}
        affected = joined & {subject for subject, visit in side if visit in own}
        # With more visits than subjects, the two parts are probably the other way round.
        if len(affected) < max(3, len(joined) / 2) or len(visits) > len(joined):
            return False
    return True


def _visits_differ(parts: dict[str, dict[Parts, str]], one: str, other: str) -> ShiftedVisitsError:
    tally = Counter(subject for subject, _ in sorted(parts[one] | parts[other]))
    subject = tally.most_common(1)[0][0]
    shown = ""
    for file in (one, other):
        own = [name for (owner, _), name in parts[file].items() if owner == subject]
        shown += f"\n  {file}: {', '.join(own)}"
    paired = counted(len(parts[one].keys() & parts[other]), "sample")
    return ShiftedVisitsError(
        "Two files seem to number the same visits differently. Their ids for one subject are:"
        f"{shown}\nA join by id would pair {paired}, perhaps each with the wrong visit. Give "
        f"{setting('id_map')}: a table with a column 'sample' of the outcome file's ids and, for "
        "each block that differs, a column named after it with its ids. If the ids are right as "
        "they are, repeat them in that column."
    )


def _proposal(ours: dict[Parts, str], blocks: dict[str, dict[Parts, str]]) -> pd.DataFrame | None:
    table, visits = {"sample": list(ours.values())}, _in_order(ours)
    for block, theirs in blocks.items():
        if _renumbered(set(ours), set(theirs)):
            if len(others := _in_order(theirs)) != len(visits):
                return None
            same = dict(zip(visits, others, strict=True))
            table[block] = [theirs.get((subject, same[visit]), "") for subject, visit in ours]
    return pd.DataFrame(table) if len(table) > 1 else None


def _in_order(parts: Iterable[Parts]) -> list[str]:
    def place(visit: str) -> tuple[int, int, str]:
        if visit in _FIRST_VISITS:
            return 0, _FIRST_VISITS.index(visit), ""
        number = re.search(r"\d+", visit)
        return (1, int(number[0]), visit) if number else (2, 0, visit)

    return sorted({visit for _, visit in parts}, key=place)


def read_id_map(path: Path | str, blocks: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return, for each block that the file has a column for, the sample that each id means."""
    table, blocks = read_table(path), list(blocks)
    sample = require_column(table.columns, "sample", path, "the outcome file's ids")
    maps = {}
    for block in blocks:
        if column := find_column(table.columns, block, f"{block}.csv"):
            pairs = table[[column, sample]].dropna()
            for ids in pairs.to_numpy(dtype=str).T:
                check_unique(ids, pairs.index.to_numpy(), "line", path, "Map each id once.")
            maps[block] = dict(pairs.to_numpy().tolist())
    if not maps:
        raise DataError(
            f"{path} has no column named after a block. Beside 'sample', name a column after "
            f"each block whose ids differ: {a_few(blocks, 12)}."
        )
    return maps


def renamed(matrix: Matrix, ids: Mapping[str, str], path: Path | str) -> Matrix:
    """Translate a block's ids. One that the map omits is dropped: it may be another's name."""
    check_shared(matrix.samples.tolist(), matrix.source, list(ids), path)
    mapped = np.isin(matrix.samples, list(ids))
    note = f"{path} translates {counted(int(mapped.sum()), 'id')} of {matrix.source}."
    if not mapped.all():
        note += f" Those that it omits are left out ({a_few(matrix.samples[~mapped])})."
    return replace(
        matrix.take(np.flatnonzero(mapped)),
        samples=np.array([ids[name] for name in matrix.samples[mapped]]),
        notes=(*matrix.notes, Note("id-map", note)),
    )
