"""Whether held-out probabilities, of a class or of an event by a horizon, can guide a decision."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import counted
from immucast.evaluate.benefit import Benefit, benefit_over, decision_curve, prevalence
from immucast.evaluate.hazard import by_horizon
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import METRICS
from immucast.evaluate.thresholds import Aim
from immucast.models.ien.search import Search
from immucast.models.scores import GAIN, risk_scores
from immucast.notes import Note, warning
from immucast.study import Study


@dataclass(frozen=True, slots=True, eq=False)
class Decisions:
    """`risks` are repeats × the samples of `resamples`, whose outcome is known by the `horizon`.

    `scores` go by model. `benefit` is at the model's threshold or, for survival, at the overall
    risk. With covariates, `over_covariates` is the gain there over calls made from them alone.
    The table of held-out predictions gains the `columns`.
    """

    horizon: float | None
    resamples: Resamples
    risks: Floats
    columns: dict[str, Floats]
    scores: dict[str, dict[str, Estimate]]
    curve: pd.DataFrame
    benefit: Benefit
    over_covariates: Estimate | None

    @property
    def facts(self) -> dict[str, Any]:
        """What summary.json says of it, beside the scores."""
        return {
            "horizon": self.horizon,
            "overall_risk": prevalence(self.resamples),
            "threshold": self.benefit.threshold,
            "gain_over_treating_all": asdict(self.benefit.over_all),
            "gain_over_treating_none": asdict(self.benefit.over_none),
            "gain_over_covariates": self.over_covariates and asdict(self.over_covariates),
        }


def judge_decisions(
    search: Search, horizon: float | None, fold_thresholds: bool
) -> Decisions | None:
    """Return nothing for an outcome that is neither two classes nor survival to a horizon.

    Two classes are called at the `fold_thresholds`, or else at the model's own.
    """
    resamples, covariates = search.held_out.resamples, search.study.profiles.covariate_names
    model, threshold = search.model, search.threshold(search.tuning)
    risks = {name: search.predicted[name] for name in (model, BASELINE)}
    limits: Floats | float = search.thresholds if fold_thresholds else threshold
    columns = {}
    if horizon is not None:
        resamples, rows = by_horizon(resamples, horizon)
        risks = {name: held_out_risks(search, name, horizon) for name in risks}
        columns = {"risk": risks[model].ravel()}
        risks = {name: one[:, rows] for name, one in risks.items()}
        limits = threshold = prevalence(resamples)
    elif not search.study.outcome.family.binary:
        return None
    scores = {model: risk_scores(resamples, risks[model], horizon)}
    called, over_covariates = risks[model] > limits, None
    if covariates:
        scores[BASELINE] = risk_scores(resamples, risks[BASELINE], horizon)
        over_covariates = benefit_over(resamples, called, risks[BASELINE] > threshold, threshold)
    elif horizon is not None:
        brier = resamples.estimate(METRICS["brier"], risks[BASELINE])
        scores[BASELINE] = {"brier_at_horizon": brier}
    curve = decision_curve(resamples, risks[model], risks[BASELINE] if covariates else None)
    benefit = Benefit.of(resamples, called, threshold)
    scores[model][GAIN] = benefit.rival[1]
    return Decisions(
        horizon, resamples, risks[model], columns, scores, curve, benefit, over_covariates
    )


def held_out_risks(search: Search, model: str, horizon: float) -> Floats:
    """Return each sample's risk under the baseline hazard of its own training rows."""
    risks = np.empty(search.folds.shape)
    for at, (folds, repeat) in enumerate(zip(search.folds, search.repeats, strict=True)):
        for fold, hazards in enumerate(repeat.hazards):
            held = folds == fold
            risks[at, held] = hazards[model].risk(search.predicted[model][at, held], horizon)
    return risks


def aim_notes(study: Study, aim: Aim | None) -> tuple[Note, ...]:
    """Warn where too few subjects stand behind a threshold for it to reach its aim."""
    if aim is None:
        return ()
    count = len(np.unique(study.profiles.subjects[study.outcome.values == aim.label]))
    if count / (count + 1) >= aim.value:
        return ()
    text = (
        f"With {counted(count, 'subject')} in class {study.outcome.classes[aim.label]!r}, no "
        f"threshold can promise {aim}: one that calls them all rightly gives "
        f"{count / (count + 1):.0%} in new subjects, on average."
    )
    return (warning("threshold", text),)
