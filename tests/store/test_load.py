import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st

from immucast.errors import DataError
from immucast.store import part_file
from immucast.store.layout import ANTIBODIES, CELLS
from immucast.store.load import load
from immucast.store.lock import LOCK
from immucast.store.store import Store
from tests.longitudinal import contents, loaded, read_tsv, rewrite

SUBJECT, SPECIMEN, CELL_FILE = (f"2020LD_{name}.tsv" for name in ("subject", "specimen", CELLS))
FIXTURES = Path(__file__).parents[1] / "fixtures"

# A load that stalls for good while writing an assay or at its commit, and says so.
STALLING_LOAD = """
import os, sys, time
from pathlib import Path
from immucast.store import load, measurements
def stall(*arguments):
    print("stalled", flush=True)
    time.sleep(60)
if sys.argv[3] == "writing":
    measurements.Splitter.finish = stall
else:
    os.replace = stall
load.load(Path(sys.argv[1]), Path(sys.argv[2]))
"""


def files_of(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def put(table, row, column, text):
    table.loc[row, column] = text
    return table


def doubled(table):
    return table.assign(percent_live_cell=table["percent_live_cell"].astype(float) * 2)


def test_loading_twice_changes_nothing(one_cohort, tmp_path):
    load(one_cohort, tmp_path / "store")
    before = files_of(tmp_path / "store")
    again = load(one_cohort, tmp_path / "store")
    assert (again.parts, again.unchanged) == ((), 4)
    assert files_of(tmp_path / "store") == before


def test_cohorts_loaded_one_by_one_equal_one_load(booster_files, booster_store, tmp_path):
    for pattern in ("2022*", "2020*", "gene*", "2021*"):
        folder = tmp_path / pattern[:4]
        folder.mkdir()
        for path in booster_files.glob(pattern):
            shutil.copy(path, folder)
        load(folder, tmp_path / "store")
    assert contents(Store.open(tmp_path / "store")) == contents(booster_store)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (
            CELL_FILE,
            lambda t: pd.concat([t, t[3:4]]),
            "one row has specimen_id '1', cell_type_name 'Bc",
        ),
        (CELL_FILE, lambda t: put(t, 5, "specimen_id", "9999"), "'9999' is in no specimen table"),
        (CELL_FILE, lambda t: put(t, 5, "percent_live_cell", "<LOD"), "line 7: column 'percent_"),
        (CELL_FILE, lambda t: put(t, 5, "percent_live_cell", "inf"), "line 7: column 'percent_"),
        (CELL_FILE, lambda t: put(t, 5, "cell_type_name", ""), "line 7: cell_type_name is empty"),
        (CELL_FILE, lambda t: t.iloc[:, :2], "no column 'percent_live_cell'"),
        (CELL_FILE, lambda t: t[:120], r"lacks \d+ specimens .* add `force`"),
        (SPECIMEN, lambda t: put(t, 2, "subject_id", "99"), "line 4: subject_id '99' is in no"),
        (SPECIMEN, lambda t: put(t, 2, "specimen_id", "1"), "lines 2 and 4: specimen_id '1'"),
        (SPECIMEN, lambda t: put(t, 2, "planned_day_relative_to_boost", "1.5"), "whole days"),
        (SPECIMEN, lambda t: put(t, 2, "subject_id", "2"), "reassigns specimen '3'"),
        (SUBJECT, lambda t: t[1:], "Subject '1' has specimens"),
        (SUBJECT, lambda t: t.assign(date_of_boost="01/02/2020"), "the day or the month first"),
        (
            SUBJECT,
            lambda t: put(t, 1, "date_of_boost", "soon"),
            "line 3: date_of_boost 'soon' is not",
        ),
        (SUBJECT, lambda t: t.assign(dataset="../up"), "needs a cohort whose name"),
    ],
)
def test_a_faulty_file_is_named_and_leaves_the_store_as_it_was(
    one_cohort, small_store, file, change, message
):
    before = files_of(small_store)
    rewrite(one_cohort / file, change)
    with pytest.raises(DataError, match=message):
        load(one_cohort, small_store)
    assert files_of(small_store) == before


@pytest.fixture
def small_store(one_cohort, tmp_path):
    load(one_cohort, tmp_path / "store")
    return tmp_path / "store"


