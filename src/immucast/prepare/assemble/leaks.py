"""Keep the outcome, and whatever else the outcome files hold, out of the features."""

from collections.abc import Collection
from math import lgamma, log

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.matrix import Matrix
from immucast.io.sources import Source
from immucast.io.tables import plain_name, try_numbers
from immucast.notes import setting
from immucast.prepare.assemble.encoding import labels_of

MOST_RESTATEMENTS = 5  # More columns than these in step with the outcome are biology.
CHANCE = 1e-3


def feature_columns(
    files: Files, target: str, roles: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """Return each block's columns that may be features, and note the others.

    Not features are the columns with a role, those of the outcome files, and copies of the target.
    Where one file holds both outcome and features, its outcome columns are taken to be those
    that another feature file repeats.
    """
    combined = [matrix for matrix in files.blocks.values() if _is_outcome_file(matrix, files)]
    shared = {name for matrix in combined for name in matrix.features.tolist()}
    used = {plain_name(name) for name in roles}
    barred = used | {plain_name(name) for name in set(files.sheet.columns) - shared}
    for matrix in combined:
        for other in files.blocks.values():
            if other is not matrix:
                barred |= {plain_name(name) for name in _repeated(matrix, other)}
    outcome = pd.Series(try_numbers(files.sheet, target)[0], index=files.sheet.index)

    blocks = {}
    for block, matrix in files.blocks.items():
        names = matrix.features.tolist()
        plain = [plain_name(name) for name in names]
        out = np.array([name in barred for name in plain])
        out[_copies(matrix, outcome.reindex(matrix.samples).to_numpy())] = True
        roles_here = [name for name in matrix.labels.columns if plain_name(name) in used]
        if left_out := [*roles_here, *matrix.features[out]]:
            files.note(
                "not-features",
                f"{matrix.source}: not used as features, since they repeat the outcome file "
                f"or have another role: {counted(len(left_out), 'column')} "
                f"({a_few(left_out, 10)}).",
            )
        if plain_name(target) in (*plain, *map(plain_name, roles_here)):
            restating = _restatements(matrix, np.flatnonzero(~out), files.sheet, target)
            out[restating] = True
            if len(restating):
                files.note(
                    "outcome-copy",
                    f"{matrix.source}: left out as {target!r} in another form, since no "
                    f"sample departs from its order: {a_few(matrix.features[restating])}. To "
                    f"use a true feature, give it in a file without {target!r}.",
                )
        if out.all():
            raise DataError(
                f"{matrix.source} has no features: all its numbers ({a_few(names)}) are columns of "
                f"the outcome file. To adjust for them, use {setting('covariates')}."
            )
        blocks[block] = tuple(sorted(matrix.features[~out].tolist()))
        if matrix in combined:
            files.note(
                "one-file",
                f"{matrix.source} is also the outcome file, and its other numbers count as "
                f"features: {a_few(matrix.features[~out], 10)}. Remove any that gives "
                f"{target!r} away.",
            )
    return blocks


def _is_outcome_file(matrix: Matrix, files: Files) -> bool:
    origin = files.origins.get(str(matrix.features[0]))
    return origin is not None and Source.of(origin).file.samefile(matrix.source.file)


def _repeated(one: Matrix, other: Matrix) -> list[str]:
    """Return the columns that have the same name and the same values in both files."""
    _, ours, theirs = np.intersect1d(one.samples, other.samples, return_indices=True)
    names, left, right = np.intersect1d(one.features, other.features, return_indices=True)
    a, b = one.values[np.ix_(ours, left)], other.values[np.ix_(theirs, right)]
    return names[np.isclose(a, b, rtol=1e-5, atol=0, equal_nan=True).all(axis=0)].tolist()


def _restatements(matrix: Matrix, columns: Ints, sheet: pd.DataFrame, target: str) -> Ints:
    """Return those of `columns` that never contradict the outcome's order, beyond chance.

    Such are its logarithm, its classes as numbers, and the titre that the classes were cut from.
    """
    numbers, worded = try_numbers(sheet, target)
    outcome = labels_of(sheet, target) if worded.any() else pd.Series(numbers, sheet.index)
    level = pd.factorize(outcome.reindex(matrix.samples), sort=True)[0]
    known, found = np.flatnonzero(level >= 0), columns
    if not len(known):
        return known
    for rows in (known[:: 1 + len(known) // 20], known):  # A few rows rule out most columns.
        groups = pd.DataFrame(matrix.values[np.ix_(rows, found)]).groupby(level[rows])
        low, high = groups.min().to_numpy(), groups.max().to_numpy()
        if worded.any():  # Classes may come in any order.
            low, high = np.sort(low, axis=0), np.sort(high, axis=0)
        found = found[_ascends(low, high) | _ascends(low[::-1], high[::-1])]
    least = log(max(len(columns), 1) / CHANCE)
    found = found[np.fmax.reduce(matrix.values)[found] > np.fmin.reduce(matrix.values)[found]]
    found = found[[_log_odds(matrix.values[known, at], level[known]) > least for at in found]]
    return found if len(found) <= MOST_RESTATEMENTS else found[:0]


def _ascends(low: Floats, high: Floats) -> np.ndarray:
    return np.count_nonzero(np.fmax.accumulate(high)[:-1] > low[1:], axis=0) == 0


def _log_odds(values: Floats, level: Ints) -> float:
    """Return how unlikely it is that shuffled values would fill the same table of counts."""
    pairs = pd.DataFrame({"value": values, "level": level}).dropna()
    counts = ([len(pairs)], pairs.value_counts(), *(pairs[name].value_counts() for name in pairs))
    total, cells, rows, columns = (sum(lgamma(n + 1) for n in part) for part in counts)
    return total + cells - rows - columns


def _copies(matrix: Matrix, outcome: np.ndarray) -> np.ndarray:
    """Return the columns that equal a numeric outcome in every sample."""
    rows = np.flatnonzero(~np.isnan(outcome))
    columns = np.arange(len(matrix.features) if len(rows) >= 10 else 0)
    for row in rows:
        columns = columns[matrix.values[row, columns] == outcome[row]]
    return columns
