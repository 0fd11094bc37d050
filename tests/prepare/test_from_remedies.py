"""Each refusal's remedy, applied as the message gives it, gets past the refusal."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from immucast.cli.spelling import as_option
from immucast.cli.study_options import with_study_inputs
from immucast.cli.terminal import new_app
from immucast.errors import DataError
from immucast.notes import spelling
from immucast.workflows.inputs import load_study
from tests.lab_tables import ANALYTES, BY_DAY, CLINIC, DAY_0, ONE_SHEET, save

pytestmark = pytest.mark.usefixtures("in_own_folder")

ROW = np.arange(20)
SHEET = DAY_0.merge(CLINIC)
TWICE = ONE_SHEET[ONE_SHEET["day"] < 28].drop(columns="day")
UNEQUAL = TWICE.assign(y=np.arange(40) ** 2 % 41)
TUBES = ONE_SHEET.assign(sample=np.random.default_rng(0).permutation(60) + 1000)
FIRST_ROWS = TUBES.assign(patient=TUBES["patient"].where(TUBES["day"] == 0))
NAMELESS = TUBES.assign(patient=TUBES["patient"].map(lambda p: chr(65 + int(p[1:])))).rename(
    columns={"patient": "group"}
)
CODED = SHEET.assign(IL6=SHEET["IL6"].mask(ROW < 2, -999), TNF=SHEET["TNF"].mask(ROW == 5, 9999))
GAP = SHEET.assign(plate=np.where(ROW == 0, "", ROW % 2))

# A table, the refused options, and the options after each remedy. The message must give what is
# in brackets.
CASES = {
    "repeats": (TWICE, "", ["[--average-repeats]", "[--subject patient]"]),
    "repeats of a named subject's visit": (
        pd.concat([ONE_SHEET, ONE_SHEET[:1]]),
        "--subject patient",
        ["--subject patient [--average-repeats]"],
    ),
    "repeats with two outcomes": (UNEQUAL, "", ["[--subject patient]"]),
    "averaging two outcomes": (UNEQUAL, "--average-repeats", ["[--subject patient]"]),
    "codes": (CODED, "", ["[--missing -999 --missing 9999]", "[--real -999 --real 9999]"]),
    "a coded target": (
        SHEET.assign(y=np.where(ROW < 2, 99, ROW % 2)),
        "",
        ["[--missing 99]", "[--real 99]"],
    ),
    "status 0, 1, 2": (SHEET.assign(s=ROW % 3), "--event s", ["--event s [--positive] 1"]),
    "status 1, 2": (SHEET.assign(s=ROW % 2 + 1), "--event s", ["--event s [--positive] 2"]),
    "cens": (SHEET.assign(cens=ROW % 2), "--event cens", ["--event cens [--positive] 0"]),
    "no event": (SHEET.assign(s=ROW % 2), "--family cox", ["--family cox [--event] s"]),
    "an empty batch": (GAP, "--batch plate", ["--batch plate [--exclude plate=]"]),
    "an empty fold": (GAP, "--fold-column plate", ["--fold-column plate [--exclude plate=]"]),
    "subjects on first rows": (FIRST_ROWS, "", ["[--independent-samples]"]),
    "named subjects on first rows": (FIRST_ROWS, "--subject patient", ["[--independent-samples]"]),
    "a baseline without subjects": (
        NAMELESS,
        "--baseline day=0",
        ["--baseline day=0 [--subject] group"],
    ),
    "blocks without subjects": (
        NAMELESS,
        "--visits-as-blocks day",
        ["--visits-as-blocks day [--subject] group"],
    ),
    "two samples in a block": (
        pd.concat([ONE_SHEET.assign(tissue=t) for t in "ab"]),
        "--visits-as-blocks day",
        ["--visits-as-blocks day [--only] tissue=a"],
    ),
    "many classes": (
        ONE_SHEET.assign(
            y=np.where(BY_DAY["day"] == 0, BY_DAY["patient"] + "x", ["b", "a", "b"] * 20)
        ),
        "",
        ["[--exclude] day=0"],
    ),
    "a reference without batches": (
        SHEET.assign(b=ROW % 2),
        "--reference-batch 1",
        ["--reference-batch 1 [--batch] b"],
    ),
}


def read(words):
    """Read a study as the commands do, without fitting it."""
    app, studies = new_app(), []

    @app.command()
    @with_study_inputs
    def command(inputs):
        studies.append(load_study(inputs))

    with spelling(as_option):
        app(shlex.split(f"{words} --target y"), standalone_mode=False)
    return studies[0]


def refusal(words):
    with pytest.raises(DataError) as error:
        read(words)
    return str(error.value)


@pytest.mark.parametrize("case", CASES)
def test_the_advised_options_work(case):
    table, refused, remedies = CASES[case]
    (file,) = save(study=table)
    message = refusal(f"{file} {refused}")
    for remedy in remedies:
        assert re.search(r"\[(.*)\]", remedy)[1] in message
        assert read(f"{file} {re.sub(r'[][]', '', remedy)}").n_subjects >= 18


@pytest.mark.parametrize(
    ("table", "options", "advice", "repair"),
    [
        (TWICE, "", "add a column 'visit'", lambda t: t.assign(visit=[1, 2] * 20)),
        (TWICE, "", "Keep one", lambda t: t[::2]),
        (FIRST_ROWS, "", "Fill it in on every row", pd.DataFrame.ffill),
        (FIRST_ROWS.drop(columns="sample"), "", "Fill it in on every row", pd.DataFrame.ffill),
        (
            ONE_SHEET.assign(y=np.arange(60) ** 2 % 61),
            "--visits-as-blocks day",
            "on one of each subject's rows",
            lambda t: t.assign(y=t["y"].where(t["day"] == 28)),
        ),
        (
            SHEET.assign(y=SHEET["y"].where(ROW > 5), dead=ROW > 5, last_seen=ROW % 7),
            "--event dead",
            "Fill the empty cells from 'last_seen'",
            lambda t: t.fillna({"y": t["last_seen"]}),
        ),
        (
            SHEET.assign(y=20200101 + ROW * 7 % 20),
            "",
            "number of days",
            lambda t: t.assign(y=t["y"] - 20200101),
        ),
    ],
)
def test_the_advised_edits_work(table, options, advice, repair):
    assert advice in refusal(f"{save(study=table)[0]} {options}")
    assert read(f"{save(study=repair(table))[0]} {options}").n_subjects == 20


def test_advice_on_joining_files_works():
    save(a=DAY_0.iloc[:, :2], b=SHEET.drop(columns="CRP"))
    assert "--outcome" in refusal("a.csv b.csv")
    assert read("a.csv b.csv --outcome b.csv").profiles.features.tolist() == ANALYTES


def test_the_proposed_id_map_pairs_shifted_visits():
    ours, theirs = (
        BY_DAY["patient"] + visits * 20 for visits in (["_1", "_2", "_3"], ["_BL", "_1", "_2"])
    )
    save(
        assay=BY_DAY[ANALYTES].assign(sample=theirs)[::-1],
        clinic=pd.DataFrame({"sample": ours, "y": ONE_SHEET["y"]}),
    )
    words = "assay.csv --outcome clinic.csv"
    advice = [re.search(r"add (--id-map \S+)\.$", refusal(words))[1] for _ in range(2)]
    assert advice == ["--id-map proposed_id_map.csv", "--id-map proposed_id_map_2.csv"]
    assert_array_equal(read(f"{words} {advice[0]}").profiles.values, BY_DAY[ANALYTES])
