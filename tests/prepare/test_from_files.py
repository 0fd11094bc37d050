import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from immucast.errors import DataError
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.from_files import StudyInputs
from immucast.prepare.new_cohort import load_cohort
from immucast.workflows.inputs import load_inputs, load_study
from tests.lab_tables import said

ROW = np.arange(1, 41)
IDS = pd.Index([f"S{i:02}" for i in ROW], name="sample")
BASE = pd.DataFrame({"a": np.sin(ROW), "b": np.cos(2 * ROW), "c": np.sin(3 * ROW + 1)}, IDS)
OUTCOME = pd.DataFrame({"y": 3 * np.sin(ROW) + 0.1 * np.cos(7 * ROW)}, IDS)
VISITS = OUTCOME.assign(donor=[f"P{i // 4}" for i in range(40)], visit=[0, 1, 2, 3] * 10)

LABELLED = pd.DataFrame({"group": ["case", "control"] * 20}, IDS)
LONG = BASE.melt(ignore_index=False, var_name="analyte", value_name="pg/mL").assign(plate=1)


pytestmark = pytest.mark.usefixtures("in_own_folder")


def save(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv")
    return [f"{name}.csv" for name in tables]


def load(features=BASE, outcome=OUTCOME, target="y", **options):
    blocks = features if isinstance(features, dict) else {"features": features}
    return load_inputs(StudyInputs(save(**blocks), save(outcome=outcome), target, **options))


class TestJoins:
    def test_rows_join_by_id_also_when_ids_look_like_row_numbers(self):
        ids = pd.Index(ROW, name="sample")
        study = load(BASE.set_axis(ids).iloc[:, ::-1], OUTCOME.set_axis(ids)[::-1]).study
        rows = study.profiles.samples.astype(int) - 1
        assert_array_equal(study.profiles.values, BASE.iloc[rows])
        assert_array_equal(study.outcome.values, OUTCOME["y"].iloc[rows])

    def test_row_numbers_beside_the_ids_are_neither_ids_nor_features(self):
        study = load(BASE.reset_index(), OUTCOME[::-1].reset_index()).study
        assert_array_equal(study.profiles.values, BASE)
        assert_array_equal(study.outcome.values, OUTCOME["y"])

    def test_lost_leading_zeros_are_given_as_the_cause(self):
        padded = BASE.set_axis(pd.Index([f"{i:03}" for i in ROW + 6], name="sample"))
        with pytest.raises(DataError, match=r"No sample ids match.*'007' looks like '7'.*zeros"):
            load(padded, OUTCOME.set_axis(pd.Index(ROW + 6, name="sample")))
        assert load(padded, OUTCOME.set_axis(padded.index)).study.profiles.samples[0] == "007"

    def test_unmatched_ids_are_counted_and_listed(self):
        study = load(BASE.rename({"S01": "S1"}), OUTCOME.assign(y=OUTCOME["y"][:-1])).study
        assert said(study, "without a row in outcome.csv: 1 sample ('S1')", "leading zeros")
        assert said(study, "without features: 1 sample ('S01')")
        assert said(study, "without 'y': 1 sample ('S40')")
        assert said(study, "uses 38 samples")

    def test_ids_match_in_another_letter_case_or_with_rs_dots(self):
        ids = pd.Index("Lab-" + IDS, name="sample")
        dotted = (
            BASE[["c"]].set_axis(ids.str.replace("-", ".") + ".fcs").T.rename_axis(columns=None)
        )
        blocks = {"one": BASE[["a", "b"]].set_axis(ids), "two": dotted}
        study = load(blocks, OUTCOME.set_axis(ids.str.lower())[::-1]).study
        assert study.profiles.samples.tolist() == ids.tolist()
        assert_array_equal(study.profiles.values, BASE)
        assert_array_equal(study.outcome.values, OUTCOME["y"])
        assert said(study, "outcome.csv", "40 ids, as 'lab-s01' for 'Lab-S01'")

    def test_ids_that_a_file_tells_apart_by_case_never_merge(self):
        study = load(BASE.rename({"S01": "ab", "S02": "AB"}), OUTCOME.rename({"S01": "Ab"})).study
        assert len(study.profiles.samples) == 38

    def test_parts_of_a_block_may_not_repeat_a_sample_or_stand_for_a_block(self):
        with pytest.raises(DataError, match=r"repeats 1 sample \('S20'\)"):
            load({"one": BASE[:20], "two": BASE[19:]})
        with pytest.raises(DataError, match=r"'two' .* no block of its own"):
            load({"one": BASE[:20], "two": BASE[20:]}, transforms="two=asinh")

    def test_a_stacked_block_knows_each_samples_file(self):
        study = load({"one": BASE[20:], "two": BASE[:19], "x": BASE[["a"]].add_suffix("x")}).study
        assert list(study.origins) == ["one"]
        assert study.origins["one"].tolist() == ["two.csv"] * 19 + [""] + ["one.csv"] * 20

    def test_the_sheet_holds_all_but_the_features(self):
        one = BASE[["a"]].assign(run="A", donor=VISITS["donor"], visit=VISITS["visit"])
        sheet = load({"one": one, "two": BASE[["b"]].assign(run="B")}, VISITS[:0:-1]).study.sheet
        assert sheet.index.tolist() == IDS[1:].tolist()
        cells = sheet.drop(columns="y").iloc[0].to_dict()
        assert cells == {"sample": "S02", "donor": "P0", "visit": "1", "run": "A", "two:run": "B"}

    def test_a_sample_that_lacks_a_block_is_kept_with_gaps(self):
        study = load({"one": BASE[["a", "b"]], "two": BASE[["c"]][10:]}).study
        assert_array_equal(study.profiles.values[:, 2], BASE["c"].mask(ROW <= 10))
        assert said(study, "'two' lacks 10 of 40 samples ('S01'", "'S10')", "median")
        assert said(study, "uses 40 samples")

    def test_only_shared_column_names_get_their_blocks_name(self):
        profiles = load({"d7": BASE[["a"]] + 1, "d0": BASE[["a", "b"]]}).study.profiles
        assert profiles.features.tolist() == ["b", "d0:a", "d7:a"]
        assert_array_equal(profiles.values[:, 2], BASE["a"] + 1)

    def test_an_outcome_per_subject_goes_to_each_of_its_samples(self):
        study = load(
            BASE.assign(donor=VISITS["donor"]), VISITS.groupby("donor")[["y"]].first()
        ).study
        assert_array_equal(study.outcome.values, np.repeat(OUTCOME["y"][::4], 4))
        assert study.n_subjects == 10

    def test_renumbered_visits_are_refused_in_any_spelling(self):
        ours, theirs = (VISITS["donor"] + "_" + (VISITS["visit"] + n).astype(str) for n in (0, 1))
        with pytest.raises(DataError, match="number the same visits differently"):
            load(BASE.set_axis(ours + ".fcs"), OUTCOME.set_axis(theirs.str.lower()))

    def test_a_block_that_merely_lacks_a_visit_is_not_taken_for_renumbered(self):
        ids = pd.Index(VISITS["donor"] + "_" + VISITS["visit"].astype(str), name="sample")
        table = BASE.set_axis(ids)
        blocks = {"one": table[["a"]], "two": table[["b"]][~ids.str.endswith("0")]}
        assert len(load(blocks, OUTCOME.set_axis(ids)).study.outcome.values) == 40


class TestColumns:
    def test_repeating_subject_ids_are_used_unless_the_user_opts_out(self):
        study = load(outcome=VISITS).study
        assert_array_equal(study.profiles.subjects, VISITS["donor"])
        assert said(study, "'donor'", "`independent_samples`")
        assert load(outcome=VISITS, independent_samples=True).study.n_subjects == 40

    def test_the_outcome_files_columns_are_never_features(self):
        features = BASE.assign(Y=OUTCOME["y"].round(), visit=VISITS["visit"])
        study = load(features, VISITS).study
        assert study.profiles.features.tolist() == ["a", "b", "c"]
        assert said(study, "not used as features", "'Y'", "'visit'")

    def test_one_file_can_hold_outcome_covariates_and_features(self):
        (file,) = save(all=BASE.join(OUTCOME).assign(sex=["F", "M"] * 20))
        profiles = load_study(StudyInputs(file, file, "y", covariates=["sex", "c"])).profiles
        assert profiles.features.tolist() == ["a", "b"]
        assert profiles.covariate_names == ("c", "sex=M")

    @pytest.mark.parametrize("target", ["titre", "responder", "code", "grade"])
    def test_the_outcome_in_another_form_is_no_feature(self, target):
        rng = np.random.default_rng(0)
        titre = np.exp(rng.normal(size=40))
        forms = {"titre": titre, "log": -np.log(titre), "code": 1 + (titre > 1)}
        forms |= {"responder": np.where(titre > 1, "R", "NR")}
        forms |= {"grade": pd.cut(titre, [0, 0.5, 1, np.inf], labels=["low", "mid", "high"])}
        rare = (titre == titre.max()).astype(int)  # In step with the outcome, but by chance.
        (file,) = save(all=BASE.assign(rare=rare, **forms))
        study = load_study(StudyInputs(file, file, target))
        assert study.profiles.features.tolist() == ["a", "b", "c", "rare"]
        assert said(study, "in another form", "'log'")

    def test_features_that_separate_the_classes_stay_if_many_or_declared_real(self):
        labels = OUTCOME.assign(y=np.where(BASE["a"] > 0, "case", "control"))
        with pytest.raises(DataError, match="real='a'"):
            load(outcome=labels)
        assert "a" in load(outcome=labels, real="a").study.profiles.features
        (file,) = save(
            all=labels.assign(
                **{f"g{n}": np.sign(BASE["a"]) * (2 + np.cos(n * ROW)) for n in range(1, 7)}
            )
        )
        assert len(load_study(StudyInputs(file, file, "y")).profiles.features) == 6

    def test_a_score_that_follows_one_of_few_features_is_no_subject(self):
        scored = OUTCOME.assign(points=(7 * BASE["a"]).round())
        assert load(BASE[["a"]], scored).study.n_subjects == 40

    def test_a_count_table_may_annotate_its_genes(self):
        genes = pd.DataFrame({"Chr": ["1", "X", "2"], "Length": [900, 80, 70]}, BASE.columns)
        study = load(genes.join(BASE.T).rename_axis("Geneid")).study
        assert_array_equal(study.profiles.values, BASE)
        assert not said(study, "Length")

    def test_unknown_is_no_class(self):
        study = load(outcome=LABELLED.mask(ROW[:, None] < 5, "Unknown"), target="group").study
        assert (study.outcome.classes, study.n_subjects) == (("control", "case"), 36)

    def test_categories_are_encoded_against_the_most_common(self):
        site = ["b", "B", "a", "c", None] * 8
        profiles = load(outcome=OUTCOME.assign(site=site), covariates=["Site"]).study.profiles
        assert profiles.covariate_names == ("site=a", "site=c")
        assert_array_equal(profiles.covariates[:5], [[0, 0], [0, 0], [1, 0], [0, 1], [np.nan] * 2])

    def test_rows_are_selected_and_the_others_are_kept_aside(self):
        loaded = load(outcome=VISITS, only=["visit=1", "visit=2.0"], exclude=["donor=p0"])
        assert loaded.study.profiles.samples[:3].tolist() == ["S06", "S07", "S10"]
        assert len(loaded.left_out.samples) == 22
        assert_array_equal(loaded.left_out.values[:5], BASE[:5])

    def test_each_visit_gets_its_subjects_baseline(self):
        study = load(BASE[1:], VISITS, baseline="visit=0", only="visit=2").study
        assert_array_equal(study.profiles.values, BASE[6::4])
        assert_array_equal(study.profiles.baseline, BASE[4::4])
        assert said(study, "without a baseline: 1 sample ('S03')")

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"target": "yy"}, "no column 'yy' for `target`. Did you mean 'y'"),
            ({"outcome": OUTCOME.assign(y=1)}, "'y' is constant"),
            ({"outcome": OUTCOME.assign(y=[*range(39), "n.d."])}, "'S40': column 'y' holds 'n.d.'"),
            ({"outcome": pd.concat([OUTCOME, OUTCOME[:1]])}, "'S01' .* lines 2 and 42"),
            (
                {"outcome": VISITS.assign(donor=VISITS["donor"][1:])},
                "'donor' is empty for 1 sample",
            ),
            ({"outcome": OUTCOME.assign(y=["<1:10", "1:20", "1:40", "1:80"] * 10)}, "dilutions"),
            ({"features": pd.concat([LABELLED.T, BASE.T])}, "line 2 .* no number at all"),
            ({"features": LONG, "average_repeats": True}, "each 'sample' and 'analyte'"),
            ({"features": BASE * 0}, "Every feature is constant"),
            ({"covariates": "y"}, "both `target` and `covariates`"),
            ({"exclude": "y=7"}, "no row has '7'"),
            ({"only": "y"}, "not COLUMN=VALUE"),
            ({"id_column": "tube"}, "no column 'tube' for `id_column`"),
            ({"transforms": "log"}, "cannot take `transforms=.log.`"),
            ({"transforms": "sqrt"}, "not a transform"),
            ({"transforms": "serum=log"}, "no block is named 'serum'"),
            ({"within_subject": True}, "several samples of a subject"),
            ({"outcome": VISITS, "batch": "visit", "reference_batch": "9"}, "no batch '9'"),
        ],
    )
    def test_bad_input_is_refused_before_any_fitting(self, options, message):
        with pytest.raises(DataError, match=message):
            load(**options)


