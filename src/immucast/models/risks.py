"""What turns a frozen predictor's output into an absolute risk, and gives risks their intervals."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from immucast.arrays import Floats
from immucast.errors import DataError, counted
from immucast.evaluate.calibration import CalibrationBand, log_odds
from immucast.evaluate.hazard import BaselineHazard, by_horizon
from immucast.evaluate.intervals import Resamples
from immucast.evaluate.thresholds import Aim, choose_threshold
from immucast.families import Family, Outcome
from immucast.notes import setting

FEWEST_AT_HORIZON = 3  # Samples with the event by then, and samples without.


@dataclass(frozen=True, slots=True)
class Risks:
    """`bands` has one for each class with a probability, or that of the risk by the `horizon`."""

    hazard: BaselineHazard | None = None
    horizon: Annotated[float, Meta(gt=0)] | None = None
    bands: dict[str, CalibrationBand] = field(default_factory=dict)

    @classmethod
    def learn(
        cls, resamples: Resamples, held_out: Floats, fitted: Floats, horizon: float | None
    ) -> Self:
        """`held_out` predictions are repeats × samples, and `fitted` are the final predictor's."""
        outcome = resamples.outcome
        if outcome.family.censored:
            hazard = BaselineHazard.breslow(outcome, fitted[:, 0]).at_round_times(horizon)
            if horizon is None:
                return cls(hazard=hazard)
            known, rows = by_horizon(resamples, horizon)
            risks = hazard.risk(held_out[:, rows], horizon)
            band = CalibrationBand.learn(known, known.outcome.values == 1, risks)
            return cls(hazard, horizon, {"risk": band})
        bands = {
            outcome.classes[k]: CalibrationBand.learn(resamples, outcome.values == k, one)
            for k, one in outcome.family.class_probabilities(held_out).items()
        }
        return cls(bands=bands)

    def columns(
        self, family: Family, classes: tuple[str, ...], predicted: Floats, horizon: float | None
    ) -> dict[str, Any]:
        """Return the columns that a table of these predictions gains."""
        columns: dict[str, Any] = {}
        if self.hazard and horizon:
            columns["horizon"], columns["risk"] = horizon, self.hazard.risk(predicted, horizon)
            if horizon == self.horizon and (band := self.bands.get("risk")):
                columns["lower"], columns["upper"] = band.interval(columns["risk"])
        for k, probabilities in family.class_probabilities(predicted).items():
            if band := self.bands.get(classes[k]):
                end = "" if family.binary else f"_{classes[k]}"
                columns[f"lower{end}"], columns[f"upper{end}"] = band.interval(probabilities)
        return columns

    def check_horizon(self, family: Family, horizon: float) -> None:
        """Refuse a time for which this predictor has no risk."""
        _check_time(family, horizon)
        if self.hazard is None:
            raise DataError(
                "This model was stored without a baseline hazard, so it gives no absolute risk. "
                f"Fit it again, or leave out {setting('horizon')}."
            )
        if horizon > self.hazard.times[-1]:
            raise DataError(
                f"{setting('horizon', f'{horizon:g}')} lies beyond the model's follow-up, which "
                f"ends at {self.hazard.times[-1]:g}. Give an earlier time, in the target's unit."
            )


def own_threshold(outcome: Outcome, held_out: Floats, aim: Aim | None) -> float:
    """Return the threshold that a predictor's held-out probabilities choose, over the repeats."""
    positive = outcome.values == 1
    return float(np.mean([choose_threshold(positive, one, aim) for one in log_odds(held_out)]))


def check_request(outcome: Outcome, aim: Aim | None, horizon: float | None) -> None:
    """Refuse an aim or a horizon that this outcome cannot serve."""
    if aim and not outcome.family.binary:
        raise DataError(
            f"{setting(aim.rate)} sets the threshold between two classes, but {outcome.name!r} is "
            f"read as {outcome.family.noun}. Leave it out, or give a target with two values."
        )
    if horizon is not None:
        _check_time(outcome.family, horizon)
        if lack := scarcity_at(outcome, horizon):
            raise DataError(f"{lack} Give another {setting('horizon')}, in the target's unit.")


def scarcity_at(outcome: Outcome, horizon: float) -> str:
    """Say why risks by this time cannot be judged, or nothing if they can."""
    case = (outcome.event == 1) & (outcome.values <= horizon)
    cases, free = int(case.sum()), int((~case & (outcome.values >= horizon)).sum())
    if min(cases, free) >= FEWEST_AT_HORIZON:
        return ""
    return (
        f"By {outcome.name} = {horizon:g} there are {counted(cases, 'event')}, and "
        f"{counted(free, 'sample')} still in follow-up. Judging a risk takes {FEWEST_AT_HORIZON} "
        f"of each; the times run from {outcome.values.min():g} to {outcome.values.max():g}."
    )


def _check_time(family: Family, horizon: float) -> None:
    if not family.censored:
        raise DataError(
            f"{setting('horizon')} is for survival, but this model is for {family.noun}. Leave it "
            f"out, or fit with {setting('event')}."
        )
    if not 0 < horizon < np.inf:
        raise DataError(f"{setting('horizon')} is {horizon:g}. Give a time above 0.")
