"""Vouch for each new sample, or flag it: another scale than in training, or too many gaps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from immucast.arrays import Bools, Floats, Texts
from immucast.audit.scales import VERY_FAR, beyond_range, compare_scales, in_other_units
from immucast.errors import a_few, counted
from immucast.notes import Note, warning
from immucast.prepare.pipeline import Preparation
from immucast.prepare.steps.combat import ComBat
from immucast.study import Profiles

# Shares of the model's weight.
SCALE_FLAG, SCALE_BLANK = 0.01, 0.25
GAPS_FLAG = 1 / 3
NEARLY_ALL = 0.8


@dataclass(frozen=True, slots=True, eq=False)
class Drift:
    """For each sample: its share of used features `outside` the training range, and a `flag`.

    The flag is empty for an ordinary sample. Where `blank`, a prediction would mean nothing.
    """

    outside: Floats
    flag: Texts
    blank: Bools
    notes: tuple[Note, ...]


def measure_drift(
    preparation: Preparation, profiles: Profiles, weights: Floats | None = None
) -> Drift:
    """Compare whole new rows with the training data, and refuse those that no step can serve.

    `weights` are the sizes of the model's standardised coefficients, by default all equal.
    """
    preparation.check_new(profiles)
    weights = np.abs(1.0 if weights is None else weights) * preparation.usable
    weights, used = weights / (weights.sum() or 1), weights > 0
    values = np.where(preparation.usable, preparation.adjust(profiles), np.nan)
    seen = ~np.isnan(values)
    outside = beyond_range(values, preparation.minimum, preparation.maximum)[:, used] > 1e-9

    scales = compare_scales(preparation, profiles, values, used)
    wrong = scales.wrong @ weights
    covariates = preparation.covariate_scaling
    strays = in_other_units(profiles.covariates, covariates.minimum, covariates.maximum)
    strays |= beyond_range(profiles.covariates, covariates.minimum, covariates.maximum) > VERY_FAR
    strays &= covariates.usable
    lacking, excess, empty = _gaps(preparation, seen, weights)
    # Covariates are not clipped, so one in other units decides the prediction.
    blank = (wrong > SCALE_BLANK) | strays.any(axis=1) | empty

    order = np.argsort(-weights, kind="stable")[: used.sum()]
    names, covariate_names = preparation.features[order], np.array(profiles.covariate_names)

    def reasons(row: int) -> Iterator[str]:
        if wrong[row] > SCALE_FLAG or scales.extreme[row, used].any():
            yield f"another scale in {a_few(names[scales.wrong[row, order]], 3)}"
        elif scales.doubtful[row] @ weights > SCALE_FLAG:
            yield f"unlike the training data in {a_few(names[scales.doubtful[row, order]], 3)}"
        if strays[row].any():
            yield f"another scale in covariate {a_few(covariate_names[strays[row]], 3)}"
        if excess[row] > GAPS_FLAG or empty[row]:
            absent = a_few(names[~seen[row, order]], 3)
            yield f"lacks {absent} ({lacking[row]:.0%} of the model's weight)"

    flag = np.array(["; ".join(reasons(row)) for row in range(len(values))], dtype=str)
    notes = *scales.notes, *_batch_notes(preparation, profiles), *_flag_notes(profiles, flag, blank)
    return Drift(outside.sum(axis=1) / np.maximum(seen[:, used].sum(axis=1), 1), flag, blank, notes)


def _gaps(preparation: Preparation, seen: Bools, weights: Floats) -> tuple[Floats, Floats, Bools]:
    """Return the weight that each row lacks, that beyond training's own gaps, and empty rows."""
    lacking, usual = ~seen @ weights, preparation.scaling.gaps @ weights
    # One weighty feature cannot vouch for a sample of which hardly anything else is known.
    used, blocks = weights > 0, preparation.blocks
    given = used | (seen.any(axis=0) & np.isin(blocks, np.unique(blocks[used])))
    expected = (1 - preparation.scaling.gaps[given]).sum()
    sparse = seen[:, given].sum(axis=1) < (1 - NEARLY_ALL) * expected
    empty = (sparse | ~seen[:, used].any(axis=1)) & (lacking > 0)
    return lacking, (lacking - usual) / (1 - usual), empty


def _flag_notes(profiles: Profiles, flag: Texts, blank: Bools) -> Iterator[Note]:
    for rows, verdict in ((blank, "Cannot be predicted"), ((flag != "") & ~blank, "Flagged")):
        if len(samples := profiles.samples[rows]):
            yield warning(
                "flagged",
                f"{verdict}: {counted(len(samples), 'sample')} ({a_few(samples)}). "
                f"For {a_few(samples[:1])}: {flag[rows][0]}.",
            )


def _batch_notes(preparation: Preparation, profiles: Profiles) -> Iterator[Note]:
    if (combat := preparation.step(ComBat)) is None:
        return
    if profiles.batches is None:
        yield warning("batch", "The samples' batches are not given, so they are left unadjusted.")
    elif (unseen := ~np.isin(profiles.batches, combat.batches)).any():
        yield warning(
            "batch",
            f"Training never saw batch {a_few(np.unique(profiles.batches[unseen]))}, so the values "
            f"of {counted(int(unseen.sum()), 'sample')} are left unadjusted.",
        )
