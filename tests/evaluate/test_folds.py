from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immucast.errors import DataError
from immucast.evaluate.folds import count_folds, draw_folds, inner_folds
from immucast.prepare.from_arrays import study_from_arrays


def labelled(cases, controls, visits=1):
    y = np.repeat([1] * cases + [0] * controls, visits)
    groups = np.repeat(np.arange(cases + controls), visits)
    return study_from_arrays(np.arange(len(y))[:, None], y, groups=groups)


@given(
    cases=st.integers(3, 15),
    controls=st.integers(3, 30),
    visits=st.integers(1, 3),
    wanted=st.sampled_from([None, 2, 3]),
    seed=st.integers(0, 99),
)
def test_both_layers_keep_subjects_whole_and_train_on_both_classes(
    cases, controls, visits, wanted, seed
):
    study = labelled(cases, controls, visits)
    subjects, y = study.profiles.subjects, study.outcome.values
    k, _ = count_folds(study, wanted)
    folds = draw_folds(study, k, seed, 0)
    assert np.ptp(np.bincount(folds[y == 1], minlength=k)) <= visits
    for fold in range(k):
        training = np.flatnonzero(folds != fold)
        assert not set(subjects[training]) & set(subjects[folds == fold])
        for held_out in inner_folds(study, training, seed, folds):
            rest = np.setdiff1d(training, held_out)
            assert set(held_out) <= set(training)
            assert not set(subjects[rest]) & set(subjects[held_out])
            assert set(y[rest]) == {0, 1}


def test_repeats_draw_different_folds():
    study = labelled(20, 20)
    assert (draw_folds(study, 10, 0, 0) != draw_folds(study, 10, 0, 1)).any()


def test_one_case_is_refused_with_its_count_and_the_minimum():
    with pytest.raises(DataError, match=r"Class '1' .* only 1 subject; .* at least 3"):
        count_folds(labelled(1, 39), 5)


def test_three_cases_give_three_folds_or_a_refusal_that_names_three():
    k, notes = count_folds(labelled(3, 37), None)
    assert k == 3
    assert "Using 3 folds" in notes[0]
    with pytest.raises(DataError, match="Use `folds=3`"):
        count_folds(labelled(3, 37), 5)


def test_a_fold_column_may_not_divide_a_subject():
    study = replace(labelled(4, 4, visits=2), folds=np.tile(["a", "b"], 8))
    with pytest.raises(DataError, match="subject '0'"):
        draw_folds(study, 2, 0, 0)
