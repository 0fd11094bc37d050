"""Splitting a feature's name into words, whatever its separators, case and alphabet."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

SURFACE_MARKER = (
    r"cd(?:45r[ao]|11[abc]|1[acd]|62l|66b|49[abd]|235a|\d+)|cx3cr1|c[x]?cr\d|tbet|foxp3|hladr"
    r"|tcrgd|ig[adegm]|ly6[cg]|b220|nk1\.1|siglecf|ki67|pd1|gata3|rorgt|mhcii"
)
_ENDS_IN_MARKER = re.compile(rf"(?:{SURFACE_MARKER})$")
_DASH = "-‐‑–−⁻"
_WORD = re.compile(
    r"(?P<text>(?i:hla[-_. ]dr|t-bet|tcr[-_ ](?:gd|γδ)|nk1\.1|siglec-f|ki-67|pd-1|plasma[-_. ]cell)"
    r"[^\W_]*|[^\W_]+|[%#<>])"
    rf"(?:(?P<plus>[ _(]{{0,2}}[+⁺]{{1,3}}\)?)|(?P<minus> ?\([{_DASH}]\)|[{_DASH}](?![^\W_]))"
    rf"|(?P<dash>[{_DASH}]))?"
)
_GREEK = str.maketrans("αβγδεζκλ", "abgdezkl", "-_ \u0308")


class Word(NamedTuple):
    """`text` is in lower-case Latin letters, and `sign` is "", "+", "++" or "-"."""

    text: str
    sign: str
    start: int
    end: int


def split_words(name: str) -> list[Word]:
    """A hyphen is a minus sign after a surface marker or before a separator, else a separator."""
    words = []
    for found in _WORD.finditer(name):
        written, plus, minus, dash = found.groups()
        text, sign = _fold(written), ""
        if plus:
            sign = "++" if plus.count("+") + plus.count("⁺") > 1 else "+"
        elif minus or (dash and _ENDS_IN_MARKER.search(text[-12:])):
            sign = "-"
        words.append(Word(text, sign, found.start(), found.end(0 if sign else 1)))
    return words


def join_words(texts: Iterable[str]) -> str:
    """Run words together, but keep numbers apart: IL-6 is IL6, and IL1.2 is not IL12."""
    pieces: list[str] = []
    for text in texts:
        if pieces and pieces[-1][-1].isdigit() and text[0].isdigit():
            pieces.append(".")
        pieces.append(text)
    return "".join(pieces)


def spelling(name: str) -> str:
    """Return what is left of a name without case, separators and signs."""
    return join_words(word.text for word in split_words(name))


@lru_cache(maxsize=4096)
def _fold(text: str) -> str:
    if text.isascii() and text.isalnum():
        return text.lower()
    folded = unicodedata.normalize("NFKD", text).casefold().translate(_GREEK)
    return (folded if folded.startswith("nk1.") else folded.replace(".", "")) or text
