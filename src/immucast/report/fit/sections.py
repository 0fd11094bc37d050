"""The order of the report: the answers, and then the evidence for each."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from immucast.errors import counted
from immucast.interpret.findings import Findings
from immucast.models.ien.space import IEN
from immucast.report.answers import TRUST, answers
from immucast.report.decisions import ACT
from immucast.report.fit import (
    coefficients,
    cohorts,
    decisions,
    maps,
    predictions,
    scores,
    tables,
    totals,
    trust,
    tuning,
)
from immucast.report.fit.assays import assay_table
from immucast.report.fit.checklist import checklist
from immucast.report.fit.marks import Drawing
from immucast.report.fit.methods import methods
from immucast.report.page import Page, Part, Section
from immucast.report.style import Chart, save_figure, styled
from immucast.study import Study

Draw = Callable[[Findings], Drawing | None]
FIGURES: dict[str, Draw] = {
    "predictions": predictions.observed_and_predicted,
    "roc": predictions.roc_curves,
    "survival": predictions.survival_curves,
    "scores": scores.scores_by_model,
    "groups": predictions.prediction_strips,
    "confusion": predictions.confusion_matrix,
    "calibration": predictions.calibration_curves,
}
MIXED = (
    "Scores are taken within each cohort and then averaged. Curves, calibration and net benefit "
    "mix the cohorts, so they may look better or worse."
)


def subtitle(study: Study) -> str:
    outcome, profiles = study.outcome, study.profiles
    samples = counted(len(profiles.samples), "sample")
    if study.n_subjects < len(profiles.samples):
        samples += f" of {counted(study.n_subjects, 'subject')}"
    features = counted(profiles.n_measured, "feature")
    if (n_blocks := len(np.unique(profiles.blocks))) > 1:
        features += f" in {n_blocks} blocks"
    if profiles.cohorts is not None:
        samples += f" in {counted(len(set(profiles.cohorts)), 'cohort')}"
    parts = [samples, features]
    if outcome.family.categorical:
        sizes = (
            f"{np.sum(outcome.values == k):,} in class {c!r}" for k, c in enumerate(outcome.classes)
        )
        parts.append(", ".join(sizes))
    if outcome.family.censored:
        parts.append(counted(int(np.sum(outcome.event == 1)), "event"))
    if profiles.covariate_names:
        parts.append(counted(len(profiles.covariate_names), "covariate"))
    return " · ".join(parts)


def fit_page(findings: Findings, folder: Path | None) -> Page:
    """Draw and save the figures that apply to this study, and return the page that shows them."""

    @styled()
    def chart(draw: Draw) -> Chart | None:
        if (one := draw(findings)) is None:
            return None
        return save_figure(one.figure, folder, one.name, one.title, one.caption, one.hovers)

    result = findings.result
    sections: dict[str, list[Part]] = {
        "Performance": [
            MIXED if result.transfer else None,
            *(chart(FIGURES[name]) for name in result.study.outcome.family.figures),
            tables.scores_table(findings),
        ],
        TRUST: [chart(trust.controls)],
        "Cohorts": [chart(cohorts.cohort_forest), chart(cohorts.directions)],
        "Subgroups": [chart(cohorts.subgroup_forest)],
        ACT: [chart(decisions.decision_curve), chart(decisions.calibration_by_horizon)],
        "Priors": [
            chart(coefficients.coefficients_against_phi),
            chart(coefficients.model_overlap),
            tables.sources_table(findings),
        ],
        "Blocks": [chart(scores.blocks), assay_table(result)],
        "Signature": [
            chart(scores.signature_curve),
            tables.signature_table(findings),
            tables.biomarker_table(findings),
        ],
        "The full model" if result.search.model == IEN else "The linear model inside the blend": [
            chart(coefficients.top_coefficients),
            chart(coefficients.heat_map),
            tables.covariate_table(findings),
            chart(tuning.tuning_weights),
        ],
        "Biology": [chart(totals.weight_by_group), totals.totals_table(findings)],
        "The data": [
            chart(maps.network_map),
            chart(maps.sample_map),
            tables.univariate_table(findings),
        ],
        "Methods": [methods(findings), checklist(result, subtitle(result.study))],
    }
    return Page(
        title=f"Predicting {result.study.outcome.name}",
        subtitle=subtitle(result.study),
        answers={one.question: "\n".join((one.verdict, *one.details)) for one in answers(result)},
        notes=[note for note in result.notes if note.kind != "confounded"],
        alarming=[TRUST] * (result.trust.verdict == "confounded"),
        sections=[Section(title, parts) for title, parts in sections.items()],
    )
