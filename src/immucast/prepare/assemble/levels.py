"""Put the levels of an ordinal outcome in order: by their numbers or words, never the alphabet."""

import re
from collections.abc import Collection, Sequence

from immucast.errors import DataError, a_few
from immucast.notes import setting
from immucast.prepare.assemble.labels import label_key, plain_number

ROMAN = ("0", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")  # X may mean "unknown".
# Each scale runs from its lowest level up. Words for one level are joined by "/".
SCALES = (
    "none/no/non/negative/absent, very low, low/lo/weak, "
    "middle/mid/medium/intermediate/moderate, high/hi/strong, very high",
    "healthy/control/normal/none/absent, asymptomatic, mild, moderate, severe, "
    "critical/very severe/life threatening, fatal/dead/death/deceased/died",
    "none/no/non, partial, complete/full",
    "pd/progressive disease, sd/stable disease, pr/partial response, cr/complete response",
    "poor, fair, good, very good, excellent",
)
Ranks = dict[str, tuple[float, str]]


def ordered_levels(
    labels: Collection[str], given: Sequence[str], column: str, place: object
) -> tuple[str, ...]:
    """Return the labels from the lowest up, in the `given` order or else in their own."""
    if not given:
        if order := evident_order(labels):
            return order
        raise DataError(
            f"{place}: the order of the levels of {column!r} is not evident ({a_few(labels, 12)}). "
            f"List them from the lowest to the highest with {setting('levels')}."
        )
    keys = [label_key(plain_number(level)) for level in given]
    if unlisted := [label for label in labels if keys.count(label_key(label)) != 1]:
        raise DataError(
            f"{place}: column {column!r} holds {a_few(unlisted)}, which {setting('levels')} must "
            f"list exactly once. It lists {a_few(given, 12)}."
        )
    return tuple(sorted(labels, key=lambda label: keys.index(label_key(label))))


def evident_order(labels: Collection[str]) -> tuple[str, ...]:
    """Return the labels from the lowest up, or nothing unless each has a rank of its own."""
    for ranks in (by_number(labels), *(by_word(labels, scale) for scale in SCALES)):
        if len(set(ranks.values())) == len(labels):
            return tuple(sorted(labels, key=ranks.__getitem__))
    return ()


def by_number(labels: Collection[str]) -> Ranks:
    """Read 2, "grade 3a", "Stage IIB" or "1: mild". The words beside the numbers must agree."""
    number = rf"(?:^-)?\d+(?:\.\d+)?|\b(?:{'|'.join(ROMAN)})"
    ranks, wordings = {}, set()
    for label in labels:
        text = re.sub(r"^(\d+) ?(?:[:=]|[-.)_] ?(?=[a-z])|\().*", r"\1", label_key(label))
        if found := re.fullmatch(rf"(\D*?)({number})([a-d]?)\b(\D*)", text):
            before, value, letter, after = found.groups()
            ranks[label] = (ROMAN.index(value) if value in ROMAN else float(value), letter)
            wordings.add((before, after.strip("+").removesuffix("s")))
    return ranks if len(wordings) == 1 else {}


def by_word(labels: Collection[str], scale: str) -> Ranks:
    steps = {word: at for at, level in enumerate(scale.split(", ")) for word in level.split("/")}
    ranks = {}
    for label in labels:
        text = re.sub(r"[-_ ]+", " ", label_key(label))
        bare = re.sub(r" ?(responders?|response|risk|grade|disease)$", "", text)
        if (step := steps.get(text, steps.get(bare))) is not None:
            ranks[label] = (float(step), "")
    return ranks
