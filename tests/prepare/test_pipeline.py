import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from immucast.audit.drift import measure_drift
from immucast.io.matrix import read_matrix
from immucast.prepare.from_arrays import study_from_arrays
from immucast.prepare.pipeline import STEPS, Preparation, Recipe
from immucast.prepare.steps.modules import ModuleScores

ROW = np.arange(1, 41)
BASE = pd.DataFrame({"a": np.sin(ROW), "b": np.cos(2 * ROW), "c": np.sin(3 * ROW + 1)})
BASE.index = [f"S{i:02}" for i in ROW]
BATCHES = np.repeat(["p", "q"], 20)


def profiles(values, **fields):
    if isinstance(values, np.ndarray):  # Names that sort in the array's order.
        values = pd.DataFrame(values).rename(index="{:03}".format, columns="x{:05}".format)
    return replace(study_from_arrays(values, np.arange(len(values))).profiles, **fields)


def prepared(training, new=None, **options):
    return Recipe(**options).learn(training).apply(new or training)[0]


@given(
    seed=st.integers(0, 999),
    n=st.integers(8, 90),
    gaps=st.sampled_from([0, 0.3]),
    clip=st.sampled_from([0, 0.025, 0.1]),
)
def test_preparation_equals_numpys_percentiles_median_and_sd(seed, n, gaps, clip):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (n + 5, 6))
    X[5:][rng.random((n, 6)) < gaps] = np.nan
    limits = np.nanquantile(X[:n], [clip, 1 - clip], axis=0) if clip else (None, None)
    filled = np.where(np.isnan(X), np.nanmedian(X[:n], axis=0), np.clip(X, *limits))
    expected = (filled - filled[:n].mean(axis=0)) / filled[:n].std(axis=0)
    assert_allclose(prepared(profiles(X[:n]), profiles(X), clip=clip), expected, atol=1e-10)


@given(rows=st.permutations(range(40)), columns=st.permutations(range(3)))
def test_the_order_of_rows_and_columns_changes_no_bit(rows, columns):
    whole = profiles(BASE)
    shuffled = whole.take(np.array(rows)).select(np.array(columns))
    assert_array_equal(prepared(shuffled), prepared(whole)[np.ix_(rows, columns)])


@pytest.mark.parametrize("n", [10, 30, 42, 200])
def test_clipping_keeps_a_rare_one_among_zeros(n):
    X = np.zeros((n, 2))
    X[0, 0], X[1:, 1] = 1, 1
    preparation = Recipe().learn(profiles(X))
    assert preparation.usable.all()
    assert (preparation.lower.tolist(), preparation.upper.tolist()) == ([0, 0], [1, 1])


def test_empty_and_constant_columns_are_named_and_have_no_effect():
    training = profiles(BASE.assign(d=np.nan, e=[1.0] + [np.nan] * 39, k=0.1))
    preparation = Recipe().learn(training)
    X, _ = preparation.apply(profiles(BASE.assign(d=5.0, e=2.0, k=9.0)))
    assert_array_equal(X, np.hstack([prepared(profiles(BASE)), np.zeros((40, 3))]))
    empty, constant = preparation.notes
    assert "empty" in empty and "('d')" in empty
    assert "constant" in constant and "('e', 'k')" in constant


def test_filling_collinear_columns_changes_no_observed_cell():
    table = BASE.assign(a2=2 * BASE["a"])
    table.iloc[:4, 0] = table.iloc[4:8, 3] = np.nan
    training = profiles(table)
    preparation = Recipe(clip=0).learn(training)
    restored = preparation.apply(training)[0] * preparation.scale + preparation.centre
    assert_allclose(restored, table.fillna(table.median())[training.features], atol=1e-12)


def test_covariates_are_filled_and_standardised_but_not_clipped():
    age = np.r_[np.nan, np.arange(38.0), 500]
    training = profiles(BASE, covariate_names=("age",), covariates=age[:, None])
    age = np.nan_to_num(age, nan=np.nanmedian(age))
    assert_allclose(
        Recipe().learn(training).apply(training)[1][:, 0], (age - age.mean()) / age.std()
    )


