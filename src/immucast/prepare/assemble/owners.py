"""Give each sample its subject: the one that the user names, or all that the files suggest."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.io.blocks import Files
from immucast.prepare.assemble.labels import labels_of
from immucast.prepare.assemble.subjects import find_subjects


def subjects_of(
    files: Files, named: str | None, taken: Collection[str]
) -> tuple[str | None, pd.Series]:
    """Return the subjects' column, if there is one, and each sample's subject."""
    ids = files.ids
    if named:
        return named, labels_of(files.sheet, named).fillna(ids)
    column, found = find_subjects(files, taken)
    if ids.is_unique:
        return column, found
    # Rows that share an id are one subject's, whatever else was found.
    if column and found.groupby(ids).nunique().max() == 1:
        return column, found
    return files.find(str(ids.name)), ids.groupby(linked(ids, found)).transform("min")


def linked(labels: pd.Series | np.ndarray, others: pd.Series | np.ndarray) -> Ints:
    """Number the groups of rows that either labelling connects."""
    n, own, other = len(labels), pd.factorize(labels)[0], pd.factorize(others)[0]
    if n - 1 in (own[-1], other[-1]):  # One of them joins no rows.
        return other if own[-1] == n - 1 else own
    from scipy.sparse import coo_array, csgraph  # Slow to import, and `predict` seldom needs it.

    links = coo_array((np.ones(n), (own, n + other)), shape=(2 * n, 2 * n))
    return pd.factorize(csgraph.connected_components(links, directed=False)[1][own])[0]
