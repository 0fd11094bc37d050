"""A sample is whatever identifies a row."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from immucast.errors import DataError
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.new_cohort import load_cohort
from tests.lab_tables import (
    ANALYTES,
    BY_DAY,
    CLINIC,
    DAY_0,
    ONE_SHEET,
    PATIENTS,
    load,
    on_day,
    said,
    save,
)

pytestmark = pytest.mark.usefixtures("in_own_folder")

TUBES = BY_DAY.assign(sample=[f"T{i:02}" for i in range(60)])
LAYOUTS = {
    "outcome per patient": (BY_DAY, CLINIC),
    "outcome per visit": (BY_DAY, ONE_SHEET[["patient", "day", "y"]][::-1]),
    "outcome at the last visit": (BY_DAY, CLINIC.assign(day=90)),
    "one sheet": (ONE_SHEET, None),
    "outcome on one row": (ONE_SHEET.assign(y=ONE_SHEET["y"].where(BY_DAY["day"] == 0)), None),
    "long": (BY_DAY.melt(["patient", "day"], var_name="analyte"), CLINIC),
    "one long sheet": (ONE_SHEET.melt(["patient", "day", "y"], var_name="analyte"), None),
    "tubes": (TUBES, ONE_SHEET[["patient", "day", "y"]]),
    "tubes in the outcome": (BY_DAY, TUBES.merge(CLINIC).drop(columns=ANALYTES)),
    "a file per plate": ({"assay": BY_DAY[:30], "more": BY_DAY[30:]}, CLINIC),
    "a file per assay": (
        {"assay": BY_DAY.iloc[:, :3], "more": BY_DAY.drop(columns="CRP").astype({"day": float})},
        CLINIC,
    ),
}


def remembered(loaded):
    return Schema.from_dict(json.loads(json.dumps(loaded.schema.to_dict())))


@pytest.mark.parametrize("layout", LAYOUTS)
class TestRowPerVisit:
    def test_each_visit_is_a_sample_of_its_patient(self, layout):
        study = load(*LAYOUTS[layout]).study
        assert study.profiles.samples[:3].tolist() == ["P01_0", "P01_28", "P01_7"]
        assert_array_equal(study.profiles.subjects, BY_DAY["patient"])
        assert_array_equal(study.profiles.values[2::3], on_day(7))
        assert_array_equal(study.outcome.values, ONE_SHEET["y"])

    @pytest.mark.parametrize("average", [False, True])
    def test_one_day_gives_the_table_cut_by_hand(self, layout, average):
        loaded = load(*LAYOUTS[layout], only="day=7", average_repeats=average)
        assert loaded.study.profiles.samples.tolist() == PATIENTS
        assert_array_equal(loaded.study.profiles.values, on_day(7))
        assert_array_equal(loaded.study.outcome.values, CLINIC["y"])
        assert_array_equal(loaded.left_out.values[::2], on_day(0))

    def test_a_visit_can_be_the_baseline(self, layout):
        profiles = load(*LAYOUTS[layout], baseline="day=0", exclude="day=28").study.profiles
        assert_array_equal(profiles.values, on_day(7))
        assert_array_equal(profiles.baseline, on_day(0))

    def test_visits_can_be_blocks(self, layout):
        study = load(*LAYOUTS[layout], visits_as_blocks="day", exclude="day=28").study
        at = [study.profiles.features.tolist().index(f"assay_day{day}:CRP") for day in (0, 7)]
        assert study.profiles.values.shape == (20, 6)
        assert_array_equal(study.profiles.values[:, at].T, [on_day(0)[:, 0], on_day(7)[:, 0]])
        assert_array_equal(study.outcome.values, CLINIC["y"])


@settings(max_examples=5)
@given(order=st.permutations(range(60)))
def test_the_order_of_rows_makes_no_difference(order):
    profiles = load(ONE_SHEET.iloc[order], only="day=7", baseline="day=0").study.profiles
    assert_array_equal(profiles.values - profiles.baseline, on_day(7) - on_day(0))


def test_a_redcap_export_has_each_fact_on_one_events_row():
    ids = pd.Series(range(1, 21), name="record_id")
    events = {
        "enrolment_arm_1": pd.DataFrame({"arm": ["A", "B"] * 10, "sex": list("FFMMF" * 4)}),
        "day_0_arm_1": DAY_0[ANALYTES].assign(labs_complete=2),
        "follow_up_arm_1": pd.DataFrame({"y": ["yes"] * 10 + ["no"] * 10}),
    }
    export = pd.concat(
        {name: table.set_index(ids) for name, table in events.items()}, names=["redcap_event_name"]
    )
    export = export.swaplevel().sort_index().reset_index()
    study = load(export, only=["arm=A"], covariates="sex").study
    rows = study.profiles.subjects.astype(int) - 1
    assert sorted(rows) == list(range(0, 20, 2))
    assert study.profiles.features.tolist() == ANALYTES
    assert_array_equal(study.profiles.values, on_day(0)[rows])
    assert_array_equal(study.outcome.values, rows < 10)
    assert not np.isnan(study.profiles.covariates).any()


@pytest.mark.parametrize("column", ["day", "Zeitpunkt"])
@pytest.mark.parametrize("average", [False, True])
def test_each_visit_of_one_sheet_keeps_its_own_outcome(column, average):
    table = BY_DAY.assign(y=np.arange(60) ** 2 % 61).rename(columns={"day": column})
    study = load(table, average_repeats=average).study
    assert_array_equal(study.outcome.values[2::3], table["y"][1::3])
    assert study.profiles.features.tolist() == ANALYTES


def test_the_visit_at_which_the_outcome_was_recorded_does_not_predict_it_unasked():
    sheet = ONE_SHEET.assign(y=ONE_SHEET["y"].where(BY_DAY["day"] == 28))
    for rows in (sheet, sheet[::-1], sheet.assign(day="D" + sheet["day"].astype(str))):
        with pytest.raises(DataError, match=r"hindsight.*only='day=D?0'.*exclude='day=D?28'"):
            load(rows)
    assert_array_equal(load(sheet, only="day=0").study.outcome.values, CLINIC["y"])
    assert len(load(sheet, exclude="day=28").study.outcome.values) == 40


class TestOutcomesByVisit:
    EVENTS = ONE_SHEET[["patient", "y"]].assign(
        y=ONE_SHEET["y"].where(BY_DAY["day"] == 28), redcap_event_name=["A", "B", "C"] * 20
    )

    def test_events_that_the_features_lack_make_no_further_samples(self):
        study = load(DAY_0, self.EVENTS).study
        assert study.profiles.samples.tolist() == PATIENTS
        assert_array_equal(study.outcome.values, CLINIC["y"])

    @pytest.mark.parametrize("features", [BY_DAY, TUBES, TUBES.drop(columns="day")])
    def test_each_sample_gets_its_patients_outcome_once(self, features):
        study = load(features, self.EVENTS).study
        assert_array_equal(study.outcome.values, ONE_SHEET["y"])
        assert study.profiles.samples[0] in ("P01_0", "P01_T00")
        assert_array_equal(np.sort(study.profiles.values, 0), np.sort(BY_DAY[ANALYTES], 0))

    def test_one_of_several_outcomes_must_be_chosen(self):
        titres = pd.concat([CLINIC.assign(day=0, y=1), CLINIC.assign(day=28)])
        with pytest.raises(DataError, match=r"several values of 'y'.*only='day=28'"):
            load(DAY_0, titres)
        loaded = load(DAY_0, titres, only="day=28")
        assert_array_equal(loaded.study.outcome.values, CLINIC["y"])
        assert loaded.left_out is None


def test_samples_are_named_as_the_file_spells_their_visits():
    assert (
        load(BY_DAY.assign(day=["BL", "V1", "V2"] * 20), CLINIC).study.profiles.samples[0]
        == "P01_BL"
    )


def test_a_column_of_remarks_is_not_taken_for_the_ids():
    remarks = [f"seen by nurse {n}" if n % 4 else "" for n in range(60)]
    assert load(ONE_SHEET.assign(remark=remarks)).study.profiles.samples[0] == "P01_0"


def test_tissue_and_visit_together_tell_rows_apart():
    table = pd.concat(
        [BY_DAY.assign(tissue="blood"), BY_DAY.assign(tissue="gut", IL6=BY_DAY["CRP"])]
    )
    assert len(load(table, CLINIC).study.profiles.samples) == 120
    profiles = load(table, CLINIC, only=["tissue=gut", "day=0"]).study.profiles
    assert_array_equal(profiles.values[:, 1], on_day(0)[:, 0])


@pytest.mark.parametrize(("ours", "theirs"), [("{}", "D{}"), ("Day {}", "d{:02}"), ("{}d", "{}")])
def test_blocks_that_spell_a_visit_differently_are_refused(ours, theirs):
    one, other = (BY_DAY.assign(day=BY_DAY["day"].map(form.format)) for form in (ours, theirs))
    with pytest.raises(DataError, match="spell it alike"):
        load({"assay": one, "more": other.rename(columns=str.lower)}, CLINIC)


def test_blocks_may_have_other_visits():
    days, weeks = (BY_DAY.assign(day=BY_DAY["day"].map(form.format)) for form in ("D{}", "W{}"))
    loaded = load({"assay": days, "more": weeks.rename(columns=str.lower)}, CLINIC)
    assert len(loaded.study.profiles.samples) == 120


def test_a_visit_column_of_any_name_is_found_and_is_no_feature():
    study = load(BY_DAY.rename(columns={"day": "Zeitpunkt"}), CLINIC).study
    assert (study.profiles.features.tolist(), study.n_subjects) == (ANALYTES, 20)


def test_rows_with_one_id_share_a_subject_whatever_the_column_is_called():
    table = ONE_SHEET.assign(patient=np.repeat(list("ABCDEFGHIJKLMNOPQRST"), 3))
    assert load(table.rename(columns={"patient": "Kennung"})).study.n_subjects == 20


def test_a_block_without_visits_serves_each_of_them_once():
    blocks = {"assay": BY_DAY, "genes": CLINIC[["patient"]].assign(HLA=on_day(0)[:, 0] / 2)}
    assert_array_equal(load(blocks, CLINIC).study.profiles.values[::3, 1], on_day(0)[:, 0] / 2)
    profiles = load(blocks, CLINIC, visits_as_blocks="day").study.profiles
    assert set(profiles.blocks) == {"assay_day0", "assay_day7", "assay_day28", "genes"}


def test_files_that_tell_rows_apart_differently_are_not_paired():
    other = BY_DAY[["patient", "CRP"]].assign(visit=["V1", "V2", "V3"] * 20, note="ok")
    blocks = {"assay": BY_DAY.drop(columns="CRP"), "other": other}
    with pytest.raises(DataError, match=r"assay.csv by 'day' and other.csv by 'visit'"):
        load(blocks, CLINIC)
    profiles = load(blocks, CLINIC, only=["day=7", "visit=V2"]).study.profiles
    assert_array_equal(profiles.values, on_day(7))


def test_a_family_keeps_its_patients_visits_together():
    study = load(BY_DAY, CLINIC.assign(mother=np.repeat(list("ABCDEFGHIJ"), 2))).study
    assert study.n_subjects == 10


def test_samples_with_their_own_ids_can_be_blocks_by_visit():
    sheet = TUBES.merge(CLINIC).drop(columns=ANALYTES).assign(plate=[1, 2, 3] * 20)
    loaded = load(TUBES[["sample", *ANALYTES]], sheet, visits_as_blocks="day", baseline="day=0")
    profiles = loaded.study.profiles
    assert_array_equal(profiles.values, np.hstack([on_day(28), on_day(7)]))
    assert_array_equal(profiles.baseline, np.hstack([on_day(0), on_day(0)]))
    assert set(loaded.study.sheet["plate_day7"]) == {"2"}


class TestRepeats:
    TWICE = pd.concat([DAY_0, BY_DAY[BY_DAY["day"] == 7].drop(columns="day")])

    def test_one_file_with_equal_outcomes_is_averaged(self):
        study = load(self.TWICE.merge(CLINIC), average_repeats=True).study
        assert_allclose(study.profiles.values, (on_day(0) + on_day(7)) / 2)
        assert_array_equal(study.outcome.values, CLINIC["y"])

    def test_rows_of_a_named_subject_are_its_samples(self):
        study = load(self.TWICE.assign(y=np.arange(40) ** 2 % 41), subject="patient").study
        assert_array_equal(study.profiles.values[1::2], on_day(7))
        assert_array_equal(study.outcome.values[1::2], np.arange(20, 40) ** 2 % 41)
        assert study.n_subjects == 20

    def test_replicates_are_averaged_within_their_visit(self):
        table = pd.concat([BY_DAY, BY_DAY[:1].assign(CRP=0)])
        profiles = load(table, CLINIC, average_repeats=True).study.profiles
        assert (len(profiles.samples), profiles.values[0, 0]) == (60, BY_DAY["CRP"][0] / 2)

    def test_selected_visits_are_averaged_only_on_request_and_with_a_warning(self):
        study = load(BY_DAY, CLINIC, exclude="day=28", average_repeats=True).study
        assert_allclose(study.profiles.values, (on_day(0) + on_day(7)) / 2)
        assert [n.level for n in study.notes if n.kind == "visits-averaged"] == ["warning"]

    def test_a_repeat_that_is_not_selected_does_not_count(self):
        rerun = pd.concat([DAY_0[:2].assign(CRP=0, qc="fail"), DAY_0.assign(qc="pass")])
        assert_array_equal(load(rerun, CLINIC, exclude="qc=fail").study.profiles.values, on_day(0))
        table = pd.concat([BY_DAY, BY_DAY[1:2]])
        assert_array_equal(load(table, CLINIC, only="day=0").study.profiles.values, on_day(0))

    def test_calibrators_may_repeat_within_and_between_plates(self):
        calibrators = DAY_0[:2].assign(patient="CAL")
        plates = {
            n: pd.concat([DAY_0[at : at + 10], calibrators]) for n, at in (("a", 0), ("b", 10))
        }
        assert_array_equal(load(plates, CLINIC).study.profiles.values, on_day(0))
        one_file = pd.concat([DAY_0.merge(CLINIC), calibrators])
        assert_array_equal(load(one_file).study.profiles.values, on_day(0))

    def test_a_measured_repeat_outweighs_one_beyond_the_limit(self):
        table = self.TWICE.reset_index(drop=True).astype({"CRP": object})
        table.loc[[0, 1, 21], "CRP"] = "<LOD"
        values = load(table, CLINIC, average_repeats=True).study.profiles.values
        assert values[:2, 0].tolist() == [on_day(7)[0, 0], -np.inf]

    def test_a_mean_of_plates_is_no_feature(self):
        table = self.TWICE.assign(Plate=[1] * 20 + [2] * 20)
        assert (
            load(table, CLINIC, average_repeats=True).study.profiles.features.tolist() == ANALYTES
        )

    def test_a_repeated_value_in_a_long_table_is_named_with_its_lines(self):
        long = DAY_0.melt("patient", var_name="feature")
        table = pd.concat([long, long[20:21].assign(value=0)])
        with pytest.raises(DataError, match=r"'P01' has 'IL6' more than once, in lines 22 and 62"):
            load(table, CLINIC)
        values = load(table, CLINIC, average_repeats=True).study.profiles.values
        assert_array_equal(values[0], on_day(0)[0] * [1, 0.5, 1])


class TestWithoutIds:
    GROUPS = DAY_0[ANALYTES].assign(y=["case", "control"] * 10)

    @pytest.mark.parametrize(
        "table",
        [
            GROUPS,
            GROUPS.iloc[:, ::-1],
            GROUPS.assign(stimulus="LPS").iloc[:, ::-1],
            GROUPS.assign(CRP=(GROUPS["CRP"] * 100).astype(int)),
        ],
    )
    def test_the_rows_of_one_file_are_numbered(self, table):
        loaded = load(table)
        profiles = loaded.study.profiles
        assert (profiles.samples[0], profiles.samples[-1]) == ("01", "20")
        assert_array_equal(profiles.values, table[ANALYTES])
        assert said(loaded.study, "rows are numbered")
        cohort = load_cohort(remembered(loaded), save(new=table.drop(columns="y")))
        assert_array_equal(cohort.profiles.values, table[ANALYTES])

    @pytest.mark.parametrize("ids", [PATIENTS, range(101, 121), np.arange(20) * 7919 % 997 + 10**6])
    def test_ids_under_any_name_are_still_ids(self, ids):
        table = pd.DataFrame({"Kennung": ids}).join(self.GROUPS)
        assert set(load(table).study.profiles.samples) == set(map(str, ids))

    def test_two_files_never_join_by_position(self):
        with pytest.raises(DataError, match="never join by position"):
            load(DAY_0[ANALYTES], CLINIC)


class TestNewCohort:
    @pytest.mark.parametrize(
        "options",
        [
            {},
            {"only": "day=7"},
            {"baseline": "day=0", "only": "day=7"},
            {"exclude": "day=28", "average_repeats": True},
            {"visits_as_blocks": "day", "exclude": "day=28"},
            {"visits_as_blocks": "day", "baseline": "day=0"},
            {"visits_as_blocks": "day", "only": "day=7"},
        ],
    )
    def test_the_training_file_is_read_again_as_it_was_fitted(self, options):
        loaded = load(ONE_SHEET, **options)
        cohort = load_cohort(remembered(loaded), save(new=ONE_SHEET[::-1]))
        ours, theirs = cohort.profiles.take(cohort.scored), loaded.study.profiles
        for name in ("samples", "subjects", "values", "baseline"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name))
        assert_array_equal(cohort.outcome.values, loaded.study.outcome.values)

    def test_a_visit_that_the_model_lacks_never_stands_in_for_one_that_it_has(self):
        schema = remembered(load(BY_DAY[BY_DAY["day"] < 28], CLINIC, visits_as_blocks="day"))
        cohort = load_cohort(schema, save(new=BY_DAY[BY_DAY["day"] != 7]))
        assert cohort.absent_blocks == ("assay_day7",)
        assert_array_equal(cohort.profiles.values[:, :3], on_day(0))

    def test_repeats_are_averaged_on_request(self):
        schema, files = remembered(load(DAY_0, CLINIC)), save(new=TestRepeats.TWICE)
        with pytest.raises(DataError, match="average_repeats"):
            load_cohort(schema, files)
        values = load_cohort(schema, files, average_repeats=True).profiles.values
        assert_allclose(values, (on_day(0) + on_day(7)) / 2)
