import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from immucast.audit.drift import measure_drift
from immucast.errors import DataError
from immucast.prepare.new_batch import adjust_to_training
from immucast.prepare.pipeline import Preparation, Recipe

VALUES = np.random.default_rng(0).normal(size=(120, 30))
COHORTS = np.tile(["a", "b", "c"], 40)


def test_scores_within_a_cohort_are_its_normal_scores_whatever_its_scale(profiles):
    values = VALUES.round(1)
    values[0, 0] = np.nan
    drifted = np.where((COHORTS == "a")[:, None], 1000 * np.exp(values), values)
    preparation = Recipe(within_cohort=True).learn(profiles(values, cohorts=COHORTS))
    own = values[COHORTS == "a"]
    ranks = stats.rankdata(own, axis=0, nan_policy="omit")
    expected = stats.norm.ppf((ranks - 0.5) / (~np.isnan(own)).sum(axis=0))
    assert_allclose(preparation.adjust(profiles(drifted, cohorts=COHORTS))[::3], expected)
    assert_allclose(preparation.adjust(alone := profiles(drifted[::3])), expected)
    assert not any(measure_drift(preparation, alone).flag)


def test_too_few_samples_of_a_cohort_are_refused_at_prediction(profiles):
    preparation = Recipe(within_cohort=True).learn(profiles(VALUES))
    with pytest.raises(DataError, match=r"new cohort has 9 samples.*at least 10"):
        measure_drift(preparation, profiles(VALUES[:9]))
    with pytest.raises(DataError, match="Cohort 'c' has 9 samples"):
        preparation.check_new(profiles(VALUES[:29], cohorts=COHORTS[:29]))


@pytest.mark.parametrize("clip", [0, 0.025])
def test_a_new_batch_is_brought_to_the_training_data(profiles, clip):
    preparation = Recipe(clip=clip).learn(profiles(VALUES[:60]))
    true = preparation.apply(same := profiles(VALUES[60:]))[0]
    batch = profiles(VALUES[60:] * np.logspace(-1, 3, 30) + np.arange(30))
    adjusted = Preparation.from_dict(adjust_to_training(preparation, batch).to_dict())
    assert np.abs(preparation.apply(batch)[0] - true).mean() > 1
    assert np.abs(adjusted.apply(batch)[0] - true).mean() < 0.25
    assert not any(measure_drift(adjusted, batch).flag)
    assert np.abs(adjust_to_training(preparation, same).apply(same)[0] - true).mean() < 0.12
    with pytest.raises(DataError, match="9 samples is too small"):
        adjust_to_training(preparation, profiles(VALUES[:9]))
