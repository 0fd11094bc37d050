"""What every step of a preparation does: learn, apply, describe and store itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.notes import Note
from immucast.study import Profiles

ROUNDING = 1e-12
DTYPES = {Floats: float, Ints: int, Bools: bool}


@dataclass(frozen=True, slots=True)
class Options:
    """What the user chose for the steps. `Recipe` documents each."""

    clip: float = 0.025
    transform: str = "auto"
    block_transforms: tuple[tuple[str, str], ...] = ()
    within_subject: bool = False
    reference_batch: str | None = None
    within_cohort: bool = False

    def transform_of(self, block: str) -> str:
        return dict(self.block_transforms).get(block, self.transform).strip().lower()


class Columns(NamedTuple):
    """The features that a step is described for."""

    features: Texts
    blocks: Texts
    usable: Bools
    left_out: Bools  # By a step that says why.


@dataclass(frozen=True, slots=True, eq=False)
class Step(ABC):
    """A step's fields are all that it learned. Each array has the features on its last axis."""

    name: ClassVar[str]
    """The step's name in model.json."""
    nulls: ClassVar[dict[str, float]] = {}
    """The arrays that need not be finite, and what a stored null stands for in each."""
    matrices: ClassVar[tuple[str, ...]] = ()
    """The arrays that have two axes."""

    @classmethod
    @abstractmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        """Learn from the rows as the earlier steps left them. None means nothing is to be done."""

    @abstractmethod
    def apply(self, profiles: Profiles) -> Profiles:
        """Return the profiles with new values, leaving the given arrays as they are."""

    def apply_to_training(self, training: Profiles) -> Profiles:
        """As `apply`, for the rows that it learned from."""
        return self.apply(training)

    @abstractmethod
    def methods(self, columns: Columns) -> Iterable[str]:
        """Say what was done, in sentences for a paper's methods."""

    def notes(self, columns: Columns) -> Iterable[Note]:
        """Say what was decided from the data."""
        return ()

    def is_sound(self, n_covariates: int) -> bool:
        """Check what a loaded step needs beyond its arrays' types, lengths and finiteness."""
        return True

    def needs(self, wanted: Bools, blocks: Texts) -> Bools:
        """Mark the features that this step reads to give the `wanted` ones."""
        return wanted

    def check_new(self, profiles: Profiles) -> None:
        """Refuse new samples that this step cannot serve."""
        return None

    def to_dict(self) -> dict[str, Any]:
        return {"step": self.name} | {one.name: getattr(self, one.name) for one in fields(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], n_columns: int, n_covariates: int) -> Self:
        learned: dict[str, Any] = {}
        for one in fields(cls):
            if one.type in DTYPES:
                learned[one.name] = cls._array(one.name, stored, DTYPES[one.type], n_columns)
            else:
                learned[one.name] = one.type(stored[one.name])  # type: ignore[operator]
        step = cls(**learned)
        if not step.is_sound(n_covariates):
            raise ValueError(f"the step {cls.name!r} holds impossible values")
        return step

    @classmethod
    def _array(cls, name: str, stored: dict[str, Any], dtype: type, n_columns: int) -> np.ndarray:
        array = np.array(stored[name], dtype=float)
        shape = (len(stored[name]), n_columns) if name in cls.matrices else (n_columns,)
        array = array.reshape(shape) if array.size == 0 else array
        null = np.isnan(array) & (name in cls.nulls)
        if array.shape != shape or not (null | (np.abs(array) < 1e300)).all():
            raise ValueError(f"{name!r} of the step {cls.name!r} lacks some of its numbers")
        if dtype is not float and not np.isin(array, range(2 if dtype is bool else 256)).all():
            raise ValueError(f"{name!r} of the step {cls.name!r} holds an unknown code")
        return np.where(null, cls.nulls.get(name, 0), array).astype(dtype)


def each_visit(profiles: Profiles, change: Callable[[Floats], Floats]) -> Profiles:
    """Change the samples' values and their baseline visits alike."""
    values = change(profiles.values)
    baseline = None if profiles.baseline is None else change(profiles.baseline)
    if values is profiles.values and baseline is profiles.baseline:
        return profiles
    return replace(profiles, values=values, baseline=baseline)


def evenly_spaced(positions: Ints, most: int) -> Ints:
    return positions[:: max(1, -(-len(positions) // most))]


def block_columns(blocks: Texts) -> Iterator[tuple[str, Ints]]:
    """Yield each block's name and columns. Blocks are few, so this beats sorting their names."""
    left = np.arange(len(blocks))
    while len(left):
        if blocks.tobytes() == blocks[:1].tobytes() * len(blocks):  # Far faster than as texts.
            yield str(blocks[0]), left
            return
        members = blocks == blocks[0]
        yield str(blocks[0]), left[members]
        left, blocks = left[~members], blocks[~members]