@pytest.mark.parametrize("moment", ["writing", "committing"])
def test_a_killed_load_leaves_the_old_store_and_readers_go_on(one_cohort, small_store, moment):
    before = Store.open(small_store).matrix(CELLS)
    rewrite(one_cohort / CELL_FILE, doubled)
    command = [sys.executable, "-c", STALLING_LOAD, one_cohort, small_store, moment]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "stalled\n"
            assert Store.open(small_store).matrix(CELLS).equals(before)
        finally:
            process.send_signal(signal.SIGKILL)
    assert Store.open(small_store).matrix(CELLS).equals(before)
    left_behind = set((small_store / "parts").iterdir())
    assert loaded(one_cohort, small_store).matrix(CELLS).equals(before * 2)
    assert not all(path.exists() for path in left_behind)
    assert {path.name for path in small_store.iterdir()} <= {"parts", "store.json", LOCK}


def test_an_open_store_outlives_later_loads_until_its_files_expire(one_cohort, small_store):
    reader, before = Store.open(small_store), Store.open(small_store).matrix(CELLS)
    for _ in range(2):
        rewrite(one_cohort / CELL_FILE, doubled)
        load(one_cohort, small_store)
    assert reader.matrix(CELLS).equals(before)
    for marker in small_store.glob("parts/*.replaced"):
        os.utime(marker, (0, 0))
    assert loaded(one_cohort, small_store).matrix(CELLS).equals(before * 4)
    assert not reader.parts(CELLS)[0].path(small_store).exists()


def test_one_load_at_a_time(one_cohort, small_store):
    with FileLock(small_store / LOCK), pytest.raises(DataError, match="Another load"):
        load(one_cohort, small_store)


def test_a_folder_of_other_files_is_not_made_a_store(one_cohort):
    with pytest.raises(DataError, match="is not a store"):
        load(one_cohort, one_cohort)


def test_force_accepts_a_corrected_specimen_table(one_cohort, small_store):
    before = Store.open(small_store).matrix(CELLS)
    rewrite(one_cohort / SPECIMEN, lambda t: t.replace({"subject_id": {"1": "2", "2": "1"}}))
    after = loaded(one_cohort, small_store, force=True).matrix(CELLS)
    assert after.loc["2"].tolist() == before.loc["1"].tolist()


