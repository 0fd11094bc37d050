from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from immucast.prepare.pipeline import Recipe
from immucast.prepare.steps.limits import within_limits
from immucast.prepare.steps.transforms import check_domain

RNG = np.random.default_rng(0)
ZEROS = RNG.random((60, 8)) < 0.1
LOGS = RNG.normal(24, 1, (60, 8))


def test_limits_lie_just_beyond_the_detected_training_values(profiles):
    training = np.array([[20, 1, -3], [30, 401, 1], [-np.inf, -np.inf, np.inf]])
    preparation = Recipe(transform="none").learn(profiles(training))
    new = np.array([[-np.inf] * 3, [np.inf] * 3, [5, 0.1, 90]])
    expected = [[19.75, 0.5, -3.1], [30.25, 411, 1.1], new[2]]
    assert_allclose(preparation.adjust(profiles(new)), expected)
    assert "limit of detection" in preparation.steps[0]


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 99),
    transform=st.sampled_from(["auto", "log", "log1p", "asinh", "counts", "clr"]),
    clip=st.sampled_from([0, 0.025]),
    relative=st.booleans(),
    in_training=st.booleans(),
)
def test_no_step_trips_over_infinities(seed, transform, clip, relative, in_training, profiles):
    rng = np.random.default_rng(seed)
    clean = rng.lognormal(4, 2, (24, 6))
    marked = np.where(rng.random(clean.shape) < 0.2, rng.choice([-np.inf, np.inf], (24, 6)), clean)
    marked[:, 0] = -np.inf
    training, new = (
        profiles(v, batches=np.repeat(["p", "q"], 12), baseline=v[::-1] if relative else None)
        for v in (marked if in_training else clean, marked)
    )
    recipe = Recipe(clip=clip, transform=transform)
    check_domain(training, recipe.transform_of)
    preparation = recipe.learn(training)
    assert np.isfinite(preparation.adjust(new)).all()
    assert preparation.usable[1:].all()


def test_zeros_far_below_logarithms_are_read_as_under_the_limit(profiles):
    zeros, marked = (profiles(np.where(ZEROS, value, LOGS)) for value in (0, -np.inf))
    preparation = Recipe().learn(zeros)
    assert_array_equal(preparation.adjust(zeros), within_limits(marked).values)
    assert f"{ZEROS.sum()} zeros" in preparation.notes[0]
    assert_array_equal(Recipe(transform="none").learn(zeros).adjust(zeros), zeros.values)


def test_one_column_of_logarithms_among_others_is_enough(profiles):
    values = np.where(ZEROS, 0, np.c_[LOGS[:, 0], RNG.gamma(2, 4, (60, 7))])
    changed = within_limits(profiles(values)).values != values
    assert_array_equal(changed, ZEROS & (np.arange(8) == 0))


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (100 * RNG.dirichlet(np.full(8, 4), 60), "cells {}"),
        (RNG.uniform(60, 80, (60, 8)), "cells {}"),
        (LOGS, "% of cells {}"),
        (LOGS.round(), "spots {}"),
        (np.c_[LOGS[:, 0] / 10, RNG.normal(size=(60, 7))], "response {}"),
        (np.log2(1 + RNG.lognormal(2, 2, (60, 8))), "gene {}"),
    ],
)
def test_real_zeros_stay(profiles, values, name):
    table = profiles(np.where(ZEROS, 0, values), name)
    assert_array_equal(within_limits(table).values, table.values)


def test_a_baseline_visit_shares_the_limits(profiles):
    table = profiles(np.array([[-np.inf], [5], [9]]))
    table = replace(table, baseline=np.array([[-np.inf], [1], [np.inf]]))
    assert_allclose(Recipe().learn(table).adjust(table)[:, 0], [0, 4, -0.2])
