import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from immucast.audit.drift import measure_drift
from immucast.errors import DataError
from immucast.models.migration import upgrade
from immucast.prepare.pipeline import Preparation, Recipe
from immucast.study import Profiles

NORMAL = np.random.default_rng(0).normal(size=(460, 10))
KINDS = {"narrow": 10 + NORMAL, "logged": np.exp(NORMAL + np.arange(10)), "centred": NORMAL}
WEIGHTS = np.array([10, 2, 1, 1, 1, 1, 1, 1, 0, 0.0])


def profiles(values):
    ids, names = np.arange(len(values)).astype(str), np.char.add("f", np.arange(10).astype(str))
    return Profiles(ids, ids, names, np.full(10, "b"), values, (), np.empty((len(ids), 0)))


def first_row_times(kind, factors):
    new = KINDS[kind][60:65].copy()
    new[0] = np.median(KINDS[kind], axis=0) * factors if kind == "logged" else new[0] * factors
    drift = measure_drift(Recipe().learn(profiles(KINDS[kind][:60])), profiles(new), WEIGHTS)
    assert not any(drift.flag[1:]) and not drift.blank[1:].any()
    return drift.flag[0], drift.blank[0]


def only(columns, factor):
    return np.where(np.isin(np.arange(10), columns), factor, 1.0)


@pytest.mark.parametrize("kind", KINDS)
def test_ordinary_rows_are_seldom_flagged(kind):
    preparation = Recipe().learn(profiles(KINDS[kind][:30]))
    drift = measure_drift(preparation, profiles(KINDS[kind][60:]), WEIGHTS)
    assert np.mean(drift.flag != "") <= 0.02


@pytest.mark.parametrize("factor", [1e3, 1e-3])
@pytest.mark.parametrize("kind", KINDS)
def test_one_sample_in_other_units_is_blank(kind, factor):
    flag, blank = first_row_times(kind, factor)
    assert blank and flag.startswith("another scale")


@pytest.mark.parametrize("factor", [1e3, 1e-3])
@pytest.mark.parametrize("kind", ["narrow", "logged"])
def test_one_value_in_other_units_counts_by_its_weight(kind, factor):
    assert first_row_times(kind, only(0, factor)) == ("another scale in 'f0'", True)
    assert first_row_times(kind, only(3, factor)) == ("another scale in 'f3'", False)
    assert first_row_times(kind, only(9, factor)) == ("", False)


@pytest.mark.parametrize(
    ("gaps", "flagged", "blank"),
    [
        ([7, 8, 9], False, False),
        (range(1, 7), True, False),
        ([0], True, False),
        (range(8), True, True),
        (range(1, 10), True, True),
        (range(10), True, True),
    ],
)
def test_gaps_count_by_their_weight(gaps, flagged, blank):
    flag, is_blank = first_row_times("narrow", only(gaps, np.nan))
    assert (flag.startswith("lacks"), is_blank) == (flagged, blank)


def test_values_beyond_the_limits_of_detection_are_ordinary():
    assert first_row_times("logged", only(0, -np.inf) * only(1, np.inf)) == ("", False)


def test_a_covariate_in_other_units_blanks_its_row():
    age = np.linspace(20, 70, 60)[:, None]
    training = replace(profiles(NORMAL[:60]), covariate_names=("age",), covariates=age)
    new = replace(training.take(np.arange(3)), covariates=np.array([[85.0], [40 * 12], [40 * 365]]))
    drift = measure_drift(Recipe().learn(training), new)
    assert drift.blank.tolist() == [False, True, True] and "covariate 'age'" in drift.flag[2]


def test_a_model_of_format_1_flags_rows_and_knows_its_limits():
    saved = json.loads((Path(__file__).parents[1] / "fixtures/model-1/model.json").read_text())
    old = Preparation.from_dict(upgrade(saved)["preparation"])
    usual = np.where(old.transform == "log", np.exp(old.fill), old.fill)
    il6 = old.features == "IL6"
    values = np.array([usual, np.where(il6, 1e-4, usual), np.where(il6, -np.inf, usual)])
    ids = np.array(["a", "b", "c"])
    new = Profiles(ids, ids, old.features, old.blocks, values, ("sex",), np.zeros((3, 1)))
    assert measure_drift(old, new).flag.tolist() == ["", "another scale in 'IL6'", ""]
    assert_allclose(old.apply(new)[0][2, il6], ((old.lower - old.centre) / old.scale)[il6])

    saved["preparation"]["within_subject"] = True
    with pytest.raises(DataError, match="Fit it again"):
        Preparation.from_dict(upgrade(saved)["preparation"]).apply(new)
