"""Every remedy that a message can name is a control on the page."""

import inspect
import re
from pathlib import Path

import pytest

import immucast
from immucast.app import controls
from immucast.app.messages import LABELS, as_control, with_links
from immucast.cytometry.inputs import FeatureInputs
from immucast.notes import setting, spelling
from immucast.prepare.from_files import StudyInputs
from immucast.workflows.fit import fit
from immucast.workflows.predict import predict

SOURCE = Path(immucast.__file__).parent
# The app names its own output files, reads no store and keeps each model as it was fitted.
NEVER_ASKED = {"out", "explain", "report", "assays", "days", "keep_doubtful", "recalibrate"}
WORKFLOWS = (StudyInputs, FeatureInputs, fit, predict)


def test_every_setting_that_a_message_names_has_a_control():
    keywords = {name for one in WORKFLOWS for name in inspect.signature(one).parameters}
    named = {
        name
        for file in SOURCE.rglob("*.py")
        for name in re.findall(r"""\bsetting\(\s*["'](\w+)""", file.read_text(encoding="utf-8"))
    }
    assert len(named & keywords) > 30
    assert named & keywords <= LABELS.keys() | NEVER_ASKED


def test_every_input_has_a_control():
    """Some messages take the setting's name from a variable, where no search would find it."""
    inputs = {*inspect.signature(StudyInputs).parameters, *FeatureInputs.__annotations__}
    assert inputs <= LABELS.keys() | NEVER_ASKED


def test_every_control_has_a_label_of_its_own_and_a_place():
    assert len(set(LABELS.values())) == len(LABELS)
    placed = [controls.MAIN, controls.PRIORS, *controls.STUDY_GROUPS.values()]
    assert {name for group in placed for name in group} == controls.STUDY_CONTROLS.keys()
    placed = controls.COHORT_GROUPS.values()
    assert {name for group in placed for name in group} == controls.COHORT_CONTROLS.keys()


@pytest.mark.parametrize(
    ("name", "place"), [("missing", "set-missing"), ("blend", "set-blend"), ("id_map", "files")]
)
def test_a_remedy_links_to_its_control_and_all_else_stays_text(name, place):
    with spelling(as_control):
        message = "<b>x</b>: add " + setting(name, '"><i>')
    html = with_links(message, LABELS)
    assert f'href="#{place}"' in html
    assert re.findall(r"<(/?\w+)", html) == ["a", "/a"]
    assert "<" not in with_links(message, ())
