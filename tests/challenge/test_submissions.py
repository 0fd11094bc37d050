import io
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immucast.challenge.answers import compute_answers, controls, read_answers
from immucast.challenge.definition import Challenge, load_challenge
from immucast.challenge.limits import LARGEST_FILE
from immucast.challenge.submission import Submission, write_submission
from immucast.challenge.validation import validate, validate_bytes
from immucast.errors import DataError
from immucast.store.task import Task
from tests.longitudinal import read_tsv

TASKS = (Task("titre", "a", "f", 14, column="1.1) Titre-Rank"), Task("cells", "a", "g", 1))
SMALL = Challenge("small", TASKS, ("x",), "y")
SUBJECTS = ["07", "8", "9"]
TASK = '[[task]]\nname = "t"\nassay = "rnaseq"\nfeature = "CCL3"\n'


def check(text):
    return validate_bytes(text.encode(), "team.csv", SMALL, SUBJECTS)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_built_in_tasks_are_the_official_ones(cmipb, number):
    ours = [
        [t.name, t.assay, "/".join(filter(None, (t.feature, t.over))), t.day, t.column.strip()]
        for t in load_challenge(f"cmipb-{number}").tasks
    ]
    official = read_tsv(cmipb / f"challenge{number}/tasks.tsv")
    assert (
        ours
        == official[["task", "assay", "feature", "day", "submission_column"]].to_numpy().tolist()
    )


@pytest.mark.parametrize(("number", "files"), [(2, 3), (3, 5)])
def test_contestants_files_are_valid(cmipb, cmipb_store, number, files):
    challenge = load_challenge(f"cmipb-{number}")
    subjects = list(challenge.subjects(cmipb_store).index)
    paths = list((cmipb / f"challenge{number}/submissions").iterdir())
    assert [validate(path, challenge, subjects).problems for path in paths] == [()] * files


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("subject_id,titre\n07,1\n8,high\n9,3", "line 3, column 'titre': 'high' is not a number"),
        ("subject_id,titre\n07,1\n8,0.37\n9,3", "line 3, column 'titre': 0.37 is not a rank"),
        ("subject_id,titre\n07,1.5\n8,2\n9,311.2", "line 4, column 'titre': 311.2 is not a rank"),
        ("subject_id,titre\n07,1.3\n8,2.7\n9,2", "line 2, column 'titre': 1.3 is not a rank"),
        ("subject_id,titre\n07,40\n8,160\n9,20", "line 2, column 'titre': 40 is not a rank"),
        (
            "subject_id,titre\n07,1\n8,2\n8,3",
            "line 4, column 'subject_id': Subject '8' has other ranks on line 3",
        ),
        (
            "subject_id,titre\n7,1\n8,2",
            "line 2, column 'subject_id': '7' is not a subject of the test cohort. Is it '07'?",
        ),
        (
            "subject_id,titre\n07,1\n,2",
            "line 3, column 'subject_id': The row has ranks but no subject",
        ),
        ("subject_id,cells,1.1) Titer-Rank\n8,1,1", "Is it '1.1) Titre-Rank'?"),
        ("subject_id,titre,1.1) Titre-Rank\n8,1,1", "second column"),
        ("subject_id,titre,titre\n8,1,1", "second column"),
        ("subject_id,weight\n8,1", "No column is a task of small"),
        ("who,titre\n8,1", "There is no column 'subject_id'"),
        ("", "The file"),
        pytest.param("x" * (LARGEST_FILE + 1), "over 5 MB", id="too large"),
        pytest.param("subject_id,titre\n" + "8,1\n" * 20_001, "past 20,000 rows", id="too long"),
    ],
)
def test_a_problem_names_its_row_and_cause(text, problem):
    result = check(text)
    assert result.submission is None
    assert [problem in str(found) for found in result.problems] == [True]


def check_ranks(values, header="titre"):
    table = pd.DataFrame({"subject_id": range(len(values)), header: values})
    return validate_bytes(table.to_csv(index=False).encode(), "team.csv", SMALL)