def test_only_raw_concentrations_and_counts_get_a_transform():
    rng = np.random.default_rng(0)
    raw = rng.lognormal(rng.normal(4, 2, 30), 1, (40, 30))
    blocks = {
        "log": raw,
        "asinh": rng.poisson(raw / 20),
        "none": np.log2(raw + 1),
        "none, in mixed units": rng.normal(10, 1, (40, 30)) * np.logspace(0, 5, 30),
        "none, fractions": rng.random((40, 30)),
    }
    together = profiles(np.hstack(list(blocks.values())), blocks=np.repeat(list(blocks), 30))
    preparation = Recipe().learn(together)
    assert preparation.transform[::30].tolist() == [name.split(",")[0] for name in blocks]
    hostile = replace(together, values=np.where(together.values > 9, 0.0, -3.0))
    assert np.isfinite(Recipe(clip=0).learn(together).apply(hostile)[0]).all()


@pytest.mark.parametrize(
    ("name", "function"),
    [("log", np.log), ("log1p", np.log1p), ("asinh/5", lambda x: np.arcsinh(x / 5))],
)
def test_a_named_transform_is_that_function(name, function):
    raw = profiles(np.exp(BASE))
    assert_allclose(Recipe(transform=name).learn(raw).adjust(raw), function(raw.values))


def test_the_change_from_baseline_is_taken_after_the_transform():
    raw = profiles(np.exp(BASE))
    doubled = replace(raw, values=2 * raw.values, baseline=raw.values)
    assert_allclose(Recipe(transform="log").learn(doubled).adjust(doubled), np.log(2))


def test_centring_within_subject_removes_what_is_constant_in_each_subject():
    subjects = ROW % 13
    table = BASE.assign(genotype=0.1 * subjects)
    table.iloc[0, 0] = np.nan
    training = profiles(table, subjects=subjects.astype(str))
    preparation = Recipe(within_subject=True).learn(training)
    expected = table - table.groupby(subjects).transform("mean")
    assert_allclose(preparation.adjust(training), expected, atol=1e-12)
    assert preparation.usable.tolist() == [True, True, True, False]


def test_a_feature_constant_within_each_batch_is_named_and_changes_nothing_else():
    without, training = (
        profiles(t, batches=BATCHES) for t in (BASE, BASE.assign(e=3.0 * (ROW > 20)))
    )
    preparation = Recipe().learn(training)
    adjusted = preparation.adjust(training)
    assert_allclose(adjusted[:, :3], Recipe().learn(without).adjust(without), atol=1e-14)
    assert_array_equal(adjusted[:, 3], training.values[:, 3])
    assert "Confounded with batch" in preparation.notes[0] and "('e')" in preparation.notes[0]


def test_a_batch_that_training_never_saw_is_left_unadjusted_and_named():
    preparation = Recipe().learn(profiles(BASE.add(ROW > 20, axis=0), batches=BATCHES))
    new = profiles(BASE, batches=np.repeat(["p", "r"], 20))
    assert (preparation.adjust(new) == new.values).all(axis=1).tolist() == [False] * 20 + [
        True
    ] * 20
    assert "never saw batch 'r'" in measure_drift(preparation, new).notes[-1]


@pytest.mark.parametrize("clip", [0, 0.025])
def test_a_preparation_survives_json(clip):
    training = profiles(
        np.exp(4 * BASE).assign(d=np.nan),
        batches=BATCHES,
        covariate_names=("age",),
        covariates=(ROW[:, None] % 7).astype(float),
    )
    preparation = Recipe(clip=clip).learn(training)
    stored = json.dumps(preparation.to_dict(), allow_nan=False)
    X, covariates = Preparation.from_dict(json.loads(stored)).apply(training)
    assert_allclose(X, preparation.apply(training)[0], atol=1e-13)
    assert_array_equal(covariates, preparation.apply(training)[1])


def every_step():
    values = np.exp(4 * BASE + 6).assign(d=ROW % 7 + 1.0, e=ROW % 9 + 1.0)
    training = profiles(
        values,
        blocks=np.array(["genes", "genes", "serum", "parts", "parts"]),
        subjects=(ROW % 13).astype(str),
        batches=BATCHES,
        baseline=values.to_numpy()[::-1],
        covariate_names=("age",),
        covariates=(ROW[:, None] % 7).astype(float),
    )
    transforms = ("genes", "counts"), ("serum", "log"), ("parts", "clr")
    recipe = Recipe(block_transforms=transforms, within_subject=True, within_cohort=True)
    return training, recipe.learn(training)