class TestNewCohort:
    def schema(self, *arguments, **options):
        stored = json.dumps(load(*arguments, **options).schema.to_dict())
        return Schema.from_dict(json.loads(stored))

    def test_columns_match_by_name_and_a_needed_one_may_not_be_missing(self):
        schema = self.schema()
        for table in (BASE[["c", "a", "b"]].assign(z=1), BASE.T, BASE.rename(columns=str.upper)):
            assert_array_equal(load_cohort(schema, save(new=table)).profiles.values, BASE)
        with pytest.raises(DataError, match="lacks 1 column that the model needs: 'a'"):
            load_cohort(schema, save(new=BASE[["b", "c"]]))
        values = load_cohort(schema, "new.csv", needed=["b"]).profiles.values
        assert_array_equal(values, BASE.assign(a=np.nan))

    def test_files_may_split_or_merge_the_blocks(self):
        schema = self.schema({"one": BASE[["a", "b"]], "two": BASE[["c"]]})
        for tables in ({"x": BASE}, {"x": BASE[:9], "y": BASE[9:]}, dict(BASE.items())):
            assert_array_equal(load_cohort(schema, save(**tables)).profiles.values, BASE)
        assert load_cohort(schema, save(x=BASE[["a", "b"]])).absent_blocks == ("two",)
        with pytest.raises(DataError, match="both give 'a'"):
            load_cohort(schema, save(x=BASE, y=BASE))

    def test_blocks_with_the_same_columns_are_told_apart_by_name_never_by_order(self):
        schema = self.schema({"train_day0": BASE, "train_day7": BASE + 1})
        cohort = load_cohort(schema, save(test_day7=BASE + 1, test_day0=BASE))
        assert_array_equal(cohort.profiles.values, np.hstack([BASE, BASE + 1]))
        with pytest.raises(DataError, match="Name each file after its block"):
            load_cohort(schema, save(first=BASE, second=BASE + 1))

    def test_covariates_come_from_either_file_and_need_no_target(self):
        sex = OUTCOME.assign(sex=["F", "M"] * 20)[["sex"]]
        schema = self.schema(outcome=OUTCOME.join(sex), covariates="sex")
        for files in ([save(x=BASE.join(sex))], [save(y=BASE), save(sheet=sex)]):
            cohort = load_cohort(schema, *files)
            assert cohort.profiles.covariates[:2, 0].tolist() == [0, 1]
            assert cohort.outcome is None
        with pytest.raises(DataError, match="needs column 'sex'"):
            load_cohort(schema, "y.csv")
        with pytest.raises(DataError, match="holds 'female'"):
            load_cohort(schema, save(x=BASE.assign(sex="female")))

    def test_all_samples_are_predicted_and_those_with_an_outcome_are_scored(self):
        labels = OUTCOME.assign(y=["case", "control"] * 20)
        cohort = load_cohort(self.schema(outcome=labels), "features.csv", save(known=labels[2::2]))
        assert len(cohort.profiles.samples) == 40
        assert cohort.scored.tolist() == list(range(2, 40, 2))
        assert set(cohort.outcome.values) == {1}

    def test_a_baseline_block_is_needed_again(self):
        schema = self.schema({"d0": BASE, "d7": BASE + 1}, baseline="d0.csv")
        profiles = load_cohort(schema, ["d7.csv", "d0.csv"]).profiles
        assert_allclose(profiles.values - profiles.baseline, 1)
        with pytest.raises(DataError, match="baseline block 'd0'"):
            load_cohort(schema, "d7.csv")


