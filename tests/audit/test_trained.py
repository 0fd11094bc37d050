import numpy as np
import pytest

from immucast.audit.trained import Trained
from immucast.prepare.from_arrays import study_from_arrays
from tests.audit.flaws import frame


def profiles(values, prefix):
    ids = [f"{prefix}{at:03}" for at in range(len(values))]
    return study_from_arrays(frame(values, ids), np.arange(len(values))).profiles


@pytest.mark.parametrize(("reused", "new"), [(60, 0), (20, 40), (0, 60)])
def test_renamed_and_reprocessed_samples_are_told_from_new_ones(reused, new):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(120, 5)) @ rng.normal(size=(5, 300)) / 3 + rng.normal(size=(120, 300))
    trained = Trained.of(profiles(values[:60], "a"), named_subjects=False)
    again = np.exp(values + rng.normal(0, 0.15, values.shape))[np.r_[:reused, 60 : 60 + new]]
    seen = trained(profiles(again, "b"))
    assert seen[:reused].all() and seen[reused:].sum() <= new / 10
