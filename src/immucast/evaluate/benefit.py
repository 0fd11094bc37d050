"""Net benefit (Vickers and Elkin 2006): true calls, less false ones at the threshold's odds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats
from immucast.evaluate.intervals import Estimate, Resamples

THRESHOLDS = np.arange(1, 100) / 100
RARE = 0.1  # Below this prevalence, thresholds also go in steps of 0.001.


def net_benefit(resamples: Resamples, called: Bools, threshold: float) -> Floats:
    """Return it per sample under each weighting. `called` is repeats × samples."""
    worth = np.where(resamples.outcome.values == 1, 1, -threshold / max(1 - threshold, 1e-9))
    return resamples.weights @ (worth * called.mean(axis=0)) / resamples.weights.sum(axis=1)


def prevalence(resamples: Resamples) -> float:
    return float(np.average(resamples.outcome.values, weights=resamples.weights[0]))


def decision_curve(
    resamples: Resamples, risks: Floats, baseline: Floats | None = None
) -> pd.DataFrame:
    """Return a row per threshold. The `gain` is over the better of treating all and none."""
    thresholds = THRESHOLDS
    if prevalence(resamples) < RARE:
        thresholds = np.union1d(thresholds, np.arange(1, 100) / 1000)
    rows = []
    for one in thresholds:
        own, everyone = (net_benefit(resamples, risks >= limit, one) for limit in (one, 0))
        gain = resamples.summarise(own - everyone * (everyone[0] > 0))
        row = {"threshold": one, "net_benefit": own[0], "treat_all": everyone[0]}
        row |= {"gain": gain.value, "gain_lower": gain.low, "gain_upper": gain.high}
        if baseline is not None:
            row["covariates_alone"] = net_benefit(resamples, baseline >= one, one)[0]
        rows.append(row)
    return pd.DataFrame(rows)


@dataclass(frozen=True, slots=True)
class Benefit:
    """What a model's calls gain in net benefit at one `threshold`, over each rule without it."""

    threshold: float
    over_all: Estimate
    over_none: Estimate

    @classmethod
    def of(cls, resamples: Resamples, called: Bools, threshold: float) -> Self:
        rules = np.ones_like(called), np.zeros_like(called)
        return cls(threshold, *(cls.gain(resamples, called, rule, threshold) for rule in rules))

    @property
    def rival(self) -> tuple[str, Estimate]:
        """The rule that is harder to beat, "everyone" or "nobody", and the gain over it."""
        rules = {"everyone": self.over_all, "nobody": self.over_none}
        return min(rules.items(), key=lambda rule: (rule[1].above_zero, rule[1].value))

    @staticmethod
    def gain(resamples: Resamples, called: Bools, rival: Bools, threshold: float) -> Estimate:
        own, other = (net_benefit(resamples, one, threshold) for one in (called, rival))
        return resamples.summarise(own - other)
