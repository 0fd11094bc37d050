import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri

from immucast.prepare.steps.ranks import normal_scores, ranks

CELLS = st.sampled_from([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0]) | st.floats(-9, 9).map(round)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=CELLS))
def test_ranks_and_scores_are_those_of_pandas_and_leave_their_input_alone(values):
    before, expected = values.copy(), pd.DataFrame(values).rank()
    assert_array_equal(ranks(values), expected)
    assert_array_equal(ranks(values[:, 0]), expected[0])
    assert_allclose(normal_scores(values), ndtri((expected - 0.5) / expected.count()))
    assert_array_equal(values, before)
