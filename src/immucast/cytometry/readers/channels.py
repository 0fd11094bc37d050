"""What a channel's name tells: the marker, the kind of instrument, and whether it is a readout."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from immucast.cytometry.readers.columns import plain
from immucast.errors import DataError
from immucast.notes import Note, setting, warning

MASS_COFACTOR = 5.0
FLOW_COFACTOR = 150.0
SPECTRAL_COFACTOR = 6000.0
LARGEST_TRANSFORMED = 16.0  # The arcsinh of four million; raw cells reach hundreds.
COMPENSATED = re.compile(r"^(FJ)?Comp-")  # FlowJo's prefix on channels that it exports.

# Letter case matters: Cd112 is cadmium, CD112 an antigen.
ELEMENT = (
    "(?:Y|Rh|Pd|Ag|Cd|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Pm|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Au"
    "|Pb|Bi)"
)
MASS = r"(?:89|1\d\d|20\d)"
ISOTOPE = f"(?:{ELEMENT}{MASS}|(?i:{ELEMENT}{MASS}D[di]|{MASS}{ELEMENT}))"
METAL = re.compile(
    rf"\((?:{ISOTOPE}|{MASS}:{MASS})\)(?:D[di])?"
    rf"|(?<![A-Za-z0-9]){ISOTOPE}(?:D[di])?(?![A-Za-z0-9])"
)
METAL_TAG = re.compile(rf"^(?:{METAL.pattern})[ _-]*|[ _-]?(?:{METAL.pattern})")
DETECTOR = re.compile(r"-[AH]\b|^(FJ)?Comp-", re.IGNORECASE)
GREEK = str.maketrans("αβγδε", "abgde")
HLA = re.compile(r"HLA-[AH]\b", re.IGNORECASE)
SPECTRAL_INSTRUMENT = re.compile("aurora|northern lights|id7000", re.IGNORECASE)
TECHNICAL = {
    "timing or pulse shape": r"(computed )?time( [lm]sw)?|(event|cell)[ _]?(length|#|count)?"
    r"|center|offset|(pulse[ _]?)?width|residual|hdr-.*|.*-w",
    "light scatter": r"[fsb]sc([-_ ].*|\d*)|[fs]s([ _-].*)?",
}
NOT_READOUTS = TECHNICAL | {
    "barcode, bead or DNA": r"bc\d+|barcode.*|.*bead.*|dna\d?|file ?num(ber)?|sample ?id",
    "viability": r"l[/_ ]?d|live[/_ -]?dead.*|viability.*|cisplatin|zombie.*|dapi|7-?aad",
    "an id or an embedding": r".*cluster.*|(.*[_ .])?id|index|(umap|t-?sne).*|column \d+",
    "empty": r"empty|blank|bckg.*|.*_empty",
}


def marker_name(label: str, channel: str = "") -> str:
    """Return `pSTAT1` for `153Eu_pSTAT1`; a channel without a marker goes by its own name."""
    for text in ("" if label == "null" else label, channel):  # FlowJo's word for no label.
        if marker := METAL_TAG.sub("", COMPENSATED.sub("", text)).strip():
            return marker
    return (channel or label).strip()


def marker_names(labels: Sequence[str], channels: Sequence[str]) -> list[str]:
    """Name each channel, adding the channel to a marker that several of them measure."""
    markers = [marker_name(*pair) for pair in zip(labels, channels, strict=True)]
    uses = Counter(markers)
    return [
        marker if uses[marker] == 1 else f"{marker} ({channel or label})"
        for marker, label, channel in zip(markers, labels, channels, strict=True)
    ]


def why_not_a_readout(marker: str, channel: str) -> str | None:
    """A pulse width carries its dye's label, so the channel's own name counts too."""
    return reason(marker.partition(" (")[0], NOT_READOUTS) or reason(channel, TECHNICAL)


def is_technical(channel: str) -> bool:
    return reason(channel, TECHNICAL) is not None


def reason(name: str, patterns: dict[str, str]) -> str | None:
    return next((why for why, form in patterns.items() if re.fullmatch(form, name, re.I)), None)


def marker_key(marker: str) -> str:
    """Reduce a marker's name to what survives retyping: `TCRγδ` and `tcr-gd` agree."""
    return plain(marker.casefold().translate(GREEK))


def label_keys(label: str) -> list[str]:
    """Return the keys of the markers that a label like `HLA-DR BV421` may mean, likeliest first."""
    words = re.split(r"[\s_()-]+", label)
    return [marker_key(text) for text in (label, *map("".join, pairwise(words)), *words)]


def transformed_already(largest: float, cofactor: float | None) -> Note:
    """`cofactor` is the user's, which holds all the same."""
    text = f"No value exceeds {largest:.3g}, so the values look transformed already"
    if cofactor:
        return warning("transform", f"{text}. If they are, drop {setting('cofactor')}.")
    return Note("transform", f"{text}, and are taken as they are.")


def unknown_instrument(source: object) -> DataError:
    return DataError(
        f"{source}: the channel names do not show the instrument. Pass {setting('cofactor', 5)} "
        "for mass cytometry, 150 for flow, 6000 for spectral flow, or 0 for transformed values."
    )


def suitable_cofactor(names: Iterable[str], instrument: str = "") -> float | None:
    """Return the usual arcsinh cofactor of the instrument that these channel names come from."""
    names = list(names)
    if any(METAL.search(name) for name in names):
        return MASS_COFACTOR
    if SPECTRAL_INSTRUMENT.search(instrument):
        return SPECTRAL_COFACTOR
    if any(DETECTOR.search(HLA.sub("", name)) for name in names):
        return FLOW_COFACTOR
    return None
