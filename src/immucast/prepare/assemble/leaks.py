"""Keep the outcome, and whatever else the outcome files hold, out of the features."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.codes import Codes
from immucast.io.matrix import Matrix
from immucast.io.metadata import metadata_notes
from immucast.io.tables import plain_name, try_numbers
from immucast.notes import setting
from immucast.prepare.assemble.hindsight import named_as_later, refuse_parts
from immucast.prepare.assemble.labels import labels_of
from immucast.prepare.assemble.separation import are_few, in_step


def feature_columns(
    files: Files, target: str, roles: Collection[str], codes: Codes
) -> dict[str, tuple[str, ...]]:
    """Return each block's columns that may be features, and note the others.

    Not features are the columns with a role, those of the outcome files, and metadata.
    Where one file holds both outcome and features, its outcome columns are taken to be those
    that another feature file repeats.
    """
    combined = [matrix for matrix in files.blocks.values() if matrix.source in files.combined]
    own = {
        name
        for matrix in files.blocks.values()
        for name in files.origins.keys() & matrix.features.tolist()
        if files.origins[name] == str(matrix.source)
    }
    used = {plain_name(name) for name in roles}
    barred = used | {plain_name(name) for name in set(files.sheet.columns) - own}
    for matrix in combined:
        for other in files.blocks.values():
            if other.source != matrix.source:
                barred |= {plain_name(name) for name in _repeated(matrix, other)}

    blocks = {}
    for block, matrix in files.blocks.items():
        names = matrix.features.tolist()
        plain = [plain_name(name) for name in names]
        out = np.array([name in barred for name in plain])
        roles_here = [name for name in matrix.labels.columns if plain_name(name) in used]
        if left_out := [*roles_here, *matrix.features[out]]:
            files.note(
                "not-features",
                f"{matrix.source}: not used as features, since they repeat the outcome file "
                f"or have another role: {counted(len(left_out), 'column')} "
                f"({a_few(left_out, 10)}).",
            )
        metadata = {
            n: files.metadata[n] for n in matrix.features[~out].tolist() if n in files.metadata
        }
        files.notes.extend(metadata_notes(metadata, matrix.source))
        out |= np.isin(matrix.features, list(metadata))
        if plain_name(target) in (*plain, *map(plain_name, roles_here)):
            doubted = np.flatnonzero(~out & ~codes.vouched(names))
            for why, found in _beside_target(matrix, doubted, files.sheet, target).items():
                out[found] = True
                if len(left := matrix.features[found]):
                    files.note(
                        "outcome-copy",
                        f"{matrix.source}: left out as {why}: {a_few(left)}. To use a true "
                        f"feature, add {setting('real', left[0])}.",
                    )
            refuse_parts(matrix, doubted[~out[doubted]], files.sheet, target)
        if out.all():
            raise DataError(
                f"{matrix.source} has no features: all its numbers ({a_few(names)}) are metadata "
                f"or columns of the outcome file. To adjust for them, use {setting('covariates')}."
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


def _repeated(one: Matrix, other: Matrix) -> list[str]:
    """Return the columns that have the same name and the same values in both files."""
    _, ours, theirs = np.intersect1d(one.samples, other.samples, return_indices=True)
    names, left, right = np.intersect1d(one.features, other.features, return_indices=True)
    a, b = one.values[np.ix_(ours, left)], other.values[np.ix_(theirs, right)]
    return names[np.isclose(a, b, rtol=1e-5, atol=0, equal_nan=True).all(axis=0)].tolist()


def _beside_target(
    matrix: Matrix, columns: Ints, sheet: pd.DataFrame, target: str
) -> dict[str, Ints]:
    """Return those of `columns`, in the target's own file, that would give it away, by reason."""
    restating = _restatements(matrix, columns, sheet, target)
    columns = np.setdiff1d(columns, restating)
    return {
        f"{target!r} in another form, since no sample departs from its order": restating,
        f"other outcomes or later than {target!r}, by their names": columns[
            named_as_later(matrix.features[columns].tolist(), target)
        ],
    }


def _restatements(matrix: Matrix, columns: Ints, sheet: pd.DataFrame, target: str) -> Ints:
    """Return those of `columns` that may be the outcome in another form, in its own file.

    Such are its logarithm, its classes as numbers, and the titre that the classes were cut from.
    """
    numbers, worded = try_numbers(sheet, target)
    outcome = labels_of(sheet, target) if worded.any() else pd.Series(numbers, sheet.index)
    level = pd.factorize(outcome.reindex(matrix.samples), sort=True)[0]
    found = in_step(matrix.values, columns, level, ordered=not worded.any())
    return found if are_few(matrix.values, found) else found[:0]
