import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from immucast.errors import DataError
from immucast.models.vaccine.mice import MICE


def related_blocks(seed, n=60):
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(n, 3))
    widths = {"cells": 6, "cytokines": 8, "genes": 150}
    return {
        name: pd.DataFrame(causes @ rng.normal(size=(3, p)) + 0.3 * rng.normal(size=(n, p)))
        for name, p in widths.items()
    }


@pytest.mark.parametrize("absent", ["cells", "genes"])
def test_a_whole_missing_assay_of_new_samples_is_recovered(absent):
    blocks = related_blocks(0)
    model = MICE().fit({name: block[:45] for name, block in blocks.items()})
    filled = model.transform({name: b[45:] for name, b in blocks.items() if name != absent})
    truth = blocks[absent][45:]
    error = ((filled[absent] - truth) ** 2).to_numpy().mean()
    assert error < 0.3 * ((truth - blocks[absent][:45].mean()) ** 2).to_numpy().mean()


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_measured_values_stay_and_a_sample_does_not_depend_on_its_neighbours(seed):
    table = pd.concat(related_blocks(seed, n=20), axis=1)
    table = table.mask(np.random.default_rng(seed).random(table.shape) < 0.2)
    model = MICE(n_iterations=2).fit(table)
    filled = model.transform(table)
    assert filled.notna().all().all()
    assert filled.where(table.notna()).equals(table)
    assert_allclose(model.transform(table.iloc[[7, 3]]), filled.iloc[[7, 3]])


def test_draws_are_measured_values_and_differ():
    blocks = related_blocks(1)
    blocks["cells"] = blocks["cells"][:40]
    draws = np.array([draw["cells"][0][40:] for draw in MICE().fit(blocks).draws(blocks)])
    assert np.abs(draws[..., None] - blocks["cells"][0].to_numpy()).min(axis=-1).max() < 1e-12
    assert draws.std(axis=0).mean() > 0.1


def test_a_feature_without_any_value_is_refused():
    with pytest.raises(DataError, match="no value for 'b'"):
        MICE().fit({"cells": pd.DataFrame({"a": [1.0, 2.0], "b": np.nan})})
