"""Whether to act on a model, in the words that the terminal and the report share."""

from immucast.evaluate.benefit import prevalence
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.families import Outcome
from immucast.models.decisions import Decisions
from immucast.models.result import FitResult
from immucast.report.numbers import number, with_interval


def event_words(outcome: Outcome, horizon: float | None) -> str:
    if horizon is None:
        return repr(outcome.classes[1])
    return f"the event by {outcome.name} = {horizon:g}"


def per_hundred(gain: Estimate) -> str:
    return with_interval(Estimate(*(100 * one for one in (gain.value, gain.low, gain.high, 0))))


def decision_lines(result: FitResult) -> list[str]:
    """Say in one sentence whether the model beats treating all or none. Then give the figures."""
    if (decisions := result.decisions) is None:
        return []
    benefit, outcome = decisions.benefit, result.study.outcome
    rules = {"treating everyone": benefit.over_all, "treating nobody": benefit.over_none}
    rule, gain = min(rules.items(), key=lambda item: item[1].value)
    if gain.above_zero:
        rule, gain = min(rules.items(), key=lambda item: (item[1].above_zero, item[1].value))
    standing = f"is {'not clearly' if gain.value > 0 else 'no'} better than {rule}"
    if gain.above_zero:
        standing = "beats treating everyone or nobody"
    verdict = (
        f"Treating those above a risk of {number(benefit.threshold)} {standing}: it gains a net "
        f"{per_hundred(gain)} true calls per 100 samples."
    )
    if result.trust.verdict == "confounded":
        verdict = "No: the result is confounded, so its net benefit is no evidence."
    lines = [verdict]
    if (beyond := decisions.over_covariates) is not None:
        lines.append(f"Over the covariates alone, it gains {per_hundred(beyond)}.")
    if decisions.horizon is not None:
        lines.append(horizon_line(decisions, outcome))
    return lines


def horizon_line(decisions: Decisions, outcome: Outcome) -> str:
    own, baseline = next(iter(decisions.scores.values())), decisions.scores[BASELINE]
    return (
        f"The overall risk of {event_words(outcome, decisions.horizon)} is "
        f"{number(prevalence(decisions.resamples))}. At that horizon the AUC is "
        f"{with_interval(own['auc_at_horizon'])}, and the Brier score "
        f"{number(own['brier_at_horizon'].value)} against "
        f"{number(baseline['brier_at_horizon'].value)} without the features."
    )


def calibration_words(decisions: Decisions) -> str:
    own = next(iter(decisions.scores.values()))
    return (
        f"The calibration slope is {with_interval(own['calibration_slope'])}, where 1 is ideal and "
        "less means that predictions are too extreme. The calibration intercept is "
        f"{with_interval(own['calibration_intercept'])}, where 0 is ideal and less means that they "
        "are too high."
    )
