"""The real CMI-PB tables: the authors' processing, and the 17 quirks of their data."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from immucast.challenge.answers import compute_answers
from immucast.challenge.definition import load_challenge
from immucast.challenge.submission import template
from immucast.challenge.validation import validate
from immucast.errors import DataError
from immucast.store.antibodies import normalise
from immucast.store.harmonise import harmonise
from immucast.store.layout import ANTIBODIES, CELLS, GENES, LEGENDPLEX, OLINK
from immucast.store.load import load
from immucast.store.store import Store
from tests.longitudinal import loaded, read_tsv

OLD_IDS = "superseded/2020LD_plasma_ab_titer.old_specimen_ids.tsv.gz"


@pytest.fixture(scope="module")
def paper(cmipb_store):
    assays = [GENES, ANTIBODIES, CELLS, OLINK]
    return harmonise(cmipb_store, ["2020", "2021"], assays=assays, rescale=False)


@pytest.fixture
def gather(cmipb, tmp_path):
    """Copy files into a new folder; a pair gives a file and its new name."""

    def copy(name, *files):
        (tmp_path / name).mkdir()
        for file in files:
            source, target = file if isinstance(file, tuple) else (f"raw/{file}.tsv.gz", "")
            shutil.copy(cmipb / source, tmp_path / name / target)
        return tmp_path / name

    return copy


def titres(store, cohort):
    return store.stream(ANTIBODIES, [cohort]).read_pandas()


def test_every_row_is_loaded_with_its_source(cmipb_store):
    sources = cmipb_store.sources().set_index(["table", "cohort"])
    assert sources.loc[GENES, "rows"].tolist() == [10_502_460, 2_100_624, 519_246, 1_049_877]
    assert sources.loc[OLINK, "rows"].tolist() == [23_670, 8_100, 2_520, 4_248]
    assert sources.loc[(OLINK, "2020"), "file"] == "2020LD_plasma_cytokine_concentration.tsv.gz"
    assert len(cmipb_store.subjects()) == 172


def test_normalisation_gives_the_authors_values_but_for_their_outlier(cmipb_store):
    rows = pd.concat([titres(cmipb_store, c) for c in ("2020", "2021")], ignore_index=True)
    differs = ~np.isclose(normalise(rows, cmipb_store.specimens()), rows["MFI_normalised"])
    assert rows[differs][["specimen_id", "isotype", "antigen"]].to_numpy().tolist() == [
        [455, "IgG", "PT"]
    ]


def test_filters_give_the_authors_features(paper):
    widths = [matrix.shape[1] for matrix in paper.matrices.values()]
    assert widths == [11_589, 19, 22, 27]
    assert sum(widths) == 11_657


@pytest.mark.parametrize("cohort", ["2020", "2021"])
@pytest.mark.parametrize(
    ("assay", "name"),
    [
        (ANTIBODIES, "abtiters.mfi_normalised"),
        (CELLS, "cytof"),
        (OLINK, "olink"),
        (GENES, "rnaseq"),
    ],
)
def test_harmonised_matrices_equal_the_authors(cmipb, paper, assay, name, cohort):
    (path,) = (cmipb / "challenge1/harmonized").glob(f"{name}.{cohort}.*")
    theirs = pd.read_csv(path, sep="\t", header=None, dtype=str).to_numpy()
    features = [f.replace("-", "_") if assay == ANTIBODIES else f for f in theirs[0, 1:]]
    ours = paper.matrices[assay].loc[theirs[1:, 0], features]
    assert_allclose(ours, theirs[1:, 1:].astype(float), rtol=1e-9)


def test_quirk_1_antibodies_of_an_older_release_are_refused(gather, tmp_path):
    folder = gather(
        "mixed", "2020LD_subject", "2020LD_specimen", (OLD_IDS, "2020LD_plasma_ab_titer.tsv.gz")
    )
    with pytest.raises(DataError, match=r"plasma_ab_titer.* wrong visits\. 10 subjects \('1', "):
        load(folder, tmp_path / "store")


def test_quirk_1_an_older_specimen_table_is_refused_with_the_assays_or_after_them(gather, tmp_path):
    older = [(f"api_samples/{name}.json", "") for name in ("subject", "specimen")]
    with pytest.raises(DataError, match="wrong visits"):
        load(gather("mixed", *older, "2020LD_plasma_ab_titer"), tmp_path / "first")
    current = gather("current", "2020LD_subject", "2020LD_specimen", "2020LD_pbmc_cell_frequency")
    load(current, tmp_path / "second")
    with pytest.raises(DataError, match=r"reassigns specimen.*pbmc_cell_frequency"):
        load(gather("older", *older), tmp_path / "second", force=True)


def test_quirk_1_the_older_release_on_its_own_gives_the_same_titres(gather, cmipb_store, tmp_path):
    older = [(f"api_samples/{name}.json", "") for name in ("subject", "specimen")]
    store = loaded(gather("older", *older, (OLD_IDS, "2020LD_ab_titer.tsv.gz")), tmp_path / "store")
    assert store.cohorts == ("2020", "2021")  # From `study_name`, the former `dataset`.
    assert store.matrix(ANTIBODIES, 14).equals(cmipb_store.matrix(ANTIBODIES, 14, ["2020"]))


def test_the_earliest_csv_loads_and_is_normalised(gather, cmipb_store, tmp_path):
    older = [(f"api_samples/{name}.json", "") for name in ("subject", "specimen")]
    store = loaded(gather("early", *older, ("superseded/2020LD_ab_titer.csv", "")), tmp_path / "s")
    before, after = (store.matrix(ANTIBODIES, day, column="MFI")["IgG_PT"] for day in (0, 14))
    assert_allclose(store.matrix(ANTIBODIES, 14)["IgG_PT"], after / before)
    early, current = (s.matrix(ANTIBODIES, 14, column="MFI").loc["1"] for s in (store, cmipb_store))
    assert early["IgG1_PT"] == pytest.approx(current["IgG1_PT"])  # Then called "1% PFA PT".


def test_a_later_release_replaces_a_withdrawn_one(gather, cmipb_store, tmp_path):
    withdrawn = ("superseded/2022BD_plasma_ab_titer.withdrawn.tsv.gz", "2022BD_ab_titer.tsv.gz")
    load(gather("early", "2022BD_subject", "2022BD_specimen", withdrawn), tmp_path / "store")
    notes = load(gather("late", "2022BD_plasma_ab_titer"), tmp_path / "store").notes
    assert "replaces the rows that came from 2022BD_ab_titer" in notes[0]
    ours = Store.open(tmp_path / "store").matrix(ANTIBODIES)
    assert ours.equals(cmipb_store.matrix(ANTIBODIES, 0, ["2022"]))


def test_quirk_2_antibodies_compare_by_their_normalised_values(cmipb_store):
    assert cmipb_store.units(ANTIBODIES, "2020") == ("IU/ML", "UG/ML")
    assert cmipb_store.units(ANTIBODIES, "2021") == ("MFI",)
    matrices = [cmipb_store.matrix(ANTIBODIES, 0, [cohort]) for cohort in cmipb_store.cohorts]
    assert [matrix.shape[1] for matrix in matrices] == [79, 35, 35, 31]
    assert_allclose([matrix["IgG_PT"].median() for matrix in matrices[:2]], 1)


def test_quirk_3_total_ige_keeps_both_units_and_a_matrix_takes_one(cmipb_store):
    rows = titres(cmipb_store, "2020")
    assert rows.duplicated(["specimen_id", "isotype", "antigen"]).sum() == 394
    assert rows["MFI"].isna().sum() == 1
    total = cmipb_store.matrix(ANTIBODIES, 0, ["2020"], ["IgE_Total"], "MFI")
    assert total.loc["1", "IgE_Total"] == pytest.approx(2708.916)  # IU/ML, not 1110 UG/ML.


def test_quirk_4_the_2022_titres_are_kept_as_published_and_their_scale_is_noticed(
    cmipb, cmipb_store
):
    published = read_tsv(cmipb / "raw/2022BD_plasma_ab_titer.tsv.gz")["MFI_normalised"]
    assert_allclose(titres(cmipb_store, "2022")["MFI_normalised"], published)
    result = harmonise(cmipb_store, ["2021", "2022"], assays=[ANTIBODIES])
    assert "scale differs" in result.notes[0]
    assert_allclose(result.matrices[ANTIBODIES].tail(21).median(), 1)


def test_quirk_5_the_antigen_specific_flag_does_not_split_features(cmipb_store):
    flags = [set(titres(cmipb_store, c)["is_antigen_specific"]) for c in ("2021", "2022")]
    assert flags == [{False}, {True}]
    assert cmipb_store.matrix(ANTIBODIES, 0, ["2021", "2022"]).dropna(axis=1).shape == (54, 35)


def test_quirk_6_olink_in_npx_and_in_picograms_is_put_on_one_scale(cmipb_store):
    result = harmonise(cmipb_store, ["2020", "2021", "2022"], assays=[OLINK], keep_doubtful=True)
    assert "2020: log2 (NPX); 2021, 2022: as measured" in result.notes[-1]
    assert "no day-0 value of 'P01579'" in result.notes[0]
    table = result.matrices[OLINK]
    medians = table["P13500"].groupby(cmipb_store.subjects()["cohort"]).median()
    assert_allclose(medians, [1, 1, 1], atol=0.01)
    assert {"Q29983,Q29980", "Q8NEV9_Q14213", "NT-proBNP"} <= {*cmipb_store.features(OLINK).index}


@pytest.mark.parametrize("assay", [CELLS, LEGENDPLEX])
def test_quirk_7_tables_already_divided_by_a_baseline_are_noticed(cmipb_store, assay):
    assert not harmonise(cmipb_store, ["2021", "2022"], assays=[assay]).notes
    result = harmonise(cmipb_store, ["2022", "2023"], assays=[assay])
    assert "2022: as measured; 2023: relative to a baseline median" in result.notes[0]
    assert_allclose(result.matrices[assay].median(), 1, atol=0.05)


def test_quirk_8_cell_names_stay_apart_and_both_kinds_of_gap_are_nan(cmipb_store):
    early, late = (cmipb_store.matrix(CELLS, 0, [cohort]) for cohort in ("2020", "2021"))
    assert (early.shape[1], late.shape[1]) == (25, 50)
    assert {"CD56+ CD3high T cells", "CD56+CD3+T cells"} <= set(late)
    assert len(early) == 20
    assert (
        cmipb_store.time_course(CELLS, "ASCs (Plasmablasts)")
        .query("cohort == '2020'")["subject_id"]
        .nunique()
        == 17
    )
    assert np.isnan(cmipb_store.matrix(CELLS, 3, ["2021"]).loc["70", "TcmCD4"])


def test_quirk_9_the_cd4_task_is_central_memory_cells(cmipb_store):
    answers = compute_answers(load_challenge("cmipb-1"), cmipb_store).table
    values = answers.query("task == 'CD4Tcm_day3'")["value"]
    assert_allclose(values, cmipb_store.matrix(CELLS, 3, ["2021"])["TcmCD4"].dropna())


def test_quirk_10_subjects_without_an_assay_are_absent_from_it(cmipb_store):
    def lacking(assay, cohorts):
        subjects = cmipb_store.subjects().query("cohort in @cohorts").index
        return {*subjects} - {*cmipb_store.visits(assay)["subject_id"]}

    assert lacking(ANTIBODIES, ["2020", "2021"]) == {"2", "8", "82", "87", "88"}
    assert lacking(CELLS, ["2021"]) == {"61", "62", "75"}


def test_quirk_11_days_are_planned_days(cmipb_store):
    visits = cmipb_store.visits(ANTIBODIES)
    actual = visits.query("cohort == '2020'").groupby("planned_day")["actual_day"]
    assert (actual.min()[0], actual.min()[14], actual.max()[14]) == (-63, 11, 16)
    assert len(cmipb_store.matrix(ANTIBODIES, 14, ["2020"])) == 57
    assert [len(cmipb_store.matrix(ANTIBODIES, day)) for day in (-15, -14)] == [21, 54]


def test_quirk_12_specimens_without_assay_rows_are_no_visits(cmipb_store):
    assert cmipb_store.specimens().query("cohort == '2022'")["planned_day"].max() > 0
    assert cmipb_store.coverage().query("cohort == '2022'")["planned_day"].max() == 0
    with pytest.raises(DataError, match="no post-vaccination values of cohort 2022"):
        compute_answers(load_challenge("cmipb-2"), cmipb_store)


@pytest.mark.parametrize(("number", "exceptions"), [(1, []), (2, ["118"]), (3, [])])
def test_quirk_13_ages_come_from_dates_as_in_the_templates(cmipb, cmipb_store, number, exceptions):
    ours = template(load_challenge(f"cmipb-{number}"), cmipb_store)
    official = read_tsv(cmipb / f"challenge{number}/submission_template.tsv")
    assert list(ours) == list(official)
    differs = ours.iloc[:, :4].astype(str).to_numpy() != official.iloc[:, :4].astype(str).to_numpy()
    assert list(ours.index[differs.any(axis=1)]) == exceptions
    assert cmipb_store.subjects().loc["1", "age"] == pytest.approx(30.7, abs=0.01)


def test_quirk_14_gene_versions_go_but_the_y_copies_stay_apart(cmipb_store):
    genes = cmipb_store.features(GENES).index
    assert (len(genes), genes.str.endswith("_PAR_Y").sum()) == (58_347, 45)
    names = {cmipb_store.find(GENES, n) for n in ("ccl3", "ENSG00000277632.1", "ENSG00000277632")}
    assert names == {"ENSG00000277632"}
    assert cmipb_store.matrix(GENES, 0, ["2020"], ["ENSG00000000003"]).iloc[0, 0] == 1.198


def test_quirk_15_line_ends_quotes_and_spellings_leave_no_trace(cmipb_store):
    with cmipb_store.cursor() as cursor:
        kinds = cursor.sql("SELECT DISTINCT specimen_type FROM specimen").fetchall()
    assert kinds == [("Blood",)]
    assert not cmipb_store.features(CELLS).index.str.contains('["\r]').any()
    assert cmipb_store.find(ANTIBODIES, "IgG1-FIM2/3") == "IgG1_FIM2/3"
    assert titres(cmipb_store, "2023")[["MFI", "unit"]].isna().all(axis=None)


@pytest.mark.parametrize("header", ["Subject ID", "SubjectID"])
def test_quirk_16_headers_match_in_every_spelling(cmipb, tmp_path, header):
    challenge, original = load_challenge("cmipb-1"), cmipb / "challenge1/submissions/Baseline.tsv"
    path = tmp_path / "entry.tsv"
    path.write_text(
        original.read_text().replace("Subject_ID", header).replace("Toxin \t", "Toxin\t")
    )
    ranks = validate(path, challenge).require(path).ranks
    assert ranks.shape == (36, 14)
    assert ranks.equals(validate(original, challenge).require(original).ranks)


def test_quirk_17_repeated_rows_empty_files_and_constant_columns_are_reported(cmipb):
    def notes(name):
        path = cmipb / f"challenge1/submissions/{name}.tsv"
        return " ".join(validate(path, load_challenge("cmipb-1")).notes)

    assert "Dropped 198 rows" in notes("bartholomeus_2018_NB")
    assert "no rank at all" in notes("fourati_2016_LR")
    assert "earns no score, in 'IgG_FHA_day14', 'Plasmablasts_day7'" in notes("MCIAplus")
