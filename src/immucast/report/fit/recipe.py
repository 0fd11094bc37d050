"""Say what a reader needs, besides signature.csv, to recompute a prediction."""

import numpy as np

from immucast.models.result import FitResult
from immucast.models.tables import intercepts
from immucast.prepare.steps.cohorts import WithinCohort
from immucast.prepare.steps.combat import ComBat
from immucast.prepare.steps.compositions import LogRatios
from immucast.prepare.steps.counts import Counts
from immucast.prepare.steps.modules import ModuleScores
from immucast.prepare.steps.step import Step
from immucast.prepare.steps.visits import FromBaseline, WithinSubject
from immucast.report.numbers import number

NEEDS: dict[type[Step], str] = {
    FromBaseline: "the subject's baseline visit",
    WithinSubject: "the subject's other samples",
    ComBat: "the batch's correction",
    WithinCohort: "the rest of the sample's cohort",
    ModuleScores: "each module's genes, with their training means and spreads",
}


def recipe(result: FitResult) -> str:
    preparation, signature = result.training.preparation, result.signature
    outcome = result.study.outcome
    needs = [text for kind, text in NEEDS.items() if preparation.step(kind)]
    if np.isin(preparation.transform[signature.columns], (Counts.name, LogRatios.name)).any():
        needs.append("the rest of the block, against which each feature is scaled")
    text = "signature.csv has them in the features' own units"
    if needs:
        text += f". A prediction also needs {', and '.join(needs)}, so use immucast predict."
    else:
        text += ", with all that recomputes a prediction"
        text += " but the terms in covariates.csv" * bool(result.study.profiles.covariate_names)
        text += ". The median is exp of the sum." if outcome.family.on_scale else "."
    if outcome.family.ordered:
        found = intercepts(outcome, signature.model.intercept).values()
        odds = (
            f"{number(one)} above {c!r}" for c, one in zip(outcome.classes, found, strict=False)
        )
        text += f" The thresholds, as the average sample's log odds, are {', '.join(odds)}."
    return text
