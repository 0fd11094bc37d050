"""Keep the outcome, and whatever else the outcome files hold, out of the features."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from immucast.errors import DataError, counted, some
from immucast.io.blocks import Files
from immucast.io.matrix import Matrix
from immucast.io.sources import Source
from immucast.io.tables import plain_name, try_numbers


def feature_columns(
    files: Files, target: str, roles: Collection[str]
) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """Return each block's columns that may be features, and a note on the others.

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

    blocks, notes = {}, []
    for block, matrix in files.blocks.items():
        names = matrix.features.tolist()
        out = np.array([plain_name(name) in barred for name in names])
        out[_copies(matrix, outcome.reindex(matrix.samples).to_numpy())] = True
        if out.all():
            raise DataError(
                f"{matrix.source} has no features: all its numbers ({some(names)}) are columns of "
                "the outcome file. To adjust for them, use --covariate."
            )
        blocks[block] = tuple(sorted(matrix.features[~out].tolist()))
        roles_here = [name for name in matrix.labels.columns if plain_name(name) in used]
        if left_out := [*roles_here, *matrix.features[out]]:
            notes.append(
                f"{matrix.source}: not used as features, since they repeat the outcome file or "
                f"have another role: {counted(len(left_out), 'column')} ({some(left_out, 10)})."
            )
    return blocks, notes


def _is_outcome_file(matrix: Matrix, files: Files) -> bool:
    origin = files.origins.get(str(matrix.features[0]))
    return origin is not None and Source.of(origin).file.samefile(matrix.source.file)


def _repeated(one: Matrix, other: Matrix) -> list[str]:
    """Return the columns that have the same name and the same values in both files."""
    _, ours, theirs = np.intersect1d(one.samples, other.samples, return_indices=True)
    names, left, right = np.intersect1d(one.features, other.features, return_indices=True)
    a, b = one.values[np.ix_(ours, left)], other.values[np.ix_(theirs, right)]
    return names[np.isclose(a, b, rtol=1e-5, atol=0, equal_nan=True).all(axis=0)].tolist()


def _copies(matrix: Matrix, outcome: np.ndarray) -> np.ndarray:
    """Return the columns that equal a numeric outcome in every sample."""
    rows = np.flatnonzero(~np.isnan(outcome))
    columns = np.arange(len(matrix.features) if len(rows) >= 10 else 0)
    for row in rows:
        columns = columns[matrix.values[row, columns] == outcome[row]]
    return columns
