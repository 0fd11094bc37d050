import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from immucast.audit.leaks import without_outcome_copies
from immucast.errors import DataError
from immucast.prepare.from_arrays import study_from_arrays
from immucast.prepare.from_files import StudyInputs, read_study
from immucast.prepare.new_cohort import load_cohort

RNG = np.random.default_rng(0)
TITRE = np.exp(RNG.normal(3, 1, 40))
NOISE = pd.DataFrame(RNG.normal(size=(40, 3)), columns=list("abc"))
HIGH = np.median(TITRE) < TITRE


def audited(X, y, **options):
    study = without_outcome_copies(study_from_arrays(X, y, **options))
    return study.profiles.features.tolist(), [n for n in study.notes if n.level == "warning"]


def test_every_form_of_a_measured_outcome_goes_and_a_strong_marker_stays():
    forms = {f"times{n}": n * TITRE for n in range(1, 9)}
    forms |= {"log": -np.log(TITRE).round(1), "high": HIGH, "gaps": np.where(HIGH, TITRE, np.nan)}
    marker = np.log(TITRE) + RNG.normal(0, 0.1, 40)
    features, (warning,) = audited(NOISE.assign(marker=marker, **forms), TITRE)
    assert features == ["a", "b", "c", "marker"]
    assert "11 columns" in warning


def test_codes_of_classes_go_and_a_separating_marker_needs_an_answer():
    X = NOISE.assign(code=2 - HIGH, titre=TITRE)
    with pytest.raises(DataError, match=r"'titre' separates.*real='titre'"):
        audited(X, HIGH)
    features, (copies,) = audited(X, np.where(HIGH, "R", "NR"), real="titre")
    assert features == ["a", "b", "c", "titre"] and "'code'" in copies


def test_many_separating_markers_are_biology():
    X = pd.DataFrame(RNG.normal(size=(40, 8)) + 9 * HIGH[:, None]).add_prefix("g")
    assert audited(X, HIGH) == (list(X), [])


def test_the_best_of_many_strong_markers_only_gets_a_warning():
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 12)) + 2.8 * HIGH[:, None])
    features, (warning,) = audited(X.add_prefix("g").assign(best=TITRE), HIGH)
    assert len(features) == 13 and "'best'" in warning


def test_a_marker_that_only_some_cases_have_is_biology():
    marker = np.where(HIGH & (NOISE["a"] > -0.5), TITRE, 0)
    assert audited(NOISE.assign(marker=marker), HIGH) == ([*"abc", "marker"], [])


def test_both_time_and_event_have_copies():
    died = np.arange(40) % 2
    assert audited(NOISE.assign(months=TITRE / 30, alive=1 - died), TITRE, event=died)[0] == list(
        "abc"
    )


def test_a_block_of_nothing_else_is_refused():
    with pytest.raises(DataError, match="All of block"):
        audited(TITRE[:, None], TITRE)


def test_a_model_does_without_the_copy_in_a_new_cohort(tmp_path):
    tables = {"x": NOISE.assign(copy=np.log(TITRE)), "y": pd.DataFrame({"y": TITRE}), "new": NOISE}
    for name, table in tables.items():
        table.to_csv(tmp_path / name, index_label="sample")
    loaded = read_study(StudyInputs(tmp_path / "x", tmp_path / "y", "y", exclude="sample=3"))
    loaded = loaded.keeping(without_outcome_copies(loaded.study))
    cohort = load_cohort(loaded.schema, tmp_path / "new")
    for profiles in (loaded.study.profiles, loaded.left_out, cohort.profiles):
        assert_array_equal(profiles.features, list("abc"))
