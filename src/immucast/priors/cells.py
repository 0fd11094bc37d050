"""Reading a cell population's name: its traits, and the most specific type that they fit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from immucast.priors.words import SURFACE_MARKER, Word, split_words

_MARKER = re.compile(SURFACE_MARKER)
_LEVELS = {
    **dict.fromkeys(["+", "pos", "positive", "plus"], "+"),
    **dict.fromkeys(["-", "neg", "negative", "minus"], "-"),
    **dict.fromkeys(["++", "hi", "high", "bright", "bri"], "hi"),
    **dict.fromkeys(["lo", "low", "dim"], "lo"),
    **dict.fromkeys(["int", "mid"], "int"),
}
_FILLERS = ("cell", "s")
_NEGATIONS = ("non", "not")
_QUALIFIERS = (*_NEGATIONS, "total", "live", "singlet", "activated", "switched", "transitional")
LONGEST_WORD = 80


@dataclass(frozen=True, slots=True)
class CellType:
    """`overrides` marks a lineage, such as Treg, that matters more than being naive or memory."""

    parent: str | None = None
    names: Sequence[str] = ()
    overrides: bool = False


class CellTypes:
    """A hierarchy of cell types, and the words of which their names are made."""

    def __init__(self, types: Mapping[str, CellType], abbreviations: Mapping[str, str]) -> None:
        self.types = types
        self._pieces: dict[str, tuple[str, ...]] = dict.fromkeys(_FILLERS, ())
        self._pieces |= {word: (word,) for word in (*_LEVELS, *_QUALIFIERS)}
        for short, full in abbreviations.items():
            meaning = tuple(word.text for word in split_words(full))
            self._pieces |= {word: (word,) for word in meaning} | {short.casefold(): meaning}
        names = [(name, cell) for cell, entry in types.items() for name in (cell, *entry.names)]
        # Short words first, so that "Treg" and "NKT" are read as made of "T", "reg" and "NK".
        for text in sorted({w.text for name, _ in names for w in split_words(name)}, key=len):
            if self.split(text) is None:
                self._pieces[text] = (text,)
        self._names = [(frozenset(self.traits(split_words(name))), cell) for name, cell in names]

    def lineage(self, cell: str) -> list[str]:
        """Return the type, then its ancestors."""
        parent = self.types[cell].parent
        return [cell, *(self.lineage(parent) if parent else [])]

    def split(self, text: str) -> tuple[str, ...] | None:
        """Spell out a run-together word such as "cd4tcm", or return None if it is unknown."""
        if len(text) > LONGEST_WORD:
            return None
        best: dict[int, list[tuple[str, ...]]] = {0: []}  # The fewest pieces up to each position.
        for start in range(len(text)):
            if start not in best:
                continue
            options = [
                (end, self._pieces[text[start:end]])
                for end in range(start + 1, len(text) + 1)
                if text[start:end] in self._pieces
            ]
            if marker := _MARKER.match(text, start):
                options.append((marker.end(), (marker[0],)))
                if marker[0][-1] in "abcdl" and marker[0][-2].isdigit():  # CD11bright, CD1dim
                    options.append((marker.end() - 1, (marker[0][:-1],)))
            for end, piece in options:
                if end not in best or len(best[start]) + 1 < len(best[end]):
                    best[end] = [*best[start], piece]
        pieces = best.get(len(text))
        return None if pieces is None else tuple(word for piece in pieces for word in piece)

    def traits(self, words: Iterable[Word]) -> tuple[str, ...]:
        """Return words in full, with each level bound to its marker and "non" to what follows."""
        traits: list[str] = []
        for word in words:
            known = self.split(word.text)
            pieces = (word.text,) if known is None else known
            if pieces and traits and traits[-1] in _NEGATIONS:  # "non-Treg" denies the whole word.
                pieces = (" ".join(pieces),)
            for piece in pieces:
                if piece in _LEVELS and traits and _MARKER.fullmatch(traits[-1]):
                    traits[-1] += _LEVELS[piece]
                elif traits and traits[-1] in _NEGATIONS:
                    traits[-1] = f"non-{piece}"
                else:
                    traits.append(piece)
            if word.sign and traits:
                traits[-1] += _LEVELS[word.sign]
        # "CD4 T cells" are CD4+ by convention. No other missing sign is guessed.
        bare = [trait for trait in traits if _MARKER.fullmatch(trait)]
        if bare in (["cd4"], ["cd8"], ["tcrgd"]):
            traits[traits.index(bare[0])] += "+"
        return tuple(traits)

    def identify(self, traits: Sequence[str]) -> str | None:
        """Return the most specific type. Words outrank markers, and a path's end its start."""
        place = {trait: at for at, trait in enumerate(traits)}
        for trait, at in list(place.items()):  # A high or merely listed marker is expressed.
            if _MARKER.fullmatch(marker := trait.removesuffix("hi")):
                place.setdefault(f"{marker}+", at)
        fits = [(name, cell) for name, cell in self._names if name and name <= place.keys()]
        worded = [fit for fit in fits if not all(map(_MARKER.match, fit[0]))]
        if anchor := self._most_specific(worded, place):
            fits = [fit for fit in fits if self._refines(fit[1], anchor)]
        return self._most_specific(fits, place)

    def _refines(self, cell: str, anchor: str) -> bool:
        entry = self.types[cell]
        sibling = entry.overrides and entry.parent in self.lineage(anchor)
        return sibling or anchor in self.lineage(cell)

    def _most_specific(
        self, fits: Sequence[tuple[frozenset[str], str]], place: Mapping[str, int]
    ) -> str | None:
        ancestors = {ancestor for _, cell in fits for ancestor in self.lineage(cell)[1:]}
        ranked = [
            (self.types[cell].overrides, max(place[trait] for trait in name), len(name), cell)
            for name, cell in fits
            if cell not in ancestors and not any(name < other for other, _ in fits)
        ]
        return max(ranked)[-1] if ranked else fits[0][1] if fits else None
