"""Put each block on a scale on which a linear model makes sense."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.errors import DataError, a_few, counted
from immucast.notes import Note, setting
from immucast.prepare.steps.step import (
    Columns,
    Options,
    Step,
    block_columns,
    each_visit,
    evenly_spaced,
)
from immucast.prepare.steps.summary import Summary
from immucast.study import Profiles

NAMES = ("none", "log", "log1p", "asinh")
NONE, LOG, LOG1P, ASINH = range(4)
FORMULAS = ("x", "the natural logarithm", "ln(1 + x)", "asinh(x / {:g})")
OWN_COFACTORS = "asinh(x / c), a logarithm that admits zeros, with a cofactor c for each feature"
FEATURES_JUDGED = 200


@dataclass(frozen=True, slots=True, eq=False)
class Transforms(Step):
    """Per feature, a position in `NAMES` and a constant c.

    log is ln(max(x, c)), log1p is ln(1 + max(x, 0)) and asinh is asinh(x / c).
    """

    name = "transforms"
    kind: Ints
    constant: Floats

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        blocks = training.blocks
        kind, constant = np.zeros(len(blocks), dtype=np.int64), np.ones(len(blocks))
        for block, columns in block_columns(blocks):
            name, cofactor = parse_transform(options.transform_of(block))
            if name == "auto":
                known = Summary.shared(training, options.clip)
                if _spans_magnitudes(known, evenly_spaced(columns, FEATURES_JUDGED)):
                    kind[columns], constant[columns] = _logarithm(known, columns)
            elif name == "log":
                least = Summary.shared(training, options.clip).least_positive
                kind[columns], constant[columns] = LOG, least[columns] / 2
            elif name in NAMES:  # The others have steps of their own.
                kind[columns], constant[columns] = NAMES.index(name), cofactor
        return cls(kind, constant) if kind.any() else None

    def apply(self, profiles: Profiles) -> Profiles:
        return each_visit(profiles, self._transformed)

    def _transformed(self, values: Floats) -> Floats:
        if self.kind[0] != NONE and (self.kind == self.kind[0]).all():
            return _transform(values, self.kind[0], self.constant)
        result = values.copy()
        for kind in (LOG, LOG1P, ASINH):
            columns = np.flatnonzero(self.kind == kind)
            result[:, columns] = _transform(values[:, columns], kind, self.constant[columns])
        return result

    def methods(self, columns: Columns) -> Iterator[str]:
        for block, formula in self._formulas(columns):
            yield f"Block {block!r} was transformed by {formula}."

    def notes(self, columns: Columns) -> Iterator[Note]:
        for block, formula in self._formulas(columns):
            yield Note(
                "transform",
                f"Block {block!r} is modelled as {formula}, and its coefficients refer to "
                f"that scale. {setting('transforms', 'none')} keeps the measured scale.",
            )

    def _formulas(self, columns: Columns) -> Iterator[tuple[str, str]]:
        for block, at in block_columns(columns.blocks):
            kind, constants = self.kind[at[0]], self.constant[at]
            if kind == ASINH and np.ptp(constants):
                yield block, OWN_COFACTORS
            elif kind != NONE:
                yield block, FORMULAS[kind].format(constants[0])

    def is_sound(self, n_covariates: int) -> bool:
        return bool(np.all((self.kind < len(NAMES)) & (self.constant > 0)))


def parse_transform(text: str) -> tuple[str, float]:
    """Return the name and the cofactor of "log" or "asinh/5"."""
    found = re.fullmatch(
        r"(auto|none|log|log1p|counts|clr)|asinh(?:/(\d+\.?\d*))?", text.strip().lower()
    )
    if not found or not float(found[2] or 1):
        raise DataError(
            f"{text!r} is not a transform. Use auto, none, log, log1p, counts, clr, asinh, or "
            "asinh/5 for a cofactor of 5."
        )
    return found[1] or "asinh", float(found[2] or 1)


def check_domain(profiles: Profiles, choice: Callable[[str], str]) -> None:
    """Refuse a logarithm that was asked for and that some value does not have."""
    for block, columns in block_columns(profiles.blocks):
        name = parse_transform(choice(block))[0]
        if name in ("log", "log1p", "counts", "clr"):
            values = _of(profiles.values, columns)
            wrong = (values <= 0 if name == "log" else values < 0) & np.isfinite(values)
            if wrong.any():
                row, at = np.argwhere(wrong)[0]
                raise DataError(
                    f"Block {block!r} cannot take {setting('transforms', name)}: "
                    f"{a_few([profiles.features[columns[at]]])} is {values[row, at]:g} in sample "
                    f"{a_few([profiles.samples[row]])} "
                    f"({counted(int(wrong.sum()), 'such value')}). "
                    f"Use {'log1p or ' if name == 'log' else ''}asinh."
                )


def _of(values: Floats, columns: Ints) -> Floats:
    return values if len(columns) == values.shape[1] else values[:, columns]


def _spans_magnitudes(known: Summary, at: Ints) -> bool:
    """Recognise raw concentrations and counts: hardly ever negative, wide, and skewed upwards."""
    if known.n_negative[at].sum() > 0.01 * known.n_positive[at].sum():
        return False
    at = at[known.high[at] > np.maximum(known.low[at], 0)]
    low, middle, high = known.low[at], known.median[at], known.high[at]
    if 2 * np.count_nonzero(high - middle > 1.25 * (middle - low)) <= len(high):
        return False
    least = np.where(low > 0, low, known.least_positive[at])
    top = _rank(high, 0.95)
    return top >= 100 * _rank(least, 0.05) and top >= 10 * _rank(np.maximum(middle, least), 0.5)


def _rank(values: Floats, share: float) -> float:
    return float(np.sort(values)[round(share * (len(values) - 1))])


def _logarithm(known: Summary, at: Ints) -> tuple[int, Floats]:
    """Choose log, or with zeros its nearest kin: asinh that turns linear below the least value."""
    minimum = known.minimum[at]
    if not (minimum <= 0).any():
        return LOG, np.where(minimum > 0, minimum / 2, 1.0)
    return ASINH, np.fmax(known.least_positive[at], -minimum)


def _transform(values: Floats, kind: int, constant: Floats) -> Floats:
    if kind == ASINH:
        result = values / constant
        return np.arcsinh(result, out=result)
    result = np.maximum(values, constant if kind == LOG else 0.0)
    return (np.log if kind == LOG else np.log1p)(result, out=result)
