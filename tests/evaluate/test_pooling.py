from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from immucast.evaluate.pooling import pool

# metafor 3.8.1: b, se, sqrt(tau2), I2 and QEp of rma(y, v); se of rma(y, v, test = "knha"); the
# higher ci.ub of those two; and predict(rma(y, v, test = "adhoc"))$pi.ub.
METAFOR = [
    (
        [0.71, 0.55, 0.82, 0.48, 0.66, 0.60],
        [0.002, 0.006, 0.004, 0.010, 0.001, 0.015],
        [0.6556405, 0.0460112, 0.0883963, 0.6913169, 0.0247800, 0.0472158, 0.7770127, 0.9132538],
    ),
    (
        [0.30, 0.34, 0.28, 0.31],
        [0.01, 0.02, 0.008, 0.03],
        [0.2994595, 0.0569495, 0.0, 0.0, 0.9875694, 0.0120019, 0.4110784, 0.4806981],
    ),
    (
        [0.1, 0.62, 0.45],
        [0.012, 0.004, 0.03],
        [0.3950996, 0.1636919, 0.2577344, 0.8526639, 0.0002088, 0.1578515, 1.0742800, 1.7087980],
    ),
]


@pytest.mark.parametrize(("scores", "variances", "expected"), METAFOR)
def test_pooling_equals_metafor(scores, variances, expected):
    one = pool(np.array(scores), np.array(variances))
    plain = replace(one, tau2_error=0)  # metafor takes τ as known.
    ends = one.mean + one.margin(fitted=False), one.mean + plain.new_cohort_margin
    found = [one.mean, one.error, one.tau, one.i2, one.p_value, one.scatter_error, *ends]
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("k", [4, 8])
def test_the_range_holds_a_new_cohort_where_cohorts_differ_as_much_as_their_noise(k):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        one = pool(rng.normal(0, np.sqrt(2), k), np.ones(k))
        held.append(np.mean(np.abs(rng.normal(size=100) - one.mean) < one.new_cohort_margin))
    assert np.mean(held) > 0.93


def test_two_cohorts_give_a_mean_but_no_range_for_a_third():
    two = pool(np.array([0.5, 0.6]), np.array([0.01, 0.01]))
    assert two.mean == pytest.approx(0.55)
    assert two.margin() == pytest.approx(6.314 * 0.05, abs=1e-4)
    assert np.isnan(two.new_cohort_margin)
