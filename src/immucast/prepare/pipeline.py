"""From measured values to the standardised matrix that models see, learned on training rows."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.errors import DataError
from immucast.io.jsontext import plain
from immucast.prepare.steps.combat import ComBat
from immucast.prepare.steps.scaling import Scaling
from immucast.prepare.steps.transforms import NAMES, Transforms, block_columns, parse_transform
from immucast.prepare.wording import describe_steps
from immucast.study import Profiles


@dataclass(frozen=True, slots=True)
class Recipe:
    """How to prepare features. None of the steps sees the outcome.

    In order: a transform per block; the change from baseline, if the profiles have one; centring
    within subject; ComBat, if they have batches; clipping `clip` of the values at each end;
    filling gaps with the median; standardising. Covariates are filled and standardised.
    """

    clip: float = 0.025
    transform: str = "auto"
    block_transforms: tuple[tuple[str, str], ...] = ()
    within_subject: bool = False
    reference_batch: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.clip < 0.5:
            raise DataError(f"clip is {self.clip}. Give a share from 0 to below 0.5, as in 0.025.")
        for name in (self.transform, *(name for _, name in self.block_transforms)):
            parse_transform(name)

    def transform_of(self, block: str) -> str:
        return dict(self.block_transforms).get(block, self.transform)

    def learn(self, training: Profiles) -> "Preparation":
        transforms = Transforms.learn(training.values, training.blocks, self.transform_of)
        from_baseline = np.zeros(len(training.features), dtype=bool)
        if training.baseline is not None:
            from_baseline |= ~np.isnan(training.baseline).all(axis=0)
        covariates = Scaling.learn(training.covariates, clip=0)
        values = transforms.apply(training.values)
        # Centring a constant leaves rounding errors, which must not pass for variation.
        magnitude = np.fmax.reduce(np.abs(values)) if self.within_subject else None
        values = _relative(values, training, transforms, from_baseline, self.within_subject)
        combat = None
        if training.batches is not None:
            known = covariates.apply(training.covariates)
            combat = ComBat.learn(
                values, training.batches, known, training.blocks, self.reference_batch
            )
            values = combat.apply(values, training.batches, known)
        return Preparation(
            features=training.features,
            blocks=training.blocks,
            clip=self.clip,
            transforms=transforms,
            from_baseline=from_baseline,
            within_subject=self.within_subject,
            combat=combat,
            scaling=Scaling.learn(values, self.clip, magnitude),
            covariate_scaling=covariates,
        )


def _of_scaling(name: str) -> Any:
    return property(lambda self: getattr(self.scaling, name))


@dataclass(frozen=True, slots=True, eq=False)
class Preparation:
    """A recipe with all that it learned. Each array has a value per feature.

    With v a value after `adjust`, a model sees (clip(v, lower, upper) − centre) / scale, with
    `fill` for v in a gap. `minimum` and `maximum` are the range of v in training.
    """

    features: Texts
    blocks: Texts
    clip: float
    transforms: Transforms
    from_baseline: Bools
    within_subject: bool
    combat: ComBat | None
    scaling: Scaling
    covariate_scaling: Scaling

    lower = _of_scaling("lower")
    upper = _of_scaling("upper")
    fill = _of_scaling("fill")
    centre = _of_scaling("centre")
    scale = _of_scaling("scale")
    usable = _of_scaling("usable")
    minimum = _of_scaling("minimum")
    maximum = _of_scaling("maximum")

    @property
    def transform(self) -> Texts:
        return np.array(NAMES)[self.transforms.kind]

    @property
    def transform_constant(self) -> Floats:
        """The c of ln(max(x, c)) and of asinh(x / c)."""
        return self.transforms.constant

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided from the data, which the user should read."""
        return describe_steps(self)[1]

    @property
    def steps(self) -> tuple[str, ...]:
        """Each step in a sentence, for a report's methods."""
        return describe_steps(self)[0]

    def adjust(self, profiles: Profiles) -> Floats:
        """Return the values before clipping. Centring needs each subject's samples together."""
        values = self.transforms.apply(profiles.values)
        values = _relative(
            values, profiles, self.transforms, self.from_baseline, self.within_subject
        )
        if self.combat is None or profiles.batches is None:
            return values
        known = self.covariate_scaling.apply(profiles.covariates)
        return self.combat.apply(values, profiles.batches, known)

    def apply(self, profiles: Profiles) -> tuple[Floats, Floats]:
        """Return standardised features and covariates: finite, and 0 in unusable columns."""
        return (
            self.scaling.apply(self.adjust(profiles)),
            self.covariate_scaling.apply(profiles.covariates),
        )

    def select(self, columns: Ints) -> Self:
        return replace(
            _select(self, columns),
            transforms=_select(self.transforms, columns),
            combat=self.combat and _select(self.combat, columns),
            scaling=_select(self.scaling, columns),
        )

    def block_columns(self) -> list[tuple[str, Ints]]:
        return list(block_columns(self.blocks))

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values, with null for a limit or range that does not exist."""
        return plain(asdict(self))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Preparation":
        combat = None
        if (found := stored["combat"]) is not None:
            combat = ComBat(
                batches=tuple(found["batches"]),
                mean=np.array(found["mean"]),
                slopes=np.reshape(found["slopes"], (len(found["slopes"]), len(found["mean"]))),
                shift=np.array(found["shift"]),
                stretch=np.array(found["stretch"]),
                adjusted=np.array(found["adjusted"], dtype=bool),
            )
        return cls(
            features=np.array(stored["features"], dtype=str),
            blocks=np.array(stored["blocks"], dtype=str),
            clip=stored["clip"],
            transforms=Transforms(
                np.array(stored["transforms"]["kind"], dtype=np.int64),
                np.array(stored["transforms"]["constant"], dtype=float),
            ),
            from_baseline=np.array(stored["from_baseline"], dtype=bool),
            within_subject=stored["within_subject"],
            combat=combat,
            scaling=_scaling(stored["scaling"]),
            covariate_scaling=_scaling(stored["covariate_scaling"]),
        )


def _relative(
    values: Floats,
    profiles: Profiles,
    transforms: Transforms,
    from_baseline: Bools,
    within_subject: bool,
) -> Floats:
    if profiles.baseline is not None:
        values = values - np.where(from_baseline, transforms.apply(profiles.baseline), 0.0)
    elif from_baseline.any():
        raise DataError("This model uses the change from a baseline visit. Give that visit too.")
    if within_subject:
        _, subject = np.unique(profiles.subjects, return_inverse=True)
        order = np.argsort(subject, kind="stable")
        values = values.copy()
        for rows in np.split(order, np.flatnonzero(np.diff(subject[order])) + 1):
            own = values[rows]
            seen = np.maximum(np.count_nonzero(own == own, axis=0), 1)
            values[rows] = own - np.nansum(own, axis=0) / seen
    return values


def _select(step: Any, columns: Ints) -> Any:
    """Every array of a step has the features on its last axis."""
    arrays = {field.name: getattr(step, field.name) for field in fields(step)}
    chosen = {name: a[..., columns] for name, a in arrays.items() if isinstance(a, np.ndarray)}
    return replace(step, **chosen)


def _scaling(stored: dict[str, Any]) -> Scaling:
    arrays: dict[str, Any] = {name: np.array(value, dtype=float) for name, value in stored.items()}
    arrays["lower"][np.isnan(arrays["lower"])] = -np.inf
    arrays["upper"][np.isnan(arrays["upper"])] = np.inf
    return Scaling(**arrays | {"usable": arrays["usable"] == 1})
