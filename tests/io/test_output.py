import csv
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immucast.errors import DataError
from immucast.io.atomic import LOCK, MANIFEST, atomic_file, atomic_folder, refuse_overwriting
from immucast.io.output import write_table
from immucast.io.tables import read_table

NAMES = ["=1+1", "+x", "-x", "@SUM(A1)", "'=quoted", "-3", "-1+2", "plain", "#REF!"]


def run(folder, **files):
    with atomic_folder(folder) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    files = (
        file for file in folder.rglob("*") if file.is_file() and file.name not in (LOCK, MANIFEST)
    )
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "xlsx", "parquet"])
def test_names_that_look_like_formulas_read_back_unchanged(tmp_path, suffix):
    write_table(pd.DataFrame({"=name": NAMES, "value": -1.5}), tmp_path / f"t.{suffix}")
    table = read_table(tmp_path / f"t.{suffix}")
    assert table["=name"].tolist() == NAMES
    assert set(table["value"]) == {"-1.5"}


def test_no_cell_of_a_workbook_is_a_formula(tmp_path):
    write_table(pd.DataFrame({"=name": NAMES}), tmp_path / "t.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {
        "s"
    }


@given(st.lists(st.text("=+-@'a\",", min_size=1, max_size=4), min_size=1, max_size=5))
def test_no_text_in_a_csv_starts_a_formula_and_all_of_it_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("formulas") / "t.csv"
    write_table(pd.DataFrame({"name": pd.Categorical(names), "n": 1}), path)
    assert all(row[0][0] not in "=+-@" for row in csv.reader(path.read_text().splitlines()))
    assert read_table(path)["name"].tolist() == names


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "t.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "t.csv") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"t.csv": "earlier"}


def test_a_new_run_removes_stale_results_and_keeps_the_users_files(tmp_path):
    out = tmp_path / "deep" / "out"
    run(out, **{"a": "1", "figures/old": "1", "gone/old": "1"})
    (out / "figures" / "mine").write_text("mine")
    run(out, a="2")
    assert contents(out) == {"a": "2", "figures/mine": "mine"}
    assert not (out / "gone").exists()
    assert list(out.parent.iterdir()) == [out]


def test_another_commands_files_stay_as_when_a_study_is_fitted_into_its_own_folder(tmp_path):
    run(tmp_path, features="1", truth="1")
    run(tmp_path, model="1", report="1")
    run(tmp_path, model="2")
    assert contents(tmp_path) == {"features": "1", "truth": "1", "model": "2"}
    run(tmp_path, features="2")
    assert contents(tmp_path) == {"features": "2", "model": "2"}


def test_an_output_may_not_be_an_input(tmp_path):
    (tmp_path / "book.xlsx").write_text("")
    refuse_overwriting(tmp_path / "book.xlsx", ["suggest", tmp_path / "other.xlsx"])
    with pytest.raises(DataError, match="one of the inputs"):
        refuse_overwriting(tmp_path / "book.xlsx", [f"{tmp_path}/./book.xlsx#Sheet"])


def test_a_result_that_the_user_edited_is_kept(tmp_path):
    run(tmp_path, **{"a.csv": "1"})
    (tmp_path / "a.csv").write_text("annotated")
    run(tmp_path, **{"a.csv": "2"})
    assert contents(tmp_path) == {"a.csv": "2", "a.edited.csv": "annotated"}


def test_a_users_file_of_the_same_name_is_never_overwritten(tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(DataError, match="did not write"):
        run(tmp_path, a="1", b="1")
    with pytest.raises(DataError, match="did not write"), atomic_folder(tmp_path, ["a"]):
        pytest.fail("The work must not start.")
    assert contents(tmp_path) == {"a": "mine"}


def test_a_manifest_cannot_claim_files_outside_its_folder(tmp_path):
    run(tmp_path / "out", a="1")
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "out" / MANIFEST).write_text(
        json.dumps({"format": 1, "runs": [{"../mine": "", "a": ""}]})
    )
    run(tmp_path / "out", a="2")
    assert (tmp_path / "mine").read_text() == "mine"


@pytest.mark.parametrize("moves", range(6))
def test_an_interruption_at_any_move_leaves_the_earlier_folder(tmp_path, monkeypatch, moves):
    run(tmp_path, a="1", b="1")
    manifest, rename, calls = (tmp_path / MANIFEST).read_text(), Path.rename, iter(range(99))

    def interrupted(source, target):
        if next(calls) == moves:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, a="2", c="2")
    assert contents(tmp_path) == {"a": "1", "b": "1"}
    assert (tmp_path / MANIFEST).read_text() == manifest


def race(folder, monkeypatch, marks):
    """End a run for each mark at the same moment, with moves slow enough to overlap."""
    rename, finish = Path.rename, Barrier(len(marks))
    monkeypatch.setattr(Path, "rename", lambda *paths: time.sleep(0.002) or rename(*paths))

    def write(number):
        with atomic_folder(folder, mark=marks[number]) as staging:
            for name in (marks[number], "report", f"only{number}"):
                (staging / name).write_text(str(number))
            finish.wait()

    with ThreadPoolExecutor(len(marks)) as pool:
        runs = [pool.submit(write, number) for number in range(len(marks))]
    return [run.exception() for run in runs]


@pytest.mark.parametrize("earlier", [False, True])
def test_runs_that_end_together_leave_one_whole_result(tmp_path, monkeypatch, earlier):
    if earlier:
        run(tmp_path / "out", model="old", report="old")
    assert race(tmp_path / "out", monkeypatch, ["model"] * 6) == [None] * 6
    left = contents(tmp_path / "out")
    assert left == dict.fromkeys(["model", "report", f"only{left['model']}"], left["model"])


def test_of_two_commands_that_end_together_one_is_refused(tmp_path, monkeypatch):
    errors = race(tmp_path, monkeypatch, ["model", "scores"])
    assert "another command" in str(errors[1 - errors.index(None)])
    assert list(contents(tmp_path).values()) == [str(errors.index(None))] * 3


def test_a_failed_first_run_leaves_nothing(tmp_path):
    with pytest.raises(RuntimeError), atomic_folder(tmp_path / "deep" / "out") as staging:
        (staging / "a").write_text("1")
        raise RuntimeError
    assert not list(tmp_path.iterdir())
