"""Files that hold the same features for different samples are parts of one block."""

from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.arrays import Texts
from immucast.errors import DataError, a_few, counted
from immucast.io.matrix import Matrix
from immucast.notes import Note, setting


def stack_parts(
    blocks: dict[str, Matrix], listed: Texts, notes: list[Note]
) -> tuple[dict[str, Matrix], dict[str, pd.Series]]:
    """Put plates or sites that came as a file each under the first one's name.

    Also return, for each block of several files, the name of each sample's file. Samples that are
    not `listed` in an outcome file, such as calibrators, may be on every plate.
    """
    stacked: dict[str, Matrix] = {}
    origins: dict[str, pd.Series] = {}
    for name, matrix in blocks.items():
        home = next((home for home, other in stacked.items() if _are_parts(other, matrix)), None)
        if home is None:
            stacked[name] = matrix
            continue
        again = np.isin(matrix.samples, stacked[home].samples) & ~np.isin(matrix.samples, listed)
        matrix = matrix.take(np.flatnonzero(~again))
        origins[home] = pd.concat([origins.get(home, _origin(blocks[home])), _origin(matrix)])
        stacked[home] = _stacked(stacked[home], matrix)
        notes.append(
            Note(
                "stacked",
                f"{matrix.source} has the features of block {home!r} for other samples, and "
                f"joins it. If they were measured apart, see {setting('batch')}.",
            )
        )
    return stacked, origins


def _origin(matrix: Matrix) -> pd.Series:
    return pd.Series(str(matrix.source), matrix.samples)


def _are_parts(one: Matrix, other: Matrix) -> bool:
    """Two visits of one assay also share their columns, but share most of their ids too."""
    samples = len(np.intersect1d(one.samples, other.samples))
    if 4 * samples > min(len(one.samples), len(other.samples)):
        return False
    features = len(np.intersect1d(one.features, other.features))
    return 2 * features > max(len(one.features), len(other.features))


def _stacked(one: Matrix, other: Matrix) -> Matrix:
    if len(twice := np.intersect1d(one.samples, other.samples)):
        raise DataError(
            f"{other.source} has the features of {one.source} for other samples, but repeats "
            f"{counted(len(twice), 'sample')} ({a_few(twice)}). Give each sample once."
        )
    table = pd.concat([pd.DataFrame(m.values, m.samples, m.features) for m in (one, other)])
    return replace(
        one,
        samples=table.index.to_numpy(dtype=str),
        features=table.columns.to_numpy(dtype=str),
        values=table.to_numpy(),
        labels=pd.concat([one.labels, other.labels], ignore_index=True),
        lines=np.arange(0),  # They are of no one file.
    )
