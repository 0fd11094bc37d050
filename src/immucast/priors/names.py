"""Finding the cell type, stimulation and marker in a feature's name, in any order."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from immucast.priors.knowledge import Knowledge, built_in_knowledge
from immucast.priors.words import SURFACE_MARKER, Word, join_words, split_words

_METALS = "y|pd|cd|in|la|ce|pr|nd|sm|eu|gd|tb|dy|ho|er|tm|yb|lu|ir|pt|bi"
_MASS = r"(?:89|1[0-9]\d|209)"
# CD141 and PD1 are markers, so cadmium and palladium count only with a leading mass or "Di".
_LABEL = re.compile(
    rf"{_MASS}(?:{_METALS})(?:di)?|(?:{_METALS}){_MASS}d[di]|(?!cd|pd)(?:{_METALS}){_MASS}"
    r"|median|mfi|arcsinh|asinh|stim|stimulated"
)
_UNIT = r"(?:[nuμmp][gm](?:ml)?|i?u(?:ml)?|min|h)"
_DOSED = re.compile(rf"(.*?\D)\.?(\d+{_UNIT}?)")
_DETAILS = {
    "stimulation": re.compile(rf"\d+{_UNIT}?|{_UNIT}|ml"),
    "marker": re.compile(r"p?[sty]\d{2,4}"),
}
_INTERLEUKINS = re.compile(r"il(\d+(?:(?:\.|il)\d+)+|[2-7]{3,})")
_BARE_MARKER = re.compile(SURFACE_MARKER)
LONGEST_TERM = 4  # Words, as in "anti-CD3/anti-CD28".
LONGEST_SPELLING = 40


@dataclass(frozen=True, slots=True)
class FeatureName:
    """A name's parts as it spells them, then what they mean. An absent part is empty.

    `traits` spells out the words that are neither stimulus nor readout, and `unknown` holds
    those of them that the knowledge table lacks.
    """

    cell: str
    stimulation: str
    marker: str
    cell_type: str
    stimuli: tuple[str, ...]
    dose: str
    readout: str
    traits: tuple[str, ...]
    unknown: tuple[str, ...]


class _Term(NamedTuple):
    role: str
    words: Sequence[Word]
    meaning: tuple[str, ...] = ()
    dose: str = ""


def parse_feature(name: str, knowledge: Knowledge | None = None) -> FeatureName:
    """Split a name such as "CD4+Tcells_mem.IFNa100.STAT1" or "LPS_cMC_149Sm_CREB"."""
    knowledge = knowledge or built_in_knowledge()
    parts = name.split("|")
    if len(parts) == 3 and (in_place := _parse_in_place(knowledge, *parts)):
        return in_place
    return _parse_freely(knowledge, name)


def _parse_in_place(
    knowledge: Knowledge, cell: str, stimulation: str, marker: str
) -> FeatureName | None:
    """Read `cell|stimulation|marker`, where a part's place tells IFNg's role as a marker."""
    first, second, third = (_parse_part(knowledge, part) for part in (cell, stimulation, marker))
    misplaced = (second.cell_type or second.readout) and not second.stimuli
    if misplaced or not first.traits or (third.cell_type and not first.cell_type):
        return None
    cell_type, traits, unknown = _cell(knowledge, tuple(w[:2] for w in split_words(cell)))
    others = (*second.traits, *third.traits, *third.stimuli)
    unknown += second.traits + (() if third.readout else third.traits + third.stimuli)
    return FeatureName(
        cell, stimulation, marker, cell_type, second.stimuli, second.dose, third.readout,
        traits + others, unknown,
    )  # fmt: skip


def _parse_freely(knowledge: Knowledge, name: str) -> FeatureName:
    terms = list(_terms(knowledge, split_words(name)))
    rest = [term.words[0] for term in terms if term.role == "cell"]
    cell_type, traits, unknown = _cell(knowledge, tuple(word[:2] for word in rest))
    stimulations = [term for term in terms if term.role == "stimulation"]
    markers = [term for term in terms if term.role == "marker"]
    stimuli = tuple(sorted({stimulus for term in stimulations for stimulus in term.meaning}))
    readout = markers[0].meaning[0] if markers else ""
    # With two parts known, what fits neither is the third.
    strange = set(unknown)
    spare = [word for word in rest if word.text in strange and not word.sign]
    moved: dict[Word, str] = {}
    if cell_type and readout and not stimuli:
        moved = dict.fromkeys(spare, "stimulation")
    elif cell_type and stimuli and not readout:
        bare = [word for word in rest[1:] if _BARE_MARKER.fullmatch(word.text + word.sign)]
        moved = dict.fromkeys((spare or bare)[-1:], "marker")
    spelled: dict[str, list[str]] = defaultdict(list)
    for role, group in groupby(terms, lambda term: moved.get(term.words[0]) or term.role):
        run = list(group)
        spelled[role].append(name[run[0].words[0].start : run[-1].words[-1].end])
    cell, stimulation, marker = (" ".join(spelled[r]) for r in ("cell", "stimulation", "marker"))
    dose = "".join(term.dose for term in stimulations)
    traits += tuple(term.dose for term in markers if term.dose)
    return FeatureName(
        cell, stimulation, marker, cell_type, stimuli, dose, readout, traits, unknown
    )


_parse_part = lru_cache(maxsize=4096)(_parse_freely)


def _terms(knowledge: Knowledge, words: Sequence[Word]) -> Iterator[_Term]:
    """Group the words into terms. A marker's `dose` is its phosphorylation site or its sign."""
    texts = tuple(word.text for word in words)
    readout: tuple[str, ...] = ()
    at, previous = 0, ""
    while at < len(words):
        role, length, meaning, dose = _term(knowledge, texts[at : at + LONGEST_TERM])
        end = at + length
        sign = words[end - 1].sign
        # "CD3+/CD28+" and "IFNg+ T cells" are gates, but "IL2+IL6" is a cocktail.
        if words[at].sign and _BARE_MARKER.fullmatch(texts[at]):
            role = "cell"
        elif role == "stimulation" and sign:
            role = role if _term(knowledge, texts[end : end + LONGEST_TERM])[0] == role else "cell"
        if role == "marker" and readout in ((), meaning):
            term, readout = _Term(role, words[at:end], meaning, sign), meaning
        elif role == "stimulation":
            term = _Term(role, words[at:end], meaning, dose)
        elif previous in _DETAILS and _DETAILS[previous].fullmatch(texts[at]):
            term = _Term(previous, words[at : at + 1], (), texts[at])
        else:
            term = _Term("label" if _LABEL.fullmatch(texts[at]) else "cell", words[at : at + 1])
        yield term
        at, previous = at + len(term.words), term.role


