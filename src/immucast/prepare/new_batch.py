"""Adjust a new batch to the training data, from its features alone."""

from dataclasses import replace

import numpy as np

from immucast.arrays import Floats
from immucast.errors import DataError, counted
from immucast.prepare.pipeline import Preparation
from immucast.prepare.steps.cohorts import FEWEST_TOGETHER
from immucast.prepare.steps.limits import DetectionLimits
from immucast.prepare.steps.scaling import Scaling
from immucast.prepare.steps.step import Options, block_columns
from immucast.study import Profiles


def adjust_to_training(preparation: Preparation, batch: Profiles) -> Preparation:
    """Return a preparation that gives the batch's features the training data's mean and spread.

    As in ComBat, each feature's shift and stretch are pulled towards those of its block. A real
    difference between the batch's subjects and the training ones is removed with the assay's.
    """
    if len(batch.samples) < FEWEST_TOGETHER:
        raise DataError(
            f"A batch of {counted(len(batch.samples), 'sample')} is too small to adjust to the "
            f"training data. Give at least {FEWEST_TOGETHER} together, or do not adjust it."
        )
    if limits := preparation.step(DetectionLimits):
        learned = (_own_limits(limits, batch), *preparation.learned[1:])
        preparation = replace(preparation, learned=learned)
    values, old = preparation.adjust(batch), preparation.scaling
    new, count = Scaling.of(values, old.clip), np.count_nonzero(values == values, axis=0)
    shift, stretch = np.zeros_like(old.scale), np.ones_like(old.scale)
    for _, at in block_columns(preparation.blocks):
        at = at[(old.usable & new.usable & (count >= FEWEST_TOGETHER))[at]]
        stretch[at] = np.exp(_shrunk(np.log(new.scale[at] / old.scale[at]), 0.5 / (count[at] - 1)))
        unit = old.scale[at] * stretch[at]
        shift[at] = _shrunk((new.centre[at] - old.centre[at]) / unit, 1 / count[at]) * unit

    # Moving the limits to the batch's units does what moving the batch to theirs would.
    moved = {
        name: old.centre + shift + (getattr(old, name) - old.centre) * stretch
        for name in ("lower", "upper", "fill", "centre", "minimum", "maximum")
    }
    scaling = replace(old, scale=old.scale * stretch, **moved)
    return replace(preparation, learned=(*preparation.learned[:-1], scaling))


def _own_limits(old: DetectionLimits, batch: Profiles) -> DetectionLimits:
    """Put the limits of detection in the batch's units, where it has enough detected values."""
    new = DetectionLimits.learn(batch, Options(transform="auto" if old.n_zeros else "none"))
    enough = np.isfinite(batch.values).sum(axis=0) >= FEWEST_TOGETHER
    low, high = np.where(enough, [new.low, new.high], [old.low, old.high])
    return replace(old, low=low, high=high)


def _shrunk(estimates: Floats, variances: Floats) -> Floats:
    """Pull estimates towards their mean, as far as sampling noise explains their scatter."""
    if len(estimates) < 4:
        return estimates
    between, mean = max(estimates.var(ddof=1) - variances.mean(), 0.0), estimates.mean()
    return mean + (estimates - mean) * between / (between + variances)
