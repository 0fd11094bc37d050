"""Net benefit: true calls, less false ones at the threshold's odds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats
from immucast.evaluate.intervals import Estimate, Resamples

THRESHOLDS = np.arange(1, 100) / 100
UNSEEN_MISTAKES = 3  # If none is seen, the 95% limit is three.
RARE = 0.1  # Below this prevalence, thresholds also go in steps of 0.001.


def net_benefit(resamples: Resamples, called: Bools, threshold: float) -> Floats:
    """Return it per sample under each weighting. `called` is repeats × samples."""
    worth = np.where(resamples.outcome.values == 1, 1, -odds(threshold))
    return resamples.weights @ (worth * called.mean(axis=0)) / resamples.weights.sum(axis=1)


def benefit_over(resamples: Resamples, called: Bools, rival: Bools, threshold: float) -> Estimate:
    """Return the gain in net benefit over a `rival` rule.

    Resampling cannot show a mistake that did not happen, such as a missed case among a few who were
    spared. So the interval always leaves room for three mistakes that the rival would not make.
    """
    own, other = (net_benefit(resamples, one, threshold) for one in (called, rival))
    cost = np.where(rival, 1, odds(threshold)).mean()
    gain = resamples.summarise(own - other)
    unseen = gain.value - UNSEEN_MISTAKES * cost / resamples.n_subjects
    return replace(gain, low=float(np.minimum(gain.low, unseen)))


def odds(threshold: float) -> float:
    return threshold / max(1 - threshold, 1e-9)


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
        called = risks >= one
        everyone = net_benefit(resamples, np.ones_like(called), one)[0]
        gain = benefit_over(resamples, called, np.full_like(called, everyone > 0), one)
        own = gain.value + max(everyone, 0)
        row = {"threshold": one, "net_benefit": own, "treat_all": everyone}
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
        return cls(threshold, *(benefit_over(resamples, called, rule, threshold) for rule in rules))

    @property
    def rival(self) -> tuple[str, Estimate]:
        """The rule that is harder to beat, "everyone" or "nobody", and the gain over it."""
        rules = {"everyone": self.over_all, "nobody": self.over_none}
        return min(rules.items(), key=lambda rule: (rule[1].above_zero, rule[1].value))
