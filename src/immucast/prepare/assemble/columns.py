"""Find a model's features among a new cohort's columns, whatever the files' names and order."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from immucast.arrays import Bools
from immucast.errors import DataError, a_few, counted
from immucast.io.joins import likely_slip
from immucast.io.matrix import Matrix
from immucast.prepare.assemble.assembly import Placement, place


class ColumnFinder:
    """Matches by column name. Where blocks share names, a file must show which block it is.

    `endings` gives the visit of each file that is one visit of a table, as its name ends.
    """

    def __init__(
        self,
        blocks: Mapping[str, Sequence[str]],
        files: Mapping[str, Matrix],
        endings: Mapping[str, str],
    ) -> None:
        self.blocks, self.files, self.endings = blocks, files, endings
        self.uses = Counter(column for columns in blocks.values() for column in columns)
        self.block_of = {name: self._evident_block(name) for name in files}

    def find(self, block: str, columns: Sequence[str], needed: Bools) -> list[Placement]:
        """Place a block's `columns`, which are "" for other features; nothing if it is absent."""
        placements, unclear = [], []
        for name, matrix in self.files.items():
            home = self.block_of[name]
            if self.endings.get(name) and home != block:
                continue
            if home not in (None, block) and block in self.block_of.values():
                continue
            plain = _spelt(matrix, columns)
            prefixed = _spelt(matrix, [column and f"{block}:{column}" for column in columns])
            chosen = [
                full or (short if home == block or self.uses[column] == 1 else "")
                for column, full, short in zip(columns, prefixed, plain, strict=True)
            ]
            if any(chosen):
                placements.append(place(matrix, chosen))
            elif home is None and any(plain):
                unclear.append(matrix.source)
        if unclear and not placements:
            raise DataError(
                f"{unclear[0]} could be block {block!r} or another with the same column names. "
                f"Name each file after its block ({a_few(self.blocks, 12)}), as in '{block}.csv'."
            )
        if placements:
            _check_once(placements, columns)
            _check_complete(placements, columns, needed)
        return placements

    def _evident_block(self, name: str) -> str | None:
        """Go by the words that tell the blocks' names apart, or else by columns that one has."""
        present = set(self.files[name].features.tolist())
        words = {b: _words(b) for b, own in self.blocks.items() if not present.isdisjoint(own)}
        if (ending := self.endings.get(name)) and len(words) > 1:
            words = {block: own for block, own in words.items() if block.endswith(ending)}
        if ending and len(words) == 1:
            return next(iter(words))
        if name in words or not words:
            return name if words else None
        common = set.intersection(*words.values())
        found = [b for b, own in words.items() if own > common and own - common <= _words(name)]
        if not found:
            exclusive = {b: {c for c in self.blocks[b] if self.uses[c] == 1} for b in words}
            found = [b for b, own in exclusive.items() if 2 * len(own & present) > len(own)]
        return found[0] if len(found) == 1 else None


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))


def _spelt(matrix: Matrix, names: Sequence[str]) -> list[str]:
    """Return each name as the file spells it, which may be in another letter case, or ""."""
    exact = set(matrix.features.tolist())
    spare = exact.difference(names)
    uses = Counter(name.casefold() for name in spare)
    folded = {name.casefold(): name for name in spare if uses[name.casefold()] == 1}
    return [name if name in exact else folded.get(name.casefold(), "") for name in names]


def _check_once(placements: list[Placement], columns: Sequence[str]) -> None:
    """Files may split a block by samples or by columns, but not give a value twice."""
    for one, other in combinations(placements, 2):
        features = np.intersect1d(one.features, other.features)
        samples = np.intersect1d(one.matrix.samples, other.matrix.samples)
        if len(features) and len(samples):
            raise DataError(
                f"{one.matrix.source} and {other.matrix.source} both give "
                f"{columns[features[0]]!r} for sample {a_few(samples[:1])}. Give it once."
            )


def _check_complete(placements: list[Placement], columns: Sequence[str], needed: Bools) -> None:
    names = np.array(columns)
    for placed in placements:
        missing = needed & (names != "")
        for other in placements:
            if np.isin(other.matrix.samples, placed.matrix.samples).any():
                missing[other.features] = False
        if missing.any():
            spare = np.delete(placed.matrix.features, placed.columns)
            alike = likely_slip(spare, names[missing]).rpartition(":")[0]
            raise DataError(
                f"{placed.matrix.source} lacks {counted(int(missing.sum()), 'column')} that the "
                f"model needs: {a_few(names[missing], 10)}.{alike and alike + '.'} Add or rename "
                "what is missing; an empty column is filled with the training median."
            )