class TestRealStudies:
    def test_the_original_labor_files_give_the_tidy_study(self, data):
        tidy = data / "studies/labor_expert_priors"
        sheets = [tidy / "original" / f"{n}.csv" for n in ("outcome_OOL", "patientID", "EGA_OOL")]
        (workbook,) = tidy.glob("original/*.xlsx")
        features = tidy / "original/immunome_noEGA_OOL.csv"
        ours = load_study(StudyInputs(features, sheets, "DOS", priors=workbook))
        files = [tidy / f"{name}.csv" for name in ("features", "outcome", "priors")]
        theirs = load_study(StudyInputs(*files[:2], "days_to_labor", priors=files[2]))
        assert_allclose(ours.profiles.values, theirs.profiles.values, rtol=1e-5)
        assert_array_equal(ours.outcome.values, theirs.outcome.values)
        assert_array_equal(ours.priors[0].scores, theirs.priors[0].scores)
        assert (
            ours.n_subjects == load_study(StudyInputs(features, sheets[0], "DOS")).n_subjects == 53
        )

    def test_the_ien_packages_rda_is_a_whole_study(self, data):
        rda, ltp = data / "ltp/test_data.rda", data / "ltp"
        study = load_study(StudyInputs(rda, rda, "Y", priors=f"{rda}#priors", fold_column="foldid"))
        expected = pd.read_csv(ltp / "outcome.csv", index_col=0).loc[study.profiles.samples]
        assert_array_equal(study.outcome.values, expected["gestational_age"])
        assert_array_equal(study.profiles.subjects, expected["subject"])
        assert (len(set(study.folds)), (study.priors[0].scores == 1).sum()) == (18, 294)

    def test_renumbered_visits_are_refused_until_a_map_pairs_them(self, data):
        folder = data / "studies/pregnancy_multiomics"
        files = [folder / "PlasmaLuminex.csv", folder / "Metabolomics_filtered.csv"]
        arguments = (files, folder / "samples.csv", "weeks")
        with pytest.raises(DataError, match=r"PTLG002_1, .*_4\n.*PTLG002_BL, .*_3\n.* 51 samples"):
            load_study(StudyInputs(*arguments))
        luminex, samples = (pd.read_csv(file, index_col=0) for file in (files[0], arguments[1]))
        save(ids=pd.DataFrame({"PlasmaLuminex": luminex.index}, samples.index))
        loaded = load_inputs(StudyInputs(*arguments, id_map="ids.csv", exclude="postpartum=1"))
        profiles = loaded.study.profiles
        value = profiles.values[
            profiles.samples == "PTLG003_1", profiles.features == "plasma.IL17F"
        ]
        assert value == luminex.loc["PTLG003_BL", "plasma.IL17F"]
        assert (len(profiles.samples), len(loaded.left_out.samples)) == (51, 17)

    def test_influenza_day_7_can_be_a_change_from_day_0(self, data):
        folder = data / "studies/influenza_sdy80"
        files = [folder / "flow_day0.csv", folder / "flow_day7.csv"]
        study = load_study(
            StudyInputs(files, folder / "outcome.csv", "adjMFC", baseline="flow_day0")
        )
        before, after = (pd.read_csv(file, index_col=0)["Th CD27+.2"] for file in files)
        change = study.profiles.values - study.profiles.baseline
        column = study.profiles.features.tolist().index("Th CD27+ (3)")
        assert_allclose(change[:, column], (after - before)[study.profiles.samples])
        assert said(study, "repeats 3 names")

    def test_vac18_has_four_classes_within_twelve_subjects(self, data):
        folder = data / "studies/vac18"
        study = load_study(StudyInputs(folder / "genes.csv", folder / "samples.csv", "stimulation"))
        assert (study.outcome.classes, study.n_subjects) == (("GAG+", "GAG-", "LIPO5", "NS"), 12)

    def test_the_breast_test_set_lacks_a_block(self, data):
        folder = data / "studies/breast_tcga"
        train, test = ([*folder.glob(f"{part}_[mp]*.csv")] for part in ("train", "test"))
        schema = load_inputs(StudyInputs(train, folder / "train_outcome.csv", "subtype")).schema
        cohort = load_cohort(schema, test, folder / "test_outcome.csv")
        assert cohort.absent_blocks == ("train_protein",)
        assert np.bincount(cohort.outcome.values.astype(int)).tolist() == [21, 14, 35]

    def test_the_survival_files_outcome_columns_are_not_features(self, data):
        files = sorted((data / "studies/breast_tcga_survival").glob("*.csv"))
        study = load_study(StudyInputs(files, files[0], "OS.time", event="OS"))
        assert all(name.startswith(("ENSG", "hsa")) for name in study.profiles.features)
        assert study.profiles.values.shape == (320, 360)
        assert (study.outcome.family.name, study.outcome.event.sum()) == ("cox", 49)