def test_every_step_survives_json():
    training, preparation = every_step()
    restored = Preparation.from_dict(json.loads(json.dumps(preparation.to_dict())))
    assert [type(step) for step in restored.learned[:-1]] == [
        kind
        for kind in STEPS
        if kind is not ModuleScores  # test_biology.py stores that one.
    ]
    assert_array_equal(restored.apply(training)[0], preparation.apply(training)[0])
    assert (restored.steps, restored.notes) == (preparation.steps, preparation.notes)


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: None,
        lambda old: [*old, old[0]],
        lambda old: old[:-1],
        lambda old: [old],
        lambda old: [None, *old[1:]],
        lambda old: [{}, *old[1:]],
        lambda old: [float("inf"), *old[1:]],
    ],
)
def test_damage_to_any_stored_array_is_a_value_error(damage):
    stored = every_step()[1].to_dict()
    for part in (stored, *stored["steps"]):
        for name, old in part.items():
            if isinstance(old, list):
                part[name] = damage(old)
                with pytest.raises(ValueError):
                    Preparation.from_dict(stored)
                part[name] = old


@pytest.mark.parametrize("name", ["scale", "stretch", "constant", "floor", "reference"])
def test_a_stored_divisor_must_be_positive(name):
    stored = every_step()[1].to_dict()
    step = next(step for step in stored["steps"] if name in step)
    step[name] = np.zeros_like(step[name]).tolist()
    with pytest.raises(ValueError, match="impossible"):
        Preparation.from_dict(stored)


@pytest.mark.parametrize("change", [lambda x: 1000 * x, lambda x: x / 1000, lambda x: x + 10])
def test_a_cohort_on_another_scale_is_noticed_and_an_ordinary_one_is_not(change):
    X = np.random.default_rng(0).normal(size=(70, 50))
    preparation = Recipe().learn(profiles(X[:40]))
    ordinary = measure_drift(preparation, profiles(X[40:]))
    assert not ordinary.notes
    assert ordinary.outside.mean() == pytest.approx(2 / 41, abs=0.02)
    assert "another scale" in measure_drift(preparation, profiles(change(X[40:]))).notes[0]


def test_measured_values_are_noticed_by_a_model_of_standardised_ones(data):
    theirs, ours = (read_matrix(data / "ltp" / name) for name in ("test_data.rda", "features.csv"))
    drift = measure_drift(Recipe().learn(profiles(theirs.values)), profiles(ours.values))
    assert "another scale" in drift.notes[0]


def test_one_stray_sample_or_feature_is_named():
    X = np.random.default_rng(0).normal(5, 1, size=(70, 50))
    preparation = Recipe().learn(profiles(X[:40]))
    X[43] *= 10
    X[40:, 7] *= 100
    feature, sample, _ = measure_drift(preparation, profiles(X[40:])).notes
    assert "('x00007')" in feature and "('003')" in sample


@pytest.mark.parametrize(
    ("file", "transform"),
    [
        ("pregnancy_multiomics/PlasmaSomalogic.csv", "log"),
        ("pregnancy_multiomics/PlasmaLuminex.csv", "log"),
        ("surgical_site_infection/Proteomics.csv", "none"),
        ("labor_expert_priors/features.csv", "none"),
        ("breast_tcga/train_mirna.csv", "none"),
        ("vac18/genes.csv", "none"),
    ],
)
def test_real_blocks_get_a_fitting_transform_and_look_like_themselves(data, file, transform):
    X = read_matrix(data / "studies" / file).values
    held_out = np.random.default_rng(0).random(len(X)) < 0.3
    preparation = Recipe().learn(profiles(X[~held_out]))
    assert set(preparation.transform) == {transform}
    assert not [
        n
        for n in measure_drift(preparation, profiles(X[held_out])).notes
        if n.kind == "other-scale"
    ]