@lru_cache(maxsize=8192)
def _term(knowledge: Knowledge, texts: tuple[str, ...]) -> tuple[str, int, tuple[str, ...], str]:
    """Return the role, length, meaning and dose of the longest known term that opens `texts`."""
    stimuli = knowledge.stimulus_spellings
    for length in range(len(texts), 0, -1):
        own = texts[:length]
        if own[1:2] == ("neg",) and own[-1].isdigit():  # A program's spelling of IL-6's hyphen.
            own = (own[0], *own[2:])
        text = join_words(own)
        if len(text) > LONGEST_SPELLING:
            continue
        if text in knowledge.readout_spellings:
            return "marker", length, (knowledge.readout_spellings[text],), ""
        if text in stimuli:
            return "stimulation", length, (stimuli[text],), ""
        if mix := _INTERLEUKINS.fullmatch(text):
            numbers = mix[1] if mix[1].isdigit() else re.findall(r"\d+", mix[1])
            if all(f"il{number}" in stimuli for number in numbers):
                return "stimulation", length, tuple(stimuli[f"il{n}"] for n in numbers), ""
        # IL17 is another interleukin, not a dose of the mix, whereas IL100 is a dose.
        dosed = _DOSED.fullmatch(text) if length == 1 or texts[length - 1][0].isalpha() else None
        if dosed and dosed[1] in stimuli and (dosed[1] != "il" or dosed[2].endswith("00")):
            return "stimulation", length, (stimuli[dosed[1]],), dosed[2]
        if len(own) == 2 and text.startswith("il") and text[2:].isdigit():
            break
    return "cell", 1, (), ""


@lru_cache(maxsize=8192)
def _cell(
    knowledge: Knowledge, signed: tuple[tuple[str, str], ...]
) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    cells = knowledge.cells
    unknown = tuple(text for text, _ in signed if cells.split(text) is None)
    traits = cells.traits(Word(text, sign, 0, 0) for text, sign in signed)
    cell_type = cells.identify(traits) if len(unknown) < len(signed) else None
    return cell_type or "", traits, unknown
