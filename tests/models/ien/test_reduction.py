import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from immucast.models.ien.linear import Linear
from immucast.models.ien.reduction import SHRINK_SAMPLES, reduce_model


@given(seed=st.integers(0, 2**32 - 1), classes=st.sampled_from([1, 3]))
def test_each_short_model_is_the_best_imitation_on_its_own_features(seed, classes):
    rng = np.random.default_rng(seed)
    X, covariates = rng.normal(size=(15, 20)), rng.normal(size=(15, 2))
    dense = Linear(*(rng.normal(size=(*rows, classes)) for rows in ((), (2,), (20,))))
    short, longer, whole = reduce_model(dense, X, covariates, (3, 8, 20))
    kept = np.flatnonzero(short.importance)
    assert len(kept) == 3
    assert longer.importance[kept].all()
    assert_allclose(whole(X, covariates), dense(X, covariates), atol=1e-9)
    missed = dense(X, covariates) - short(X, covariates)
    pull = X.T @ missed + SHRINK_SAMPLES * (dense.features - short.features)
    assert_allclose(pull[kept], 0, atol=1e-8)
    assert_allclose(np.column_stack([np.ones(15), covariates]).T @ missed, 0, atol=1e-8)
