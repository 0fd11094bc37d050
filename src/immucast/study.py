"""A study in memory: samples, subjects, named feature blocks and an outcome."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints, Texts
from immucast.families import Outcome
from immucast.notes import Note

GENE_SET = "gene set"
FEWEST_MEMBERS = 3  # Of a gene set, before a study can speak for it.


@dataclass(frozen=True, slots=True, eq=False)  # Arrays have no scalar ==.
class Profiles:
    """All that is known of some samples before their outcome.

    Attributes
    ----------
    samples, subjects : arrays of str
        Each row's name, and that of its subject.
    features, blocks : arrays of str
        Each column's name, and that of its block.
    values : array, samples × features
        In measured units. A gap is NaN.
    covariate_names, covariates
        The unpenalised columns, with categories already as 0 and 1.
    batches, cohorts : arrays of str, optional
        Each sample's batch for ComBat, and its cohort.
    baseline : array, samples × features, optional
        Beside each sample, its subject's baseline visit.
    modules : dict, optional
        The genes of each module. Modules are the last columns, and empty until they are prepared.

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(40, strong=2, moderate=0, null=20))
    >>> study.profiles.take([0, 1]).values.shape
    (2, 22)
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
    cohorts: Texts | None = None
    modules: dict[str, tuple[str, ...]] | None = None
    # What has been worked out from these arrays. A changed copy starts without it.
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[type, tuple]:
        """Leave the memo behind, so that equal profiles have equal pickles and hashes."""
        return type(self), tuple(getattr(self, one.name) for one in fields(self) if one.init)

    @property
    def n_measured(self) -> int:
        return len(self.features) - len(self.modules or ())

    @property
    def subject_numbers(self) -> Ints:
        if "subjects" not in self.memo:
            self.memo["subjects"] = np.unique(self.subjects, return_inverse=True)[1]
        numbers: Ints = self.memo["subjects"]
        return numbers

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            samples=self.samples[rows],
            subjects=self.subjects[rows],
            values=self.values[rows],
            covariates=self.covariates[rows],
            batches=None if self.batches is None else self.batches[rows],
            baseline=None if self.baseline is None else self.baseline[rows],
            cohorts=None if self.cohorts is None else self.cohorts[rows],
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
class Annotations:
    """Features' `symbols`, the `names` to show for them, and each kind of group's members."""

    symbols: dict[str, tuple[str, ...]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    groups: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    """Profiles with their outcome. `load_study` and `study_from_arrays` make one.

    Samples and features are sorted by name, so that no result depends on a file's order.

    Attributes
    ----------
    profiles : Profiles
    outcome : Outcome
    priors : tuple of Prior
        One for each source of knowledge.
    folds : array of str, optional
        Each sample's fold, where the user fixed them.
    notes : tuple of Note
        What the user should read about this study.
    sheet : DataFrame, optional
        A row per sample, with all else that the files say of it.
    origins : dict
        For each block that has several files, the one that each sample came from.
    subjects_known : bool
        Whether the user or the audit has settled the subjects. If not, the audit looks for them.
    annotations : Annotations
        The features' symbols, names and groups.
    files : tuple of str
        The paths that it was read from.
    reading : optional
        How its tables were read, which a model needs in order to read a new cohort's.
    controls : tuple, optional
        What the audit found that should not predict the outcome. A part of the study has its own.

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(40, strong=2, moderate=0, null=20))
    >>> study.n_subjects, study.outcome.family.name
    (40, 'gaussian')
    """

    profiles: Profiles
    outcome: Outcome
    priors: tuple[Prior, ...] = ()
    folds: Texts | None = None
    notes: tuple[Note, ...] = ()
    sheet: pd.DataFrame | None = None
    origins: dict[str, Texts] = field(default_factory=dict)
    subjects_known: bool = False
    annotations: Annotations = field(default_factory=Annotations)
    files: tuple[str, ...] = ()
    reading: Any = None
    controls: tuple[Any, ...] | None = None

    @property
    def labels(self) -> Texts:
        """The features as a reader knows them: by their annotated names, where they have any."""
        features, names = self.profiles.features, self.annotations.names
        return np.array([names.get(one, one) for one in features.tolist()]) if names else features

    @property
    def n_subjects(self) -> int:
        return len(np.unique(self.profiles.subjects))

    @property
    def consensus_prior(self) -> Floats | None:
        """The mean of the sources that tell features apart."""
        scores = [prior.scores for prior in self.priors if np.ptp(prior.scores) > 0]
        return np.mean(scores, axis=0) if scores else None

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            profiles=self.profiles.take(rows),
            outcome=self.outcome.take(rows),
            folds=None if self.folds is None else self.folds[rows],
            sheet=None if self.sheet is None else self.sheet.iloc[rows],
            origins={block: files[rows] for block, files in self.origins.items()},
            controls=None,
        )

    def select(self, columns: Ints) -> Self:
        priors = tuple(prior.select(columns) for prior in self.priors)
        return replace(self, profiles=self.profiles.select(columns), priors=priors, controls=None)
