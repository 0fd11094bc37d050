"""Find new values on another scale than in training: one value, a sample's block, or a cohort's."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Bools, Floats, Texts
from immucast.errors import a_few, counted
from immucast.notes import Note, warning
from immucast.prepare.pipeline import Preparation
from immucast.prepare.steps.limits import DetectionLimits
from immucast.prepare.steps.order import Ordered
from immucast.prepare.steps.step import block_columns
from immucast.study import Profiles

FAR, VERY_FAR, EXTREME = 0.5, 5, 200  # Beyond the training range, in widths of that range.
FOLD = 10
MANY, MOST = 0.25, 0.5
FEW_SAMPLES, FEW_FEATURES = 8, 4


@dataclass(frozen=True, slots=True, eq=False)
class Scales:
    """Samples × features: the values that are `wrong`, `extreme` among those, or `doubtful`."""

    wrong: Bools
    extreme: Bools
    doubtful: Bools
    notes: list[Note]


def beyond_range(values: Floats, least: Floats, greatest: Floats) -> Floats:
    """Return the distance outside a range, in its widths. It is negative inside the range."""
    width = np.where(greatest > least, greatest - least, np.nan)
    return np.maximum(values - greatest, least - values) / width


def in_other_units(values: Floats, least: Floats, greatest: Floats) -> Bools:
    """Mark measured values that no tail of their feature explains, however skewed it is."""
    large = np.abs(values) > FOLD * np.maximum(np.abs(least), np.abs(greatest))
    # A narrow feature has no tail that reaches even a fourth of its least value.
    small = (values > 0) & (values < least / np.where(greatest < 3 * least, 4, FOLD))
    narrow = (greatest < 3 * least) & (values > 2 * greatest)
    return large | small | (narrow & (beyond_range(values, least, greatest) > VERY_FAR))


def compare_scales(
    preparation: Preparation, profiles: Profiles, values: Floats, used: Bools
) -> Scales:
    """`values` are the adjusted ones. Features that are not `used` still speak for their block."""
    seen = ~np.isnan(values)
    beyond = beyond_range(values, preparation.minimum, preparation.maximum)
    wrong, extreme = beyond > VERY_FAR, beyond > EXTREME
    huddled = np.zeros_like(wrong)
    # A logarithm shortens a change of units and its floor hides one, so look before it too.
    if limits := preparation.step(DetectionLimits):
        measured = np.where(np.isinf(profiles.values), np.nan, profiles.values)
        measured[~seen | preparation.is_relative] = np.nan
        units = in_other_units(measured, limits.low, limits.high)
        wrong |= units
        extreme |= units & (beyond_range(measured, limits.low, limits.high) > EXTREME)
        # Units a thousand times larger leave values huddled at 0, which many ranges include.
        width = limits.high - limits.low
        huddled = (measured != 0) & (np.abs(values) < np.abs(preparation.fill) / 20)
        huddled &= (np.abs(measured) < width / 200) & (preparation.transform == "none")

    far = wrong | (beyond > FAR)
    doubtful, notes = np.zeros_like(wrong), []
    for block, at in block_columns(preparation.blocks):
        count = np.maximum(seen[:, at].sum(axis=1, keepdims=True), FEW_FEATURES)
        doubtful[:, at] = far[:, at].sum(axis=1, keepdims=True) > MANY * count
        wrong[:, at] |= (far[:, at] | huddled[:, at]).sum(axis=1, keepdims=True) > MOST * count
        if len(at := at[used[at] & seen[:, at].any(axis=0)]):
            least, width = preparation.minimum[at], (preparation.maximum - preparation.minimum)[at]
            spread = np.nanstd(values[:, at], axis=0) / preparation.scale[at]
            place = (values[:, at] - least) / width
            moved, doubt = _cohort_doubt(block, place, spread, preparation.features[at])
            doubtful[:, at] |= moved
            notes += [warning("other-scale", doubt)] if doubt else []
    return Scales(wrong & seen, extreme, doubtful & seen, notes)


def _cohort_doubt(
    block: str, place: Floats, spread: Floats, features: Texts
) -> tuple[Bools | bool, str]:
    """Say which features of a block have moved in the cohort as a whole, and how.

    `place` is 0 and 1 at the ends of the training range. `spread` is each feature's standard
    deviation over that in training.
    """
    ordered = Ordered.of(place)
    beyond = np.abs(ordered.quantile(0.5) - 0.5) - 0.5
    enough = ordered.count >= FEW_SAMPLES
    shifted = beyond > np.where(enough, 1e-9, FAR)
    lead = f"Block {block!r} seems to be on another scale than in training"
    advice = "Check its units and transforms; until they agree, predictions are unreliable."
    if shifted.mean() > MANY and shifted.sum() > (len(features) > 1):
        return True, (
            f"{lead}: the median of {shifted.sum():,} of {counted(len(features), 'feature')} lies "
            f"outside the training range ({a_few(features[shifted], 3)}). {advice}"
        )
    if enough.any():
        # Each is measured so that neither a stray sample nor features of mostly zeros can cause it.
        wide = np.median((ordered.quantile(0.8) - ordered.quantile(0.2))[enough]) > 2
        spread = spread[enough & (spread > 1e-9)]
        narrow = len(spread) > 0 and np.median(spread) < (1 / 3 if len(spread) >= 10 else 1 / 20)
        if wide or narrow:
            change = "more" if wide else "less"
            return True, f"{lead}: its features vary several times {change}. {advice}"
    far = (ordered.count >= 3) & (beyond > FAR)
    if not far.any():
        return False, ""
    return far, (
        f"In block {block!r}, the median lies far outside the training range for "
        f"{counted(int(far.sum()), 'feature')} ({a_few(features[far])}). Check the units."
    )