def test_two_files_for_one_table_are_refused(one_cohort, tmp_path):
    shutil.copy(one_cohort / CELL_FILE, one_cohort / "2020BD_cytof.tsv")
    with pytest.raises(DataError, match="both hold pbmc_cell_frequency of cohort 2020"):
        load(one_cohort, tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_ids_are_unique_across_cohorts(one_cohort, tmp_path):
    read_tsv(one_cohort / SUBJECT).assign(dataset="b").to_csv(
        one_cohort / "b_subject.csv", index=False
    )
    with pytest.raises(DataError, match="subject_id '1' is in both"):
        load(one_cohort, tmp_path / "store")


def test_former_names_and_other_forms_give_the_same_store(one_cohort, small_store, tmp_path):
    folder = tmp_path / "typed [1]"
    folder.mkdir()
    subjects = read_tsv(one_cohort / SUBJECT).rename(columns={"dataset": "Study Name"})
    subjects["date_of_boost"] = pd.to_datetime(subjects["date_of_boost"]).dt.strftime("%d.%m.%Y")
    subjects.to_excel(folder / "Subject.xlsx", index=False)
    specimens = read_tsv(one_cohort / SPECIMEN).rename(columns={"specimen_id": "sample_id"})
    specimens = specimens.astype({"sample_id": float})
    specimens.iloc[::-1, ::-1].to_csv(folder / "2020LD_sample.csv.gz", index=False)
    cells = read_tsv(one_cohort / CELL_FILE).iloc[:, ::-1].to_csv(sep=";", decimal=",", index=False)
    (folder / "2020LD_cytof.csv").write_text(f"Exported cells\n\n{cells}", newline="\r\n")
    titres = read_tsv(one_cohort / f"2020LD_{ANTIBODIES}.tsv").rename(columns={"MFI": "ab_titer"})
    titres.to_parquet(folder / "2020LD_ab_titer.parquet")
    ours, clean = loaded(folder, tmp_path / "it's [2]*"), Store.open(small_store)
    assert contents(ours) == contents(clean)
    assert ours.specimens().equals(clean.specimens())


def test_two_versions_of_one_gene_are_refused(one_cohort, tmp_path):
    rows = "specimen_id,versioned_ensembl_gene_id,tpm\n1.0,ENSG1.1,5\n1.0,ENSG1.2,7\n"
    (one_cohort / "2020LD_rnaseq.csv").write_text(rows)
    with pytest.raises(DataError, match="would both be the feature 'ENSG1'"):
        load(one_cohort, tmp_path / "store")


def test_a_retyped_feature_is_refused(one_cohort, tmp_path):
    name = "cell_type_name"
    path = next(one_cohort.glob(f"*{CELLS}*"))
    rewrite(path, lambda table: put(table, 0, name, table[name].iloc[0].swapcase()))
    with pytest.raises(DataError, match="seem to be one feature"):
        load(one_cohort, tmp_path / "store")


def test_titres_without_normalised_values_get_them(one_cohort, small_store, tmp_path):
    rewrite(one_cohort / f"2020LD_{ANTIBODIES}.tsv", lambda t: t.drop(columns="MFI_normalised"))
    ours, given = loaded(one_cohort, tmp_path / "other"), Store.open(small_store)
    np.testing.assert_allclose(ours.matrix(ANTIBODIES, 14), given.matrix(ANTIBODIES, 14), atol=1e-6)


def write_own_assay(folder, rows, declared='[hai]\nfeature = "strain"\nvalue = "titre"\n'):
    (folder / "pilot_subject.csv").write_text("subject_id,age\n007,31\nP2,40\n")
    (folder / "pilot_specimen.csv").write_text(
        "specimen_id,subject_id,planned_day_relative_to_boost\n01,007,0\n02,007,28\n03,P2,0\n04,P2,0\n"
    )
    pd.DataFrame(rows, columns=["specimen_id", "strain", "titre"]).to_csv(
        folder / "pilot_hai.csv", index=False
    )
    (folder / "assays.toml").write_text(declared)


def test_a_lab_declares_its_own_assay_and_ids_stay_text(tmp_path):
    write_own_assay(
        tmp_path, [("01", "NA", 10), ("02", "NA", 80), ("03", "NA", 20), ("04", "NA", 40)]
    )
    store = loaded(tmp_path, tmp_path / "store")
    assert store.matrix("hai", 0).to_dict() == {"NA": {"007": 10, "P2": 30}}
    assert store.matrix("hai", 28).to_dict() == {"NA": {"007": 80}}
    assert store.subjects()["age"].tolist() == [31, 40]
    assert load(tmp_path, tmp_path / "store").notes == ()


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("[hai]\nfeature = 'strain'", "lacks a feature or a value"),
        ("[hai]\nfeature = 'x'\nvalue = 'x'", "different columns"),
        ("[hai]\nfeature = 'x'\nvalue = 'y'\nunit = 1", "no setting 'unit'"),
        ("[cytof]\nfeature = 'x'\nvalue = 'y'", "cannot name an assay"),
        ("[hai", "not valid TOML"),
    ],
)
def test_a_faulty_declaration_is_explained(tmp_path, declared, message):
    write_own_assay(tmp_path, [("01", "H1", 10)], declared)
    with pytest.raises(DataError, match=message):
        load(tmp_path, tmp_path / "store")


def test_an_undeclared_table_is_reported(tmp_path):
    write_own_assay(tmp_path, [("01", "H1", 10)], declared="")
    assert "'pilot_hai.csv'" in load(tmp_path, tmp_path / "store").notes[0]


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(st.sampled_from(["01", "02", "03"]), st.sampled_from("abc")),
        min_size=1,
        max_size=5,
    )
)
def test_a_file_loads_exactly_if_its_keys_are_distinct(tmp_path_factory, keys):
    folder = tmp_path_factory.mktemp("keys")
    write_own_assay(folder, [(*key, 1) for key in keys])
    if len(set(keys)) < len(keys):
        with pytest.raises(DataError, match="more than one row"):
            load(folder, folder / "store")
    else:
        assert sum(part.rows for part in loaded(folder, folder / "store").parts("hai")) == len(keys)


def test_a_large_file_in_specimen_order_is_stored_in_feature_order(
    one_cohort, tmp_path, monkeypatch
):
    monkeypatch.setattr("immucast.store.bulk.LARGE_FILE", 1000)
    monkeypatch.setattr("immucast.store.bulk.BLOCK_BYTES", 1000)
    monkeypatch.setattr(part_file, "SORTED_GROUP_ROWS", 50)
    (_, part) = loaded(one_cohort, tmp_path / "store").parts(CELLS)
    names = pq.read_table(part.path(tmp_path / "store"))["cell_type_name"].to_pylist()
    assert (len(names), names) == (part.rows, sorted(names))


