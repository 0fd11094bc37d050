"""The questions that a fit answers, in the words that the terminal and the report share."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats
from immucast.errors import a_few, counted
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import LABELS
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.models.result import FitResult
from immucast.models.tables import with_names
from immucast.report.assays import WORTH, assay_lines, platform_lines
from immucast.report.biology import adjusted_for, total_lines
from immucast.report.blend import FLEXIBLE, blend_lines
from immucast.report.cohorts import NEXT_COHORT, group_lines, next_cohort, other_line
from immucast.report.decisions import ACT, decision_lines
from immucast.report.numbers import how_much_better, in_text, number, with_interval
from immucast.study import Study

NAMED_FEATURES, NAMED_CONTROLS = 5, 3
TRUST = "Can this be trusted?"


@dataclass(frozen=True, slots=True)
class Answer:
    """A question, its answer in one sentence, and the figures behind it."""

    question: str
    verdict: str
    details: tuple[str, ...]


def answers(result: FitResult) -> tuple[Answer, ...]:
    """Return them in order: a confounded verdict comes before the score that it spoils."""
    first = [performance(result), trust(result)]
    if result.trust.verdict == "confounded":
        first.reverse()
    if decision := decision_lines(result):
        first.append(Answer(ACT, *decision))
    if lines := next_cohort(result):
        first.append(Answer(NEXT_COHORT, lines[0], tuple(lines[1:])))
    metric = in_text(result.assessment.metric)
    more = {WORTH: assay_lines(result, metric), FLEXIBLE: blend_lines(result, metric)}
    last = [Answer(question, *lines) for question, lines in more.items() if lines]
    return *first, priors(result), features(result), *last


def study_size(study: Study) -> str:
    return (
        f"{counted(len(study.profiles.samples), 'sample')} from "
        f"{counted(study.n_subjects, 'subject')}, "
        f"{counted(study.profiles.n_measured, 'feature')}"
    )


def study_line(study: Study) -> str:
    return f"{study.outcome.name} ({study.outcome.family}): {study_size(study)}"


def unnamed_controls(result: FitResult) -> str:
    """What the files lack where there is no control. A covariate or a cohort is never one."""
    besides = f" besides {allowed}" if (allowed := adjusted_for(result)) else ""
    return f"no plate, batch, site or date{besides}"


def unsuspected(result: FitResult) -> Answer:
    controls = [one.control.name for one in result.trust.controls if not one.control.clinical]
    verdict = "No confounding was found."
    detail = f"These do not predict the outcome: {'; '.join(controls)}."
    if len(controls) > NAMED_CONTROLS:
        detail = f"Of {len(controls)} controls, such as {controls[0]}, none predicts."
    elif not controls:
        verdict = f"Confounding could not be checked: the files name {unnamed_controls(result)}."
        detail = "If you have such columns, keep them in the outcome file."
    warned = any(note.level == "warning" for note in result.notes)
    return Answer(TRUST, verdict + " Read the warnings too." * warned, (detail,))


def trust(result: FitResult) -> Answer:
    found, metric = result.trust, in_text(result.assessment.metric)
    if not found.suspects:
        return unsuspected(result)
    first, *others = found.suspects
    name = first.control.name + f" and {counted(len(others), 'other control')}" * bool(others)
    details = [
        f"Alone, {first.control.name} has a held-out {metric} of {with_interval(first.score)}."
    ]
    verdict = f"With care: the outcome goes with {name}."
    if found.beyond is not None:
        details.append(
            f"With that as a covariate, the features gain {with_interval(found.beyond)}."
        )
    if found.verdict == "better":
        verdict = f"With care: the outcome goes with {name}, but the features clearly add to that."
    if found.verdict == "confounded":
        verdict = f"No: the result is confounded. The features add nothing clear to {name}."
        details.append(f"To settle it: {first.control.remedy[0].lower()}{first.control.remedy[1:]}")
    return Answer(TRUST, verdict, tuple(details))


def performance(result: FitResult) -> Answer:
    assessment, study = result.assessment, result.study
    name, gain = in_text(assessment.metric), assessment.gain
    ours, baseline = assessment.headline(result.search.model), assessment.headline(BASELINE)
    rival = study.outcome.family.rival
    if result.transfer:
        name, rival = f"{name} within cohorts", "chance"
    if study.profiles.covariate_names:
        adds = "do not clearly add" if gain.value > 0 else "do not add"
        verdict = (
            f"The features {'add' if gain.above_zero else adds} to the covariates: "
            f"the gain in held-out {name} is {with_interval(gain)}."
        )
        details = [
            f"{assessment.metric.label} is {with_interval(ours)} with the features, and "
            f"{with_interval(baseline)} with the covariates alone."
        ]
    else:
        verdict = (
            f"Held-out {name} is {with_interval(ours)}, "
            f"{how_much_better(gain)} than {rival} ({number(baseline.value)})."
        )
        details = [f"The gain is {with_interval(gain)}."]
    if result.trust.verdict == "confounded":
        verdict += " That is confounded, and is no finding."
    return Answer("How well does it predict?", verdict, (*details, *other_scores(result)))


def other_scores(result: FitResult) -> list[str]:
    outcome, scores = result.study.outcome, result.assessment.scores[result.search.model]
    lines = [
        f"{LABELS[name]}{outcome.family.on_scale} is {with_interval(scores[name])}."
        for name in outcome.family.quoted_metrics
        if name != result.assessment.metric.name
    ]
    if result.frozen.threshold is not None and result.assessment.calls:
        lines += [
            f"AUPRC is {with_interval(scores['auprc'])}, where the prevalence of "
            f"{outcome.classes[1]!r} is {number(outcome.values.mean())}.",
            calls_line(result, result.frozen.threshold),
        ]
    metric = result.assessment.metric
    lines += [other_line(one, in_text(metric), metric.name) for one in result.others if one.scores]
    return lines + group_lines(result.groups)


def calls_line(result: FitResult, threshold: float) -> str:
    scores, positive, aim = result.assessment.calls, result.frozen.classes[1], result.frozen.aim
    purpose = f", set for {aim}" if aim else ""
    in_folds = (
        f"{number(result.search.thresholds.min())} to {number(result.search.thresholds.max())}"
    )
    rates = ", ".join(f"{LABELS[name].lower()} {number(one.value)}" for name, one in scores.items())
    return (
        f"Calling {positive!r} above a probability of {number(threshold)} ({in_folds} in the "
        f"folds){purpose}: {rates}."
    )


def priors(result: FitResult) -> Answer:
    question, assessment = "Did the priors help?", result.assessment
    gain, name = assessment.prior_gain, in_text(assessment.metric)
    if gain is None:
        cause = "No priors were given"
        if result.study.priors:
            searched = len(result.settings.phis) > 1
            cause = "All features have the same prior" if searched else "Only φ = 0 was searched"
        part = "model" if result.search.model == IEN else "blend's linear part"
        return Answer(question, f"{cause}, so the {part} is a plain elastic net.", ())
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
    names = result.study.labels[signature.columns]
    if len(names) == 0:
        cause = "the features do not clearly predict"
        if result.search.model != IEN or (result.blend and result.blend.better):
            cause += " in a linear model"
        if result.trust.verdict == "confounded":
            cause = "the result is confounded"
        verdict = f"None can be named: {cause}, so the signature is empty."
        return Answer(question, verdict, (*biomarkers(result), *total_lines(result)))
    full = "full model" if result.search.model == IEN else "linear model"
    closeness = f"is as good as the {full} within noise"
    if not signature.as_good:
        closeness = f"falls short of the {full}"
    score = f"{in_text(result.assessment.metric)} {with_interval(signature.score)}"
    verdict = f"A signature of {counted(len(names), 'feature')} {closeness}: {score}."
    if signature.exploratory and signature.requested:
        verdict = (
            f"The requested signature of {counted(len(names), 'feature')} is exploratory, since "
            f"the evidence that it predicts is weak: {score}."
        )
    elif signature.exploratory:
        verdict += " It is tentative, since the evidence that it predicts is weak."
    weights = signature.model.features
    details = [
        f"{name}: {direction(result, weights[column])}, chosen in "
        f"{signature.frequency[column]:.0%} of training sets."
        for name, column in zip(names[:NAMED_FEATURES], signature.columns, strict=False)
    ]
    return Answer(
        question,
        verdict,
        (*details, *platform_lines(result), *biomarkers(result), *total_lines(result)),
    )


def biomarkers(result: FitResult) -> tuple[str, ...]:
    if (found := result.biomarkers) is None:
        return ()
    if found.empty:
        return ("Stabl selects no biomarker.",)
    names = with_names(found, result.study).get("name", found["feature"])
    false = found["estimated_fdp"].iloc[0]
    doubt = ", so the list is unreliable" if false >= 0.5 else ""
    return (
        f"Stabl selects {counted(len(found), 'biomarker')} ({a_few(names, 3)}), of "
        f"which an estimated {false:.0%} are false{doubt}.",
    )


def direction(result: FitResult, weights: Floats) -> str:
    """Say what a higher value does in the model, where the other features stay as they are."""
    outcome, column = result.study.outcome, int(np.abs(weights).argmax())
    moved = outcome.family.words(outcome.family.moves, outcome, column)
    return f"{'raises' if weights[column] > 0 else 'lowers'} the {moved}"
