"""The content of summary.json: a fit's scores, and all that is needed to run it again."""

from dataclasses import asdict
from typing import Any

import numpy as np

from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.interpret.study_size import planning_facts
from immucast.models.names import BLEND, ELASTIC_NET, IEN, SIGNATURE
from immucast.models.result import FitResult
from immucast.prepare.from_files import StudyInputs
from immucast.report.answers import answers
from immucast.study import Study
from immucast.workflows.provenance import note_facts, provenance, study_facts


def summarise(result: FitResult, inputs: StudyInputs | Study | None) -> dict[str, Any]:
    study, assessment, signature = result.study, result.assessment, result.signature
    space, metric = result.search.learner.space, assessment.metric.name
    shown = (IEN, ELASTIC_NET, BASELINE, BLEND)
    scores = {name: assessment.scores[name] for name in shown if name in assessment.scores}
    scores[result.search.model] = scores[result.search.model] | assessment.calls
    blocks, sizes = np.unique(study.profiles.blocks, return_counts=True)
    return {
        **study_facts(study),
        "n_usable_features": len(result.coefficients),
        "blocks": dict(zip(blocks.tolist(), sizes.tolist(), strict=True)),
        **class_facts(result),
        "verdict": result.trust.verdict,
        "metric": metric,
        "model": result.search.model,
        "models": {name: values(found) for name, found in scores.items()},
        "intervals": {name: intervals(found) for name, found in scores.items()},
        "gain_over_baseline": asdict(assessment.gain),
        "controls": [one.facts for one in result.trust.controls],
        "gain_over_controls": result.trust.beyond and asdict(result.trust.beyond),
        "gain_from_priors": assessment.prior_gain and asdict(assessment.prior_gain),
        "priors_helped": assessment.prior_gain and assessment.prior_gain.above_zero,
        "gain_by_source": {name: asdict(one) for name, one in assessment.source_gains.items()},
        "blend": result.blend and asdict(result.blend),
        "decision": assessment.decisions and assessment.decisions.facts,
        "planning": planning_facts(result),
        "block_subsets": [
            {
                "blocks": subset,
                "with_covariates": bool(study.profiles.covariate_names),
                metric: assessment.headline(name).value,
            }
            for name, subset in space.subsets.items()
        ],
        "blocks_worth_running": result.assays and result.assays.worth,
        "signature": {
            "n_features": len(signature.columns),
            metric: signature.score.value,
            "as_good_as_full_model": signature.as_good,
            "exploratory": signature.exploratory,
            "blocks": result.frozen.variants[SIGNATURE].blocks,
            "sizes": signature.sizes,
            "curves": {name: [one.value for one in c] for name, c in signature.curves.items()},
        },
        "validation": next((values(one.scores) for one in result.others if one.scores), None),
        "validation_baseline": next((o.baseline for o in result.others if o.gain), None),
        "validation_gain": next((asdict(one.gain) for one in result.others if one.gain), None),
        "cohorts": result.transfer and result.transfer.facts,
        "answers": [asdict(answer) for answer in answers(result)],
        **note_facts(result.notes),
        "n_folds": int(result.search.folds.max()) + 1,
        "n_repeats": len(result.search.folds),
        **provenance(result.settings, inputs),
        "sample_fingerprints": result.frozen.fingerprints,
    }


def class_facts(result: FitResult) -> dict[str, Any]:
    outcome = result.study.outcome
    facts: dict[str, Any] = {"classes": outcome.classes} if outcome.family.categorical else {}
    if outcome.family.binary:
        facts |= {
            "positive": outcome.classes[1],
            "prevalence": outcome.values.mean(),
            "threshold": result.frozen.threshold,
        }
    return facts


def values(scores: dict[str, Estimate]) -> dict[str, float]:
    return {name: one.value for name, one in scores.items()}


def intervals(scores: dict[str, Estimate]) -> dict[str, tuple[float, float]]:
    return {name: (one.low, one.high) for name, one in scores.items()}
