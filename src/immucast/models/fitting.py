"""Fit a study: cross-validate, assess, train the final models and freeze them."""

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.evaluate.assessment import assess, prediction_margin
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.search import fit_all_rows, nested_search
from immucast.evaluate.settings import Settings
from immucast.models.frozen import SIGNATURE, FrozenModel, Predictor
from immucast.models.ien.linear import Linear
from immucast.models.ien.signature import choose_signature, signature_sizes
from immucast.models.ien.space import IEN
from immucast.models.ien.training import Split
from immucast.models.result import FitResult
from immucast.models.tables import coefficient_table, signature_table
from immucast.parallel import Workers
from immucast.prepare.assemble.schema import Schema
from immucast.priors.provenance import fingerprints
from immucast.progress import Progress
from immucast.study import Study

MOST_SIGNATURE_FEATURES = 1000


def fit_study(
    study: Study,
    schema: Schema,
    settings: Settings,
    workers: Workers,
    progress: Progress,
    max_features: int | None = None,
    stabl: bool = False,
) -> FitResult:
    if max_features is not None and not 1 <= max_features <= MOST_SIGNATURE_FEATURES:
        raise DataError(f"--max-features is {max_features}. Give 1 to {MOST_SIGNATURE_FEATURES:,}.")
    profiles, outcome = study.profiles, study.outcome
    sizes = signature_sizes(len(profiles.features), max_features)
    search = nested_search(study, settings, sizes=sizes, workers=workers, progress=progress)
    assessment = assess(search)
    split, models = fit_all_rows(search.job, search.evidence)
    signature = choose_signature(search, assessment, split, models)

    def predictor(
        model: Linear, blocks: tuple[str, ...], score: Estimate, predicted: Floats
    ) -> Predictor:
        return Predictor(model, blocks, score, prediction_margin(outcome, predicted))

    subsets = {IEN: tuple(np.unique(profiles.blocks).tolist()), **search.job.space.subsets}
    predictors = {
        name: predictor(models[name], blocks, assessment.headline(name), search.predicted[name])
        for name, blocks in subsets.items()
    }
    needed = tuple(np.unique(profiles.blocks[signature.columns]).tolist())
    predictors[SIGNATURE] = predictor(signature.model, needed, signature.score, signature.predicted)
    frozen = FrozenModel(
        target=outcome.name,
        family=outcome.family,
        classes=outcome.classes,
        threshold=search.threshold if outcome.family == "binomial" else None,
        preparation=split.preparation,
        predictors=predictors,
        schema=schema,
        fingerprints=tuple(fingerprints(profiles)),
    )
    return FitResult(
        search=search,
        assessment=assessment,
        signature=signature,
        split=split,
        models=models,
        frozen=frozen,
        coefficients=coefficient_table(study, split.preparation, models[IEN], signature),
        short=signature_table(study, split.preparation, signature),
        biomarkers=biomarker_table(study, split, settings.seed, workers) if stabl else None,
        others=(),
        notes=study.notes + split.preparation.notes + search.notes,
    )


def biomarker_table(study: Study, split: Split, seed: int, workers: Workers) -> pd.DataFrame:
    """Return Stabl's selection, the most stable feature first."""
    from immucast.models.comparators.stabl import select_stable

    profiles = study.profiles
    stability = select_stable(
        split.X, study.outcome, profiles.subjects, profiles.blocks, seed, split.covariates, workers
    )
    chosen = stability.selected
    return pd.DataFrame(
        {
            "feature": profiles.features[chosen],
            "block": profiles.blocks[chosen],
            "stability": stability.scores[chosen],
            "threshold": stability.threshold[chosen],
            "estimated_fdp": stability.fdp,
        }
    )
