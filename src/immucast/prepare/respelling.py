"""Give a new cohort's columns the model's names: by the user's map, then by their spelling."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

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
        given = [name for one in files.blocks.values() for name in one.features.tolist()]
        mapped = read_feature_map(feature_map, given, known)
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


def read_feature_map(
    path: Path | str, given: Collection[str], known: Collection[str]
) -> dict[str, str]:
    """Return the model's `known` name for some of the cohort's `given` ones.

    The two columns are those that pair most names, the cohort's first if both ways pair as many.
    So a header, further columns and rows for other features do no harm.
    """
    cells = read_cells(path).map(_spaced, na_action="ignore")
    theirs, ours = (
        cells.map({_spaced(name): name for name in names}.get).dropna(axis=1, how="all")
        for names in (given, known)
    )
    choices = (
        pd.concat([theirs[one], ours[other]], axis=1).dropna()
        for one, other in product(theirs, ours)
        if one != other
    )
    mapped: dict[str, str] = {}
    for line, old, new in max(choices, key=len, default=cells[:0]).itertuples():
        if mapped.setdefault(old, new) != new:
            raise DataError(
                f"{path}, line {line}: {old!r} stands for both {mapped[old]!r} and {new!r}. "
                "Keep one."
            )
    if not mapped:
        raise DataError(
            f"{path}: no row pairs a column of the new cohort ({a_few(given, 3)}) with a feature "
            "of the model. Give a row for each, with the name in its coefficients.csv."
        )
    return mapped


def _spaced(name: str) -> str:
    return " ".join(name.split())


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
