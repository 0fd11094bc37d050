import numpy as np
import pandas as pd
import pytest

from immucast.prepare.assemble.subjects import evident_subject_column, subjects_in_ids

PERSON, VISIT = np.divmod(np.arange(60), 3)
CODES = [f"K{person:02}" for person in PERSON]


def sheet(**columns):
    return pd.DataFrame(columns, index=[f"S{i}" for i in range(60)]).astype(str)


@pytest.mark.parametrize("name", ["subject", "Patient ID", "donor_no", "USUBJID", "PTID", "mouse"])
def test_a_column_is_evident_by_its_name(name):
    assert evident_subject_column(sheet(visit=VISIT, **{name: PERSON}), []) == name


@pytest.mark.parametrize(("name", "cells"), [("who", CODES), ("cmv_id", PERSON), ("ID", PERSON)])
def test_a_column_is_evident_by_its_many_small_groups_of_codes(name, cells):
    assert evident_subject_column(sheet(visit=VISIT, **{name: cells}), []) == name


def test_other_things_that_repeat_are_not_subjects():
    table = sheet(
        sex=PERSON % 2,
        visit=[f"V{i % 10}" for i in range(60)],
        plate_id=CODES,
        age=PERSON + 20,
        bmi=PERSON + 18,
        patient=np.where(PERSON % 2, "yes", "no"),
        ward=[f"W{i % 3}" for i in range(60)],
        response=CODES,
    )
    assert evident_subject_column(table, ["response"]) is None


@pytest.mark.parametrize("form", ["{0}_{1}", "{0}-day{1}", "{0}V{1}", "V{1}_{0}", "{0}_{1}.fcs"])
def test_ids_that_spell_out_the_subject_give_it(form):
    assert (
        subjects_in_ids([form.format(*pair) for pair in zip(CODES, VISIT, strict=True)]).tolist()
        == CODES
    )


@pytest.mark.parametrize(
    "ids",
    [
        [f"S{i:02}" for i in range(60)],
        [f"sample_{i}" for i in range(60)],
        [f"{group}_{i}" for group in ("case", "control") for i in range(30)],
        [f"site{site}-{i}" for site in range(5) for i in range(12)],
    ],
)
def test_serial_numbers_are_not_visits(ids):
    assert subjects_in_ids(ids) is None
