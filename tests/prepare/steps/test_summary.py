import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from immucast.prepare.steps.scaling import Scaling
from immucast.prepare.steps.summary import TAIL, Summary
from immucast.study import Profiles


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shape = draw(st.integers(1, 150)), draw(st.integers(1, 20))
    values = rng.normal(0, 3, shape).round(draw(st.sampled_from([0, 8])))
    odd = rng.random(shape) < draw(st.sampled_from([0, 0.1, 0.9]))
    return np.where(odd, rng.choice([np.nan, np.inf, -np.inf, 0], shape), values)


@given(tables(), st.sampled_from([0, 0.025, 0.3]))
def test_the_summary_agrees_with_pandas(values, clip):
    known, table = Summary.of(values, clip), pd.DataFrame(values).mask(np.isinf(values))
    clipped = table.clip(known.lower, known.upper, axis=1).fillna(table.median())
    expected = {
        "n_finite": table.count(),
        "n_infinite": np.isinf(values).sum(axis=0),
        "n_positive": (table > 0).sum(),
        "n_negative": (table < 0).sum(),
        "least_positive": table[table > 0].min().fillna(1),
        "minimum": table.min(),
        "low": table.quantile(TAIL),
        "median": table.median(),
        "high": table.quantile(1 - TAIL),
        "maximum": table.max(),
        "centre": clipped.mean(),
        "scale": clipped.std(ddof=0),
    }
    for name, wanted in expected.items():
        assert_allclose(getattr(known, name), wanted, atol=1e-12, err_msg=name)
    if clip:
        varied = table.quantile(clip, interpolation="higher") < table.quantile(
            1 - clip, interpolation="lower"
        )
        assert_allclose(known.lower, table.quantile(clip).where(varied, table.min()), atol=1e-12)
        upper = table.quantile(1 - clip).where(varied, table.max())
        assert_allclose(known.upper, upper, atol=1e-12)


@given(tables(), st.sampled_from([0, 0.025]))
def test_training_rows_are_standardised_to_the_last_bit_as_new_ones_are(values, clip):
    rows, columns = (np.arange(size).astype(str) for size in values.shape)
    profiles = Profiles(rows, rows, columns, columns, np.asfortranarray(values), (), values[:, :0])
    scaling = Scaling.of(values, clip)
    assert_array_equal(scaling.apply_to_training(profiles).values, scaling.apply(profiles).values)
