"""Whether to act on a model, in the words that the terminal and the report share."""

from typing import TYPE_CHECKING

from immucast.evaluate.benefit import prevalence
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import LABELS
from immucast.families import Outcome
from immucast.models.recalibration import Recalibration
from immucast.models.scores import GAIN
from immucast.report.numbers import how_much_better, number, with_interval

if TYPE_CHECKING:  # `predict` uses these words, and does not load the solver.
    from immucast.models.decisions import Decisions
    from immucast.models.result import FitResult

ACT = "Is it worth acting on?"


def event_words(outcome: Outcome, horizon: float | None) -> str:
    if horizon is None:
        return repr(outcome.classes[1])
    return f"the event by {outcome.name} = {horizon:g}"


def per_hundred(gain: Estimate) -> str:
    return with_interval(_hundredfold(gain))


def _hundredfold(gain: Estimate) -> Estimate:
    return Estimate(*(100 * one for one in (gain.value, gain.low, gain.high, 0)))


def labelled_scores(scores: dict[str, Estimate]) -> dict[str, Estimate]:
    """Return scores by label, with the gain in net benefit per 100 as the answers give it."""
    return dict(
        (f"{LABELS[name]} per 100", _hundredfold(one)) if name == GAIN else (LABELS[name], one)
        for name, one in scores.items()
    )


def decision_lines(result: "FitResult") -> tuple[str, tuple[str, ...]] | None:
    """Say in one sentence whether the model beats treating all or none. Then give the figures."""
    if (decisions := result.assessment.decisions) is None:
        return None
    benefit, outcome = decisions.benefit, result.study.outcome
    rule, gain = benefit.rival
    standing = f"is {how_much_better(gain)} than treating {rule}"
    if gain.above_zero:
        standing = "beats treating everyone or nobody"
    verdict = (
        f"Treating those whose chance of {event_words(outcome, decisions.horizon)} is above "
        f"{number(benefit.threshold)} {standing}: the gain in net benefit is {per_hundred(gain)} "
        "per 100 samples."
    )
    if result.trust.verdict == "confounded":
        verdict = "No: the result is confounded, so its net benefit is no evidence."
    lines = []
    if (beyond := decisions.over_covariates) is not None:
        lines.append(f"Over the covariates alone, the gain is {per_hundred(beyond)}.")
    lines += [
        f"On the {other.name}, the gain is {per_hundred(other.scores[GAIN])}."
        for other in result.others
        if GAIN in other.scores and not other.training_error
    ]
    if result.study.profiles.cohorts is not None:
        lines.append("The cohorts are taken together here, so a single one may fare worse.")
    if decisions.horizon is not None:
        lines.append(horizon_line(decisions, outcome))
    return verdict, tuple(lines)


def horizon_line(decisions: "Decisions", outcome: Outcome) -> str:
    own, baseline = next(iter(decisions.scores.values())), decisions.scores[BASELINE]
    return (
        f"The overall risk of {event_words(outcome, decisions.horizon)} is "
        f"{number(prevalence(decisions.resamples))}. At that horizon the AUC is "
        f"{with_interval(own['auc_at_horizon'])}, and the Brier score "
        f"{number(own['brier_at_horizon'].value)} against "
        f"{number(baseline['brier_at_horizon'].value)} without the features."
    )


def calibration_words(decisions: "Decisions") -> str:
    own = next(iter(decisions.scores.values()))
    return (
        f"The calibration slope is {with_interval(own['calibration_slope'])}, and the calibration "
        f"intercept {with_interval(own['calibration_intercept'])}."
    )


def decision_methods(result: "FitResult") -> list[str]:
    if (decisions := result.assessment.decisions) is None:
        return []
    shared = (
        "Calibration was measured by logistic regression of the outcome on the held-out log odds, "
        "and clinical usefulness by their net benefit."
    )
    if decisions.horizon is not None:
        return [
            f"The risk of {event_words(result.study.outcome, decisions.horizon)} came from "
            "Breslow's baseline hazard in each training set, and was scored with Kaplan–Meier "
            "weights for censoring.",
            shared,
        ]
    rule = "lay midway between the classes' mean log odds"
    if aim := result.frozen.aim:
        rule = f"was set for {aim} on the held-out predictions"
    return [f"The threshold for calling a class {rule} in the inner folds.", shared]


def recalibration_line(found: Recalibration) -> str:
    name = next(iter(found.after))
    change = "clearly falls" if found.gain.above_zero else "does not clearly fall"
    if found.gain.value <= 0:
        change = "does not fall, so the old model serves as well"
    level = f" and a level of {number(found.level[0])}" if found.level.size == 1 else ""
    return (
        f"Recalibrated with a slope of {number(found.slope)}{level * bool(found.level.any())}. "
        f"Cross-validated, the error {change}: the gain is {with_interval(found.gain)} in "
        f"{LABELS[name]}{found.model.family.on_scale}."
    )
