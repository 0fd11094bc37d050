import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from immucast.errors import DataError
from immucast.evaluate.stats import spearman
from immucast.families import FAMILIES
from immucast.simulate.profiles import Simulation, simulate_study, simulate_truth

SMALL = {"strong": 5, "moderate": 10, "null": 25}


def test_the_default_is_the_papers_design():
    study, truth = simulate_study(), simulate_truth(Simulation())
    assert study.profiles.values.shape == (100, 700)
    assert [np.sum(study.priors[0].scores == score) for score in (1, 0.5, 0)] == [50, 200, 450]
    assert_array_equal(truth.weights != 0, study.priors[0].scores > 0)
    assert list(study.profiles.features) == sorted(set(study.profiles.features))


def test_least_squares_recovers_the_weights_noise_and_correlation():
    truth = simulate_truth(Simulation(**SMALL, correlation=0.6, visits=2, noise=0.3))
    study = truth.draw(5000)
    X, y = study.profiles.values, study.outcome.values
    fitted = np.linalg.lstsq(X - truth.means, y)[0]
    assert_allclose(fitted, truth.weights, atol=0.002)
    assert_allclose([truth.signal(X).std(), (y - truth.signal(X)).std()], [1, 0.3], rtol=0.05)
    assert_allclose(np.corrcoef(X.T)[0, [1, 10]], [0.6, 0], atol=0.05)
    assert_allclose(np.corrcoef(X[::2, 0], X[1::2, 0])[0, 1], 0.5, atol=0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_follows_the_signal(family):
    truth = simulate_truth(Simulation(**SMALL, family=family))
    study = truth.draw(500)
    signal, y = truth.signal(study.profiles.values), study.outcome.values
    if family == "multinomial":
        assert np.mean(signal.argmax(axis=1) == y) > 0.7
    else:
        assert spearman(signal, -y if family == "cox" else y).statistic > 0.3


def test_a_seed_repeats_and_another_prefix_gives_new_subjects():
    truth = simulate_truth(Simulation(**SMALL))
    first = truth.draw().profiles.values
    assert_array_equal(first, truth.draw().profiles.values)
    assert not np.isin(truth.draw(prefix="N").profiles.values, first).any()


@pytest.mark.parametrize(
    "option", [{"subjects": 1}, {"noise": np.nan}, {"correlation": 2}, {"family": "beta"}]
)
def test_an_impossible_option_is_named(option):
    with pytest.raises(DataError, match=next(iter(option))):
        Simulation(**option)
