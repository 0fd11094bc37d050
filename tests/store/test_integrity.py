import shutil

import numpy as np
import pandas as pd
import pytest

from immucast.errors import DataError
from immucast.store.harmonise import harmonise
from immucast.store.layout import ANTIBODIES, CELLS, OLINK, PLANNED_DAY
from immucast.store.load import load
from immucast.store.store import Store
from immucast.workflows.data import export_matrices, export_raw
from tests.longitudinal import contents, loaded, read_tsv, rewrite
from tests.store.test_load import FIXTURES


def flip(path, share=0.5):
    content = bytearray(path.read_bytes())
    content[int(share * len(content))] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("table", ["subject", "specimen", CELLS])
def test_a_changed_byte_is_named_and_a_load_repairs_it(one_cohort, tmp_path, table):
    store = loaded(one_cohort, tmp_path / "store")
    whole = contents(store)
    flip(store.parts(table)[0].files(store.root)[-1])
    with pytest.raises(DataError, match=f"{table} of cohort 2020 is damaged.*2020LD_{table}.tsv"):
        Store.open(store.root).matrix(CELLS)
    assert [note.kind for note in load(one_cohort, store.root).notes] == ["repaired"]
    assert contents(Store.open(store.root)) == whole


def test_a_load_that_cannot_repair_says_so(one_cohort, tmp_path):
    store = loaded(one_cohort, tmp_path / "store")
    store.parts(CELLS)[0].path(store.root).unlink()
    (one_cohort / f"2020LD_{CELLS}.tsv").unlink()
    with pytest.raises(DataError, match="load the folder that holds 2020LD_pbmc_cell"):
        load(one_cohort, store.root)


def test_no_changed_byte_of_the_manifest_goes_unnoticed(tmp_path):
    root = shutil.copytree(FIXTURES / "store-2", tmp_path / "store")
    for share in np.linspace(0, 0.99, 60):
        flip(root / "store.json", share)
        with pytest.raises(DataError):
            Store.open(root)
        flip(root / "store.json", share)


def test_loading_its_files_again_gives_a_store_of_format_1_checksums(tmp_path):
    root = shutil.copytree(FIXTURES / "store-1", tmp_path / "store")
    before = contents(Store.open(root))
    export_raw(root, tmp_path / "files")
    store = loaded(tmp_path / "files", root)
    assert all(part.checksums for part in store.manifest.parts)
    assert contents(store) == before


def test_lookups_may_repeat_a_name_for_each_cohort(one_cohort, tmp_path):
    (one_cohort / "cell_type.csv").write_text(
        "cell_type_name,dataset,gating\nNK,2020_dataset,CD56+\nNK,2021_dataset,CD56+\nmDC,x,\n"
    )
    (one_cohort / "protein.csv").write_text("protein_id,kit\nP05231,A\nP05231,B\n")
    store = loaded(one_cohort, tmp_path / "store")
    cells = store.stream("cell_type").read_pandas().set_index("cell_type_name")
    assert cells.loc["NK"].tolist() == ["2020_dataset; 2021_dataset", "CD56+"]
    assert store.stream("protein").read_pandas().to_numpy().tolist() == [
        ["P05231", "A; B", "IL6", "interleukin 6"]
    ]


def test_a_withheld_cohort_shows_only_standard_and_declared_columns(one_cohort, tmp_path):
    rewrite(one_cohort / "2020LD_subject.tsv", lambda t: t.assign(bmi="21.5", peak="SECRET"))
    rewrite(one_cohort / "2020LD_specimen.tsv", lambda t: t.assign(later="SECRET"))
    (one_cohort / "old_subject.csv").write_text("subject_id,peak\n900,public\n")
    store = loaded(one_cohort, tmp_path / "store")
    view = store.withhold(["2020"], ["bmi"]).withhold(["2020"], ["peak"])
    assert "SECRET" not in str(contents(view))
    assert view.subjects().loc["900", "peak"] == "public"
    assert view.subjects().loc["1", "bmi"] == "21.5"

    (tmp_path / "c.toml").write_text(
        'train = "old"\ntest = "2020"\n[columns]\nbmi = "BMI"\n'
        '[[task]]\nname = "t"\nassay = "cells"\nfeature = "NK"\nday = 1\n'
    )
    for export in (export_raw, export_matrices):
        export(store.root, tmp_path / "handout", challenge=tmp_path / "c.toml")
        text = "".join(path.read_text() for path in (tmp_path / "handout").glob("*.tsv"))
        assert "21.5" in text
        assert "SECRET" not in text


