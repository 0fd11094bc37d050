from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import immucast
from immucast.audit.subjects import group_subjects
from immucast.audit.twins import identical_rows
from immucast.errors import DataError
from immucast.prepare.from_arrays import study_from_arrays
from tests.audit.flaws import frame, visits, with_sheet


def groups(study):
    profiles = group_subjects(study).profiles
    return pd.Series(profiles.subjects, profiles.samples)


def same_partition(first, second):
    table = pd.crosstab(first, second) > 0
    return (table.sum(axis=0) == 1).all() and (table.sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    "form",
    [
        *("{p}_{v}", "{p}-day{v}", "{p}V{v}", "V{v}_{p}", "{p}_{v}.fcs", "{p}_D{v}_PBMC"),
        *("{p}_V{v}_S{n}", "{p}_V{v}_{n:03}.fcs", "2021030{v}_{p}", "Site1_{p}_T{v}"),
        *("S{n}_{p}_V{v}", "{v}x_{p}", "M{i}_D{v}", "D{i}_V{v}", "M{i}_{v}"),
    ],
)
def test_ids_that_spell_out_the_subject_need_no_help_from_the_profiles(form):
    X, y, who = visits(np.random.default_rng(0), form, features=3, noise=50)
    assert same_partition(groups(study_from_arrays(X, y)), who)


@pytest.mark.parametrize("form", ["{p}_D{v}", "{p}_{v}", "{n:03}_{p}", None])
def test_more_visits_than_subjects_are_grouped(form):
    X, y, who = visits(np.random.default_rng(0), form, subjects=8, each=10)
    assert same_partition(groups(study_from_arrays(X, y)), who)


@pytest.mark.parametrize(
    "ids",
    [
        [f"S{i:02}" for i in range(60)],
        [f"sample_{i}" for i in range(60)],
        [f"{group}_{i}" for group in ("case", "control") for i in range(30)],
        [f"site{site}-{i}" for site in range(5) for i in range(12)],
        [f"C{site}-{i:03}" for site in range(6) for i in range(10)],
    ],
)
def test_serial_numbers_are_not_visits(ids):
    rng = np.random.default_rng(0)
    study = study_from_arrays(frame(rng.normal(size=(60, 100)), ids), rng.normal(size=60))
    assert groups(study).is_unique