def test_a_truncated_archive_is_refused(one_cohort, tmp_path):
    archive = one_cohort / f"{CELL_FILE}.gz"
    read_tsv(one_cohort / CELL_FILE).to_csv(archive, sep="\t", index=False)
    (one_cohort / CELL_FILE).unlink()
    archive.write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(DataError, match=archive.name):
        load(one_cohort, tmp_path / "store")


def test_the_gene_list_comes_from_the_authors_bed_file(one_cohort, tmp_path):
    (one_cohort / "gene.csv").write_text(
        "versioned_ensembl_gene_id,gene_symbol\nENSG1.4,A\nENSG2.1,B\n"
    )
    (one_cohort / "gencode.v38.bed").write_text("chr7\t1\t9\t+\tENSG1.7_1\tA\n")
    genes = loaded(one_cohort, tmp_path / "store").genes()
    assert genes["in_authors_gene_list"].to_dict() == {"ENSG1": True, "ENSG2": False}
    assert genes.loc["ENSG1", "chromosome"] == "chr7"


@pytest.mark.parametrize("name", ["store-1", "store-2"])
def test_a_store_of_each_format_opens(name):
    store = Store.open(FIXTURES / name)
    assert store.matrix("hai", 28).to_dict() == {"H1N1": {"1": 160, "2": 320}}
    assert store.withhold(["pilot"]).time_course("hai", "H1N1")["value"].tolist() == [20, 10]


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "store.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(DataError, match="Upgrade immucast"):
        Store.open(tmp_path)


def test_titres_that_start_at_zero_keep_their_order(one_cohort, tmp_path):
    specimens = pd.read_csv(one_cohort / "2020LD_specimen.tsv", sep="\t")
    days, subjects = specimens["planned_day_relative_to_boost"], specimens["subject_id"]
    titres = {"spike": (days > 0) * subjects, "N": (days > 0) * subjects + 6 * (subjects == 12)}
    rows = [
        specimens[["specimen_id"]].assign(isotype="IgG", antigen=a, MFI=v)
        for a, v in titres.items()
    ]
    pd.concat(rows).to_csv(one_cohort / "2020LD_plasma_ab_titer.tsv", sep="\t", index=False)
    day_14 = loaded(str(one_cohort), str(tmp_path / "store")).matrix("antibodies", 14, "2020")
    assert day_14.loc["3"].to_dict() == {"IgG_spike": 3, "IgG_N": 6}


def test_age_is_taken_from_its_column_where_dates_are_missing(one_cohort, tmp_path):
    def undated(table):
        table.loc[0, "date_of_boost"] = ""
        return table.assign(age="99")

    rewrite(one_cohort / "2020LD_subject.tsv", undated)
    ages = loaded(one_cohort, tmp_path / "store").subjects()["age"]
    assert ages.iloc[0] == 99
    assert ages.iloc[1:].lt(60).all()


def test_a_store_that_was_copied_in_part_is_refused(one_cohort, tmp_path):
    store = loaded(one_cohort, tmp_path / "store")
    path = store.parts("plasma_ab_titer")[0].path(store.root)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(DataError, match="cut short"):
        Store.open(store.root)


def test_one_subject_file_may_name_its_cohorts_in_a_column_of_that_name(one_cohort, tmp_path):
    path = (one_cohort / "2020LD_subject.tsv").rename(one_cohort / "subject.tsv")
    rewrite(path, lambda table: table.rename(columns={"dataset": "Cohort"}))
    assert loaded(one_cohort, tmp_path / "store").cohorts == ("2020",)


def test_a_header_alone_is_noted_and_a_hard_space_is_a_space(one_cohort, tmp_path):
    (one_cohort / "2020LD_rnaseq.csv").write_text("specimen_id,versioned_ensembl_gene_id,tpm\n")
    rows = "specimen_id,cell_type_name,percent_live_cell\n1,Naïve B,2\n2,Naïve\xa0B,3\n"
    (one_cohort / CELL_FILE).write_text(rows, encoding="cp1252")
    assert load(one_cohort, tmp_path / "store").notes == ("2020LD_rnaseq.csv has no rows.",)
    assert list(Store.open(tmp_path / "store").features(CELLS).index) == ["Naïve B"]
