import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

from immucast import DataError, IENClassifier, IENRegressor

QUICK = {"l1_ratios": (0.5,), "n_lambdas": 5, "jobs": 1}


@parametrize_with_checks([IENRegressor(**QUICK), IENClassifier(**QUICK)])
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(5, 2, (40, 30)), columns=[f"f{n}" for n in rng.permutation(30)])
    return X, 3 * X["f7"] - 2 * X["f21"] + rng.normal(0, 0.2, 40)


def test_priors_outcomes_and_columns_are_matched_by_name(frame):
    X, y = frame
    priors = {name: float(name in ("f7", "f21")) for name in sorted(X)}
    by_name = IENRegressor(priors).fit(X, y.iloc[::-1])
    by_place = IENRegressor([priors[name] for name in X]).fit(X, y.to_numpy())
    assert_allclose(by_name.predict(X[sorted(X)]), by_place.predict(X))
    assert not np.allclose(by_name.coef_, IENRegressor().fit(X, y).coef_, atol=0.002)
    with pytest.raises(DataError, match="lacks the features 'f7'"):
        by_name.predict(X.drop(columns="f7"))


def test_coefficients_are_in_the_columns_own_order_and_units(frame):
    X, y = frame
    model = IENRegressor().fit(X, y)
    assert pd.Series(model.coef_, X.columns)[["f7", "f21"]].tolist() == pytest.approx([3, -2], 0.15)
    typical = (X - X.mean()) / 10 + X.mean()
    assert_allclose(model.predict(typical), model.intercept_ + typical @ model.coef_)


def test_more_than_ten_classes_keep_their_labels():
    y = np.arange(72) % 12
    X = np.eye(12)[y] + np.random.default_rng(0).normal(0, 0.05, (72, 12))
    model = IENClassifier(**QUICK).fit(X, y * 5)
    assert (model.predict(X) == y * 5).all()
    assert (model.coef_.argmax(axis=1) == np.arange(12)).all()
