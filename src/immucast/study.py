"""A study in memory: samples, subjects, named feature blocks and an outcome."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints, Texts

Family = Literal["gaussian", "binomial", "multinomial", "poisson", "cox"]


@dataclass(frozen=True, slots=True, eq=False)  # Arrays have no scalar ==.
class Outcome:
    """What is predicted, one value per sample.

    `values` holds a measurement, a count, a follow-up time or a position in `classes`.
    Of two classes the second is the positive one.
    """

    name: str
    family: Family
    values: Floats
    classes: tuple[str, ...] = ()
    event: Floats | None = None

    def take(self, rows: Ints) -> Self:
        event = None if self.event is None else self.event[rows]
        return replace(self, values=self.values[rows], event=event)


@dataclass(frozen=True, slots=True, eq=False)
class Profiles:
    """All that is known of some samples before their outcome. A gap is NaN.

    `values` is samples × `features`, in measured units, and `blocks` names each feature's block.
    `covariates` is samples × `covariate_names`, with categories already as 0/1 columns.
    `baseline`, where given, holds beside each sample its subject's baseline visit.
    """

    samples: Texts
    subjects: Texts
    features: Texts
    blocks: Texts
    values: Floats
    covariate_names: tuple[str, ...]
    covariates: Floats
    batches: Texts | None = None
    baseline: Floats | None = None

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            samples=self.samples[rows],
            subjects=self.subjects[rows],
            values=self.values[rows],
            covariates=self.covariates[rows],
            batches=None if self.batches is None else self.batches[rows],
            baseline=None if self.baseline is None else self.baseline[rows],
        )

    def select(self, columns: Ints) -> Self:
        return replace(
            self,
            features=self.features[columns],
            blocks=self.blocks[columns],
            values=self.values[:, columns],
            baseline=None if self.baseline is None else self.baseline[:, columns],
        )


@dataclass(frozen=True, slots=True, eq=False)
class Prior:
    """One source's scores in [0, 1], aligned with a study's features; 1 means known biology.

    `opinions` is experts × features, with NaN where an expert gave none.
    """

    name: str
    scores: Floats
    opinions: Floats | None = None
    model_labelled: bool = False

    def select(self, columns: Ints) -> Self:
        opinions = None if self.opinions is None else self.opinions[:, columns]
        return replace(self, scores=self.scores[columns], opinions=opinions)


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    """Profiles with their outcome, and the notes that the user should read about them.

    Samples and features are sorted by name, so that no result depends on a file's order.
    `folds` holds each sample's fold where the user fixed them. `sheet` has a row per sample
    with all else that the files say of it, and `origins` the file that each sample's values came
    from, for each block that has several.
    """

    profiles: Profiles
    outcome: Outcome
    priors: tuple[Prior, ...] = ()
    folds: Texts | None = None
    notes: tuple[str, ...] = ()
    sheet: pd.DataFrame | None = None
    origins: dict[str, Texts] = field(default_factory=dict)

    @property
    def n_subjects(self) -> int:
        return len(np.unique(self.profiles.subjects))

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            profiles=self.profiles.take(rows),
            outcome=self.outcome.take(rows),
            folds=None if self.folds is None else self.folds[rows],
            sheet=None if self.sheet is None else self.sheet.iloc[rows],
            origins={block: files[rows] for block, files in self.origins.items()},
        )

    def select(self, columns: Ints) -> Self:
        priors = tuple(prior.select(columns) for prior in self.priors)
        return replace(self, profiles=self.profiles.select(columns), priors=priors)
