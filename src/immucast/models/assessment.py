"""What a search's held-out predictions say: scores, gains and their intervals."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import Metric, metrics_of
from immucast.families import Outcome
from immucast.models.blend.learner import BLEND
from immucast.models.decisions import Decisions, judge_decisions
from immucast.models.ien.search import SEARCHED, Search
from immucast.models.ien.space import ELASTIC_NET, IEN

COVERAGE = 0.95


@dataclass(frozen=True, slots=True, eq=False)
class Assessment:
    """Held-out scores by model and metric name. The rest is in the headline `metric`.

    `gain` is the search's model's over the baseline: the covariates alone, or the training average.
    `prior_gain` is the iEN's over the elastic net, as is each single source's in `source_gains`.
    `calls` holds a two-class model's sensitivity, specificity and predictive values.
    """

    metric: Metric
    scores: dict[str, dict[str, Estimate]]
    by_repeat: dict[str, Floats]
    gain: Estimate
    prior_gain: Estimate | None
    source_gains: dict[str, Estimate]
    calls: dict[str, Estimate]
    decisions: Decisions | None

    def headline(self, model: str = IEN) -> Estimate:
        return self.scores[model][self.metric.name]


def assess(search: Search, horizon: float | None = None) -> Assessment:
    held_out, space = search.held_out, search.learner.space
    metrics = metrics_of(search.study.outcome.family)
    gain = held_out.gain(search.model, BASELINE)
    calls = assess_calls(held_out.resamples, search.predicted[search.model], search.thresholds)
    # Calls from a model that ranks no better than chance show only how the folds fell.
    if calls and not (held_out.by_repeat(search.model).mean() > 0.5 or search.settings.aim):
        calls = {}
    decisions = judge_decisions(search, horizon, fold_thresholds=bool(calls))
    of_risks = decisions.scores if decisions else {}
    return Assessment(
        metric=held_out.metric,
        scores={
            model: {
                one.name: held_out.estimate(model, one)
                for one in (metrics if model in (*SEARCHED, BLEND) else [held_out.metric])
            }
            | of_risks.get(model, {})
            for model in search.models
        },
        by_repeat={model: held_out.by_repeat(model) for model in search.models},
        gain=gain,
        prior_gain=held_out.gain(IEN, ELASTIC_NET) if space.guided else None,
        source_gains={
            source: held_out.gain(model, ELASTIC_NET) for model, source in space.sources.items()
        },
        calls=calls,
        decisions=decisions,
    )


def assess_calls(
    resamples: Resamples, predicted: Floats, thresholds: Floats | float
) -> dict[str, Estimate]:
    if not resamples.outcome.family.binary:
        return {}
    positive, called = resamples.outcome.values == 1, predicted > thresholds
    return {
        "sensitivity": resamples.share(called, positive),
        "specificity": resamples.share(~called, ~positive),
        "ppv": resamples.share(positive, called),
        "npv": resamples.share(~positive, ~called),
    }


def prediction_margin(outcome: Outcome, predicted: Floats) -> float | None:
    """Return the half-width of a 95% prediction interval, in units of the family's `error_scale`.

    It is the conformal quantile of the held-out errors, averaged over repeats. Under 19 samples
    that quantile does not exist, and the largest error stands in for it.
    """
    if not outcome.family.numeric:
        return None
    errors = np.abs(predicted - outcome.values) / outcome.family.error_scale(predicted)
    return float(np.quantile(errors, COVERAGE, axis=1, method="weibull").mean())
