"""What a search's held-out predictions say: scores, gains and their intervals."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import METRICS, Metric, call_rates, headline
from immucast.evaluate.predictions import as_scored
from immucast.evaluate.search import Search
from immucast.models.ien.space import BASELINE, ELASTIC_NET, IEN
from immucast.study import Outcome

COVERAGE = 0.95


@dataclass(frozen=True, slots=True, eq=False)
class Assessment:
    """Held-out scores by model and metric name. The rest is in the headline `metric`.

    `gain` is iEN's over the baseline, which is the covariates alone or else the training
    average. `prior_gain` is over the elastic net, as is each single source's in `source_gains`.
    `calls` holds a two-class model's sensitivity, specificity and predictive values.
    """

    metric: Metric
    scores: dict[str, dict[str, Estimate]]
    by_repeat: dict[str, Floats]
    gain: Estimate
    prior_gain: Estimate | None
    source_gains: dict[str, Estimate]
    calls: dict[str, Estimate]

    def headline(self, model: str = IEN) -> Estimate:
        return self.scores[model][self.metric.name]


def resamples_of(search: Search) -> Resamples:
    study = search.job.study
    return Resamples.draw(study.outcome, study.profiles.subjects, search.job.settings.seed)


def scored_predictions(search: Search, model: str, metric: Metric) -> Floats:
    return as_scored(search.predicted[model], model, metric, search.job.study)


def assess(search: Search) -> Assessment:
    outcome, space = search.job.study.outcome, search.job.space
    metric, resamples = headline(outcome.family), resamples_of(search)
    scores = {
        model: {
            one.name: resamples.estimate(one, scored_predictions(search, model, one))
            for one in (
                METRICS[outcome.family] if model in (IEN, ELASTIC_NET, BASELINE) else [metric]
            )
        }
        for model in search.predicted
    }
    predicted = {model: scored_predictions(search, model, metric) for model in search.predicted}

    def gain(model: str, reference: str) -> Estimate:
        return resamples.gain(metric, predicted[model], predicted[reference])

    over_baseline, own = gain(IEN, BASELINE), scores[IEN][metric.name]
    if not predicted[BASELINE].any() and metric.ranks:
        # Chance is a constant, so the gain has the score's own interval.
        chance = scores[BASELINE][metric.name].value
        over_baseline = Estimate(own.value - chance, own.low - chance, own.high - chance, own.error)
    return Assessment(
        metric=metric,
        scores=scores,
        by_repeat={
            model: np.array([metric(outcome, one) for one in repeats])
            for model, repeats in predicted.items()
        },
        gain=over_baseline,
        prior_gain=gain(IEN, ELASTIC_NET) if space.guided else None,
        source_gains={source: gain(model, ELASTIC_NET) for model, source in space.sources.items()},
        calls=assess_calls(resamples, predicted[IEN], search.thresholds),
    )


def assess_calls(
    resamples: Resamples, predicted: Floats, thresholds: Floats | float
) -> dict[str, Estimate]:
    if resamples.outcome.family != "binomial":
        return {}
    with np.errstate(invalid="ignore"):
        rates = [
            call_rates(resamples.outcome, called, resamples.weights)
            for called in predicted > thresholds
        ]
    return {
        name: resamples.summarise(np.mean([one[name] for one in rates], axis=0), "share")
        for name in rates[0]
    }


def error_scale(outcome_family: str, predicted: Floats) -> Floats:
    """How a prediction's error grows with its size: a count's with its square root."""
    return np.sqrt(predicted + 1) if outcome_family == "poisson" else np.ones_like(predicted)


def prediction_margin(outcome: Outcome, predicted: Floats) -> float | None:
    """Return the half-width of a 95% prediction interval, in units of `error_scale`.

    It is the conformal quantile of the held-out errors, averaged over repeats. Under 19 samples
    that quantile does not exist, and the largest error stands in for it.
    """
    if outcome.family not in ("gaussian", "poisson"):
        return None
    errors = np.abs(predicted - outcome.values) / error_scale(outcome.family, predicted)
    return float(np.quantile(errors, COVERAGE, axis=1, method="weibull").mean())