@pytest.mark.parametrize("name", ["subject", "Patient ID", "USUBJID", "PTID", "study_code", "x"])
def test_a_subject_column_is_found_beside_other_things_that_repeat(name):
    rng = np.random.default_rng(1)
    X, y, who = visits(rng, noise=2)
    boxes = [f"Box{box}" for box in rng.permutation(60) // 5]
    study = with_sheet(X, y, box=boxes, sex=who % 2, age=who // 2 + 20, **{name: who})
    assert same_partition(groups(study), who)


def test_cohorts_named_in_the_ids_are_no_subjects():
    rng, cohort = np.random.default_rng(0), np.arange(180) % 6
    values = rng.normal(size=(180, 50)) + rng.normal(size=(6, 50))[cohort]
    ids = [f"{'ABCDEF'[one]}-{n:03}" for n, one in enumerate(cohort)]
    assert groups(study_from_arrays(frame(values, ids), rng.normal(size=180))).nunique() > 170


def test_samples_that_share_a_named_plate_are_no_twins():
    rng, plate = np.random.default_rng(0), np.arange(80) % 10
    X = frame(rng.normal(size=(80, 100)) + rng.normal(size=(10, 100))[plate])
    assert groups(with_sheet(X, rng.normal(size=80), plate=plate)).is_unique


@pytest.mark.parametrize(("subjects", "each", "features"), [(5, 12, 200), (12, 5, 60), (20, 3, 8)])
def test_alike_samples_with_the_very_same_measurement_are_one_subject(subjects, each, features):
    rng = np.random.default_rng(0)
    X, _, who = visits(rng, None, subjects, each, features, noise=1)
    found = groups(study_from_arrays(X, rng.normal(size=subjects)[who]))
    assert (found.groupby(who).nunique() == 1).all()


@pytest.mark.parametrize("family", ["gaussian", "multinomial"])
def test_a_strong_signal_in_a_tied_outcome_is_not_taken_for_subjects(family):
    rng, level = np.random.default_rng(0), np.arange(80) % 10
    shift = rng.normal(size=(10, 50))[level] if family == "multinomial" else level[:, None] / 3
    X = frame(rng.normal(size=(80, 50)) + shift, [f"S{n}_D{one}" for n, one in enumerate(level)])
    assert groups(study_from_arrays(X, level, family=family)).nunique() > 70


@pytest.mark.parametrize("effect", [0, 0.3])
def test_columns_that_define_or_divide_the_classes_are_no_subjects(effect):
    rng, step = np.random.default_rng(0), np.arange(80) % 10
    X = frame(rng.normal(size=(80, 50)) + effect * step[:, None])
    drugs = [f"{'AB'[one // 5]}{'vwxyz'[n // 16]}" for n, one in enumerate(step)]
    assert groups(with_sheet(X, step // 5, titre=5 * 2**step, drug=drugs)).is_unique


def test_a_column_of_boxes_does_not_hide_the_ids():
    rng = np.random.default_rng(0)
    X, y, who = visits(rng, "{p}_V{v}")
    boxes = [f"B{box}" for box in rng.permutation(60) // 5]
    assert same_partition(groups(with_sheet(X, y, freezer=boxes)), who)


def test_signs_that_each_know_a_part_are_united():
    X, y, who = visits(np.random.default_rng(0), "{p}_V{v}", features=3)
    assert same_partition(groups(with_sheet(X, y, mother=who // 2)), who // 2)


def test_hidden_visits_are_found_by_their_profiles_and_noise_is_no_finding():
    X, y, who = visits(np.random.default_rng(0))
    with pytest.warns(immucast.ImmucastWarning, match="near-twin profiles"):
        result = immucast.cross_validate(X, y, repeats=1, folds=4, jobs=1)
    folds = result.predictions.set_index("sample")["fold"]
    assert (folds.groupby(who).nunique() == 1).all()
    assert result.verdict == "unclear"


@pytest.mark.parametrize("named", [True, False])
def test_identical_rows_are_named_and_share_a_fold(named):
    rng = np.random.default_rng(0)
    X = frame(np.tile(rng.normal(size=(30, 100)), (2, 1)))
    study = group_subjects(replace(study_from_arrays(X, rng.normal(size=60)), subjects_known=named))
    assert study.n_subjects == 30
    assert any(note.level == "warning" and "S000 = S030" in note for note in study.notes)


@given(seed=st.integers(0, 999), features=st.integers(1, 5))
def test_rows_of_a_few_yes_and_no_answers_are_equal_by_chance(seed, features):
    values = np.random.default_rng(seed).integers(2, size=(60, features)) * 1.0
    assert len(set(identical_rows(values))) == 60


def test_too_few_groups_are_refused_with_a_way_out():
    X, y, _ = visits(np.random.default_rng(0))
    with pytest.raises(DataError, match=r"too few to cross-validate.*subject"):
        group_subjects(with_sheet(X, y, patient=np.arange(60) % 3))


def test_twins_do_not_overrule_the_users_folds_but_draw_a_warning():
    X, y, _ = visits(np.random.default_rng(0))
    with pytest.warns(immucast.ImmucastWarning) as caught:
        immucast.cross_validate(X, y, folds=np.arange(60) % 4, n_lambdas=3, jobs=1)
    assert any("given folds divide" in str(one.message) for one in caught)


def test_the_written_groups_can_be_given_back(cli, tmp_path):
    X, y, _ = visits(np.random.default_rng(0))
    X.assign(y=y).rename_axis("sample").to_csv(table := tmp_path / "table.csv")
    words = ["check", table, "--outcome", table, "--target", "y"]
    assert "Warning: By near-twin profiles" in cli(*words, "--out", tmp_path / "out").out
    again = cli(*words, "--outcome", tmp_path / "out/subjects.csv", "--subject", "subject_group")
    assert "60 samples from 20 subjects" in again.out and "no warning" in again.out


def test_the_women_of_ltp_are_found_under_barcodes(data):
    X = pd.read_csv(data / "ltp/features.csv", index_col=0)
    who = pd.read_csv(data / "ltp/outcome.csv", index_col=0)["subject"][X.index]
    X.index = who.index = [f"BC{n}" for n in np.random.default_rng(0).permutation(len(X))]
    found = groups(study_from_arrays(X, np.arange(len(X)) * 1.0))[X.index].to_numpy()
    mates = (who.to_numpy()[:, None] == who.to_numpy()) & ~np.eye(len(X), dtype=bool)
    assert (found[:, None] == found)[mates].mean() > 0.7


@pytest.mark.parametrize("shared", [False, True])
def test_neighbours_in_a_continuum_are_grouped_only_if_they_share_the_outcome(data, shared):
    X = pd.read_csv(data / "benchmark/icb_survival_7cohorts/features.csv.gz", index_col=0)
    X.index = [f"BC{n:03}" for n in range(len(X))]
    y = np.random.default_rng(0).normal(size=len(X))
    if shared:
        cohort = pd.read_csv(data / "benchmark/icb_survival_7cohorts/outcome.csv")["cohort"]
        y = y / 10 + (cohort == "Mariathasan").to_numpy()
    assert (groups(study_from_arrays(X, y)).nunique() < 200) == shared


def test_a_sites_patients_are_not_one_subject_beside_others_visits():
    ids = [f"P{p:02}_{v}" for p in range(12) for v in range(4)] + [f"Penn_{n}" for n in range(6)]
    rng = np.random.default_rng(0)
    study = study_from_arrays(frame(rng.normal(size=(54, 3)), ids), rng.normal(size=54))
    assert groups(study).nunique() == 12 + 6