@pytest.fixture
def mislabelled(tmp_path):
    """Two cohorts with two visits, where the samples of cohort b's second are shuffled."""
    rng, folder = np.random.default_rng(0), tmp_path / "files"
    folder.mkdir()
    subjects = pd.DataFrame({"subject_id": range(60), "cohort": np.repeat(["a", "b"], 30)})
    subjects.to_csv(folder / "subject.csv", index=False)
    days = {"subject_id": [*range(60)] * 2, "planned_day_relative_to_boost": np.repeat([-7, 0], 60)}
    pd.DataFrame(days).to_csv(folder / "specimen.csv", index_label="specimen_id")
    values = np.tile(rng.normal(10, 1, (60, 20)), (2, 1)) + rng.normal(0, 0.5, (120, 20))
    values[90:] = np.roll(values[90:], 1, axis=0)
    rows = pd.DataFrame(values).rename_axis(index="specimen_id", columns="cell_type_name").stack()
    rows.rename("percent_live_cell").to_csv(folder / f"{CELLS}.csv")
    return folder


def test_visits_that_agree_by_chance_are_noted_and_left_out(mislabelled, tmp_path, cli):
    root = tmp_path / "store"
    (note,) = load(mislabelled, root).notes
    assert (note.level, note.kind) == ("warning", "mislabelled")
    assert Store.open(root).withhold(["b"]).doubts == {(CELLS, "b"): note}
    for options, subjects in (((), 30), (["--keep-doubtful"], 60), (["--no-harmonise"], 60)):
        outcome = ("--outcome", "cells:3:0")
        cli("data", "export", "--store", root, "--out", tmp_path / "out", *outcome, *options)
        assert read_tsv(tmp_path / "out" / "outcomes.tsv")["3_day0"].count() == subjects
        assert len(read_tsv(tmp_path / "out" / f"{CELLS}.tsv")) == subjects
        assert note in (tmp_path / "out" / "export.md").read_text(encoding="utf-8")


def test_of_cmipb_only_olink_in_2022_is_in_doubt(cmipb_store):
    assert list(cmipb_store.doubts) == [(OLINK, "2022")]
    cohorts = cmipb_store.subjects()["cohort"]
    assert "2022" not in set(cohorts[harmonise(cmipb_store, assays=[OLINK]).matrices[OLINK].index])


def test_cmipb_has_its_true_units_and_its_proteins_symbols(cmipb_store):
    relative = "multiple of a baseline median"
    assert [cmipb_store.unit(CELLS, c) for c in ("2022", "2023")] == ["% of live cells", relative]
    assert [cmipb_store.unit(OLINK, c) for c in ("2020", "2021")] == ["NPX (log2)", "pg/mL"]
    assert cmipb_store.unit(ANTIBODIES, "2020") == relative
    labels = cmipb_store.features(OLINK)["label"]
    assert list(labels.index[labels == labels.index]) == ["NT-proBNP", "P16455"]
    assert labels["Q29983,Q29980"] == "MICA_MICB"


def test_an_export_has_every_day_asked_for_and_names_cohorts_without(booster_store, tmp_path, cli):
    options = ["--store", booster_store.root, "--out", tmp_path, "--assay", "cells"]
    cli("data", "export", *options, "--day", -15, "--day", 1, "--no-harmonise")
    for day in (-15, 1):
        table = read_tsv(tmp_path / f"{CELLS}_day{day}.tsv").set_index("subject_id")
        np.testing.assert_allclose(table, booster_store.matrix(CELLS, day))
    for harmonised in ("--harmonise", "--no-harmonise"):
        run = cli("data", "export", *options, "--day", -15, "--day", 1, harmonised)
        assert "cohort '2020' has no values on day -15" in " ".join((run.out + run.err).split())


