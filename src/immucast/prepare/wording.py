"""Say in plain words what a preparation does."""

from typing import TYPE_CHECKING

import numpy as np

from immucast.errors import a_few, counted
from immucast.prepare.steps.transforms import ASINH, LOG, NONE

if TYPE_CHECKING:
    from immucast.prepare.pipeline import Preparation


def describe_steps(preparation: "Preparation") -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return a sentence for each step, and the notes on what the data brought about."""
    steps, notes = [], []
    for block, columns in preparation.block_columns():
        kind = preparation.transforms.kind[columns[0]]
        if kind != NONE:
            formula = _formula(kind, preparation.transform_constant[columns])
            steps.append(f"Block {block!r} was transformed by {formula}.")
            notes.append(
                f"Block {block!r} is modelled as {formula}, and its coefficients are per unit of "
                "that scale. --transform none keeps the measured scale."
            )
    if preparation.from_baseline.any():
        changed = counted(int(preparation.from_baseline.sum()), "feature")
        steps.append(f"The subject's baseline value was subtracted from {changed}.")
    if preparation.within_subject:
        steps.append("Each subject's mean was subtracted from that subject's samples.")
    if (combat := preparation.combat) is not None:
        steps.append(
            f"Differences between {len(combat.batches)} batches were removed by parametric ComBat, "
            "learned without the outcome; a batch absent from training was left unadjusted."
        )
        confounded = preparation.features[~combat.adjusted & preparation.usable]
        if len(confounded) and len(combat.batches) > 1:
            notes.append(
                f"Confounded with batch (constant within a batch, or measured in one only) and "
                f"left unadjusted: {counted(len(confounded), 'feature')} ({a_few(confounded)})."
            )
    if preparation.clip:
        low, high = 100 * preparation.clip, 100 * (1 - preparation.clip)
        steps.append(f"Features were clipped to the training percentiles {low:g} and {high:g}.")
    steps.append(
        "Gaps were filled with the training median, and features and covariates were standardised "
        "by the training mean and standard deviation."
    )
    empty = np.isnan(preparation.minimum)
    for reason, chosen in (("empty", empty), ("constant", ~preparation.usable & ~empty)):
        if len(names := preparation.features[chosen]):
            notes.append(
                f"Unusable because {reason}, with no effect on predictions: "
                f"{counted(len(names), 'feature')} ({a_few(names)})."
            )
    return tuple(steps), tuple(notes)


def _formula(kind: int, constants: np.ndarray) -> str:
    if kind != ASINH:
        return "the natural logarithm" if kind == LOG else "ln(1 + x)"
    if (constants == constants[0]).all():
        return f"asinh(x / {constants[0]:g})"
    return "asinh(x / c), a logarithm that admits zeros, with a cofactor c for each feature"
