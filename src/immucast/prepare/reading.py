"""How a study was read, so that a model fitted on it in memory can read a new cohort."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from immucast.prepare.assemble.covariates import Covariate
from immucast.prepare.assemble.encoding import Target
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.pipeline import Recipe
from immucast.study import Study


@dataclass(frozen=True, slots=True)
class Reading:
    """A schema without blocks takes the study's own."""

    schema: Schema
    recipe: Recipe = field(default_factory=Recipe)
    audited: bool = False


def reading_of(study: Study) -> Reading:
    """Return what the study remembers, or else take its columns as they stand."""
    profiles, outcome, known = study.profiles, study.outcome, study.reading
    if known is not None and known.schema.modules:
        return known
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
    family = outcome.family
    target = Target(outcome.name, family.name, outcome.classes, transform=family.transform)
    if family.censored:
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


def as_tables(study: Study) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Return the study's blocks and its sheet in the user's own terms, for a model to read."""
    schema, profiles, outcome = reading_of(study).schema, study.profiles, study.outcome
    samples = pd.Index(profiles.samples, name="sample")
    values = pd.DataFrame(profiles.values, samples, profiles.features)
    named = pd.DataFrame(schema.features(), columns=["feature", "block", "column"])
    blocks = {
        str(block): values[own["feature"]].set_axis(own["column"].tolist(), axis=1)
        for block, own in named.groupby("block")
    }
    target, known = schema.target, outcome.values
    if outcome.classes:
        known = np.take(outcome.classes, known.astype(int))
    sheet = {target.column: np.exp(known) if target.transform == "log" else known}
    if target.event:
        sheet[target.event] = np.where(outcome.event == 1, *(*target.event_labels, "0")[:2])
    encoded = pd.DataFrame(profiles.covariates, columns=list(profiles.covariate_names))
    for covariate in schema.covariates:
        own = encoded[list(covariate.names)].to_numpy()
        if covariate.levels:
            level = np.nan_to_num(own) @ np.arange(1, len(covariate.levels))
            own = np.where(np.isnan(own), "", np.take(covariate.levels, level.astype(int))[:, None])
        sheet[covariate.column] = own[:, 0]
    labels = (profiles.subjects, profiles.batches, profiles.cohorts)
    for column, one in zip((schema.subject, schema.batch, schema.cohort), labels, strict=True):
        if column and one is not None:
            sheet.setdefault(column, one)
    return blocks, pd.DataFrame(sheet, samples)
