import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import immucast
from immucast.errors import DataError

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "model-1"
FILES = [FORMAT_1 / "cells.csv", FORMAT_1 / "serum.csv"]
REMOVE = object()
EDITS = (REMOVE, None, "text", [], -1, {})


def places(value, path=()):
    """Yield the path of every member, and of the first item of every list."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def edited(saved, path, new):
    saved = member = copy.deepcopy(saved)
    for key in path[:-1]:
        member = member[key]
    if new is REMOVE:
        del member[path[-1]]
    else:
        member[path[-1]] = new
    return saved


def predict(saved, folder):
    (folder / "model.json").write_text(json.dumps(saved))
    return immucast.predict(folder, FILES, outcome=FORMAT_1 / "outcome.csv").table


@pytest.mark.parametrize("new", EDITS, ids=["removed", *map(repr, EDITS[1:])])
def test_an_edit_of_format_1_gives_one_error_or_real_predictions(new, tmp_path):
    saved = json.loads((FORMAT_1 / "model.json").read_text())
    refused = 0
    for path in places(saved):
        if path[0] == "predictors" and path[1:2] not in (("ien",), ()):
            continue
        try:
            table = predict(edited(saved, path, new), tmp_path)
        except DataError:
            refused += 1
        else:
            assert (np.isfinite(table["predicted"]) | (table["flag"] != "")).all(), path
    assert refused > 50


def test_any_edit_of_a_new_model_is_noticed_but_its_layout_is_free(tmp_path):
    saved = json.loads((FORMAT_1 / "model.json").read_text())
    target = saved["schema"]["target"]["column"]
    inputs = immucast.StudyInputs(FILES, FORMAT_1 / "outcome.csv", target)
    quick = immucast.Settings(repeats=1, folds=3, n_lambdas=3)
    immucast.fit(inputs, tmp_path, quick, report=False, jobs=1)
    saved = json.loads((tmp_path / "model.json").read_text())
    assert len(predict(dict(reversed(saved.items())), tmp_path))
    with pytest.raises(DataError, match="damaged, or was edited"):
        predict(edited(saved, ("predictors", "ien", "intercept", 0), 0.123), tmp_path)


@pytest.mark.parametrize("model", ["ien", "blend"])
def test_a_model_of_format_2_predicts_as_it_did(model):
    folder = FORMAT_1.with_name("model-2")
    expected = pd.read_csv(folder / f"{model}.csv")
    table = immucast.predict(folder / f"{model}.json", folder / "new.csv").table
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=1e-5)
