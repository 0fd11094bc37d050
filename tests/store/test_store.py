import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from immucast.errors import DataError
from immucast.store.harmonise import harmonise, harmonised_outcome
from immucast.store.layout import ACTUAL_DAY, ANTIBODIES, CELLS, GENES, OLINK, PLANNED_DAY
from immucast.store.store import Store
from immucast.store.task import Task
from tests.longitudinal import contents, loaded, read_tsv, rewrite


def test_a_matrix_is_the_pivot_of_its_file(booster_files, booster_store):
    rows = read_tsv(booster_files / f"2021LD_{CELLS}.tsv")
    rows = rows.merge(read_tsv(booster_files / "2021LD_specimen.tsv")).query(f"{PLANNED_DAY} == 7")
    expected = rows.pivot(index="subject_id", columns="cell_type_name", values="percent_live_cell")
    pd.testing.assert_frame_equal(
        booster_store.matrix("cells", 7, ["2021LD"]), expected, check_names=False
    )


def test_chosen_features_keep_their_order_and_an_unmeasured_one_is_empty(booster_store):
    table = booster_store.matrix(CELLS, features=["NK", "O'Hara cells", "Bcells"])
    assert list(table) == ["NK", "O'Hara cells", "Bcells"]
    assert table.notna().all().tolist() == [True, False, True]


def test_threads_share_a_store(booster_store):
    fresh, genes = Store.open(booster_store.root), ["CCL3", "IL6", "XIST", "SIM1"] * 3
    with ThreadPoolExecutor(6) as pool:
        courses = list(pool.map(lambda gene: fresh.time_course(GENES, gene), genes))
    for gene, course in zip(genes, courses, strict=True):
        expected = booster_store.matrix(GENES, 3)[booster_store.find(GENES, gene)]
        assert course.query("planned_day == 3")["value"].tolist() == expected.tolist()


def test_a_caller_cannot_change_what_the_store_remembers(booster_store):
    subjects = booster_store.subjects()
    subjects.loc["1", "age"] = -1
    assert booster_store.subjects().loc["1", "age"] > 0


def test_unknown_names_are_answered_with_the_known_ones(booster_store):
    with pytest.raises(DataError, match=r"no cohort '1999'\. It has '2020', '2021', '2022'"):
        booster_store.withhold(["1999"])
    with pytest.raises(DataError, match=r"no assay 'elispot'\. It has 'plasma_ab_titer'"):
        booster_store.matrix("elispot")


def everything(store):
    return (
        contents(store),
        store.coverage().to_csv(),
        store.sources().drop(columns="loaded").to_csv(),
        [store.features(assay).to_csv() for assay in store.assays],
        [matrix.to_csv() for matrix in harmonise(store).matrices.values()],
    )


def test_a_withheld_view_is_that_of_a_study_that_never_had_those_rows(booster_files, tmp_path):
    marked, cut = (shutil.copytree(booster_files, tmp_path / name) for name in ("marked", "cut"))
    specimens = read_tsv(booster_files / "2022LD_specimen.tsv")
    later = specimens[specimens[PLANNED_DAY] > 0]["specimen_id"].astype(str)
    for path in cut.glob("2022LD_*"):
        if "subject" not in path.name:
            rewrite(path, lambda table: table[~table["specimen_id"].isin(later)])
    with (marked / f"2022LD_{CELLS}.tsv").open("a") as file:
        file.write(f"{later.iloc[0]}\tSecret cells\t1\n")
    (marked / "2022LD_secret.csv").write_text(f"specimen_id,protein_id,v\n{later.iloc[0]},Q1,1\n")
    (marked / "assays.toml").write_text("[secret]\nfeature = 'protein_id'\nvalue = 'v'")
    full = loaded(marked, tmp_path / "a")
    assert "Secret cells" in full.features(CELLS).index
    view = full.withhold(["2022"])
    for part in full.manifest.parts:  # The view cannot need the files, which are now gone.
        if part.cohort == "2022" and part.post_vaccination:
            part.path(full.root).unlink()
            part.features_path(full.root).unlink(missing_ok=True)
    assert everything(view) == everything(loaded(cut, tmp_path / "b").withhold(["2022"]))
    assert view.matrix(ANTIBODIES, 14, ["2022"]).empty
    assert len(view.matrix(ANTIBODIES, 14, ["2021"])) > 8


def test_a_baseline_drawn_after_the_boost_is_withheld_too(one_cohort, tmp_path):
    late = lambda t: t.assign(**{ACTUAL_DAY: t[ACTUAL_DAY].mask(t["specimen_id"] == "1", "2")})  # noqa: E731
    rewrite(one_cohort / "2020LD_specimen.tsv", late)
    store = loaded(one_cohort, tmp_path / "store")
    hidden = store.matrix(CELLS).index.difference(store.withhold(["2020"]).matrix(CELLS).index)
    assert list(hidden) == ["1"]


def test_fold_changes_ratios_and_unmeasured_tasks(booster_store):
    day_0, day_1 = (booster_store.matrix(OLINK, day, ["2020", "2021"]) for day in (0, 1))
    logged = booster_store.subjects()["cohort"][day_1.index] == "2020"
    changes = Task("", OLINK, "IL6", 1, "fold_change").outcome(booster_store, ["2020", "2021"])
    assert_allclose(changes[logged], 2 ** (day_1 - day_0)["P05231"][logged])
    assert_allclose(changes[~logged], (day_1 / day_0)["P05231"][~logged])
    ratios = Task("", OLINK, "IL6", 1, over="CCL3").outcome(booster_store, ["2020", "2021"])
    assert_allclose(ratios[logged], 2 ** (day_1["P05231"] - day_1["P10147"])[logged])
    assert_allclose(ratios[~logged], (day_1["P05231"] / day_1["P10147"])[~logged])
    for assay, feature in ((GENES, "TP53"), ("elispot", "IFNG")):
        assert Task("", assay, feature, 3, "fold_change").outcome(booster_store, ["2021"]).empty


def test_a_change_of_scale_that_no_unit_announces_is_undone(booster_files, booster_store, tmp_path):
    assert not harmonise(booster_store, assays=[CELLS]).notes
    for pattern in ("*_subject.tsv", "*_specimen.tsv", f"*{CELLS}.tsv"):
        for path in booster_files.glob(pattern):
            shutil.copy(path, tmp_path)
    rewrite(
        tmp_path / f"2021LD_{CELLS}.tsv",
        lambda t: t.assign(percent_live_cell=t["percent_live_cell"].astype(float) / 100),
    )
    store = loaded(tmp_path, tmp_path / "store")
    result = harmonise(store, day=1)
    assert "times as high" in result.notes[0]
    expected = (
        booster_store.matrix(CELLS, 1, ["2021"]) / booster_store.matrix(CELLS, 0, ["2021"]).median()
    )
    assert_allclose(result.matrices[CELLS].loc[expected.index], expected)
    outcome = harmonised_outcome(store, store.cohorts, Task("nk", CELLS, "NK", 1))
    assert_allclose(outcome[expected.index], expected["NK"])
    assert np.isfinite(outcome).all()
