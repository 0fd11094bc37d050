"""The fits that the inner folds need, and the order in which they are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from immucast.arrays import Ints
from immucast.evaluate.cohort_folds import apart_from
from immucast.evaluate.folds import inner_folds
from immucast.study import Study

WAVES = (0, 1, 3, np.inf)  # More would save a little work, and leave more cores waiting.


@dataclass(slots=True, eq=False)
class InnerFit:
    """The rows to fit on, and those that they predict for each training set that is `served`.

    The fits of one `turn` give each training set about one inner fold.
    """

    kept: Ints
    served: list[int]
    held_out: list[Ints]
    turn: int


def inner_fits(
    study: Study, trainings: Sequence[Ints], seed: int, outer: Ints | None
) -> list[InnerFit]:
    """List the fits that tune these training sets.

    Inner fold j of outer fold i leaves the same rows as inner fold i of outer fold j. Equal rows
    are fitted once, which halves the work.
    """
    fits: dict[bytes, InnerFit] = {}
    for at, training in enumerate(trainings):
        plan = inner_folds(study, training, seed, outer)
        for place, rows in enumerate(plan):
            kept = apart_from(study, training, rows)
            fit = fits.setdefault(kept.tobytes(), InnerFit(kept, [], [], -1))
            fit.served.append(at)
            fit.held_out.append(rows)
            fit.turn = (fit.turn + 1 + place) % len(plan)  # (i + j) mod k pairs the folds off.
    return list(fits.values())


def in_waves(fits: Sequence[InnerFit]) -> list[list[InnerFit]]:
    return [[fit for fit in fits if first <= fit.turn < end] for first, end in pairwise(WAVES)]
