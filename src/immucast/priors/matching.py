"""Matching the names in a source of priors to a study's features, without guessing."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.priors.names import parse_feature
from immucast.priors.words import join_words, split_words

_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d{11})\.\d+$")
_IN_BLOCK = re.compile(r"([^:]+):[^\W\d]")  # Not the lipid "PC 16:0".
_LEVEL_WORDS = {"pos", "neg", "positive", "negative", "hi", "high", "lo", "low", "bright", "dim"}
_ORDERED = {"ratio", "of", "to", "over", "per", "vs", "minus", "<", ">"}


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """`rows` holds each feature's position among the source's names, or -1.

    `doubtful` maps an unused name to the features that it may mean.
    """

    rows: Ints
    unused: list[str]
    doubtful: dict[str, list[str]]

    @property
    def found(self) -> Bools:
        return self.rows >= 0

    def spread(self, scores: Floats) -> Floats:
        """Reorder the last axis from the source's names to the features, with NaN for no match."""
        return np.where(self.found, scores[..., self.rows], np.nan)


def same_spelling(name: str) -> Hashable:
    """Ignore case, separators and an Ensembl id's version."""
    if name.isascii() and name.isalnum():
        return name.lower()
    words = split_words(_ENSEMBL_VERSION.sub(r"\1", name))
    return join_words(word.text + word.sign for word in words) or None


def _same_words(name: str) -> Hashable:
    """Also ignore the order of three or more parts, unless it carries meaning, as in a ratio."""
    parts: list[list[str]] = []
    for word in [] if name.isalnum() else split_words(name):
        if parts and (word.text.isdigit() or word.text in _LEVEL_WORDS):
            parts[-1].append(word.text + word.sign)
        else:
            parts.append([word.text + word.sign])
    texts = sorted(map(join_words, parts))
    return tuple(texts) if len(texts) > 2 and not _is_ordered(name, texts) else None


def _is_ordered(name: str, words: Iterable[str]) -> bool:
    quotient = name.count("/") == 1 and not parse_feature(name).readout
    return quotient or not _ORDERED.isdisjoint(words)


def _meaning(name: str) -> tuple[Hashable, str] | None:
    if name.isalnum():
        return None
    parsed = parse_feature(name)
    known = bool(parsed.cell_type) + bool(parsed.stimuli) + bool(parsed.readout)
    if not (known > 1 or parsed.cell_type or (known and len(parsed.traits) > 1)):
        return None
    ordered = _is_ordered(name, parsed.traits) or any(map(str.isdigit, parsed.traits))
    traits = parsed.traits if ordered else tuple(sorted(parsed.traits))
    return (traits, parsed.stimuli, parsed.readout), parsed.dose


def _same_but_for_dose(name: str) -> Hashable:
    meaning = _meaning(name)
    return meaning and meaning[0]


def _same_but_for_signs(name: str) -> Hashable:
    if name.isalnum():
        return name.lower()
    parsed = parse_feature(name)
    traits = frozenset(re.sub(r"(?<=.)(\+|-|hi|lo)$", "", trait) for trait in parsed.traits)
    return traits, parsed.stimuli, parsed.readout


class FeatureIndex:
    """A study's features, to be looked up by the names that people give them.

    A name stands for a feature in every block that has it; `block:name` stands for one.

    Parameters
    ----------
    features : sequence of str
        The features' names.
    blocks : sequence of str, optional
        Each feature's block. By default it is read from names of the form `block:name`.
    symbols : mapping, optional
        The gene symbols of features that are named by probes or ids, for gene sets to match.

    Examples
    --------
    >>> index = FeatureIndex(["cMCs.LPS.pCREB", "IL-6", "TNF"])
    >>> match = index.match(["il6", "LPS_classical monocytes_CREB", "CRP"])
    >>> match.rows.tolist(), match.unused
    ([1, 0, -1], ['CRP'])
    """

    def __init__(
        self,
        features: Sequence[str],
        blocks: Sequence[str] | None = None,
        symbols: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.symbols = symbols or {}
        self.features = [str(feature) for feature in features]
        if blocks is None:
            blocks = [found[1] if (found := _IN_BLOCK.match(f)) else "" for f in self.features]
        self.blocks = [str(block) for block in blocks]
        self.names = [
            feature.removeprefix(f"{block}:") if block else feature
            for feature, block in zip(self.features, self.blocks, strict=True)
        ]
        self._keyed: dict[tuple[Callable[[str], Hashable], str], dict[Hashable, list[str]]] = {}

    def match(self, names: Sequence[str]) -> Match:
        """Match exactly, then ever more loosely while each side has just one candidate."""
        scopes: dict[str, dict[str, int]] = defaultdict(dict)
        blocks, plain = set(self.blocks) - {""}, set(self.names)
        for row, name in enumerate(names):
            block, _, rest = name.partition(":")
            scoped = rest and block in blocks and name not in plain
            scopes[block if scoped else ""][rest if scoped else name] = row
        rows = np.full(len(self.features), -1, dtype=np.int64)
        used: set[int] = set()
        doubtful: dict[str, list[str]] = {}
        for block, wanted in sorted(scopes.items()):  # A block's own score comes last, and wins.
            pairs, doubts = self._pair(wanted, block)
            used.update(wanted[name] for name in pairs.values())
            doubtful |= {names[wanted[name]]: near for name, near in doubts.items()}
            for column, name in enumerate(self.names):
                if name in pairs and block in ("", self.blocks[column]):
                    rows[column] = wanted[pairs[name]]
        return Match(rows, [name for row, name in enumerate(names) if row not in used], doubtful)

    def _pair(
        self, wanted: Iterable[str], block: str
    ) -> tuple[dict[str, str], dict[str, list[str]]]:
        """Return the wanted name for each feature's name, and the doubts."""
        own = self._grouped(str, block)
        pairs = {name: name for name in wanted if name in own}
        left = [name for name in wanted if name not in own]
        doubts: dict[str, list[str]] = {}
        for key in (same_spelling, _same_words, _meaning, _same_but_for_dose, _same_but_for_signs):
            if not left or len(pairs) == len(own):
                break
            for shared, group in _group(left, key).items():
                near = self._grouped(key, block).get(shared, [])
                free = [name for name in near if name not in pairs]
                if not free:
                    continue
                if len(group) == 1 and _is_sure(key, group[0], near):
                    pairs |= dict.fromkeys(free, group[0])
                else:
                    doubts |= dict.fromkeys(group, free[:5])
            settled = {*pairs.values(), *doubts}
            left = [name for name in left if name not in settled]
        return pairs, doubts

    def _grouped(self, key: Callable[[str], Hashable], block: str) -> dict[Hashable, list[str]]:
        if (key, block) not in self._keyed:
            names = (n for n, b in zip(self.names, self.blocks, strict=True) if block in ("", b))
            self._keyed[key, block] = _group(dict.fromkeys(names), key)
        return self._keyed[key, block]


def _is_sure(key: Callable[[str], Hashable], name: str, near: Sequence[str]) -> bool:
    if key is _same_but_for_dose:  # A dose that only one side states is no difference.
        doses = [parse_feature(feature).dose for feature in near]
        return doses == [""] if parse_feature(name).dose else len(set(doses)) == len(doses)
    return key is not _same_but_for_signs and len(near) == 1


def _group(names: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for name in names:
        if (shared := key(name)) is not None:
            groups[shared].append(name)
    return groups
