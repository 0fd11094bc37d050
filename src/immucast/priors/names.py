"""Finding the cell type, stimulation and marker in a feature's name, in any order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from immucast.priors.knowledge import Knowledge, built_in_knowledge
from immucast.priors.words import SURFACE_MARKER, Word, join_words, split_words

_METALS = "y|pd|cd|in|la|ce|pr|nd|sm|eu|gd|tb|dy|ho|er|tm|yb|lu|ir|pt|bi"
_MASS = r"(?:89|1[0-9]\d|209)"
# CD141 and PD1 are markers, so cadmium and palladium count only with a leading mass or "Di".
_LABEL = re.compile(
    rf"{_MASS}(?:{_METALS})(?:di)?|(?:{_METALS}){_MASS}d[di]|(?!cd|pd)(?:{_METALS}){_MASS}"
    r"|median|mfi|arcsinh|asinh|stim|stimulated"
)
_SITE = re.compile(r"p?[sty]\d{2,4}")
_UNIT = r"(?:[nuμmp][gm](?:ml)?|i?u(?:ml)?|min|h)"
_DOSED = re.compile(rf"(.*?\D)\.?(\d+{_UNIT}?)")
_DOSE = re.compile(rf"\d+{_UNIT}?|{_UNIT}|ml")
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


def parse_feature(name: str, knowledge: Knowledge | None = None) -> FeatureName:
    """Split a name such as "CD4+Tcells_mem.IFNa100.STAT1" or "LPS_cMC_149Sm_CREB"."""
    knowledge = knowledge or built_in_knowledge()
    words = split_words(name)
    roles = ["cell"] * len(words)
    stimuli: set[str] = set()
    readout, doses = "", []
    at = 0
    while at < len(words):
        texts = tuple(word.text for word in words[at : at + LONGEST_TERM])
        role, length, meaning, dose = _term(knowledge, texts)
        after = roles[at - 1] if at else ""
        if role == "marker" and readout in ("", meaning[0]):
            readout = meaning[0]
        elif role == "stimulation":
            stimuli.update(meaning)
            doses.append(dose)
        elif after == "stimulation" and _DOSE.fullmatch(texts[0]):
            role, length = "stimulation", 1
            doses.append(texts[0])
        elif after == "marker" and _SITE.fullmatch(texts[0]):
            role, length = "site", 1
        else:
            role, length = "label" if _LABEL.fullmatch(texts[0]) else "cell", 1
        roles[at : at + length] = [role] * length
        at += length
    rest = [at for at, role in enumerate(roles) if role == "cell"]
    cell_type, traits, unknown = _cell(knowledge, tuple(words[at][:2] for at in rest))
    sites = tuple(w.text for w, role in zip(words, roles, strict=True) if role == "site")
    roles = ["marker" if role == "site" else role for role in roles]
    # With two parts known, a word that fits neither is the third.
    strange = [at for at in rest if words[at].text in unknown and not words[at].sign]
    if cell_type and readout and not stimuli:
        for at in strange:
            roles[at] = "stimulation"
    elif cell_type and stimuli and not readout and len(rest) > 1:
        bare = [at for at in rest[1:] if _BARE_MARKER.fullmatch(words[at].text + words[at].sign)]
        for at in (strange or bare)[-1:]:
            roles[at] = "marker"
    cell, stimulation, marker = (
        _spelled(name, words, roles, role) for role in ("cell", "stimulation", "marker")
    )
    return FeatureName(
        cell,
        stimulation,
        marker,
        cell_type,
        tuple(sorted(stimuli)),
        "".join(doses),
        readout,
        traits + sites,
        unknown,
    )


@lru_cache(maxsize=8192)
def _term(knowledge: Knowledge, texts: tuple[str, ...]) -> tuple[str, int, tuple[str, ...], str]:
    """Return the role, length, meaning and dose of the longest known term that opens `texts`."""
    stimuli = knowledge.stimulus_spellings
    for length in range(len(texts), 0, -1):
        text = join_words(texts[:length])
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
        if text.startswith("il") and text[2:].isdigit():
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


def _spelled(name: str, words: Sequence[Word], roles: Sequence[str], role: str) -> str:
    """Return the stretches of the name that play a role."""
    spans: list[list[int]] = []
    for at, word in enumerate(words):
        if roles[at] == role and at and roles[at - 1] == role:
            spans[-1][1] = word.end
        elif roles[at] == role:
            spans.append([word.start, word.end])
    return " ".join(name[start:end] for start, end in spans)
