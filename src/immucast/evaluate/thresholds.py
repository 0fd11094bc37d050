"""The threshold above which a probability calls the positive class."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from msgspec import Meta
from scipy.special import expit

from immucast.arrays import Bools, Floats
from immucast.errors import DataError
from immucast.notes import setting

TIE = 1e-6  # In log odds. Samples tied at a threshold fall on the side that the aim protects.


@dataclass(frozen=True, slots=True)
class Aim:
    """The sensitivity or specificity that a threshold should have in new subjects."""

    rate: Literal["sensitivity", "specificity"]
    value: Annotated[float, Meta(gt=0, lt=1)]

    def __post_init__(self) -> None:
        check_share(self.rate, self.value)

    def __str__(self) -> str:
        return f"{100 * self.value:g}% {self.rate}"

    @classmethod
    def of(cls, sensitivity: float | None, specificity: float | None) -> Self | None:
        if sensitivity is None:
            return None if specificity is None else cls("specificity", specificity)
        if specificity is not None:
            raise DataError(
                f"One threshold cannot fix both {setting('sensitivity')} and "
                f"{setting('specificity')}. Give the one that matters more; the other is measured."
            )
        return cls("sensitivity", sensitivity)

    @property
    def label(self) -> int:
        """The class whose samples decide the threshold."""
        return int(self.rate == "sensitivity")

    def threshold(self, positive: Bools, log_odds: Floats) -> float:
        """Return the probability at which held-out `log_odds` promise the rate, on average.

        A new sample falls below the kth of m with chance k / (m + 1), which is Weibull's quantile.
        """
        own, side = log_odds[positive == self.label], 1 - 2 * self.label
        cut = np.quantile(side * (own if len(own) else log_odds), self.value, method="weibull")
        return float(expit(side * (cut + TIE)))


def choose_threshold(positive: Bools, log_odds: Floats, aim: Aim | None) -> float:
    """Meet the aim or, without one, go midway between the classes' mean held-out log odds."""
    if aim is not None:
        return aim.threshold(positive, log_odds)
    return float(expit(np.mean([log_odds[positive == one].mean() for one in np.unique(positive)])))


def check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise DataError(f"{setting(name)} is {value:g}. Give a share between 0 and 1, as in 0.9.")
