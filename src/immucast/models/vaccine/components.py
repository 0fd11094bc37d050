"""Principal axes of a wide matrix, found in the samples' n × n space."""

import numpy as np

from immucast.arrays import Floats


def gram_axes(gram: Floats, count: int | None = None) -> tuple[Floats, Floats]:
    """Return the leading left singular vectors and singular values of X, given X Xᵀ.

    Directions in which X has no variance are left out, so fewer than `count` may come back.
    """
    squares, vectors = np.linalg.eigh(gram)
    squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
    real = squares > 1e-14 * len(gram) * squares.max(initial=0.0)
    return vectors[:, real], np.sqrt(squares[real])


def leading_signs(vectors: Floats) -> Floats:
    """Return the sign of each column's largest entry, to make arbitrary signs reproducible."""
    return np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
