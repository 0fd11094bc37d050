"""How a study was read, so that a model fitted on it in memory can read a new cohort."""

from dataclasses import dataclass, field, replace

import numpy as np

from immucast.prepare.assemble.covariates import Covariate
from immucast.prepare.assemble.encoding import Target
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.pipeline import Recipe
from immucast.study import Study


@dataclass(frozen=True, slots=True)
class Reading:
    schema: Schema
    recipe: Recipe = field(default_factory=Recipe)


def reading_of(study: Study) -> Reading:
    """Return what the study remembers, or else take its columns as they stand."""
    profiles, outcome, known = study.profiles, study.outcome, study.reading
    if known is not None and known.schema.blocks:
        read = {name for name, _, _ in replace(known.schema, leaks=()).features()}
        if read >= (kept := set(profiles.features.tolist())):
            return replace(known, schema=replace(known.schema, leaks=tuple(sorted(read - kept))))
    blocks = {
        block: tuple(profiles.features[profiles.blocks == block].tolist())
        for block in np.unique(profiles.blocks).tolist()
    }
    if known is not None:
        return replace(known, schema=replace(known.schema, blocks=blocks, leaks=()))
    target = Target(outcome.name, outcome.family.name, outcome.classes)
    if outcome.family.censored:
        target = replace(target, event="event", event_labels=("1", "0"))
    return Reading(
        Schema(
            blocks,
            target,
            tuple(map(Covariate, profiles.covariate_names)),
            subject="subject" if study.n_subjects < len(profiles.samples) else None,
            batch=None if profiles.batches is None else "batch",
            cohort=None if profiles.cohorts is None else "cohort",
        )
    )
