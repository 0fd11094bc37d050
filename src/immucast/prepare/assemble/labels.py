"""Read a column's cells as labels, whatever their spelling, and tell what they say."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few
from immucast.io.identifiers import id_rank
from immucast.io.metadata import are_dates
from immucast.io.numbers import MISSING_NUMBER, is_beyond_limit
from immucast.io.tables import as_text, to_numbers, try_numbers

YES = ("1", "true", "t", "yes", "y", "+", "pos", "positive", "case", "event", "dead", "deceased",
       "died", "high", "responder", "r")  # fmt: skip
NO = ("0", "false", "f", "no", "n", "-", "neg", "negative", "control", "ctrl", "healthy", "none",
      "censored", "alive", "living", "low", "nonresponder", "non-responder", "nr")  # fmt: skip
FEW_LEVELS = 10

# These say as little as 1 and 0 do about which value is the event.
_BARE = {"1", "true", "t", "yes", "y", "0", "false", "f", "no", "n"}
_NO_EVENT = {"cnsr", "censored", "alive", "living", "survived", "survivor", "surviving"}
_EVENT = {"dead", "death", "died", "deceased", "not", "non", "un"}
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?")
_EITHER = {"cens", "censor", "censoring", "censorship", "uncensored"}


def label_key(label: str) -> str:
    """Reduce a label to what counts: "Case" is "case.", and 1.0 is 1, but "GAG+" is not "GAG-"."""
    text = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return _whole(text.removesuffix(".") or text)


def labels_of(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as labels, each in its most common spelling."""
    return pd.Series(_labels(table[column]), table.index, dtype="str")


def values_of(table: pd.DataFrame, column: str) -> pd.Series:
    """Like `labels_of`, but equal numbers are one label: 0.0 and -0.0, or 1.5 and 1.50."""
    labels = _labels(table[column])
    spelling = {label: label and plain_number(label) for label in set(labels)}
    return pd.Series([spelling[label] for label in labels], table.index, dtype="str")


def _labels(column: pd.Series) -> list[str | None]:
    cells = as_text(column).to_pylist()
    if column.dtype.kind in "iuf":  # A number has one spelling.
        return cells
    whole = {cell: _whole(cell) for cell in set(cells) if cell}
    uses = Counter(sorted(whole[cell] for cell in cells if cell))
    best = {label_key(label): label for label, _ in reversed(uses.most_common())}
    spelling = {cell: best[label_key(label)] for cell, label in whole.items()}
    return [spelling.get(cell) for cell in cells]


def same_value(table: pd.DataFrame, column: str, value: str) -> np.ndarray:
    """Say which cells hold a value. Among ids, 1.10 is not 1.1."""
    if id_rank(column):
        labels = labels_of(table, column)
    else:
        labels, value = values_of(table, column), plain_number(value)
    return (labels.map(label_key, na_action="ignore") == label_key(value)).to_numpy()


def is_numeric(table: pd.DataFrame, column: str, place: object) -> bool:
    """Tell numbers from labels, and refuse stray text among numbers."""
    values, bad = try_numbers(table, column)
    numbers = values[~np.isnan(values)]
    if not bad.any():
        return len(numbers) > 0
    texts = table[column][bad].astype(str).unique()
    worded = any(re.search(r"[^\d.,\s]", text) for text in texts)
    if worded and len(np.unique(numbers)) <= 4:  # Such as stages 1, 2 and 3a.
        stray = len(numbers) > 5 * bad.sum() or (len(numbers) and any(map(is_beyond_limit, texts)))
        if not stray:
            return False
    to_numbers(table, column, place)
    return len(numbers) > 0


def has_value(table: pd.DataFrame, column: str, place: object, as_labels: bool) -> np.ndarray:
    """Say which rows give a value. Among labels, "-" and "none" are values."""
    if not as_labels and is_numeric(table, column, place):
        return ~np.isnan(to_numbers(table, column, place))
    gaps = set(MISSING_NUMBER) - set(NO)
    return np.array([(label or "").lower() not in gaps for label in _labels(table[column])], bool)


def event_label(counts: pd.Series, column: str) -> str | None:
    """Go by the labels' words or, where they are just yes and no, by the column's name."""
    words = set(name_words(column))
    if name_words(column)[-1] == "free":  # As in relapse_free, but not relapse_free_survival.
        words.add("survived")
    if "cnsr" in words and "0" in counts:  # In CDISC's data, any other number is censoring.
        return "0"
    if len(counts) > 2:
        return None
    if not _BARE.issuperset(counts.index.str.lower()) or not words & (_NO_EVENT | _EITHER):
        return affirmative(counts)
    if words & (_EVENT | _EITHER):
        return None
    return next((label for label in counts.index if label.lower() in NO), None)


def affirmative(counts: pd.Series) -> str | None:
    """Return the label that says yes, where the labels' own words tell."""
    words = {label: re.sub(r"^[01]:", "", label.casefold()) for label in counts.index}
    if set(words.values()) in ({"1", "2"}, {"f", "m"}):  # Either may be the one.
        return None
    yes = [label for label, word in words.items() if word in YES]
    not_no = [label for label, word in words.items() if word not in NO]
    if len(yes) == 1:
        return yes[0]
    return not_no[0] if len(not_no) == 1 and len(words) == 2 else None


def _whole(label: str) -> str:
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", label)


def plain_number(label: str) -> str:
    """Leading zeros stay, since they mark a code."""
    number = re.fullmatch(r"[+-]?(0|[1-9]\d{0,11})?(\.\d+)?([eE][+-]\d\d?)?", label)
    if not number or not (number[1] or number[2]):
        return label
    return f"{float(label) + 0.0:.15g}"


def spaced_name(column: str) -> str:
    """Write "LengthOfStay" and "length_of_stay" as "length of stay"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column).casefold().strip()


def name_words(column: str) -> list[str]:
    """Split a name into words, without those that only say that it holds codes."""
    words = re.findall(r"[a-z]+", spaced_name(column))
    return [word for word in words if word not in ("id", "code", "no", "num", "number")] or [""]


def refuse_dates(table: pd.DataFrame, column: str, place: object) -> None:
    labels = list(dict.fromkeys(filter(None, _labels(table[column]))))
    if len(labels) > FEW_LEVELS and (
        all(map(_DATE.fullmatch, labels)) or are_dates(try_numbers(table, column)[0])
    ):
        raise DataError(
            f"{place}: column {column!r} holds dates ({a_few(labels, 2)}), which are no "
            "measurements. Give the number of days from a start, such as each subject's enrolment."
        )


def positions(table: pd.DataFrame, column: str, known: tuple[str, ...], place: object) -> Floats:
    labels = values_of(table, column)
    place_of = {label_key(plain_number(label)): at for at, label in enumerate(known)}
    cells = labels.fillna("").tolist()
    places = {label: place_of.get(label_key(label), -1) for label in set(cells)}
    found = np.array([places[label] for label in cells])
    if (found < 0).any():
        raise DataError(
            f"{place}: column {column!r} holds {a_few(labels[found < 0].unique())} (first for "
            f"{a_few(table.index[found < 0][:1])}), but the model knows only {a_few(known, 12)}. "
            "Use those labels, or empty the cells: the samples are then still predicted."
        )
    return found.astype(float)
