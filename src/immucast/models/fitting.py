"""Fit a study: cross-validate, assess, train the final models and freeze them."""

import numpy as np

from immucast.arrays import Floats
from immucast.audit.trained import Trained
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.learner import Predictor
from immucast.evaluate.settings import Settings
from immucast.models.assessment import assess
from immucast.models.biomarkers import biomarker_notes, biomarker_table
from immucast.models.blend.judgement import judge_blend, profile_notes
from immucast.models.cohorts.transfer import weigh_transfer
from immucast.models.decisions import aim_notes
from immucast.models.frozen import FrozenModel, Variant
from immucast.models.ien.assays import weigh_assays
from immucast.models.ien.request import PanelRequest
from immucast.models.ien.search import fit_final, nested_search
from immucast.models.ien.signature import choose_signature, suggests_a_signal
from immucast.models.names import IEN, SIGNATURE
from immucast.models.result import FitResult
from immucast.models.risks import Risks, check_request, own_threshold
from immucast.models.scores import prediction_margin
from immucast.models.tables import coefficient_table, signature_table
from immucast.models.verdict import weigh_trust
from immucast.parallel import Workers
from immucast.prepare.assemble.schema import Schema
from immucast.progress import Progress
from immucast.study import Study


def fit_study(
    study: Study,
    schema: Schema,
    settings: Settings,
    workers: Workers,
    progress: Progress,
    request: PanelRequest | None = None,
    stabl: bool = False,
    model: str = IEN,
    blend: bool = True,
    horizon: float | None = None,
) -> FitResult:
    profiles, outcome = study.profiles, study.outcome
    check_request(outcome, settings.aim, horizon)
    request = request or PanelRequest.of(study, settings)
    search = nested_search(
        study,
        settings,
        sizes=request.sizes,
        exact=request.exact,
        model=model,
        blend=blend,
        workers=workers,
        progress=progress,
    )
    assessment = assess(search, horizon)
    trust = weigh_trust(search, workers, progress)
    tuning = search.tuning
    training, models, main = fit_final(study, search.settings, model, tuning)
    linear_signal = suggests_a_signal(search.held_out.gain(IEN, BASELINE))
    has_signal, confounded = (
        trust.supports_a_signature and linear_signal,
        trust.verdict == "confounded",
    )
    signature = choose_signature(search, request, training, models, has_signal, confounded)

    def variant(
        predictor: Predictor, blocks: tuple[str, ...], score: Estimate, predicted: Floats
    ) -> Variant:
        own = None
        if outcome.family.binary and predictor is not main:
            # The other models keep the iEN's threshold, unless each must meet an aim.
            aim = settings.aim
            own = own_threshold(outcome, predicted, aim) if aim else tuning.threshold
        fitted = predictor(*training.prepared)
        risks = Risks.learn(search.held_out.resamples, predicted, fitted, horizon)
        return Variant(predictor, blocks, score, prediction_margin(outcome, predicted), own, risks)

    every, predictors = tuple(np.unique(profiles.blocks).tolist()), {**models, model: main}
    subsets = {IEN: every, model: every, **search.learner.space.subsets}
    variants = {
        name: variant(predictors[name], blocks, assessment.headline(name), search.predicted[name])
        for name, blocks in subsets.items()
    }
    needed = tuple(np.unique(profiles.blocks[signature.columns]).tolist())
    variants[SIGNATURE] = variant(signature.model, needed, signature.score, signature.predicted)
    trained = Trained.of(profiles, bool(schema.subject))
    frozen = FrozenModel(
        target=outcome.name,
        family=outcome.family,
        classes=outcome.classes,
        threshold=search.threshold(tuning) if outcome.family.binary else None,
        preparation=training.preparation,
        variants=variants,
        aim=settings.aim,
        verdict=trust.verdict,
        schema=schema,
        fingerprints=tuple(trained.fingerprints),
        marks=tuple(trained.marks),
    )
    transfer = weigh_transfer(search, settings, training, signature, workers, progress)
    short = signature_table(study, training.preparation, signature)
    biomarkers = biomarker_table(training, workers) if stabl and not confounded else None
    return FitResult(
        search=search,
        assessment=assessment,
        trust=trust,
        blend=judge_blend(search, trust, workers, progress),
        signature=signature,
        assays=weigh_assays(search, request, has_signal),
        training=training,
        models=models,
        frozen=frozen,
        coefficients=coefficient_table(study, training.preparation, models[IEN], signature),
        short=short.assign(**transfer.agreement) if transfer else short,
        transfer=transfer,
        biomarkers=biomarkers,
        others=(),
        notes=trust.notes
        + study.notes
        + training.preparation.notes
        + search.notes
        + aim_notes(study, settings.aim)
        + profile_notes(search)
        + biomarker_notes(biomarkers),
    )