@given(
    st.lists(st.integers(0, 12), min_size=3, max_size=30),
    st.sampled_from(["average", "min", "max", "first"]),
)
def test_every_way_of_ranking_ties_is_valid(values, method):
    assert check_ranks(pd.Series(values).rank(method=method)).problems == ()


def test_ranks_whose_gaps_were_filled_with_the_median_are_valid():
    assert check_ranks([*range(1, 21), *[10.5] * 6]).problems == ()


@pytest.mark.parametrize("centre", [7, 15, 80])
def test_rounded_predictions_are_not_ranks(centre):
    values = np.random.default_rng(0).normal(centre, 2, 30).round()
    assert check_ranks(values).submission is None


@pytest.mark.parametrize("grades", [[1, 2] * 10, [1, 2, 3] * 5, [*range(1, 11)] * 3])
def test_grades_are_refused_until_they_are_ranked(grades):
    assert "ranks or predicted grades" in str(*check_ranks(grades).problems)
    assert check_ranks(pd.Series(grades).rank(ascending=False)).problems == ()


def test_ties_may_be_numbered_without_gaps():
    assert check_ranks([1, 2, 2, 3]).problems == ()
    notes = check_ranks([*range(1, 14)] * 2).notes  # As one of the first challenge's entries has.
    assert [note.kind for note in notes if note.level == "warning"] == ["values-as-ranks"]


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("subject_id,titre,monos\n07,1,2\n8,2,3\n9,3,1", False),
        ("subject_id,titre,cells,monos\n07,1,,1\n8,2,,2\n9,3,,3", False),
        ("subject_id,titre,cells,monos\n07,1,1,2\n8,2,2,3\n9,3,3,1", True),
        ("subject_id,titre,weight\n07,1,61\n8,2,80\n9,3,72", True),
        (",subject_id,titre\n1,07,3\n2,8,2\n3,9,1", True),
    ],
)
def test_ranks_under_an_unknown_header_are_refused_while_a_task_has_none(text, valid):
    assert [fault.column for fault in check(text).problems] == ["monos"] * (not valid)


def test_all_problems_are_reported_at_once():
    found = check("who,titre,Cels\nA,high,1\nB,0.2,2\nC,3,3").problems
    assert [(fault.line, fault.column) for fault in found] == [
        (None, "Cels"),
        (None, None),
        (2, "titre"),
        (3, "titre"),
    ]


@given(st.permutations(range(3)), st.permutations(range(4)), st.sampled_from(",;\t"))
def test_order_and_separator_do_not_matter(rows, columns, separator):
    table = pd.DataFrame(
        {"Subject ID": SUBJECTS, "Age": 30, "1.1) titre-rank ": [2, 1, 3], "cells": [1, None, 2]}
    )
    text = table.iloc[rows, columns].to_csv(sep=separator, index=False)
    np.testing.assert_array_equal(check(text).submission.ranks, [[2, 1], [1, np.nan], [3, 2]])


@given(
    st.binary(max_size=60),
    st.sampled_from([b"", b"PK\x03\x04", b"\x1f\x8b", b"subject_id,titre\n"]),
)
def test_any_bytes_give_a_submission_or_problems_without_a_path(tail, head):
    result = validate_bytes(head + tail, "../team.tsv", SMALL, SUBJECTS)
    assert (result.submission is None) == bool(result.problems)
    assert not any(
        "submission.txt" in p.cause or "submission.xlsx" in p.cause for p in result.problems
    )


def test_float_ids_a_total_row_and_a_retyped_header_change_nothing():
    text = "subject_id,１.１） Titre Rank\n8.0,2\n9.0,1\nTotal,3\n"
    ranks = validate_bytes(text.encode(), "team.csv", SMALL).submission.ranks
    assert ranks.to_dict() == {"titre": {"8": 2, "9": 1}}


def test_a_stray_cell_far_out_in_a_workbook_is_refused_unread():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "subject_id", 1
    book.save(file)
    assert "past 20,000 rows" in validate_bytes(file.getvalue(), "a.xlsx", SMALL).problems[0].cause


