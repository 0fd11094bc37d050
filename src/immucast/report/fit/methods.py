"""The methods paragraph, from the settings that the run really had."""

from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from immucast.audit.subjects import GROUPED
from immucast.errors import counted
from immucast.evaluate.intervals import CROSS_VALIDATION_WIDENING, RESAMPLES
from immucast.interpret.findings import Findings
from immucast.models.ien.choice import MOST_GAIN_LOST
from immucast.models.ien.space import ALL_SOURCES
from immucast.models.result import FitResult
from immucast.report.answers import NAMED_CONTROLS, unnamed_controls
from immucast.report.biology import adjusted_for, total_methods
from immucast.report.blend import blend_methods
from immucast.report.cohorts import cohort_methods
from immucast.report.decisions import decision_methods
from immucast.report.numbers import in_text
from immucast.report.page import Quote
from immucast.study import Profiles

CITATION = (
    "Culos A, Tsai AS, Stanley N, et al. Integration of mechanistic immunological knowledge into "
    "a machine learning pipeline improves predictions. Nat Mach Intell 2:619-628 (2020)."
)
CRITERIA = {
    "squared-error": "squared error",
    "pearson": "Pearson correlation",
    "spearman": "Spearman correlation",
    "auroc": "AUROC",
    "wilcoxon": "Wilcoxon statistic",
}


def listed(items: Sequence[object]) -> str:
    *first, last = (f"{item:.3g}" if isinstance(item, float) else str(item) for item in items)
    return f"{', '.join(first)} and {last}" if first else last


def methods(findings: Findings) -> Quote:
    result = findings.result
    sentences = [
        *model(result),
        *validation(result),
        *blend_methods(result),
        *preparation(result),
        *audit(result),
        *reporting(result),
        *single_features(findings),
        *total_methods(result),
    ]
    options = f"The run used {', '.join(result.options)}." if result.options else ""
    return Quote(list(filter(None, [" ".join(sentences), options, CITATION])))


def measured_features(profiles: Profiles) -> str:
    blocks, sizes = np.unique(profiles.blocks[: profiles.n_measured], return_counts=True)
    features = counted(profiles.n_measured, "feature")
    if len(blocks) > 1:
        features += f" ({listed([f'{n:,} in {b}' for b, n in zip(blocks, sizes, strict=True)])})"
    return features


def preparation(result: FitResult) -> list[str]:
    ranks = ", but for ranks within a cohort, which use no outcome" * bool(result.transfer)
    return [
        f"All preprocessing was learned from training samples alone{ranks}.",
        *result.training.preparation.steps,
    ]


def audit(result: FitResult) -> list[str]:
    study, trust = result.study, result.trust
    sentences = []
    if any(note.kind == GROUPED for note in study.notes):
        sentences.append(
            "No subjects were named, so samples that may come from one subject, to judge by their "
            f"ids, columns or profiles, were kept together in {study.n_subjects:,} groups."
        )
    if leaks := result.frozen.schema.leaks:
        sentences.append(f"We left out {counted(len(leaks), 'feature')} that restated the outcome.")
    controls = [one.control.name for one in trust.controls if not one.control.clinical]
    if not controls:
        return [*sentences, f"The files held {unnamed_controls(result)} to check as a control."]
    found = "none predicted it" if len(controls) > 1 else "it did not"
    if trust.suspects:
        found = f"{listed([one.control.name for one in trust.suspects])} did"
    if len(controls) > NAMED_CONTROLS:
        controls[NAMED_CONTROLS - 1 :] = [f"{len(controls) - NAMED_CONTROLS + 1} others"]
    sentences.append(
        f"As a control, {listed(controls)} {'were each' if len(controls) > 1 else 'was'} used "
        f"alone to predict the outcome on the same folds; {found}."
    )
    if trust.beyond is not None:
        added = "still added" if trust.beyond.above_zero else "added nothing clear"
        end = ", so the result is confounded" * (trust.verdict == "confounded")
        sentences.append(f"With that as a covariate, the features {added}{end}.")
    return sentences


def single_features(findings: Findings) -> list[str]:
    again = ""
    if (adjusted := findings.adjusted) is not None:
        other = f" by {adjusted.test_name}," * (adjusted.test_name != findings.univariate.test_name)
        again = f", and again{other} adjusted for {adjusted_for(findings.result)}"
    return [
        f"Each feature was also tested alone, by {findings.univariate.test_name}{again}, with "
        "the Benjamini–Hochberg correction."
    ]


