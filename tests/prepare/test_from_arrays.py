import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from immucast.errors import DataError
from immucast.prepare.from_arrays import study_from_arrays
from immucast.prepare.pairing import in_row_order

X = pd.DataFrame(np.arange(36.0).reshape(12, 3), list("lkjihgfedcba"), ["c", "a", "b"])
Y = X["c"] / 7


def test_arrays_go_by_position():
    study = study_from_arrays(X.to_numpy(), Y.to_numpy(), [0.1, 0.2, 0.3], folds=np.arange(12) % 3)
    rows = study.profiles.samples.astype(int)
    assert_array_equal(study.profiles.values, X.iloc[rows])
    assert_array_equal(study.outcome.values, Y.iloc[rows])
    assert study.priors[0].scores.tolist() == [0.1, 0.2, 0.3]
    assert study.folds.tolist() == [str(row % 3) for row in rows]


def test_labelled_inputs_align_by_name():
    groups = pd.Series(np.arange(12) // 2, X.index)
    covariates = pd.DataFrame({"sex": ["F", "f", "M"] * 4, "age": X["a"]})
    priors = {"b": 0.2, "c": 0.3, "a": 0.1}
    study = study_from_arrays(X, Y[::-1], priors, groups[::-1], covariates=covariates[::-1])
    assert study.profiles.features.tolist() == ["a", "b", "c"]
    assert_array_equal(study.outcome.values, study.profiles.values[:, 2] / 7)
    assert study.priors[0].scores.tolist() == [0.1, 0.2, 0.3]
    assert study.profiles.subjects[:3].tolist() == ["5", "5", "4"]
    assert study.profiles.covariate_names == ("age", "sex=M")
    assert study.profiles.covariates[:2].tolist() == [[34, 1], [31, 0]]
    assert_array_equal(in_row_order(Y[::-1], X), Y)


@pytest.mark.parametrize(
    ("labels", "positive", "classes"),
    [
        (["case", "case", "control"], None, ("control", "case")),
        (["sick", "sick", "control"], None, ("control", "sick")),
        (["R", "R", "NR"], None, ("NR", "R")),
        ([1.0, 1.0, 0.0], None, ("0", "1")),
        ([True, True, False], None, ("False", "True")),
        (["term", "term", "preterm"], None, ("term", "preterm")),
        (["+", "+", "-"], None, ("-", "+")),
        (["case", "Case", "control"], "CONTROL", ("Case", "control")),
        ([1, 1, 0], 0.0, ("1", "0")),
    ],
)
def test_the_positive_class_is_the_named_the_affirmative_or_the_rarer(labels, positive, classes):
    study = study_from_arrays(X.to_numpy(), labels * 4, positive=positive)
    assert (study.outcome.family.name, study.outcome.classes) == ("binomial", classes)
    assert classes[int(study.outcome.values[study.profiles.samples == "2"][0])] == str(
        labels[2]
    ).removesuffix(".0")
    assert f"positive class is {classes[1]!r}" in study.notes[0]


def test_an_event_coded_one_and_two_needs_its_value_named():
    with pytest.raises(DataError, match="`positive`"):
        study_from_arrays(X, Y, event=[1, 2] * 6)
    outcome = study_from_arrays(X.to_numpy(), Y, event=[1, 2] * 6, positive=2).outcome
    assert (outcome.family.name, outcome.event[:2].tolist()) == ("cox", [0, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y[1:]}, "lacks 1 row of X"),
        ({"y": Y.to_numpy()[1:]}, "11 values but X has 12"),
        ({"y": Y.mask(Y > 4)}, "missing"),
        ({"y": [3] * 12}, "constant"),
        ({"y": [*range(11), "eleven"]}, "'eleven'"),
        ({"family": "poisson"}, "whole numbers"),
        ({"family": "cox"}, "needs `event`"),
        ({"family": "binomial"}, "binomial needs 2"),
        ({"positive": 1}, "needs two classes"),
        ({"priors": [0, 1, 2]}, r"outside \[0, 1\]"),
        ({"X": X.assign(d="high")}, "column 'd' holds 'high'"),
        ({"X": X.assign(d=np.inf)}, "infinite"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(DataError, match=message):
        study_from_arrays(**{"X": X, "y": Y} | arguments)
