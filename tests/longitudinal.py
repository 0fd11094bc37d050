"""Longitudinal studies for tests: CMI-PB's, and a small simulated one."""

import shutil

import pandas as pd
import pytest

from immucast.challenge.definition import load_challenge
from immucast.simulate.longitudinal import write_longitudinal_study
from immucast.store.load import load
from immucast.store.store import Store


def read_tsv(path):
    return pd.read_csv(path, sep="\t", dtype={"subject_id": str})


def rewrite(path, change):
    """Replace a TSV file by `change(its cells as text)`."""
    table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    change(table).to_csv(path, sep="\t", index=False)


def loaded(folder, root, **options):
    load(folder, root, **options)
    return Store.open(root)


def contents(store):
    """Every table's rows, in an order that does not depend on its files."""
    with store.cursor() as cursor:
        frames = {table: cursor.sql(f'FROM "{table}"').df() for table in store.tables}
    frames = {table: frame.sort_index(axis=1) for table, frame in frames.items()}
    return {t: f.sort_values(list(store.key(t))).to_csv(index=False) for t, f in frames.items()}


@pytest.fixture(scope="session")
def cmipb(data):
    return data / "cmipb"


@pytest.fixture(scope="session")
def cmipb_store(cmipb, tmp_path_factory):
    return loaded(cmipb / "raw", tmp_path_factory.mktemp("cmipb-store"))


@pytest.fixture(scope="session")
def booster_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("booster")
    write_longitudinal_study(folder, seed=1, subjects=12, genes=12)
    return folder


@pytest.fixture(scope="session")
def booster_store(booster_files, tmp_path_factory):
    return loaded(booster_files, tmp_path_factory.mktemp("booster-store"))


@pytest.fixture(scope="session")
def booster_challenge(booster_files):
    return load_challenge(booster_files / "challenge.toml")


@pytest.fixture
def one_cohort(booster_files, tmp_path):
    """A folder to edit, with one cohort's subjects, specimens, antibodies and cells."""
    folder = tmp_path / "files"
    folder.mkdir()
    for table in ("subject", "specimen", "plasma_ab_titer", "pbmc_cell_frequency"):
        shutil.copy(booster_files / f"2020LD_{table}.tsv", folder)
    return folder
