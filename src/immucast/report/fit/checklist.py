"""The TRIPOD+AI checklist: what this run can say to each item, and what its author must add."""

from pathlib import Path

from immucast.errors import a_few, counted
from immucast.evaluate.metrics import metrics_of
from immucast.models.ien.space import IEN
from immucast.models.result import FitResult
from immucast.notes import setting
from immucast.report.answers import performance, trust
from immucast.report.cohorts import group_lines, next_cohort
from immucast.report.fit import methods
from immucast.report.numbers import in_text, number
from immucast.report.page import Table

CAPTION = (
    "Items are numbered as in Collins et al., BMJ 385:e078378 (2024), and worded more briefly. "
    "“To add” is what only the study's author can say."
)
# Each item's topic, and what is left to the author.
ITEMS = {
    "1–4": ("Title and aims", "The abstract, population, intended use and known inequalities."),
    "5": ("Data", "How and when the data were collected, and whom they represent."),
    "6": ("Participants", "The setting, eligibility and any treatments."),
    "7": ("Quality checks", "The laboratory's own checks."),
    "8": ("Outcome", "Its definition and timing, who assessed it, and whether blind."),
    "9": ("Predictors", "How and when they were measured, and any choice made beforehand."),
    "10": ("Sample size", "How the size was decided, and why it is enough."),
    "11": ("Missing data", "Why values are missing."),
    "12a": ("Use of the data", ""),
    "12b": ("Handling of predictors", ""),
    "12c": ("Model and tuning", "Why this kind of model suits the question."),
    "12d, 23b": ("Differences between centres", ""),
    "12e": ("Measures", ""),
    "12f, 24": ("Updating", ""),
    "12g, 22": ("The model itself", "Where others can get it, and on what terms."),
    "13": ("Class imbalance", ""),
    "14": ("Fairness", "Which groups of people matter here, and why."),
    "15": ("Output", ""),
    "16, 20c": ("Training against evaluation", "How any evaluation cohort differs."),
    "17": ("Ethics", "The committee, and consent."),
    "18": ("Open science", "Funding, conflicts, protocol, registration, and access to the data."),
    "19": ("Patients and public", "Their part in the study, if any."),
    "20, 21": ("Numbers analysed", "The flow of participants, and their characteristics."),
    "23a": ("Performance", ""),
    "25, 26": ("Meaning and limits", "The interpretation, beside earlier studies."),
    "27": ("Use in care", "Who would use it, with what training, and the next steps."),
}


def checklist(result: FitResult, sizes: str) -> Table:
    """`sizes` counts the samples, classes and events."""
    known = study_items(result) | analysis_items(result) | result_items(result)
    known["20, 21"] = [f"{sizes.replace(' · ', '; ')}."]
    rows = [
        [f"{item}. {topic}", " ".join(known.get(item, ())), left]
        for item, (topic, left) in ITEMS.items()
    ]
    return Table(
        "The TRIPOD+AI checklist", ["Item", "From this run", "To add"], rows, CAPTION, prose=True
    )


def study_items(result: FitResult) -> dict[str, list[str]]:
    study, schema = result.study, result.frozen.schema
    outcome, profiles = study.outcome, study.profiles
    done = "Development and evaluation" if evaluated(result) else "Development"
    gaps = result.training.preparation.scaling.gaps[result.training.preparation.usable].mean()
    rules = [f"only {one}" for one in schema.only] + [f"not {one}" for one in schema.exclude]
    covariates = profiles.covariate_names
    return {
        "1–4": [f"{done} of a model that predicts {outcome.name} from many features."],
        "5": [f"Files: {', '.join(Path(one).name for one in study.files)}."] * bool(study.files),
        "6": [f"Rows used: {'; '.join(rules)}."] * bool(rules),
        "7": methods.audit(result),
        "8": [f"{outcome.name}, by {outcome.family.model} regression{outcome.family.on_scale}."],
        "9": [
            f"{methods.measured_features(profiles)}, none chosen by the outcome outside the folds.",
            *[f"Covariates: {a_few(covariates, 12)}."] * bool(covariates),
        ],
        "10": [f"{counted(study.n_subjects, 'subject')}."],
        "11": [
            f"{100 * gaps:.2g}% of the modelled features' values were missing, and took the "
            "training median."
            if gaps
            else "No modelled feature had a missing value.",
            *(note for note in study.notes if note.kind in ("left-out", "absent-block")),
        ],
    }


def analysis_items(result: FitResult) -> dict[str, list[str]]:
    family, decisions = result.study.outcome.family, result.assessment.decisions
    *design, grid, rule = methods.validation(result)
    metrics = methods.listed([in_text(one) for one in metrics_of(family)])
    output = "A predicted value, with a 95% interval." if family.numeric else "A relative risk."
    if family.categorical:
        output = "A probability for each class."
    if family.binary:
        output = (
            f"A probability, and a class by the threshold {number(result.frozen.threshold or 0)}."
        )
    if decisions and decisions.horizon is not None:
        output = f"A relative risk, and the absolute risk by {decisions.horizon:g}."
    table = "coefficients.csv lists its weights" if result.search.model == IEN else "it is a blend"
    return {
        "12a": [*design, "The final model was then fitted on all of these samples."],
        "12b": methods.preparation(result),
        "12c": [*methods.model(result), grid, rule, *methods.blend_methods(result)],
        "12d, 23b": next_cohort(result) or [f"Not examined; {setting('cohort')} does that."],
        "12e": [f"Reported: {metrics}.", *methods.reporting(result)],
        "12f, 24": ["The model was not updated after it was judged."],
        "12g, 22": [f"model.json holds it, and immucast predict applies it; {table}."],
        "13": [
            "Classes were neither reweighted nor resampled."
            if family.categorical
            else "Does not apply."
        ],
        "14": group_lines(result.groups) or [f"Not examined; {setting('by')} scores subgroups."],
        "15": [output],
    }


def result_items(result: FitResult) -> dict[str, list[str]]:
    scores, warnings = performance(result), sum(one.level == "warning" for one in result.notes)
    others = [
        f"The {one.name}: {counted(len(one.table), 'sample')}, which took no part in the fit."
        for one in result.others
        if one.scores
    ]
    return {
        "16, 20c": others or ["There was no separate evaluation cohort."],
        "18": ["summary.json records the options, versions and files' hashes that repeat the run."],
        "23a": [scores.verdict, *scores.details],
        "25, 26": [
            f"Can it be trusted? {trust(result).verdict}",
            *[f"The run gave {counted(warnings, 'warning')}."] * bool(warnings),
        ],
        "27": ["immucast predict flags a sample that is on another scale or has too many gaps."],
    }


def evaluated(result: FitResult) -> bool:
    return any(one.scores for one in result.others)
