"""Turn an outcome's cells into numbers, for files and arrays alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.families import (
    BINOMIAL,
    GAUSSIAN,
    MULTINOMIAL,
    ORDINAL,
    Family,
    Outcome,
    evident_family,
    family_named,
)
from immucast.io.sheets import cell_text
from immucast.io.tables import to_numbers
from immucast.notes import Note, setting
from immucast.prepare.assemble.labels import (
    FEW_LEVELS,
    affirmative,
    event_label,
    is_numeric,
    label_key,
    plain_number,
    positions,
    refuse_dates,
    values_of,
)
from immucast.prepare.assemble.levels import evident_order, ordered_levels
from immucast.prepare.assemble.skew import TARGET_TRANSFORMS, choose_transform

MOST_CLASSES = 20


@dataclass(frozen=True, slots=True)
class Target:
    """How an outcome is coded. `event_labels` are the label of an event, then of censoring."""

    column: str
    family: str
    classes: tuple[str, ...] = ()
    event: str | None = None
    event_labels: tuple[str, ...] = ()
    transform: str = "none"

    @property
    def kind(self) -> Family:
        return family_named(self.family, self.transform)


def learn_target(
    table: pd.DataFrame,
    column: str,
    place: object,
    family: str = "auto",
    positive: object = None,
    event: str | None = None,
    transform: str = "none",
    levels: Sequence[str] = (),
) -> tuple[Target, list[Note]]:
    """Choose the family and the classes of an outcome without gaps, and say what was chosen."""
    named = None if family.lower() == "auto" else family_named(family)
    if transform not in TARGET_TRANSFORMS:
        raise DataError(
            f"{setting('target_transform')} is {transform!r}. Choose {a_few(TARGET_TRANSFORMS)}."
        )
    if levels and not (named := named or ORDINAL).ordered:
        raise DataError(f"{setting('levels')} is for {setting('family', ORDINAL)}, not {named}.")
    if named and named.censored and event is None:
        raise DataError(f"A survival outcome needs {setting('event')}, the column of events.")
    if named and not named.censored and event is not None:
        raise DataError(
            f"{setting('event')} is for survival. Leave it out, or {setting('family', named)}."
        )
    labels = values_of(table, column)
    counts = labels.value_counts().sort_index()
    if len(counts) < 2:
        raise DataError(
            f"{place}: the outcome {column!r} is constant ({a_few(counts.index)} in all "
            f"{counted(len(labels), 'sample')}), so there is nothing to predict. "
            f"Check {setting('target')}."
        )
    refuse_dates(table, column, place)
    dilutions = counts.index.str.fullmatch(r"[<>]? ?1 ?: ?\d+").mean() > 0.5
    if not named and event is None and len(counts) > 2 and dilutions:
        raise DataError(
            f"{place}: the outcome {column!r} holds dilutions ({a_few(counts.index, 3)}). "
            "Write 1:40 as 40."
        )
    chosen = named or evident_family(len(counts), is_numeric(table, column, place), bool(event))
    if transform == "log":
        family_named(chosen.name, transform)  # Refuses a family that has no log scale.
    if event is not None:
        return _survival(table, column, chosen, event, positive, place)
    if positive is not None and not chosen.binary:
        raise DataError(
            f"{place}: {setting('positive')} needs two classes, but {column!r} is a {chosen} "
            f"outcome with {len(counts):,} values ({a_few(counts.index)})."
        )
    if chosen.ordered and len(counts) <= MOST_CLASSES:
        counts = counts[list(ordered_levels(counts.index, levels, column, place))]
        positive = counts.index[-1]  # Two levels are two classes.
    if chosen.categorical:
        return _classes(counts, column, chosen, positive, place)
    note = f"The outcome {column!r} is numeric, so the family is {chosen}."
    if len(counts) <= 5:
        note += (
            f" If its {len(counts)} values are grades, add {setting('family', ORDINAL)}; if they "
            f"are classes, {setting('family', MULTINOMIAL)}."
        )
    notes = [] if named else [Note("outcome", note)]
    if chosen is not GAUSSIAN:
        return Target(column, chosen.name), notes
    transform, said = choose_transform(to_numbers(table, column, place), transform, column, place)
    return Target(column, chosen.name, transform=transform), notes + said


def encode_outcome(table: pd.DataFrame, target: Target, place: object) -> Outcome:
    family = target.kind
    if family.categorical:
        values = positions(table, target.column, target.classes, place)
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
        event = (positions(table, target.event, target.event_labels, place) == 0).astype(float)
    return Outcome(target.column, family, family.from_own_unit(values), event=event)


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
        note = f"has {len(counts)} classes, so the family is {family}: {listed}."
        if family.ordered:
            note = f"is ordinal. From the lowest up, its levels are {a_few(counts.index, 20)}."
        elif evident_order(counts.index):
            note += f" If they are in order, add {setting('family', ORDINAL)}."
        target = Target(column, family.name, tuple(counts.index))
        return target, [Note("outcome", f"The outcome {column!r} {note}")]
    if positive is not None:
        chosen = _named(counts, positive, column, place)
    else:
        numbered = all(label.isdecimal() for label in counts.index)
        fallback = max(counts.index, key=int) if numbered else counts[::-1].idxmin()
        chosen = affirmative(counts) or fallback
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
    counts = values_of(table, event).value_counts().sort_index()
    if len(counts) > FEW_LEVELS:
        raise DataError(
            f"{place}: column {event!r} has {len(counts):,} values ({a_few(counts.index, 3)}). "
            f"{setting('event')} names the column of status, and {setting('target')} that of time."
        )
    label = (
        event_label(counts, event) if positive is None else _named(counts, positive, event, place)
    )
    if label is None:
        raise DataError(
            f"{place}: column {event!r} holds {a_few(counts.index, FEW_LEVELS)}, and it is not "
            f"clear which of them marks an event. Name it with "
            f"{setting('positive')}; all others then count as censored."
        )
    others = counts.index.drop(label)
    note = (
        f"The family is {family}: {column!r} is the follow-up time, and {event!r} = {label!r} "
        f"marks {counted(counts[label], 'event')} in {counted(len(table), 'sample')}."
    )
    if len(others):
        note += f" Those with {a_few(others, FEW_LEVELS)} are censored."
    target = Target(column, family.name, event=event, event_labels=(label, *others))
    return target, [Note("outcome", note)]


def _named(counts: pd.Series, wanted: object, column: str, place: object) -> str:
    text = plain_number(cell_text(wanted))
    for label in counts.index:
        if label_key(label) == label_key(text):
            return label
    raise DataError(
        f"{place}: column {column!r} has no value {text!r} for {setting('positive')}. "
        f"It holds {a_few(counts.index)}."
    )
