"""Give a number to each value that lay beyond an assay's limits of detection."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.errors import DataError, counted
from immucast.notes import Note, setting
from immucast.prepare.steps.step import (
    Columns,
    Options,
    Step,
    block_columns,
    each_visit,
)
from immucast.prepare.steps.summary import Summary
from immucast.study import Profiles

MARGIN = 0.025  # Of the detected range: about a tenth of a standard deviation.
LARGEST_LOGARITHM = 50
SHARE = re.compile(r"(?i)%|percent|pct|freq|proportion|fraction")


@dataclass(frozen=True, slots=True, eq=False)
class DetectionLimits(Step):
    """−∞ (under the limit) becomes `low`, and +∞ becomes `high`.

    So does 0 become `low` where `zero_is_low`. `n_limits` and `n_zeros` count them in training.
    """

    name = "detection_limits"
    nulls: ClassVar = {"low": np.nan, "high": np.nan}
    low: Floats
    high: Floats
    zero_is_low: Bools
    n_limits: int
    n_zeros: int

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self:
        values, known = training.values, Summary.shared(training, options.clip)
        if training.baseline is not None:
            values = np.vstack([values, training.baseline])
            known = Summary.of(values)
        least, greatest = known.minimum.copy(), known.maximum
        zero_is_low = np.zeros(len(least), dtype=bool)
        suspect = (least == 0) & (greatest <= LARGEST_LOGARITHM)
        for block, at in block_columns(training.blocks) if suspect.any() else ():
            if suspect[at].any() and options.transform_of(block) == "auto":
                zero_is_low[_zeros_stand_apart(values, known, at, training.features)] = True
        np.copyto(least, known.least_positive, where=zero_is_low)
        n_zeros = int((known.n_finite - known.n_positive) @ zero_is_low)
        return cls(*just_beyond(least, greatest), zero_is_low, int(known.n_infinite.sum()), n_zeros)

    def apply(self, profiles: Profiles) -> Profiles:
        return each_visit(profiles, self._replaced)

    def apply_to_training(self, training: Profiles) -> Profiles:
        return self.apply(training) if self.n_limits or self.n_zeros else training

    def _replaced(self, values: Floats) -> Floats:
        beyond = np.isinf(values)
        if self.zero_is_low.any():
            beyond |= (values == 0) & self.zero_is_low
        if not beyond.any():
            return values
        values = np.where(beyond, np.where(values > 0, self.high, self.low), values)
        if np.isnan(values[beyond]).any():
            raise DataError(
                "Some values lie beyond a limit of detection, and this model was saved before "
                "immucast learned such limits. Fit it again, or replace them with numbers."
            )
        return values

    def methods(self, columns: Columns) -> Iterator[str]:
        if self.n_limits or self.n_zeros:
            yield (
                "A value beyond a limit of detection was set 2.5% of the feature's training range "
                "beyond its least or greatest detected value, but not under half of a positive "
                "least value."
            )
        if self.n_zeros:
            yield "Zeros far below a log-scale feature's other values counted as not detected."

    def notes(self, columns: Columns) -> Iterator[Note]:
        if self.n_zeros:
            yield Note(
                "not-detected",
                f"Read as not detected: {counted(self.n_zeros, 'zero')} far below all other values "
                "of log-scale features. Each is set just under its feature's least detected value. "
                f"{setting('missing', 0)} makes them gaps, and {setting('transforms', 'none')} "
                "keeps them as 0.",
            )

    def is_sound(self, n_covariates: int) -> bool:
        return bool(np.all((self.low < self.high) | (np.isnan(self.low) & np.isnan(self.high))))


def within_limits(profiles: Profiles) -> Profiles:
    """Return measured values without infinities, for statistics that no model is scored on."""
    return DetectionLimits.learn(replace(profiles), Options()).apply(profiles)


def just_beyond(least: Floats, greatest: Floats) -> tuple[Floats, Floats]:
    """Return values just outside the detected range. What was positive stays positive."""
    width = greatest - least
    if not width.min(initial=1) > 0:  # Some columns are empty or constant.
        least, greatest = np.where(np.isnan(least), 1.0, [least, greatest])
        width = np.where(greatest > least, greatest - least, np.maximum(np.abs(least), 1.0))
    width *= MARGIN
    low = least - width
    return np.where(least >= 0, np.maximum(low, least / 2), low), greatest + width


def _zeros_stand_apart(values: Floats, known: Summary, at: Ints, names: Texts) -> Ints:
    """Return a block's logarithms whose least positive value is far from 0, given their range."""
    greatest, positives = known.maximum[at], known.n_positive[at]
    ratio = np.where(greatest <= LARGEST_LOGARITHM, greatest / known.least_positive[at], np.inf)
    judged = ratio[positives >= 5]
    if 0 < len(judged) <= 2 * np.count_nonzero(judged < 2) and np.median(judged) < 2:
        apart = (ratio < 3) & (positives > 0)
    else:
        # Beside negative values a block holds changes or scores, in which 0 means no change.
        apart = (ratio < 1.4) & (positives >= 10) & ~known.n_negative[at].any()
    at = at[apart & (known.minimum[at] >= 0)]
    # A zero is real among counts, which are whole, and among percentages.
    ends = np.array([known.least_positive[at], known.maximum[at]])
    fractional = (ends > np.floor(ends)).any(axis=0)
    unsure = values[:, at[~fractional]]
    fractional[~fractional] = (unsure > np.floor(unsure)).any(axis=0)
    at, names = at[fractional], np.asarray(names, str)
    return at[~_are_shares(names.tobytes(), names.dtype)[at]] if len(at) else at


@lru_cache(maxsize=1)  # Every fold asks about the same names.
def _are_shares(names: bytes, kind: np.dtype) -> Bools:
    return np.array([bool(SHARE.search(name)) for name in np.frombuffer(names, kind).tolist()])
