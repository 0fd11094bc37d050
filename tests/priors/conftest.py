import numpy as np
import pytest

from immucast.study import Profiles


@pytest.fixture
def profiles():
    """Make random profiles with the given features."""

    def make(features, blocks=None, seed=0, samples=30):
        ids = np.array([f"S{number:02}" for number in range(samples)])
        values = np.random.default_rng(seed).normal(size=(samples, len(features)))
        blocks = np.array(blocks or ["features"] * len(features))
        return Profiles(ids, ids, np.array(features), blocks, values, (), np.empty((samples, 0)))

    return make
