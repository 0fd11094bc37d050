import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

import immucast
from immucast import DataError, IENClassifier, IENRegressor
from immucast.errors import ImmucastWarning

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
    by_name = IENRegressor(priors).fit(X.rename(str), y.rename(str).iloc[::-1])
    by_place = IENRegressor([priors[name] for name in X]).fit(X, y.to_numpy())
    assert_allclose(by_name.predict(X[sorted(X)]), by_place.predict(X))
    assert not np.allclose(by_name.coef_, IENRegressor().fit(X, y).coef_, atol=0.002)
    with pytest.raises(DataError, match=r"lacks 1 column .*'f7'"):
        by_name.predict(X.drop(columns="f7"))


def test_score_pairs_rows_and_columns_as_fit_does(frame):
    X, y = frame[0].rename(str).set_axis(range(30), axis=1), frame[1].rename(str)
    model = IENRegressor(**QUICK).fit(X, y[::-1])
    assert model.score(X.iloc[:, ::-1], y[::-1]) == model.score(X, y.to_numpy()) > 0.9


@pytest.mark.parametrize("renumbered", ["X", "y"])
def test_a_renumbered_index_is_refused_and_both_remedies_work(frame, renumbered):
    X, y = (one.sample(frac=1, random_state=0) for one in frame)
    model = IENRegressor(**QUICK).fit(X, y)
    pair = {"X": X, "y": y} | {renumbered: {"X": X, "y": y}[renumbered].reset_index(drop=True)}
    for method in (IENRegressor(**QUICK).fit, model.score):
        with pytest.raises(DataError, match="renumbered"):
            method(**pair)
    assert model.score(pair["X"], pair["y"].to_numpy()) > 0.9
    assert model.score(X, frame[1].loc[X.index]) > 0.9


def test_the_outcome_and_row_numbers_left_in_x_are_not_used(frame):
    X, y = frame
    more = X.assign(a=y, Plate=np.argsort(np.argsort(y)) // 10)
    with pytest.warns(ImmucastWarning) as caught:
        model = IENRegressor(**QUICK).fit(more, y)
    assert all(any(name in str(one.message) for one in caught) for name in ("'a'", "'Plate'"))
    assert_allclose(model.coef_, [*IENRegressor(**QUICK).fit(X, y).coef_, 0, 0])


def test_new_rows_on_another_scale_or_with_codes_are_noticed(frame):
    X, y = frame
    model = IENRegressor(**QUICK).fit(X, y)
    with pytest.warns(ImmucastWarning):
        model.predict(X * 1000)
    coded = X.assign(f7=X["f7"].mask(X.index < 2, -999))
    with pytest.raises(DataError, match="'f7' holds -999"):
        model.predict(coded)
    assert_allclose(
        model.set_params(missing=-999).predict(coded), model.predict(coded.mask(coded == -999))
    )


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


@pytest.mark.parametrize("kind", ["number", "class", "survival"])
def test_a_row_that_cannot_be_predicted_is_empty_and_is_not_scored(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 6))
    signal = X[:, 0] + 0.3 * rng.normal(size=60)
    estimator, y = {
        "number": (immucast.IENRegressor, signal),
        "class": (immucast.IENClassifier, np.where(signal > 0, "high", "low")),
        "survival": (immucast.IENSurvival, np.column_stack([np.exp(-signal), X[:, 1] < 1])),
    }[kind]
    model = estimator(l1_ratios=[0.5], n_lambdas=6, jobs=1).fit(X[:40], y[:40])
    new = X[40:].copy()
    new[0] = np.nan
    with pytest.warns(immucast.ImmucastWarning, match="Cannot be predicted: 1 sample"):
        predicted = model.predict(new)
    assert pd.isna(predicted).tolist() == [True] + [False] * 19
    assert predicted[1:].tolist() == pytest.approx(model.predict(X[41:]).tolist())
    assert model.score(new, y[40:]) == pytest.approx(model.score(X[41:], y[41:]))
    with pytest.raises(immucast.DataError, match="No row of X can be predicted"):
        model.score(new[:1], y[40:41])
