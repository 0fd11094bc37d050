"""Find features that restate the outcome, whichever file or array they came from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.errors import DataError, a_few, counted
from immucast.io.codes import NO_CODES
from immucast.notes import setting, warning
from immucast.prepare.assemble.separation import FEW_LEVELS, are_few, has_rivals, in_step
from immucast.study import Study


def without_outcome_copies(study: Study, refuse_doubtful: bool = True) -> Study:
    """Leave out the features that are the outcome in another form, and ask about doubtful ones.

    A copy of a measurement or a time never departs from its order: the same number rounded, in
    other units or as a logarithm. A copy of classes or events has one value for each. A feature
    that merely separates classes may be biology, or the titre from which they were cut.
    """
    profiles, outcome = study.profiles, study.outcome
    copies, separating = _restating(profiles.values, outcome.values, not outcome.family.categorical)
    if outcome.family.censored:
        copies = np.union1d(copies, _restating(profiles.values, np.asarray(outcome.event), True)[0])
    codes = NO_CODES if study.reading is None else study.reading.schema.codes
    copies, doubted = (at[~codes.vouched(profiles.features[at])] for at in (copies, separating))
    notes = []
    if len(doubted) and are_few(profiles.values, separating):
        names = profiles.features[doubted]
        text = (
            f"{a_few(names)} separates the values of {outcome.name!r} without a single exception. "
            "If the outcome was derived from it, remove it. If it was measured apart from the "
            f"outcome, add {' '.join(setting('real', name) for name in names[:10])}."
        )
        if refuse_doubtful and not has_rivals(profiles.values, outcome.values, separating):
            raise DataError(text)
        notes.append(warning("outcome-copy", text))
    if not len(copies):
        return replace(study, notes=(*study.notes, *notes))
    kept = np.delete(np.arange(len(profiles.features)), copies)
    named = f"{counted(len(copies), 'column')} ({a_few(profiles.features[copies], 10)})"
    if emptied := set(profiles.blocks[copies]) - set(profiles.blocks[kept]):
        raise DataError(
            f"All of block {a_few(sorted(emptied))} is {outcome.name!r} in another form: {named}. "
            "Give features that were measured apart from the outcome."
        )
    text = f"Not used as features, since they are {outcome.name!r} in another form: {named}."
    return replace(study.select(kept), notes=(*study.notes, warning("outcome-copy", text), *notes))


def _restating(values: Floats, outcome: Floats, ordered: bool) -> tuple[Ints, Ints]:
    """Return the copies, and the other columns in which the outcome's levels never overlap."""
    level, levels = pd.factorize(outcome, sort=True)
    found = in_step(values, np.arange(values.shape[1]), level, ordered)
    if not len(found) or (ordered and len(levels) > FEW_LEVELS):
        return found, found[:0]
    is_code = (pd.DataFrame(values[:, found]).groupby(level).nunique() <= 1).all().to_numpy(bool)
    return found[is_code], found[~is_code]
