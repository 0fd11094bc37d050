"""Notice new samples that lie outside the training range or on another scale."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats, Texts
from immucast.errors import a_few, counted
from immucast.notes import Note, warning
from immucast.prepare.pipeline import Preparation
from immucast.prepare.steps.combat import ComBat
from immucast.prepare.steps.order import Ordered
from immucast.prepare.steps.step import block_columns
from immucast.study import Profiles

MARGIN = 0.5  # Far outside is this much of the training range beyond its ends.
MANY = 0.25
FEW_SAMPLES = 8


@dataclass(frozen=True, slots=True, eq=False)
class Drift:
    """`outside` is each sample's share of measured, usable features beyond the training range."""

    outside: Floats
    notes: tuple[Note, ...]


def measure_drift(preparation: Preparation, profiles: Profiles) -> Drift:
    values = np.where(preparation.usable, preparation.adjust(profiles), np.nan)
    # 0 and 1 are the ends of the training range.
    span = np.where(preparation.usable, preparation.maximum - preparation.minimum, 1.0)
    place = (values - preparation.minimum) / span
    seen = ~np.isnan(place)
    measured = np.maximum(seen.sum(axis=1), 1)
    beyond = np.abs(place - 0.5) - 0.5

    doubts = []
    for block, columns in block_columns(preparation.blocks):
        columns = columns[seen[:, columns].any(axis=0)]
        if len(columns):
            spread = np.nanstd(values[:, columns], axis=0) / preparation.scale[columns]
            doubts += _block_notes(block, place[:, columns], spread, preparation.features[columns])
    strays = profiles.samples[(beyond > MARGIN).sum(axis=1) / measured > MANY]
    if len(strays):
        doubts.append(
            f"Far outside the training range in over a quarter of the features: "
            f"{counted(len(strays), 'sample')} ({a_few(strays)}). Their predictions are unreliable."
        )
    doubts += _covariate_notes(preparation, profiles) + _batch_notes(preparation, profiles)
    notes = (warning("drift", doubt) for doubt in doubts)
    return Drift((beyond > 1e-9).sum(axis=1) / measured, tuple(notes))


def _block_notes(block: str, place: Floats, spread: Floats, features: Texts) -> list[str]:
    """`spread` is each feature's standard deviation over that in training."""
    ordered = Ordered.of(place)
    beyond = np.abs(ordered.quantile(0.5) - 0.5) - 0.5
    enough = ordered.count >= FEW_SAMPLES
    shifted = beyond > np.where(enough, 1e-9, MARGIN)
    advice = "Check its units and transforms; until they agree, predictions are unreliable."
    if shifted.mean() > MANY and shifted.sum() > (len(features) > 1):
        return [
            f"Block {block!r} seems to be on another scale than in training: the median of "
            f"{shifted.sum():,} of {counted(len(features), 'feature')} lies outside the training "
            f"range ({a_few(features[shifted], 3)}). {advice}"
        ]
    if enough.any():
        # Each is measured so that neither a stray sample nor features of mostly zeros can cause it.
        wide = np.median((ordered.quantile(0.8) - ordered.quantile(0.2))[enough]) > 2
        spread = spread[enough & (spread > 1e-9)]
        narrow = len(spread) > 0 and np.median(spread) < (1 / 3 if len(spread) >= 10 else 1 / 20)
        if wide or narrow:
            return [
                f"Block {block!r} seems to be on another scale than in training: its features "
                f"vary several times {'more' if wide else 'less'}. {advice}"
            ]
    far = features[enough & (beyond > MARGIN)]
    if len(far):
        return [
            f"In block {block!r}, the median lies far outside the training range for "
            f"{counted(len(far), 'feature')} ({a_few(far)}). Check the units."
        ]
    return []


def _covariate_notes(preparation: Preparation, profiles: Profiles) -> list[str]:
    scaling = preparation.covariate_scaling
    margin = MARGIN * (scaling.maximum - scaling.minimum)
    values = profiles.covariates
    far = (values < scaling.minimum - margin) | (values > scaling.maximum + margin)
    return [
        f"Covariate {name!r} lies far outside its training range ({scaling.minimum[at]:g} to "
        f"{scaling.maximum[at]:g}) for {a_few(profiles.samples[far[:, at]])}. Check its units."
        for at, name in enumerate(profiles.covariate_names)
        if scaling.usable[at] and far[:, at].any()
    ]


def _batch_notes(preparation: Preparation, profiles: Profiles) -> list[str]:
    if (combat := preparation.step(ComBat)) is None:
        return []
    if profiles.batches is None:
        return ["The samples' batches are not given, so their values are left unadjusted."]
    unseen = ~np.isin(profiles.batches, combat.batches)
    if not unseen.any():
        return []
    return [
        f"Training never saw batch {a_few(np.unique(profiles.batches[unseen]))}, so the values of "
        f"{counted(int(unseen.sum()), 'sample')} are left unadjusted."
    ]
