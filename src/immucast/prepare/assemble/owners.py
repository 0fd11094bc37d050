"""Give each sample its subject: the one that the user names, or all that the files suggest."""

from collections.abc import Collection

import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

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
    one, other = pd.factorize(ids)[0], pd.factorize(found)[0] + len(ids)
    links = coo_array(([True] * len(ids), (one, other)), shape=(2 * len(ids),) * 2)
    groups = connected_components(links, directed=False)[1][one]
    return files.find(str(ids.name)), ids.groupby(groups).transform("min")
