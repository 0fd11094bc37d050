"""Gather all that the files say of each sample beside its features."""

from collections.abc import Collection, Mapping

import pandas as pd

from immucast.io.blocks import Files


def sample_sheet(
    files: Files, features: Mapping[str, Collection[str]], samples: pd.Index
) -> pd.DataFrame:
    """Return text cells. A column on which the files disagree is also given as `block:column`."""
    measured = {name for names in features.values() for name in names}
    sheet = dict(
        files.sheet.loc[samples, [c for c in files.sheet.columns if c not in measured]].items()
    )
    for block, matrix in files.blocks.items():
        own = set(features[block])
        for name in (name for name in matrix.columns if name not in own):
            cells = matrix.text(name).reindex(samples)
            known = sheet.get(name, cells).fillna(cells)
            if known[cells.notna()].equals(cells.dropna()):
                sheet[name] = known
            else:
                sheet[f"{block}:{name}"] = cells
    return pd.DataFrame(sheet, samples, dtype="str")
