"""Turn an outcome's and the covariates' cells into numbers, for files and arrays alike."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few, counted
from immucast.families import BINOMIAL, MULTINOMIAL, Family, Outcome, evident_family, family_named
from immucast.io.numbers import MISSING_NUMBER, is_beyond_limit
from immucast.io.sheets import cell_text
from immucast.io.tables import as_text, to_numbers, try_numbers
from immucast.notes import Note, setting

YES = ("1", "true", "t", "yes", "y", "+", "pos", "positive", "case", "event", "dead", "deceased",
       "died", "high", "responder", "r")  # fmt: skip
NO = ("0", "false", "f", "no", "n", "-", "neg", "negative", "control", "ctrl", "healthy", "none",
      "censored", "alive", "living", "low", "nonresponder", "non-responder", "nr")  # fmt: skip
MOST_CLASSES = 20


@dataclass(frozen=True, slots=True)
class Covariate:
    """A covariate's column. A categorical one has `levels`, the first being the reference."""

    column: str
    levels: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={level}" for level in self.levels[1:]) or (self.column,)


@dataclass(frozen=True, slots=True)
class Target:
    """How an outcome is coded. `event_labels` are the label of an event, then of censoring."""

    column: str
    family: str
    classes: tuple[str, ...] = ()
    event: str | None = None
    event_labels: tuple[str, ...] = ()


def label_key(label: str) -> str:
    """Reduce a label to what counts: "Case" is "case.", and 1.0 is 1, but "GAG+" is not "GAG-"."""
    text = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return _whole(text.removesuffix(".") or text)


