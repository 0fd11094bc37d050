"""Refuse survival times that would be fitted without their censoring."""

import re

import numpy as np
import pandas as pd

from immucast.errors import DataError, counted
from immucast.families import Outcome
from immucast.io.blocks import Files
from immucast.io.tables import try_numbers
from immucast.notes import setting
from immucast.prepare.assemble.labels import affirmative, has_value, spaced_name, values_of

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


def refuse_one_sided_times(files: Files, samples: pd.Index, time: str, event: str) -> None:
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
