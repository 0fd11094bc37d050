"""Choose the samples to fit, and say why each of the others is left out."""

import re

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.families import Outcome
from immucast.io.blocks import Files
from immucast.io.joins import likely_slip
from immucast.io.tables import try_numbers
from immucast.notes import setting
from immucast.prepare.assemble.assembly import Assembly
from immucast.prepare.assemble.labels import affirmative, has_value, spaced_name, values_of
from immucast.prepare.assemble.roles import Roles
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import apply_rules, is_selected

_ENDPOINT = r"os|pfs|pfi|dfs|dfi|dss|rfs|efs|survival|follow ?up|fu"
_TIME = re.compile(
    rf"(.* )?({_ENDPOINT}|futime)( (time|days|weeks|months|years))*"
    r"|time|(time|days|weeks|months|years) to .+"
)
_EVENT = re.compile(r"event|cnsr|censor(ed)?")
_EVENT_OF_TIME = re.compile(
    rf"(.* )?({_EVENT.pattern}|dead|death|died)|((.* )?({_ENDPOINT}|vital|event) )?status"
    rf"|{_ENDPOINT}|fustat"
)


def choose_samples(
    parts: Assembly, schema: Schema, roles: Roles, measured: dict[str, set[str]]
) -> tuple[pd.Index, pd.Index]:
    """Return the samples to fit and those set aside on request, and note all that are left out."""
    files, ids = parts.files, parts.files.sheet.index
    profiled = set().union(*measured.values())
    if unknown := sorted(profiled.difference(ids)):
        files.note(
            "left-out",
            f"Left out without a row in {files.place}: "
            f"{counted(len(unknown), 'sample')} ({a_few(unknown, 10)})."
            f"{likely_slip(unknown, set(ids) - profiled)}",
        )
    selected = is_selected(files, schema)
    rules = {
        f"by {setting('only')} or {setting('exclude')}": selected,
        "without features": ids.isin(profiled),
    }
    rules |= parts.baseline_rules()
    predictable = np.all(list(rules.values())[1:], axis=0)
    kept = apply_rules(ids, rules, files.notes)
    if roles.event:
        _refuse_one_sided_times(files, kept, roles.target, roles.event)
    for column in filter(None, (roles.target, roles.event)):
        place = files.origins[column]
        given = has_value(files.sheet.loc[kept, [column]], column, place, as_labels=False)
        kept = apply_rules(kept, {f"without {column!r}": given}, files.notes)
    if len(kept) < 2:
        reasons = " ".join(note for note in files.notes if note.startswith("Left out"))
        raise DataError(f"{files.place}: {counted(len(kept), 'sample')} left to fit. {reasons}")
    return kept, ids[predictable & ~selected]


def refuse_unnamed_event(sheet: pd.DataFrame, outcome: Outcome, place: str) -> None:
    """Refuse to take times for measurements where a column says that some are censored."""
    if outcome.family.censored or outcome.family.categorical:
        return
    names = {column: spaced_name(column) for column in sheet.columns}
    times = [column for column, name in names.items() if _TIME.fullmatch(name)]
    if (times and outcome.name not in times) or try_numbers(sheet, outcome.name)[0].min() < 0:
        return
    for column, name in names.items():
        if not (_EVENT_OF_TIME if times else _EVENT).fullmatch(name):
            continue
        counts = values_of(sheet, column).value_counts()
        # An "event" may also be a visit, as in "pre" and "post".
        if len(counts) == 2 and (affirmative(counts) or counts.index.str.isdecimal().all()):
            raise DataError(
                f"{place}: column {column!r} seems to say which values of {outcome.name!r} are "
                f"censored times. If so, add {setting('event', column)}. If {outcome.name!r} is a "
                f"measurement, add {setting('family', outcome.family.name)}."
            )


def _refuse_one_sided_times(files: Files, samples: pd.Index, time: str, event: str) -> None:
    """Leaving out all who are censored, or all who died, would bias every estimate."""
    sheet = files.sheet.loc[samples]
    status = values_of(sheet, event)[has_value(sheet, event, files.place, as_labels=True)]
    lacks = pd.Series(np.isnan(try_numbers(sheet, time)[0]), samples)[status.index]
    for label, own in lacks.groupby(status):
        if len(own) < 3 or own.mean() < 0.8 or not lacks.drop(own.index).mean() < 0.5:
            continue
        names = [*sheet.columns, *(c for m in files.blocks.values() for c in m.columns)]
        likely = [c for c in names if re.search(r"(?i)follow|last|contact|censor|\bfu\b", c)]
        other = next((c for c in likely if c not in (time, event)), None)
        who = "every one" if own.all() else f"{own.sum():,}"
        raise DataError(
            f"{files.origins[time]}: {time!r} is empty for {who} of the "
            f"{counted(len(own), 'sample')} with {event!r} = {label!r}, and leaving them out would "
            "bias the model. A censored subject needs a time too: that of the last follow-up. "
            f"Fill the empty cells from {'that column' if other is None else repr(other)}."
        )
