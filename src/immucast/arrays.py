"""Names for the array types that every layer uses, and a way to take wide tables in parts."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Texts = NDArray[np.str_]

CELLS_AT_ONCE = 100_000  # Keeps temporaries in the cache.


def column_parts(values: Floats) -> list[slice]:
    width = max(1, CELLS_AT_ONCE // len(values))
    return [slice(start, start + width) for start in range(0, values.shape[1], width)]