def labels_of(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as labels, each in its most common spelling."""
    cells = [cell and _whole(cell) for cell in as_text(table[column]).to_pylist()]
    uses = Counter(sorted(filter(None, cells)))
    best = {label_key(label): label for label, _ in reversed(uses.most_common())}
    spelling = {label: best[label_key(label)] for label in uses}
    return pd.Series([spelling.get(cell) for cell in cells], index=table.index, dtype="str")


def is_numeric(table: pd.DataFrame, column: str, place: object) -> bool:
    """Tell numbers from labels, and refuse stray text among numbers."""
    values, bad = try_numbers(table, column)
    numbers = values[~np.isnan(values)]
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
    labels = labels_of(table, column).str.lower()
    return (labels.notna() & ~labels.isin(set(MISSING_NUMBER) - set(NO))).to_numpy()


def learn_target(
    table: pd.DataFrame,
    column: str,
    place: object,
    family: str = "auto",
    positive: object = None,
    event: str | None = None,
) -> tuple[Target, list[Note]]:
    """Choose the family and the classes of an outcome without gaps, and say what was chosen."""
    named = None if family.lower() == "auto" else family_named(family)
    if named and named.censored and event is None:
        raise DataError(f"A survival outcome needs {setting('event')}, the column of events.")
    if named and not named.censored and event is not None:
        raise DataError(
            f"{setting('event')} is for survival. Leave it out, or {setting('family', named)}."
        )
    labels = labels_of(table, column)
    counts = labels.value_counts().sort_index()
    if len(counts) < 2:
        raise DataError(
            f"{place}: the outcome {column!r} is constant ({a_few(counts.index)} in all "
            f"{counted(len(labels), 'sample')}), so there is nothing to predict. "
            f"Check {setting('target')}."
        )
    dilutions = counts.index.str.fullmatch(r"[<>]? ?1 ?: ?\d+").mean() > 0.5
    if not named and event is None and len(counts) > 2 and dilutions:
        raise DataError(
            f"{place}: the outcome {column!r} holds dilutions ({a_few(counts.index, 3)}). "
            "Write 1:40 as 40 or, better, as its logarithm."
        )
    chosen = named or evident_family(len(counts), is_numeric(table, column, place), bool(event))
    if event is not None:
        return _survival(table, column, chosen, event, positive, place)
    if positive is not None and not chosen.binary:
        raise DataError(
            f"{place}: {setting('positive')} needs two classes, but {column!r} is a {chosen} "
            f"outcome with {len(counts):,} values ({a_few(counts.index)})."
        )
    if chosen.categorical:
        return _classes(counts, column, chosen, positive, place)
    note = f"The outcome {column!r} is numeric, so the family is {chosen}."
    if len(counts) <= 5:
        note += f" If its {len(counts)} values are classes, add {setting('family', MULTINOMIAL)}."
    return Target(column, chosen.name), [] if named else [Note("outcome", note)]


def encode_outcome(table: pd.DataFrame, target: Target, place: object) -> Outcome:
    family = family_named(target.family)
    if family.categorical:
        values = _positions(table, target.column, target.classes, place)
        return Outcome(target.column, family, values, target.classes)
    values = to_numbers(table, target.column, place)
    wrong = (values < family.least) | ((values % 1 > 0) & family.whole)
    if wrong.any():
        raise DataError(
            f"{place}: {target.column!r} is {values[wrong][0]:g} for "
            f"{a_few(table.index[wrong][:1])}. {family.noun.capitalize()} are "
            f"{'whole ' * family.whole}numbers from 0; correct it, or use another family."
        )
    event = None
    if target.event is not None:
        event = 1.0 - _positions(table, target.event, target.event_labels, place)
    return Outcome(target.column, family, values, event=event)


def learn_covariate(
    table: pd.DataFrame, column: str, place: object
) -> tuple[Covariate, list[Note]]:
    given = has_value(table, column, place, as_labels=False)
    counts = labels_of(table, column)[given].value_counts().sort_index()
    if len(counts) < 2:
        raise DataError(
            f"{place}: the covariate {column!r} is {'constant' if len(counts) else 'empty'} in "
            "the samples used, so it cannot help. Leave it out."
        )
    notes, numeric = [], is_numeric(table, column, place)
    if not given.all():
        text = (
            f"The covariate {column!r} is missing for {counted(int((~given).sum()), 'sample')} "
            f"({a_few(table.index[~given])}) and is filled with the training "
            f"{'median' if numeric else 'mode'}."
        )
        notes.append(Note("gaps", text))
    if numeric:
        return Covariate(column), notes
    if len(counts) > max(2, len(table) // 3):
        raise DataError(
            f"{place}: the covariate {column!r} has {len(counts):,} categories "
            f"({a_few(counts.index, 3)}) in {len(table):,} samples, too many to estimate. "
            "Merge categories, give it as a number, or leave it out."
        )
    levels = tuple(counts.sort_values(ascending=False, kind="stable").index)
    text = f"The covariate {column!r} is categorical: {a_few(levels[1:])} against {levels[0]!r}."
    return Covariate(column, levels), [*notes, Note("covariate", text)]


def encode_covariates(
    table: pd.DataFrame, covariates: tuple[Covariate, ...], place: object
) -> tuple[tuple[str, ...], Floats]:
    columns = [np.empty((len(table), 0))]
    for covariate in covariates:
        if not covariate.levels:
            columns.append(to_numbers(table, covariate.column, place)[:, None])
            continue
        given = has_value(table, covariate.column, place, as_labels=True)
        level = _positions(table[given], covariate.column, covariate.levels, place)
        columns.append(np.full((len(table), len(covariate.levels) - 1), np.nan))
        columns[-1][given] = level[:, None] == np.arange(1, len(covariate.levels))
    return tuple(name for covariate in covariates for name in covariate.names), np.hstack(columns)


def _whole(label: str) -> str:
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", label)


def _positions(table: pd.DataFrame, column: str, known: tuple[str, ...], place: object) -> Floats:
    labels = labels_of(table, column)
    found = pd.Index(map(label_key, known)).get_indexer(labels.map(label_key, na_action="ignore"))
    if (found < 0).any():
        raise DataError(
            f"{place}: column {column!r} holds {a_few(labels[found < 0].unique())} (first for "
            f"{a_few(table.index[found < 0][:1])}), but the model knows only {a_few(known, 12)}. "
            "Use those labels, or empty the cells: the samples are then still predicted."
        )
    return found.astype(float)


def _classes(
    counts: pd.Series, column: str, family: Family, positive: object, place: object
) -> tuple[Target, list[Note]]:
    listed = ", ".join(f"{label!r} ({count})" for label, count in counts.iloc[:8].items())
    if len(counts) > (2 if family.binary else MOST_CLASSES):
        most = "binomial needs 2" if family.binary else f"at most {MOST_CLASSES} are allowed"
        raise DataError(
            f"{place}: the outcome {column!r} has {len(counts):,} classes, such as {listed}; "
            f"{most}. Check {setting('target')} and {setting('family')}, or choose rows with "
            f"{setting('only')} or {setting('exclude')}."
        )
    if len(counts) > 2:
        note = f"The outcome {column!r} has {len(counts)} classes, so the family is {family}"
        return Target(column, family.name, tuple(counts.index)), [
            Note("outcome", f"{note}: {listed}.")
        ]
    if positive is not None:
        chosen = _named(counts, positive, column, place)
    else:
        numbered = all(label.isdecimal() for label in counts.index)
        fallback = max(counts.index, key=int) if numbered else counts[::-1].idxmin()
        chosen = _affirmative(counts) or fallback
    (other,) = set(counts.index) - {chosen}
    note = (
        f"The outcome {column!r} has two classes, so the family is binomial. The positive class is "
        f"{chosen!r} ({counted(counts[chosen], 'sample')}), against {other!r} ({counts[other]})"
    )
    note += f"; {setting('positive')} changes that." if positive is None else "."
    return Target(column, BINOMIAL.name, (other, chosen)), [Note("outcome", note)]


def _survival(
    table: pd.DataFrame, column: str, family: Family, event: str, positive: object, place: object
) -> tuple[Target, list[Note]]:
    counts = labels_of(table, event).value_counts().sort_index()
    label = _affirmative(counts) if positive is None else _named(counts, positive, event, place)
    if label is None or len(counts) > 2:
        raise DataError(
            f"{place}: column {event!r} holds {a_few(counts.index)}. It needs one value for an "
            "event and one for censoring: use 1 and 0, or name the event's value with "
            f"{setting('positive')}."
        )
    note = (
        f"The family is {family}: {column!r} is the follow-up time, and {event!r} = {label!r} "
        f"marks {counted(counts[label], 'event')} in {counted(len(table), 'sample')}."
    )
    labels = (label, *counts.index.drop(label))
    return Target(column, family.name, event=event, event_labels=labels), [Note("outcome", note)]


def _affirmative(counts: pd.Series) -> str | None:
    """Return the label that says yes, where the labels' own words tell."""
    words = {label: re.sub(r"^[01]:", "", label.casefold()) for label in counts.index}
    if set(words.values()) in ({"1", "2"}, {"f", "m"}):  # Either may be the one.
        return None
    yes = [label for label, word in words.items() if word in YES]
    not_no = [label for label, word in words.items() if word not in NO]
    if len(yes) == 1:
        return yes[0]
    return not_no[0] if len(not_no) == 1 and len(words) == 2 else None


def _named(counts: pd.Series, wanted: object, column: str, place: object) -> str:
    text = cell_text(wanted)
    for label in counts.index:
        if label_key(label) == label_key(text):
            return label
    raise DataError(
        f"{place}: column {column!r} has no value {text!r} for {setting('positive')}. "
        f"It holds {a_few(counts.index)}."
    )
