"""What a search's held-out predictions say: scores, gains and their intervals."""

from dataclasses import dataclass

from immucast.arrays import Floats
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import Metric, metrics_of
from immucast.models.decisions import Decisions, judge_decisions
from immucast.models.ien.search import SEARCHED, Search
from immucast.models.names import BLEND, ELASTIC_NET, IEN
from immucast.models.scores import assess_calls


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
