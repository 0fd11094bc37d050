import shutil

import pandas as pd
import pytest

from immucast.errors import DataError
from immucast.simulate.longitudinal import write_longitudinal_study
from immucast.store.harmonise import harmonise
from immucast.store.layout import ANTIBODIES, CELLS
from immucast.store.load import load
from immucast.workflows.data import export_database, export_matrices, export_raw
from tests.longitudinal import contents, loaded, read_tsv, rewrite

ODD_NAMES = {"NK": "=1+1", "Bcells": 'B "naive", CD27-', "pDC": "-ve\tgate", "mDC": "mDC β"}


@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_raw_tables_load_into_the_same_store(booster_store, tmp_path, format):
    export_raw(booster_store.root, tmp_path / "raw", format)
    assert contents(loaded(tmp_path / "raw", tmp_path / "store")) == contents(booster_store)


def test_odd_names_are_guarded_in_a_file_and_come_back_unchanged(one_cohort, tmp_path):
    rewrite(one_cohort / f"2020LD_{CELLS}.tsv", lambda table: table.replace(ODD_NAMES))
    store = loaded(one_cohort, tmp_path / "store")
    export_raw(store.root, tmp_path / "raw")
    assert "'=1+1" in set(read_tsv(tmp_path / f"raw/2020_{CELLS}.tsv")["cell_type_name"])
    again = loaded(tmp_path / "raw", tmp_path / "again")
    assert {*ODD_NAMES.values()} <= {*again.features(CELLS).index}


def test_a_challenge_exports_no_outcome_of_its_test_cohort(booster_files, booster_store, tmp_path):
    challenge = str(booster_files / "challenge.toml")
    export_matrices(booster_store.root, tmp_path, challenge=challenge, outcomes=["genes:IL6:3:fc"])
    outcomes = read_tsv(tmp_path / "outcomes.tsv").groupby("cohort")
    for name in ("IgG_PT_day14", "IL6_day3_fc"):
        assert (outcomes[name].count() > 0).tolist() == [True, True, False]
    written = read_tsv(tmp_path / f"{ANTIBODIES}.tsv").set_index("subject_id")
    expected = harmonise(booster_store).matrices[ANTIBODIES]
    pd.testing.assert_frame_equal(written, expected, check_names=False)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mudata_holds_a_modality_per_assay(booster_store, tmp_path):
    mudata = pytest.importorskip("mudata")
    export_matrices(booster_store.root, tmp_path, "mudata", outcomes=["antibodies:IgG-PT:14"])
    study = mudata.read_h5mu(tmp_path / "study.h5mu")
    assert set(study.mod) == set(booster_store.assays)
    cells = harmonise(booster_store, assays=[CELLS]).matrices[CELLS]
    assert study[CELLS].to_df().to_dict() == cells.to_dict()
    titres = booster_store.matrix(ANTIBODIES, 14)["IgG_PT"]
    assert study.obs["IgG-PT_day14"].dropna().to_dict() == titres.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"day": 99}, "No values on day 99"),
        ({"outcomes": ["IgG_PT"]}, "is not assay:feature:day"),
        ({"outcomes": ["antibodies:IgM_PT:14"]}, "no feature 'IgM_PT'"),
    ],
)
def test_an_export_that_cannot_be_made_writes_nothing(booster_store, tmp_path, options, message):
    with pytest.raises(DataError, match=message):
        export_matrices(booster_store.root, tmp_path / "out", assays=[CELLS], **options)
    assert not (tmp_path / "out").exists()


def test_postgresql_gets_every_row_with_keys_and_references(booster_store, postgres_database):
    import psycopg

    for _ in range(2):  # The second export replaces the first.
        export_database(booster_store.root, postgres_database)
    with (
        psycopg.connect(postgres_database, autocommit=True) as database,
        booster_store.cursor() as ours,
    ):
        for table in booster_store.tables:
            query = f"SELECT * FROM {table}"
            assert set(database.execute(query)) == set(ours.sql(query).fetchall())
        for statement, error in {
            f"INSERT INTO {CELLS} VALUES (99999, 'NK', 1)": psycopg.errors.ForeignKeyViolation,
            f"INSERT INTO {CELLS} VALUES (1, 'unknown', 1)": psycopg.errors.ForeignKeyViolation,
            f"INSERT INTO {ANTIBODIES} TABLE {ANTIBODIES}": psycopg.errors.UniqueViolation,
            "DELETE FROM subject": psycopg.errors.ForeignKeyViolation,
        }.items():
            with pytest.raises(error):
                database.execute(statement)


def test_postgresql_tables_of_others_are_left_alone(booster_store, postgres_database):
    import psycopg

    with psycopg.connect(postgres_database, autocommit=True) as database:
        database.execute("CREATE TABLE gene AS SELECT 7")
        with pytest.raises(DataError, match="'gene', which immucast did not write"):
            export_database(booster_store.root, postgres_database)
        tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert tables.fetchall() == [("gene",)]


def test_a_database_error_does_not_show_the_password(booster_store, postgres_url):
    for ending in ("_absent", "?nonsense"):
        with pytest.raises(DataError) as refusal:
            export_database(booster_store.root, postgres_url.replace("@", ":hunter2@") + ending)
        assert "hunter2" not in str(refusal.value)


def test_a_handout_leaves_nothing_of_an_earlier_full_export(booster_files, booster_store, tmp_path):
    export_raw(booster_store.root, tmp_path, assays=[CELLS])
    challenge = booster_files / "challenge.toml"
    written = export_matrices(
        str(booster_store.root), str(tmp_path), assays=[CELLS], challenge=challenge, test="2021"
    )
    assert {path.name for path in tmp_path.glob("[!.]*")} == {*written.names, "export.md"}
    assert "2021's post-vaccination rows are withheld" in (tmp_path / "export.md").read_text()


def test_an_export_and_a_simulation_do_not_replace_each_other(
    booster_files, booster_store, tmp_path
):
    source = shutil.copytree(booster_files, tmp_path / "source")
    with pytest.raises(DataError, match="another command"):
        export_raw(booster_store.root, source, assays=[CELLS, "genes"])
    assert all((source / path.name).exists() for path in booster_files.iterdir())
    export_raw(booster_store.root, tmp_path / "raw", assays=["genes"])
    with pytest.raises(DataError, match="another command"):
        write_longitudinal_study(tmp_path / "raw", subjects=8, genes=4)


def test_an_export_inside_the_loaded_folder_is_not_loaded(one_cohort):
    export_matrices(loaded(one_cohort, one_cohort / "store").root, one_cohort / "matrices")
    assert not load(one_cohort, one_cohort / "store").parts
