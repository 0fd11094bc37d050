import numpy as np
import pytest

from immucast.study import Profiles


@pytest.fixture(scope="session")
def profiles():
    """Make one block of profiles from an array. `name` is a pattern for the features' names."""

    def make(values, name="marker {}", **fields):
        n, p = values.shape
        ids, features = np.arange(n).astype(str), np.array([name.format(j) for j in range(p)])
        values = values.astype(float)
        return Profiles(ids, ids, features, np.full(p, "b"), values, (), np.empty((n, 0)), **fields)

    return make
