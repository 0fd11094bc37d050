"""Give a new cohort's columns the model's names: by the user's map, then by their spelling."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.matrix import Matrix
from immucast.io.tables import read_cells
from immucast.prepare.assemble.schema import Schema
from immucast.priors.matching import FeatureIndex


def respell(files: Files, schema: Schema, feature_map: Path | str | None = None) -> Files:
    """Rename columns, and note each kind of change. A name that the model knows is kept."""
    blocks = schema.blocks | (schema.baseline_blocks or {})
    known = {name for b, own in blocks.items() for one in own for name in (one, f"{b}:{one}")}
    if feature_map is not None:
        mapped = read_feature_map(feature_map, known)
        if not any(name in mapped for one in files.blocks.values() for name in one.columns):
            raise DataError(
                f"{feature_map}: none of its names ({a_few(mapped, 3)}) is a column of the new "
                "cohort. Give the map for these files."
            )
        renamed = {
            name: _renamed(files, matrix, mapped, f"through {feature_map}")
            for name, matrix in files.blocks.items()
        }
        files = replace(files, blocks=renamed)
    renamed = {
        name: _renamed(files, matrix, _by_spelling(files, matrix, blocks, known), "by spelling")
        for name, matrix in files.blocks.items()
    }
    return replace(files, blocks=renamed)


def read_feature_map(path: Path | str, known: Collection[str]) -> dict[str, str]:
    """Return the model's name for each of the cohort's. A header is optional.

    The model's column is the one with more of its names, and otherwise the second.
    """
    cells = read_cells(path).dropna(axis=1, how="all").dropna(thresh=2)
    if cells.shape[1] != 2:
        raise DataError(
            f"{path} has {counted(cells.shape[1], 'column')}. A feature map has two: the new "
            "cohort's name for a feature, and the model's."
        )
    theirs, ours = sorted(
        (cells[at].str.strip() for at in cells), key=lambda names: names.isin(known).sum()
    )
    mapped: dict[str, str] = {}
    for line, old, new in zip(cells.index, theirs, ours, strict=True):
        if new in known and mapped.setdefault(old, new) != new:
            raise DataError(
                f"{path}, line {line}: {old!r} stands for both {mapped[old]!r} and {new!r}. "
                "Keep one."
            )
    if not mapped:
        raise DataError(
            f"{path} names no feature of the model. Write them as in its coefficients.csv."
        )
    return mapped


def _by_spelling(
    files: Files, matrix: Matrix, blocks: Mapping[str, tuple[str, ...]], known: Collection[str]
) -> dict[str, str]:
    """Pair spare columns with the features that these samples lack, where each has one partner."""
    spare = [name for name in matrix.features.tolist() if name not in known]
    beside = (one for one in files.blocks.values() if np.isin(one.samples, matrix.samples).any())
    given = {name for one in beside for name in one.features.tolist()}
    own = set(matrix.features.tolist())
    shared = Counter(name for columns in blocks.values() for name in columns)
    pairs: set[tuple[str, str]] = set()
    for block, columns in blocks.items():
        # Where blocks share a name, another file's column may be the other block's.
        lacking = {
            name
            for name in columns
            if name not in (own if shared[name] > 1 else given) and f"{block}:{name}" not in given
        }
        if spare and lacking:
            rows = FeatureIndex(columns, [""] * len(columns)).match(spare).rows.tolist()
            found = zip(rows, columns, strict=True)
            pairs |= {(spare[row], name) for row, name in found if row >= 0 and name in lacking}
    uses = Counter(old for old, _ in pairs)
    return {old: new for old, new in pairs if uses[old] == 1}


def _renamed(files: Files, matrix: Matrix, names: Mapping[str, str], how: str) -> Matrix:
    old = matrix.features.tolist()
    new = [names.get(name, name) for name in old]
    changes = [f"{was!r} as {now!r}" for was, now in zip(old, new, strict=True) if was != now]
    if not changes:
        return matrix
    name, count = Counter(new).most_common(1)[0]
    if count > 1:
        twins = [was for was, now in zip(old, new, strict=True) if now == name]
        raise DataError(
            f"{matrix.source}: columns {a_few(twins)} all stand for {name!r} {how}. Keep one."
        )
    files.note(
        "respelt",
        f"{matrix.source}: matched {counted(len(changes), 'column')} to the model {how}, reading "
        f"{', '.join(changes[:3])}{' and so on' * (len(changes) > 3)}.",
    )
    return replace(matrix, features=np.array(new))
