import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import immucast
from immucast import DataError, IENClassifier, IENRegressor, IENSurvival

QUICK = {"l1_ratios": (0.5,), "n_lambdas": 5, "jobs": 1}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 6)) * [1, 100, 1, 1, 1, 1], columns=list("abcdef"))
    X = X.assign(age=rng.normal(50, 10, 60), sex=rng.choice(["F", "M"], 60))
    y = X.a + X.b / 100 + 0.1 * X.age + 2 * (X.sex == "M") + rng.normal(0, 0.1, 60)
    return X, y


def test_covariates_are_columns_of_x_and_may_be_categories(table):
    X, y = table
    model = IENRegressor(np.full(8, 0.5), covariates=["age", "sex"], **QUICK).fit(X[:45], y[:45])
    found = model.coefficients_["coefficient"]
    assert found["age"] == model.coef_[6] == pytest.approx(0.1, abs=0.02)
    assert abs(found.filter(like="sex=").item()) == pytest.approx(2, abs=0.2)
    assert model.score(X[45:].iloc[:, ::-1], y[45:]) > 0.95
    assert cross_val_score(model, X, y, cv=2).min() > 0.9
    numbers = X.drop(columns="sex").to_numpy()
    assert IENRegressor(covariates=[6], **QUICK).fit(numbers, y).coef_[6] > 0.05


def test_standardised_coefficients_do_not_depend_on_units(table):
    X, y = table[0].iloc[:, :6], table[1]
    model, other = (IENRegressor(**QUICK).fit(one, y) for one in (X, X * 7))
    assert_allclose(model.standardised_coef_, other.standardised_coef_, atol=1e-6)
    assert_allclose(model.standardised_coef_[:2], (model.coef_ * X.std())[:2], rtol=0.05)
    classes = IENClassifier(**QUICK).fit(X, pd.qcut(X.a, 3, ["low", "mid", "high"]))
    assert classes.coefficients_.loc["a", "standardised_high"] == classes.standardised_coef_[0, 0]
    assert classes.standardised_coef_[0, 0] > 0 > classes.standardised_coef_[1, 0]


def test_a_dictionary_of_blocks_equals_one_table_with_blocks(table):
    X, y = table
    parts = {"rna": X[list("abc")], "cells": X[list("def")], "clinic": X[["age", "sex"]]}
    model = IENRegressor(covariates="clinic", **QUICK).fit(parts, y)
    columns = {"rna": list("abc"), "cells": list("def")}
    plain = IENRegressor(covariates=["age", "sex"], blocks=columns, **QUICK).fit(X, y)
    assert_allclose(model.predict(dict(reversed(parts.items()))), plain.predict(X), atol=1e-4)
    assert model.coefficients_.loc["cells:d", "block"] == plain.coefficients_.loc["d", "block"]
    assert plain.preparation_.blocks.tolist() == ["rna"] * 3 + ["cells"] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["agee"]}, "names 'agee'"),
        ({"covariates": pd.DataFrame({"age": [1]})}, r"X\.join"),
        ({"blocks": ["rna"]}, "each of the 8 columns"),
    ],
)
def test_wrong_columns_are_refused(table, options, message):
    with pytest.raises(DataError, match=message):
        IENRegressor(**options).fit(*table)


def test_survival_takes_each_form_of_outcome_and_agrees_with_scikit_survival(table):
    X, rng = table[0].iloc[:, :6], np.random.default_rng(1)
    y = pd.DataFrame({"time": rng.exponential(np.exp(-2 * X.a)), "dead": rng.random(60) < 0.8})
    model = IENSurvival(**QUICK).fit(X, y)
    records = y[["dead", "time"]].to_records(index=False)
    for form in (records, y.to_numpy(float)):
        assert_allclose(IENSurvival(**QUICK).fit(X, form).coef_, model.coef_)
    assert cross_val_score(model, X, y, cv=2).min() > 0.7
    with pytest.raises(DataError, match="two columns"):
        model.fit(X, y["time"])
    with pytest.raises(DataError, match="beyond"):
        model.predict_risk(X, 1e9)
    metrics = pytest.importorskip("sksurv.metrics")
    from sksurv.linear_model.coxph import BreslowEstimator

    predicted = model.predict(X)
    oracle = metrics.concordance_index_censored(y.dead, y.time, predicted)[0]
    assert model.score(X, y) == pytest.approx(oracle)
    breslow = BreslowEstimator().fit(predicted, y.dead.to_numpy(), y.time.to_numpy())
    curves = breslow.get_survival_function(predicted)
    assert_allclose(model.predict_risk(X, 1.0), [1 - curve(1.0) for curve in curves], atol=1e-9)


def test_a_path_refuses_rows_whose_labels_are_shuffled(table):
    X, y = table[0].iloc[:, :6], table[1]
    with pytest.raises(DataError, match=r"y\.loc\[X\.index\]"):
        immucast.enet_path(X, y[::-1])
    assert immucast.enet_path(X, y.set_axis(y.index + 100), lambdas=[0.1])[1].any()
