"""Survival as a risk by some time: the baseline hazard, and who had the event by then."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.intervals import Resamples
from immucast.evaluate.metrics import levels
from immucast.families import BINOMIAL, Outcome

MOST_KNOTS = 200
LARGEST_LOG_HAZARD = 300.0


@dataclass(frozen=True, slots=True)
class BaselineHazard:
    """The cumulative hazard at a log relative hazard of 0, straight between its `times`."""

    times: tuple[float, ...]
    cumulative: tuple[float, ...]

    def __post_init__(self) -> None:
        if np.diff([self.times, self.cumulative], prepend=0).min() < 0:
            raise ValueError("A cumulative hazard only rises.")

    @classmethod
    def breslow(cls, outcome: Outcome, log_hazards: Floats) -> Self:
        """Estimate it from a model's training rows. It steps up at each of their events."""
        times, at = np.unique(outcome.values, return_inverse=True)
        at_risk = np.bincount(at, _relative(log_hazards))[::-1].cumsum()[::-1]
        steps = np.append(0, np.bincount(at, outcome.event) / at_risk).cumsum()
        corners = np.column_stack([np.nextafter(times, 0), times]).ravel()
        return cls(tuple(corners.tolist()), tuple(steps.repeat(2)[1:-1].tolist()))

    def at_round_times(self, horizon: float | None = None) -> Self:
        """Keep its values at even steps and at the `horizon`, and so no patient's own time."""
        last = self.times[-1] or 1.0
        power = 10 ** np.floor(np.log10(last / MOST_KNOTS))
        step = next(one * power for one in (1, 2, 5, 10) if one * power * MOST_KNOTS >= last)
        even = [float(f"{step * at:.12g}") for at in range(int(last / step + 1e-9) + 1)]
        times = sorted({*even, horizon or 0.0})
        return type(self)(tuple(times), tuple(np.interp(times, self.times, self.cumulative)))

    def risk(self, log_hazards: Floats, horizon: float) -> Floats:
        """Return the probability of the event by the `horizon`."""
        return -np.expm1(-np.interp(horizon, self.times, self.cumulative) * _relative(log_hazards))


def _relative(log_hazards: Floats) -> Floats:
    return np.exp(np.clip(log_hazards, -LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD))


def by_horizon(resamples: Resamples, horizon: float) -> tuple[Resamples, Ints]:
    """Turn censored times into two classes, for the rows whose state at the `horizon` is known.

    Each such row also stands for those censored before it: its weight is divided by the
    Kaplan-Meier chance of staying in follow-up that long. Every two-class score then applies.
    """
    outcome, weights = resamples.outcome, resamples.weights
    event = np.asarray(outcome.event) == 1
    case = event & (outcome.values <= horizon)
    # Follow-up that ends on the day itself, as in 28-day mortality, has seen the whole period.
    rows = np.flatnonzero(case | (outcome.values >= horizon))
    events, censored = levels(event, outcome.values, weights)
    remaining = (events + censored).cumsum(axis=1) - events  # At a tie, events come first.
    leaving = np.divide(censored, remaining, out=np.zeros_like(censored), where=censored > 0)
    staying = np.column_stack([np.ones(len(weights)), np.cumprod(1 - leaving[:, ::-1], axis=1)])
    until = np.searchsorted(np.unique(outcome.values), np.minimum(outcome.values, horizon)[rows])
    classes = Outcome(outcome.name, BINOMIAL, case[rows].astype(float), ("no event", "event"))
    weights = weights[:, rows] / staying[:, until]
    return Resamples(classes, weights, resamples.subject[rows], resamples.widening), rows
