"""From measured values to the standardised matrix that models see, learned on training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.errors import DataError
from immucast.io.jsontext import plain
from immucast.notes import Note
from immucast.prepare.steps.cohorts import WithinCohort
from immucast.prepare.steps.combat import ComBat
from immucast.prepare.steps.compositions import LogRatios
from immucast.prepare.steps.counts import Counts
from immucast.prepare.steps.limits import DetectionLimits
from immucast.prepare.steps.modules import ModuleScores
from immucast.prepare.steps.relative import Relative
from immucast.prepare.steps.scaling import Scaling
from immucast.prepare.steps.step import Columns, Options, Step
from immucast.prepare.steps.transforms import NAMES, Transforms, parse_transform
from immucast.prepare.steps.visits import FromBaseline, WithinSubject
from immucast.study import Profiles

# In the order in which they run. `Scaling` ends every preparation.
STEPS: tuple[type[Step], ...] = (
    DetectionLimits,
    Counts,
    LogRatios,
    Transforms,
    FromBaseline,
    WithinSubject,
    ComBat,
    WithinCohort,
    ModuleScores,
)
Kind = TypeVar("Kind", bound=Step)


@dataclass(frozen=True, slots=True)
class Recipe(Options):
    """How to prepare features. None of the steps sees the outcome.

    Features are transformed, made relative to a baseline visit and freed of batch effects where
    the profiles have those, then clipped, filled with the median and standardised. Covariates are
    only filled and standardised.

    Parameters
    ----------
    clip : float, default 0.025
        The share of training values that is clipped at each end.
    transform : str, default "auto"
        "auto", "none", "log", "log1p", "asinh", "asinh/5" for a cofactor of 5, "counts" for raw
        gene counts, or "clr" for compositions.
    block_transforms : tuple of (str, str)
        Pairs of a block and its own transform.
    within_subject : bool, default False
        Subtract each subject's mean from that subject's samples.
    reference_batch : str, optional
        The batch to which ComBat moves the others.
    within_cohort : bool, default False
        Replace each feature by its normal scores within each cohort.

    Examples
    --------
    >>> from immucast.prepare.from_arrays import study_from_arrays
    >>> values = np.array([[1.0], [10.0], [100.0], [np.nan]] * 3)
    >>> profiles = study_from_arrays(values, np.arange(12.0)).profiles
    >>> preparation = Recipe(transform="log").learn(profiles)
    >>> X, covariates = preparation.apply(profiles)
    >>> X[[0, 2], 0].round(2).tolist()
    [-1.41, 1.41]
    """

    def __post_init__(self) -> None:
        if not 0 <= self.clip < 0.5:
            raise DataError(f"clip is {self.clip}. Give a share from 0 to below 0.5, as in 0.025.")
        for name in (self.transform, *(name for _, name in self.block_transforms)):
            parse_transform(name)

    def learn(self, training: Profiles) -> "Preparation":
        """Learn every step from these rows alone.

        Parameters
        ----------
        training : Profiles
            The training samples.

        Returns
        -------
        Preparation
            Its `apply` gives the standardised features and covariates of any samples.
        """
        return self.learn_adjusting(training)[0]

    def learn_adjusting(self, training: Profiles) -> tuple["Preparation", Profiles]:
        """Also return the training rows as they came to the last step."""
        covariates = Scaling.of(training.covariates, clip=0)
        rows = replace(training, covariates=covariates.standardise(training.covariates))
        steps = []
        for kind in STEPS:
            if (step := kind.learn(rows, self)) is not None:
                steps.append(step)
                rows = step.apply_to_training(rows)
        steps.append(Scaling.learn(rows, self))
        return Preparation(training.features, training.blocks, covariates, tuple(steps)), rows


def _of_scaling(name: str) -> Any:
    return property(lambda self: getattr(self.scaling, name))


@dataclass(frozen=True, slots=True, eq=False)
class Preparation:
    """The steps that a recipe has `learned`, in their order. Each array has a value per feature.

    With v a value after `adjust`, a model sees (clip(v, lower, upper) − centre) / scale, with
    `fill` for v in a gap. `minimum` and `maximum` are the range of v in training.
    """

    features: Texts
    blocks: Texts
    covariate_scaling: Scaling
    learned: tuple[Step, ...]

    lower = _of_scaling("lower")
    upper = _of_scaling("upper")
    fill = _of_scaling("fill")
    centre = _of_scaling("centre")
    scale = _of_scaling("scale")
    usable = _of_scaling("usable")
    minimum = _of_scaling("minimum")
    maximum = _of_scaling("maximum")

    def step(self, kind: type[Kind]) -> Kind | None:
        return next((step for step in self.learned if isinstance(step, kind)), None)

    @property
    def scaling(self) -> Scaling:
        return self.learned[-1]  # type: ignore[return-value]

    @property
    def transform(self) -> Texts:
        step = self.step(Transforms)
        names = np.array(NAMES)[step.kind] if step else np.full(len(self.features), "none")
        for relative in self._relative_steps:
            names = np.where(relative.covered, relative.name, names)
        if modules := self.step(ModuleScores):
            names = np.where(modules.is_module, "module", names)
        return names

    @property
    def transform_constant(self) -> Floats:
        """The c of ln(max(x, c)) and of asinh(x / c), or the floor of counts and log ratios."""
        constant = step.constant if (step := self.step(Transforms)) else np.ones(len(self.features))
        for relative in self._relative_steps:
            constant = np.where(relative.covered, relative.floor, constant)
        return constant

    @property
    def stated_constant(self) -> Floats:
        """The `transform_constant` as tables give it: NaN where the transform has none."""
        plain = np.isin(self.transform, ("none", "log1p", "module"))
        return np.where(plain, np.nan, self.transform_constant)

    @property
    def is_relative(self) -> Bools:
        """Mark the features whose units do not matter, being relative to a sample or a cohort."""
        marks = np.full(len(self.features), self.step(WithinCohort) is not None)
        return np.any([marks, *(step.covered for step in self._relative_steps)], axis=0)

    @property
    def _relative_steps(self) -> list[Relative]:
        return [step for step in self.learned if isinstance(step, Relative)]

    def _columns(self, step: Step) -> Columns:
        left_out = np.zeros(len(self.features), dtype=bool)
        if counts := self.step(Counts):
            left_out = counts.covered & ~counts.kept
        columns = Columns(self.features, self.blocks, self.usable, left_out)
        modules = self.step(ModuleScores)
        return modules.columns_for(step, columns) if modules else columns

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was decided from the data, which the user should read."""
        return tuple(note for step in self.learned for note in step.notes(self._columns(step)))

    @property
    def steps(self) -> tuple[str, ...]:
        """Each step in a sentence, for a report's methods."""
        return tuple(
            sentence for step in self.learned for sentence in step.methods(self._columns(step))
        )

    def needs(self, columns: Ints) -> Ints:
        """Return the features that must be measured to give these: for counts, a whole block."""
        wanted = np.zeros(len(self.features), dtype=bool)
        wanted[columns] = True
        for step in reversed(self.learned):
            wanted = step.needs(wanted, self.blocks)
        return np.flatnonzero(wanted)

    def check_new(self, profiles: Profiles) -> None:
        """Refuse samples that cannot be predicted, such as too few to score within a cohort."""
        for step in self.learned:
            step.check_new(profiles)

    def adjust(self, profiles: Profiles) -> Floats:
        """Return the values before clipping. Centring needs each subject's samples together."""
        return self._run(self.learned[:-1], profiles).values

    def measured(self, profiles: Profiles) -> Floats:
        """Return the values as they were given, with each module's score in its empty column."""
        if modules := self.step(ModuleScores):
            return np.where(modules.is_module, self.adjust(profiles), profiles.values)
        return profiles.values

    def apply(self, profiles: Profiles) -> tuple[Floats, Floats]:
        """Return standardised features and covariates: finite, and 0 in unusable columns."""
        prepared = self._run(self.learned, profiles)
        return prepared.values, prepared.covariates

    def _run(self, steps: tuple[Step, ...], rows: Profiles) -> Profiles:
        rows = replace(rows, covariates=self.covariate_scaling.standardise(rows.covariates))
        for step in steps:
            rows = step.apply(rows)
        return rows

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, with null for a limit or range that does not exist."""
        return {
            "features": plain(self.features),
            "blocks": plain(self.blocks),
            "covariate_scaling": plain(self.covariate_scaling.to_dict()),
            "steps": [plain(step.to_dict()) for step in self.learned],
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Rebuild a preparation, and raise ValueError if any of it is damaged."""
        try:
            features, blocks = stored["features"], stored["blocks"]
            if {*map(type, features + blocks)} != {str} or len(features) != len(blocks):
                raise ValueError("the features and their blocks are not two lists of names")
            names = [step["step"] for step in stored["steps"]]
            kinds = [kind for kind in STEPS if kind.name in names]
            kinds.append(Scaling)
            if names != [kind.name for kind in kinds]:
                raise ValueError(f"the steps {names} are unknown, incomplete or out of order")
            known = len(stored["covariate_scaling"]["fill"])
            covariates = Scaling.from_dict(stored["covariate_scaling"], known, known)
            steps = tuple(
                kind.from_dict(step, len(features), known)
                for kind, step in zip(kinds, stored["steps"], strict=True)
            )
        except (LookupError, TypeError, OverflowError) as error:
            raise ValueError(f"the preparation is incomplete ({error!r})") from error
        return cls(np.array(features), np.array(blocks), covariates, steps)
