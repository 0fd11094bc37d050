"""Choose the samples to fit, and say why each of the others is left out."""

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.joins import likely_slip
from immucast.notes import setting
from immucast.prepare.assemble.assembly import Assembly
from immucast.prepare.assemble.censoring import refuse_one_sided_times
from immucast.prepare.assemble.labels import has_value
from immucast.prepare.assemble.roles import Roles
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import apply_rules, is_selected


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
        refuse_one_sided_times(files, kept, roles.target, roles.event)
    for column in filter(None, (roles.target, roles.event)):
        place = files.origins[column]
        given = has_value(files.sheet.loc[kept, [column]], column, place, as_labels=False)
        kept = apply_rules(kept, {f"without {column!r}": given}, files.notes)
    if len(kept) < 2:
        reasons = " ".join(note for note in files.notes if note.startswith("Left out"))
        raise DataError(f"{files.place}: {counted(len(kept), 'sample')} left to fit. {reasons}")
    return kept, ids[predictable & ~selected]
