from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import immucast
from immucast import DataError, StudyInputs
from immucast.prepare.pipeline import Recipe


def tables(n=80, p=150, nulls=8):
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{at}" for at in range(n)], name="sample")
    X = pd.DataFrame(rng.normal(size=(n, p)), ids).add_prefix("f")
    signal = X["f0"] + X["f1"] + 0.5 * rng.normal(size=n)
    high = X["f2"] + 0.3 * np.cos(np.arange(n)) > 0
    sheet = pd.DataFrame({"y_number": signal, "y_class": np.where(high, "high", "low")})
    sheet["y_gappy"] = (X["f3"] + 0.3 * rng.normal(size=n)).mask(np.arange(n) % 4 == 0)
    for at in range(nulls):
        sheet[f"y_null{at}"] = rng.permutation(signal)
    return X, sheet


def save(folder, X, sheet, target="y_*", **options):
    X.to_csv(folder / "features.csv")
    sheet.to_csv(folder / "outcome.csv")
    return StudyInputs(folder / "features.csv", folder / "outcome.csv", target, **options)


def findings(result):
    return set(result.table["target"][result.table["verdict"] == "better"])


def test_a_screen_finds_the_true_targets_and_prepares_each_training_set_once(tmp_path, monkeypatch):
    X, sheet = tables()
    sheet["y_constant"], sheet["y_scarce"] = 1.0, sheet["y_number"][:5]
    learn, calls = Recipe.learn_adjusting, []
    monkeypatch.setattr(Recipe, "learn_adjusting", lambda *given: calls.append(1) or learn(*given))
    result = immucast.screen(save(tmp_path, X, sheet), tmp_path / "out", jobs=1)
    assert findings(result) == {"y_number", "y_class", "y_gappy"}
    assert len(calls) == 5 + 10
    table = pd.read_csv(tmp_path / "out" / "screen.csv", index_col="target")
    assert table["n"]["y_gappy"] == 60
    assert set(table.index[table["verdict"] == "not fitted"]) == {"y_constant", "y_scarce"}
    assert (tmp_path / "out" / "figures" / "screen.svg").exists()


def test_threads_give_the_same_table(tmp_path):
    inputs = save(tmp_path, *tables(p=20, nulls=1))
    one, two = (immucast.screen(inputs, jobs=jobs).table for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_in_one_file_no_target_or_copy_of_one_is_a_feature(tmp_path, cli):
    X, sheet = tables(p=20, nulls=1)
    sheet["y_twin"] = sheet["y_null0"] + 0.1 * np.random.default_rng(1).normal(size=len(X))
    X["doubled"] = 2 * sheet["y_number"].sample(frac=1, random_state=0).to_numpy()
    sheet["other"] = X["doubled"] / 2
    sheet[["y_null0", "y_twin", "other"]].join(X).to_csv(tmp_path / "all.csv")
    words = ["screen", str(tmp_path / "all.csv"), "--target", "y_*", "--target", "other"]
    assert "None of 3 targets" in cli(*words, "--out", tmp_path / "out", "--no-report").out


def test_a_plate_or_a_cohorts_level_is_no_finding(tmp_path):
    X, sheet = tables(p=20, nulls=0)
    group = np.arange(len(X)) % 4
    X["f9"] += 3 * group
    sheet["y_level"] = group + np.random.default_rng(2).normal(scale=0.5, size=len(X))
    table = immucast.screen(save(tmp_path, X, sheet.assign(plate=group)), jobs=1).table
    assert table.set_index("target")["verdict"]["y_level"] == "confounded"
    sheet["y_local"] = sheet["y_number"].where(group == 0)
    result = immucast.screen(save(tmp_path, X, sheet.assign(site=group), cohort="site"), jobs=1)
    assert findings(result) - {"y_local"} == {"y_number", "y_class", "y_gappy"}
    folds = result.table.set_index("target")["folds"]
    assert (folds["y_number"], folds["y_local"]) == ("cohorts", "random")


def test_what_a_covariate_explains_is_no_finding(tmp_path):
    X, sheet = tables(p=20, nulls=0)
    inputs = save(tmp_path, X, sheet.assign(age=X["f0"] + X["f1"]), covariates="age")
    assert findings(immucast.screen(inputs, jobs=1)) == {"y_class", "y_gappy"}
    with pytest.raises(DataError, match="matches 'z\\*'"):
        immucast.screen(replace(inputs, target="z*"))


def test_a_stores_readouts_are_screened_against_their_own_day_0(booster_store):
    inputs = StudyInputs(booster_store.root, target="antibodies:IgG_*@14", assays="cells")
    table = immucast.screen(inputs, targets="Monocytes@1", jobs=1).table.set_index("target")
    assert len(table) > 2
    assert table["folds"]["Monocytes@1"] == "cohorts"
    assert table["baseline"]["Monocytes@1"] > 0.3


def test_a_screen_can_use_module_scores(tmp_path):
    X, _ = tables(n=60, p=300)
    genes = X.columns[:150]
    (tmp_path / "sets.gmt").write_text("\t".join(["wide", "", *genes]) + "\n")
    inputs = save(tmp_path, X, X[genes].mean(axis=1).to_frame("y_mean"))
    scored = replace(inputs, gene_sets=tmp_path / "sets.gmt", module_scores="features")
    plain, modular = (immucast.screen(one, jobs=1).table["score"][0] for one in (inputs, scored))
    assert plain < 0.6 < 0.9 < modular