def test_an_uploaded_workbook_is_read():
    book = io.BytesIO()
    pd.DataFrame({"subject_id": [8, 9], "titre": [2, 1]}).to_excel(book, index=False)
    entry = validate_bytes(book.getvalue(), "team.xlsx", SMALL).submission
    assert (entry.name, entry.ranks.to_dict()) == ("team", {"titre": {"8": 2, "9": 1}})


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".xlsx"])
def test_a_written_submission_reads_back(booster_challenge, booster_store, tmp_path, suffix):
    subjects = list(booster_challenge.subjects(booster_store).index)
    scores = pd.DataFrame({"CCL3_day3": [9.0, 5, 5, np.nan], "IgG_PT_day14": np.nan}, subjects[:4])
    path = tmp_path / f"entry{suffix}"
    write_submission(Submission.from_scores("", scores), booster_challenge, booster_store, path)
    ranks = validate(path, booster_challenge, subjects).require(path).ranks
    assert list(ranks) == ["CCL3_day3"]
    assert ranks["CCL3_day3"].dropna().tolist() == [1, 2.5, 2.5]


def test_the_day_0_control_is_reversed_for_a_fold_change(booster_challenge, booster_store):
    ranks = controls(booster_challenge, booster_store)[0].ranks
    highest = booster_store.matrix("genes", 0, ["2022"])["ENSG00000277632"].idxmax()
    assert ranks.loc[highest, ["CCL3_day3", "CCL3_day3_fc"]].tolist() == [1, len(ranks)]


def test_an_unmeasured_task_does_not_stop_the_others(booster_store):
    tasks = (
        Task("absent", "pbmc_gene_expression", "TP53", 3),
        Task("nk", "pbmc_cell_frequency", "NK", 1),
    )
    answers = compute_answers(Challenge("c", tasks, ("2020",), "2021"), booster_store)
    assert answers.tasks == ["nk"]
    assert "'absent': not scored" in answers.notes[-1]


def test_answers_may_be_values_alone(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("Task,Subject ID,Value\nt,a,0.1\nt,b,7\nt,c,\n")
    assert read_answers(path).ranks["t"].to_dict() == {"a": 2, "b": 1}
    path.write_text("task,subject_id,value\nt,a,1\nt,a,7\n")
    with pytest.raises(DataError, match="line 3: subject 'a' has a second answer"):
        read_answers(path)


def test_cohorts_can_be_changed_but_never_overlap():
    second = load_challenge("cmipb-2")
    assert second.with_cohorts(test="2021LD").train == ("2020",)
    with pytest.raises(DataError, match="both trained on and tested"):
        second.with_cohorts(["2020", "2022"])


def test_a_challenge_file_takes_years_and_former_names(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(f'train = 2020\ntest = 2021\n{TASK}day = 3\nkind = "Fold change"')
    task = Task("t", "pbmc_gene_expression", "CCL3", 3, "fold_change")
    assert load_challenge(path) == Challenge("mine", (task,), ("2020",), "2021", title="mine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no tasks"),
        (TASK, "task 1 lacks 'day'"),
        (f"{TASK}day = 0", "contestants would be given the answer"),
        (f"{TASK}day = '3'", "must be a whole number"),
        (f"{TASK}day = 3\nknid = 'level'", "no setting 'knid'"),
        (f"rule = 'best'\n{TASK}day = 3", "Choose from 'mean'"),
        (f"{TASK}day = 3\n{TASK}day = 7", "both called 't'"),
    ],
)
def test_a_faulty_challenge_file_is_explained(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(f"train = ['a']\ntest = 'b'\n{text}")
    with pytest.raises(DataError, match=message):
        load_challenge(tmp_path / "c.toml")


def test_a_misspelled_readout_is_named(booster_challenge, booster_store):
    tasks = (*booster_challenge.tasks, Task("typo", "cells", "Monocites", 1))
    answers = compute_answers(replace(booster_challenge, tasks=tasks), booster_store)
    assert "no readout 'pbmc_cell_frequency:Monocites'" in answers.notes[0]
