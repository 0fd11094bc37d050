"""Radial kernel ridge in single precision, with some columns left unpenalised."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import sposv

from immucast.models.blend.ranks import Reals, distances

RIDGES = (0.02, 0.15, 1.0, 6.0)  # From near interpolation to little more than local means.


@dataclass(frozen=True, slots=True, eq=False)
class Ridges:
    """One kernel's fits, with a row for each of `RIDGES`.

    `duals` weigh the training rows, `free` the unpenalised columns, and `lifts` are the new rows'.
    """

    duals: Reals
    free: Reals
    lifts: Reals

    @classmethod
    def fit(
        cls, scores: Reals, weights: Reals, residuals: Reals, free: Reals, to_free: Reals
    ) -> Self:
        """`scores` and `free` hold the training rows and then the new ones.

        `to_free` is the pseudo-inverse of the training rows of `free`.
        """
        n = len(residuals)
        kernel = distances(scores, scores[:n], weights)
        np.exp(np.negative(kernel, out=kernel), out=kernel)
        loadings = to_free @ kernel[:n]
        kernel -= free @ loadings
        projected = kernel[:n] - (kernel[:n] @ to_free.T) @ free[:n].T
        duals = np.empty((len(RIDGES), *residuals.shape), np.float32)
        for at, ridge in enumerate(RIDGES):
            penalised = projected.copy()
            penalised.flat[:: n + 1] += ridge
            duals[at] = sposv(penalised.T, residuals, lower=True, overwrite_a=True)[1]
        duals -= free[:n] @ (to_free @ duals)
        return cls(duals, -loadings @ duals, kernel[n:] @ duals)