def model(result: FitResult) -> list[str]:
    study, space = result.study, result.search.learner.space
    profiles = study.profiles
    method = "immunological elastic net (iEN; Culos et al. 2020)"
    if not space.guided:
        method = "elastic net, which is the method of Culos et al. (2020) without priors"
    sentences = [
        f"We predicted {study.outcome.name} from {measured_features(profiles)} in "
        f"{counted(len(profiles.samples), 'sample')} of {counted(study.n_subjects, 'subject')}, "
        f"using immucast {version('immucast')} to fit a "
        f"{study.outcome.family.model} model by the {method}."
    ]
    if scale := study.outcome.family.on_scale:
        sentences.append(
            f"The outcome was fitted and judged{scale} (natural logarithms), so predictions in its "
            "own unit are medians."
        )
    if study.outcome.family.ordered:
        sentences.append(f"Its levels, from the lowest, were {listed(study.outcome.classes)}.")
    if space.guided:
        used = {one.source for one in space.weightings}
        sources = [
            repr(prior.name) + " (model-labelled)" * prior.model_labelled
            for prior in study.priors
            if prior.name in used
        ]
        mean = "; each source and their mean were candidates" * (ALL_SOURCES in used)
        sentences.append(
            "Each standardised feature was scaled by exp(−φ(1 − z)), where z is its prior score "
            f"between 0 and 1 from the source{'s' * (len(sources) > 1)} {listed(sources)}{mean}."
        )
    if profiles.covariate_names:
        sentences.append(f"The model included {listed(profiles.covariate_names)} without penalty.")
    return sentences


def validation(result: FitResult) -> list[str]:
    search, settings, outcome = result.search, result.settings, result.study.outcome
    repeats, k = len(search.folds), search.folds.max() + 1
    folds = f"seed {settings.seed}" if result.study.folds is None else "folds fixed in advance"
    if result.study.n_subjects < len(outcome.values):
        folds += "; a subject's samples always shared a fold"
    if result.study.folds is None and k < result.study.n_subjects:
        folds += "; stratified by class" * outcome.family.categorical
        folds += "; stratified by event" * outcome.family.censored
    grid = [f"α = {listed(settings.l1_ratios)}"]
    if search.learner.space.guided:
        grid.append(f"φ = {listed(settings.phis)}")
    if search.learner.space.subsets:
        grid.append("the blocks together, each alone and each left out")
    if any(one.balanced for one in search.learner.space.weightings):
        grid.append("the blocks balanced by their size")
    grid.append(
        f"and {counted(settings.n_lambdas, 'value')} of λ from the largest useful one down to "
        f"{settings.lambda_min_ratio:g} of it"
    )
    criterion = CRITERIA.get(search.learner.criterion.name, search.learner.criterion.name)
    rule = f"The setting with the best inner {criterion} was used."
    if settings.rule == "average":
        rule = f"Coefficients were averaged over this grid, weighted by the inner {criterion}."
    repeated = f", repeated {repeats} times" if repeats > 1 else ""
    nested = f"Performance was estimated by nested {k}-fold cross-validation{repeated} ({folds})."
    return [
        *(cohort_methods(result) or [nested]),
        f"The inner folds searched {'; '.join(grid)}.",
        rule,
    ]


def reporting(result: FitResult) -> list[str]:
    metric, signature = in_text(result.assessment.metric), result.signature
    mean = ", as the mean over repeats" if len(result.search.folds) > 1 else ""
    sentences = [
        f"The main measure was the held-out {metric}{mean}. Its 95% interval, and those of paired "
        f"differences between models, came from {RESAMPLES} Bayesian bootstrap resamples of "
        f"subjects, widened by a factor of {CROSS_VALIDATION_WIDENING:g} because training sets "
        "overlap."
    ]
    if result.transfer:
        sentences[0] = (
            f"The main measure was {metric} in a cohort left out. Its variance came from "
            f"{RESAMPLES} Bayesian bootstrap resamples of each cohort's subjects."
        )
    sentences += decision_methods(result)
    if len(signature.columns):
        choice = (
            "the smallest size whose held-out predictions were close enough to the full model's "
            f"to lose at most {MOST_GAIN_LOST:.0%} of its gain and one standard error, or else the "
            "nearest"
        )
        if signature.requested:
            choice = f"a size of {len(signature.columns)}, which was fixed in advance"
        if result.assays:
            choice += ", on the cheapest or fewest blocks that did as well"
        sentences.append(
            "A short signature was derived by stepwise reduction inside each training set, taking "
            f"{choice}."
        )
        if result.assays:
            sentences.append("To score it, each fold's blocks were chosen on the other folds.")
    return sentences
