"""Values and columns that are not measurements."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from immucast.errors import DataError
from immucast.prepare.from_arrays import study_from_arrays
from immucast.prepare.new_cohort import load_cohort
from tests.lab_tables import ANALYTES, CLINIC, DAY_0, load, on_day, said, save

pytestmark = pytest.mark.usefixtures("in_own_folder")

FIRST = np.arange(20) < 3
CODED = DAY_0.assign(IL6=DAY_0["IL6"].mask(FIRST, -999))
X = DAY_0.set_index("patient")
DIED = np.arange(20) % 3 > 0


class TestCodes:
    def test_a_feature_code_is_refused_until_it_is_declared(self):
        with pytest.raises(DataError, match=r"assay.csv: column 'IL6' holds -999 in 3 samples"):
            load(CODED, CLINIC)
        for code in (-999, "-999.0", "il6=-999", "assay=-999"):
            assert_array_equal(
                np.isnan(load(CODED, CLINIC, missing=code).study.profiles.values[:, 1]), FIRST
            )
        assert load(CODED, CLINIC, real=-999).study.profiles.values[0, 1] == -999

    def test_a_coded_class_is_left_out_and_a_coded_covariate_is_a_gap(self):
        sheet = CLINIC.assign(y=np.where(FIRST, 99, DIED), age=[*range(30, 48), 999, 999])
        study = load(DAY_0, sheet, covariates="age", missing=[99, 999]).study
        assert (study.outcome.classes, len(study.outcome.values)) == (("0", "1"), 17)
        assert np.isnan(study.profiles.covariates).sum() == 2

    def test_a_word_can_be_declared(self):
        sheet = CLINIC.assign(y=CLINIC["y"].astype(object).mask(FIRST, "Refused"))
        assert len(load(DAY_0, sheet, missing="refused").study.outcome.values) == 17
        worded = CODED.astype({"IL6": object}).replace(-999, "QNS")
        assert np.isnan(load(worded, CLINIC, missing="qns").study.profiles.values).sum() == 3
        worded.loc[9, "IL6"] = "lost"
        with pytest.raises(DataError, match="holds 'lost'"):
            load(worded, CLINIC, missing="qns")

    def test_zeros_are_gaps_in_features_but_stay_a_class(self):
        study = load(CODED.replace(-999, 0).assign(y=DIED.astype(int)), missing=0).study
        assert (np.isnan(study.profiles.values).sum(), len(study.outcome.values)) == (3, 20)

    def test_a_column_can_keep_a_code_that_is_missing_elsewhere(self):
        table = CODED.assign(TNF=CODED["IL6"][::-1].to_numpy())
        values = load(table, CLINIC, missing=-999, real="TNF=-999").study.profiles.values
        assert np.isnan(values).sum(axis=0).tolist() == [0, 3, 0]

    def test_averaging_never_hides_a_code(self):
        twice = pd.concat([DAY_0, CODED])
        with pytest.raises(DataError, match="holds -999"):
            load(twice, CLINIC, average_repeats=True)
        study = load(twice, CLINIC, average_repeats=True, missing=-999).study
        assert_array_equal(study.profiles.values, on_day(0))

    def test_a_new_cohort_is_read_as_the_training_files_were(self):
        for code in (-999, "assay=-999"):
            cohort = load_cohort(load(CODED, CLINIC, missing=code).schema, save(new=CODED))
            assert np.isnan(cohort.profiles.values).sum() == 3
        schema, one = load(DAY_0, CLINIC).schema, save(new=CODED[:1])
        with pytest.raises(DataError, match="'IL6' holds -999 in 1 sample"):
            load_cohort(schema, one)
        assert np.isnan(load_cohort(schema, one, missing=-999).profiles.values).sum() == 1
        assert load_cohort(schema, one, needed=["CRP"]).profiles.values.shape == (1, 3)

    def test_arrays_are_checked_alike(self):
        coded, y = CODED.set_index("patient"), CLINIC["y"].to_numpy()
        with pytest.raises(DataError, match="X: column 'IL6' holds -999"):
            study_from_arrays(coded, y)
        with pytest.raises(DataError, match="holds 9999"):
            study_from_arrays(X, np.where(FIRST, 9999, y))
        assert np.isnan(study_from_arrays(coded, y, missing=-999).profiles.values).sum() == 3


class TestOutcomes:
    def test_equal_numbers_are_one_class(self):
        sheet = CLINIC.assign(y=["0.0", "-0.0", "1", "1.000", "+1"] * 4)
        outcome = load(DAY_0, sheet).study.outcome
        assert (outcome.classes, outcome.values.sum()) == (("0", "1"), 12)

    @pytest.mark.parametrize("form", ["%Y%m%d", "%Y-%m-%d", "%d/%m/%Y"])
    def test_dates_are_refused_however_they_are_written(self, form):
        dates = pd.date_range("2020-12-15", periods=20, freq="3D").strftime(form)
        with pytest.raises(DataError, match="'y' holds dates"):
            load(DAY_0, CLINIC.assign(y=dates))

    @pytest.mark.parametrize(
        ("column", "event", "censored"),
        [
            ("CNSR", 0, 1),
            ("is_censored", "no", "yes"),
            ("Alive", False, True),
            ("survived", 0, 1),
            ("relapse_free", 0, 1),
            ("relapse_free_survival", 1, 0),
            ("alive", "dead", "alive"),
            ("censored", "event", "censored"),
            ("status", 1, 0),
        ],
    )
    def test_the_event_follows_the_columns_name(self, column, event, censored):
        sheet = CLINIC.assign(**{column: [event if died else censored for died in DIED]})
        assert_array_equal(load(DAY_0, sheet, event=column).study.outcome.event, DIED)

    @pytest.mark.parametrize("column", ["cens", "os_censor", "dead_or_alive"])
    def test_a_name_that_is_used_both_ways_is_refused(self, column):
        with pytest.raises(DataError, match="which of them marks an event"):
            load(DAY_0, CLINIC.assign(**{column: DIED.astype(int)}), event=column)

    def test_other_causes_are_censored(self):
        status = np.arange(20) % 3
        loaded = load(DAY_0, CLINIC.assign(status=status), event="status", positive="1")
        assert_array_equal(loaded.study.outcome.event, status == 1)
        assert said(loaded.study, "'0', '2' are censored")
        assert_array_equal(
            load_cohort(loaded.schema, "assay.csv", "clinic.csv").outcome.event, status == 1
        )

    def test_a_time_that_only_the_dead_have_is_refused(self):
        time = CLINIC["y"]
        sheet = CLINIC.assign(y=time.where(DIED), last_followup=time.mask(DIED), dead=DIED)
        with pytest.raises(DataError, match=r"every one of the 7 samples.*'last_followup'"):
            load(DAY_0, sheet, event="dead")
        assert (
            len(load(DAY_0, sheet.assign(y=time.mask(FIRST)), event="dead").study.outcome.values)
            == 17
        )

    def test_a_limit_in_the_target_is_refused(self):
        with pytest.raises(DataError, match="holds '<10'"):
            load(DAY_0, CLINIC.assign(y=CLINIC["y"].astype(object).mask(FIRST, "<10")))


class TestColumns:
    SHEET = CLINIC.assign(site_id=[1, 2, 3, 1] * 5, doses=[1, 2, 3, 1] * 5)

    def test_a_numbered_site_is_a_category_and_other_numbers_are_on_request(self):
        study = load(DAY_0, self.SHEET, covariates=["site_id", "doses"]).study
        assert study.profiles.covariate_names == ("doses", "site_id=2", "site_id=3")
        assert said(study, "'doses' is fitted as one slope", "categorical")
        for study in (
            load(DAY_0, self.SHEET, categorical="doses").study,
            study_from_arrays(
                X, CLINIC["y"].values, covariates={"doses": [1, 2, 3, 1] * 5}, categorical="doses"
            ),
        ):
            assert study.profiles.covariate_names == ("doses=2", "doses=3")

    def test_metadata_is_named_and_kept_in_the_sheet_in_every_layout(self):
        rng = np.random.default_rng(1)
        whole = [
            "Lab number",
            "Plate",
            "SlideId",
            "__no_feature",
            "N_unmapped",
            "ID1",
            "ID4",
            "PLAT",
        ]
        table = X.join(pd.DataFrame(rng.integers(1000, 5000, (20, 8)), X.index, whole))
        table = table.assign(
            NormScale_20=rng.random(20), Reihe=range(5, 25), drawn=20200101 + np.arange(20) % 9
        )
        genes = sorted([*ANALYTES, "ID1", "ID4", "PLAT"])
        for study in (
            load(table.reset_index(), CLINIC).study,
            load(table.T.reset_index(names="gene"), CLINIC).study,
            study_from_arrays(table, CLINIC["y"].values),
        ):
            assert study.profiles.features.tolist() == genes
            assert all(said(study, repr(name)) for name in table.columns.difference(genes))
            assert_array_equal(study.sheet["Plate"].astype(int), table["Plate"])