@pytest.mark.parametrize("declared", ["-999", "cells=-999", "Bcells=-999"])
def test_a_code_is_refused_until_it_is_declared(one_cohort, tmp_path, cli, declared):
    def coded(table):
        table.loc[table.index[table["cell_type_name"] == "Bcells"][:2], "percent_live_cell"] = (
            "-999"
        )
        return table

    rewrite(one_cohort / f"2020LD_{CELLS}.tsv", coded)
    command = ("data", "load", one_cohort, "--store", tmp_path / "store")
    assert "'Bcells' holds -999 in 2 samples" in " ".join(cli(*command, fails=True).err.split())
    assert not (tmp_path / "store").exists()
    cli(*command, f"--real={declared}")
    real = Store.open(tmp_path / "store").time_course(CELLS, "Bcells")["value"]
    cli(*command, f"--missing={declared}")
    kept = Store.open(tmp_path / "store").time_course(CELLS, "Bcells")["value"]
    assert list(kept) == [value for value in real if value != -999]
    assert len(real) - len(kept) == 2
    assert "Nothing changed" in cli(*command, f"--missing={declared}").out


def test_an_age_of_999_is_a_code(one_cohort, tmp_path):
    def aged(table):
        return table.drop(columns="year_of_birth").assign(age=[999, *range(30, 41)])

    rewrite(one_cohort / "2020LD_subject.tsv", aged)
    with pytest.raises(DataError, match="'age' holds 999"):
        load(one_cohort, tmp_path / "store")
    assert loaded(one_cohort, tmp_path / "store", missing=[999]).subjects()["age"].max() == 40


def test_a_cohort_has_each_antibody_in_its_commonest_unit(one_cohort, tmp_path):
    path = one_cohort / f"2020LD_{ANTIBODIES}.tsv"
    rows = (
        read_tsv(path).query("isotype == 'IgG' and antigen == 'PT'").assign(MFI="1", unit="UG/ML")
    )
    rows.iloc[1::2, rows.columns.get_loc("unit")] = "ug/mL"
    both, other = rows.iloc[:3], rows.iloc[-1:]
    rows = pd.concat([rows.iloc[:-1], pd.concat([both, other]).assign(MFI="1000", unit="IU/ML")])
    rows.to_csv(path, sep="\t", index=False)
    (note,) = load(one_cohort, tmp_path / "store").notes
    assert "'IgG_PT' in several units" in note and "1 gap" in note
    store = Store.open(tmp_path / "store")
    assert set(store.feature_values(ANTIBODIES, "IgG_PT", "MFI").values()) == {1}
    values = store.specimen_matrix(ANTIBODIES, ["2020"], ["IgG_PT"], "MFI")["IgG_PT"]
    assert values.drop(other["specimen_id"].astype(str)).eq(1).all() and values.isna().sum() == 1


@pytest.mark.parametrize("subjects", [1, 3])
def test_visits_that_have_changed_places_are_found_by_the_response(tmp_path, subjects):
    rng = np.random.default_rng(0)
    ids = np.arange(60)
    specimens = pd.DataFrame({"specimen_id": ids, "subject_id": ids // 2, PLANNED_DAY: ids % 2})
    responds = ids % 2 * (ids < 54)  # The last three subjects do not respond, and are no fault.
    values = pd.DataFrame(20 + rng.normal(size=(60, 12)) + 4 * responds[:, None])
    values.index = np.where(ids < 2 * subjects, ids ^ 1, ids)
    cells = values.stack().rename_axis(["specimen_id", "cell_type_name"])
    cells.rename("percent_live_cell").to_csv(tmp_path / f"a_{CELLS}.csv")
    specimens.to_csv(tmp_path / "a_specimen.csv", index=False)
    specimens["subject_id"][::2].to_csv(tmp_path / "a_subject.csv", index=False)
    if subjects == 3:
        with pytest.raises(DataError, match=r"swapped visits for 3 subjects \('0', '1', '2'\)"):
            load(tmp_path, tmp_path / "store")
    (note,) = load(tmp_path, tmp_path / "store", force=subjects == 3).notes
    assert note.level == "warning" and f"for {subjects} subject" in note
