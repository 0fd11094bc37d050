"""Reading a readout's name as terms, so that "anti-PT IgG" and "IgG PT" mean the same."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import groupby

from immucast.priors.knowledge import built_in_knowledge
from immucast.priors.words import Word, join_words, spelling, split_words

SYNONYMS = tomllib.loads(files(__package__).joinpath("synonyms.toml").read_text("utf-8"))
ANTIGENS: dict[str, list[str]] = SYNONYMS["antigens"]
OTHER_NAMES: dict[str, list[str]] = ANTIGENS | SYNONYMS["proteins"]
SHORTENED = {"alpha": "a", "beta": "b", "gamma": "g", "interleukin": "il", "interferon": "ifn"}
SPELLED_OUT = re.compile(rf"(?ai)({'|'.join(SHORTENED)})(?!.?delta)")  # Not γδ T cells.
ANTIBODY_WORDS = re.compile(r"(?i)\b(anti|against|antibod(y|ies)( to)?)\b")
# The hyphen of "IgG-PT" is no sign, unlike that of "IgD-CD27+".
AFTER_ISOTYPE = re.compile(r"(?i)(?<=\big[aegm])-(?!ig|cd)(?=\w)")
LONGEST_NAME = 5  # Words.

SYMBOLS = {
    spelling(name): spelling(symbol)
    for symbol, names in OTHER_NAMES.items()
    for name in (symbol, *names)
}


def terms(name: str) -> tuple[str, ...]:
    """Give antigens and proteins their symbol, and spell out cell types as the priors do."""
    plain = SPELLED_OUT.sub(lambda found: SHORTENED[found[0].lower()], name)
    words = split_words(ANTIBODY_WORDS.sub(" ", AFTER_ISOTYPE.sub(" ", plain)))
    cells, found = built_in_knowledge().cells, list[str]()
    for is_symbol, run in groupby(with_symbols(words), lambda word: word.text in SYMBOLS):
        some = list(run)
        found += [word.text + word.sign for word in some] if is_symbol else cells.traits(some)
    return tuple(term.replace(" ", "-") for term in found)


def is_antigen(name: str) -> bool:
    return terms(name) in [(spelling(antigen),) for antigen in ANTIGENS]


def with_symbols(words: Sequence[Word]) -> Iterator[Word]:
    """Make one word of the longest known name, and of a word and its number, as in "IL-6"."""
    at = 0
    while at < len(words):
        texts = [word.text for word in words[at : at + LONGEST_NAME]]
        known = [n for n in range(1, len(texts) + 1) if join_words(texts[:n]) in SYMBOLS]
        is_numbered = len(texts) > 1 and texts[1][0].isdigit() and not words[at].sign
        length = max(known, default=1 + is_numbered)
        text = join_words(texts[:length])
        at += length
        yield words[at - 1]._replace(text=SYMBOLS.get(text, text))


def antigens_in(label: str) -> dict[str, str]:
    """Return the antigens that a label names, with what they stand for."""
    return {word: ANTIGENS[word][0] for word in label.split() if word in ANTIGENS}


def also_called(label: str) -> list[str]:
    """Return the usual name of each antigen and protein in a label."""
    return [OTHER_NAMES[word][0] for word in label.split() if word in OTHER_NAMES]
