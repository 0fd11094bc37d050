"""The three questions that a fit answers, in the words that the terminal and the report share."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats
from immucast.errors import a_few, counted
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import LABELS, Metric
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.models.result import FitResult
from immucast.report.numbers import number, with_interval

NAMED_FEATURES = 5


@dataclass(frozen=True, slots=True)
class Answer:
    """A question, its answer in one sentence, and the figures behind it."""

    question: str
    verdict: str
    details: tuple[str, ...]


def in_text(metric: Metric) -> str:
    """A metric's label as it stands inside a sentence."""
    return metric.label if metric.label.isupper() else metric.label.lower()


def answers(result: FitResult) -> tuple[Answer, ...]:
    return performance(result), priors(result), features(result)


def performance(result: FitResult) -> Answer:
    assessment, study = result.assessment, result.study
    name, gain = in_text(assessment.metric), assessment.gain
    ours, baseline = assessment.headline(IEN), assessment.headline(BASELINE)
    if study.profiles.covariate_names:
        verdict = (
            f"The features {'add to' if gain.above_zero else 'show no gain over'} the covariates: "
            f"the gain in held-out {name} is {with_interval(gain)}."
        )
        details = [
            f"{assessment.metric.label} is {with_interval(ours)} with the features, and "
            f"{with_interval(baseline)} with the covariates alone."
        ]
    else:
        verdict = (
            f"Held-out {name} is {with_interval(ours)}, "
            f"{'better' if gain.above_zero else 'not clearly better'} than "
            f"{study.outcome.family.rival} ({number(baseline.value)})."
        )
        details = [f"The gain is {with_interval(gain)}."]
    return Answer("How well does it predict?", verdict, (*details, *other_scores(result)))


def other_scores(result: FitResult) -> list[str]:
    outcome, scores = result.study.outcome, result.assessment.scores[IEN]
    lines = [
        f"{LABELS[name]} is {with_interval(scores[name])}."
        for name in outcome.family.quoted_metrics
    ]
    if result.frozen.threshold is not None:
        lines += [
            f"AUPRC is {with_interval(scores['auprc'])}, where the prevalence of "
            f"{outcome.classes[1]!r} is {number(outcome.values.mean())}.",
            calls_line(result.assessment.calls, outcome.classes[1], result.frozen.threshold),
        ]
    metric = result.assessment.metric
    return lines + [
        f"On the {other.name}, {in_text(metric)} is {with_interval(other.scores[metric.name])}."
        for other in result.others
        if other.scores
    ]


def calls_line(scores: dict[str, Estimate], positive: str, threshold: float) -> str:
    rates = ", ".join(f"{LABELS[name].lower()} {number(one.value)}" for name, one in scores.items())
    return f"Calling {positive!r} above a probability of {number(threshold)}: {rates}."


def priors(result: FitResult) -> Answer:
    question, assessment = "Did the priors help?", result.assessment
    gain, name = assessment.prior_gain, in_text(assessment.metric)
    if gain is None:
        cause = "No priors were given"
        if result.study.priors:
            searched = len(result.settings.phis) > 1
            cause = "All features have the same prior" if searched else "Only φ = 0 was searched"
        return Answer(question, f"{cause}, so the model is a plain elastic net.", ())
    verdict = (
        f"{helped(gain).capitalize()}: {name} is {number(assessment.headline(IEN).value)} with "
        f"priors and {number(assessment.headline(ELASTIC_NET).value)} for the elastic net on the "
        "same folds."
    )
    details = [f"The gain is {with_interval(gain)}."]
    details += [
        f"{source} alone: {helped(one)}, with a gain of {with_interval(one)}."
        for source, one in assessment.source_gains.items()
    ]
    if labelled := [prior.name for prior in result.study.priors if prior.model_labelled]:
        details.append(f"The priors {a_few(labelled)} are model-labelled, not experts' scores.")
    return Answer(question, verdict, tuple(details))


def helped(gain: Estimate) -> str:
    return "yes" if gain.above_zero else "not clearly" if gain.value > 0 else "no"


def features(result: FitResult) -> Answer:
    question, signature = "Which features carry it?", result.signature
    names = result.study.profiles.features[signature.columns]
    if len(names) == 0:
        return Answer(
            question,
            "None can be named: the features do not clearly predict, so the signature is empty.",
            biomarkers(result),
        )
    closeness = "is as good as" if signature.as_good else "comes closest to, but falls short of,"
    verdict = (
        f"A signature of {counted(len(names), 'feature')} {closeness} the full model"
        f"{' within noise' if signature.as_good else ''}: "
        f"{in_text(result.assessment.metric)} {with_interval(signature.score)}."
    )
    if not result.assessment.gain.above_zero:
        verdict += " It is tentative, since the features do not clearly predict."
    weights = signature.model.features
    details = [
        f"{name}: {direction(result, weights[column])}, chosen in "
        f"{signature.frequency[column]:.0%} of training sets."
        for name, column in zip(names[:NAMED_FEATURES], signature.columns, strict=False)
    ]
    return Answer(question, verdict, (*details, *biomarkers(result)))


def biomarkers(result: FitResult) -> tuple[str, ...]:
    if (found := result.biomarkers) is None:
        return ()
    if found.empty:
        return ("Stabl selects no biomarker.",)
    false = found["estimated_fdp"].iloc[0]
    doubt = ", so the list is unreliable" if false >= 0.5 else ""
    return (
        f"Stabl selects {counted(len(found), 'biomarker')} ({a_few(found['feature'], 3)}), of "
        f"which an estimated {false:.0%} are false{doubt}.",
    )


def direction(result: FitResult, weights: Floats) -> str:
    """Say what a higher value does in the model, where the other features stay as they are."""
    outcome, column = result.study.outcome, int(np.abs(weights).argmax())
    moved = outcome.family.words(outcome.family.moves, outcome, column)
    return f"{'raises' if weights[column] > 0 else 'lowers'} the {moved}"
