import json
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import immucast
from immucast import DataError, ImmucastWarning, StudyInputs

QUICK = {"l1_ratios": [0.5], "n_lambdas": 5, "folds": 3, "repeats": 1, "jobs": 1}
TARGET = "<b>titre</b>"


def tables():
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{n}" for n in rng.permutation(40)], name="sample")
    X = pd.DataFrame(rng.normal(size=(40, 8)), ids, [f"g{n}" for n in range(8)])
    sheet = pd.DataFrame({"donor": [f"d{n // 2}" for n in range(40)]}, ids)
    sheet["sex"] = np.repeat(rng.choice(["F", "M"], 20), 2)
    sheet[TARGET] = 2 * X.g0 - X.g5 + (sheet.sex == "M") + rng.normal(0, 0.2, 40)
    return X, sheet


ROLES = {"target": TARGET, "subject": "donor", "covariates": "sex"}
PRIORS = {f"g{n}": float(n in (0, 5)) for n in range(8)}


def blocks(X):
    return {"rna": X.iloc[:, :4], "cells": X.iloc[:, 4:]}


@pytest.fixture(scope="module")
def fitted():
    X, sheet = tables()
    return immucast.fit(blocks(X), sheet, priors=PRIORS, blend=False, **ROLES, **QUICK)


def read(*given, **options):
    return immucast.load_study(StudyInputs(*given, **options))


def test_frames_give_the_folder_that_files_give(fitted, tmp_path):
    X, sheet = tables()
    files = [tmp_path / f"{name}.csv" for name in blocks(X)]
    for file, block in zip(files, blocks(X).values(), strict=True):
        block.to_csv(file)
    sheet.to_csv(tmp_path / "sheet.csv")
    pd.Series(PRIORS, name="prior").rename_axis("feature").to_csv(tmp_path / "priors.csv")
    inputs = StudyInputs(files, tmp_path / "sheet.csv", priors=tmp_path / "priors.csv", **ROLES)
    immucast.fit(inputs, tmp_path / "files", blend=False, report=False, **QUICK)
    fitted.save(tmp_path / "frames", report=False)

    ours, theirs = (immucast.load(tmp_path / name) for name in ("frames", "files"))
    assert set(ours.tables) == set(theirs.tables) == set(fitted.tables) - {"univariate"}
    for name, table in theirs.tables.items():
        pd.testing.assert_frame_equal(ours.tables[name], table)
    for name in ("scores", "coefficients"):
        pd.testing.assert_frame_equal(ours.tables[name], fitted.tables[name], check_dtype=False)
    facts = json.loads((tmp_path / "frames/summary.json").read_text())
    assert set(facts["input_hashes"]) == {"<rna>", "<cells>", "<outcome>", "<priors>"}
    from_folder = immucast.predict(tmp_path / "files", files, outcome=tmp_path / "sheet.csv").table
    for model in (fitted, ours):
        table = immucast.predict(model, blocks(X), outcome=sheet).table
        assert table["sample"].tolist() == table.index.tolist() == X.index.tolist()
        assert_allclose(table["predicted"], from_folder.set_index("sample").predicted[X.index])


def test_results_show_a_short_summary_with_the_users_text_escaped(fitted):
    X, sheet = tables()
    results = [
        fitted,
        immucast.check(X, sheet, **ROLES),
        immucast.predict(fitted, blocks(X), outcome=sheet, explain=True),
        immucast.compare(X, sheet, methods="knn", **ROLES, **QUICK),
        immucast.screen(X, sheet, **ROLES, **QUICK),
        immucast.robustness(X, sheet, analyses="permutation", permutations=2, **ROLES, **QUICK),
    ]
    for result in results:
        assert TARGET in repr(result) and len(repr(result)) < 2500
        html = result._repr_html_()
        assert "&lt;b&gt;titre" in html and TARGET not in html
        assert {type(table) for table in result.tables.values()} == {pd.DataFrame}
    assert immucast.predict(fitted, fitted.study).training_error
    assert "contributions" in results[2].tables
    assert isinstance(figure := results[3].figures["methods"], Figure)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_tables_and_figures_are_those_of_the_folder(fitted, tmp_path):
    fitted.save(tmp_path)
    (tmp_path / "own.csv").touch()
    saved = immucast.load(tmp_path)
    assert set(fitted.tables) == set(saved.tables)
    assert set(fitted.figures) == set(saved.figures) > {"predictions"}
    assert saved.notes == fitted.notes
    (tmp_path / "summary.json").write_text("[]")
    with pytest.raises(DataError, match="whole folder"):
        immucast.load(tmp_path)


FORMS = {
    "series": lambda X, s: (X, s[TARGET][::-1]),
    "array": lambda X, s: (X, s[TARGET].to_numpy()),
    "list": lambda X, s: (X, s[TARGET].tolist()),
    "id columns": lambda X, s: (X.reset_index(), s[::-1].reset_index(), TARGET),
    "ids lent": lambda X, s: (X.reset_index(), s.reset_index()[TARGET]),
    "ids borrowed": lambda X, s: (X.reset_index(drop=True), s.reset_index(), TARGET),
    "ids twice": lambda X, s: (X, s.assign(sample=s.index), TARGET),
    "unnamed index": lambda X, s: (X.rename_axis(None), s.rename_axis(None), TARGET),
    "transposed": lambda X, s: (X.T, s, TARGET),
    "one table": lambda X, s: (X.join(s[TARGET]), None, TARGET),
    "matrix": lambda X, s: (X.to_numpy(), s[TARGET]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_pairs_the_right_rows(form):
    X, sheet = tables()
    study = read(*FORMS[form](X, sheet))
    assert_array_equal(study.profiles.values, X.sort_index())
    assert_array_equal(study.outcome.values, sheet[TARGET].sort_index())


def test_columns_may_be_given_by_their_values():
    X, sheet = (one.reset_index(drop=True) for one in tables())
    named = read(X, sheet, **ROLES)
    given = read(X, sheet[TARGET], subject=sheet.donor.tolist(), covariates=sheet[["sex"]])
    assert given.n_subjects == 20
    assert_array_equal(given.profiles.subjects, named.profiles.subjects)
    assert_array_equal(given.profiles.covariates, named.profiles.covariates)
    assert_array_equal(given.outcome.values, sheet[TARGET][given.profiles.samples.astype(int)])


def test_an_index_of_subjects_names_the_subjects():
    X, sheet = (one.set_axis(tables()[1].donor) for one in tables())
    study = read(X, sheet[TARGET])
    rows = study.profiles.samples.astype(int)
    assert_array_equal(study.profiles.subjects, X.index[rows])
    assert_array_equal(study.profiles.values, X.iloc[rows])
    assert_array_equal(study.outcome.values, sheet[TARGET].iloc[rows])


def test_anndata_and_mudata_bring_their_outcomes(fitted):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    X, sheet = tables()
    assert_array_equal(read(anndata.AnnData(X, sheet), **ROLES).profiles.values, X.sort_index())
    with warnings.catch_warnings(action="ignore"):
        data = mudata.MuData({name: anndata.AnnData(one) for name, one in blocks(X).items()})
    data.obs = sheet
    assert_array_equal(read(data, **ROLES).profiles.blocks, fitted.study.profiles.blocks)
    tables_in = immucast.predict(fitted, blocks(X), outcome=sheet).table
    pd.testing.assert_frame_equal(immucast.predict(fitted, data).table, tables_in)


def test_a_study_is_fitted_and_predicted_in_its_own_terms():
    X, sheet = tables()
    y = sheet[TARGET].gt(0).map({True: "high", False: "low"})
    made = immucast.study_from_arrays(X, y, groups=sheet.donor, covariates=sheet[["sex"]])
    result = immucast.fit(made, blend=False, **QUICK)
    by_study = immucast.predict(result, made)
    by_table = immucast.predict(result, X.join(sheet.sex).sort_index(), outcome=y)
    assert_allclose(by_study.predicted, by_table.predicted)
    assert by_study.scores["auroc"].value == by_table.scores["auroc"].value > 0.9
    with pytest.raises(DataError, match="already read"):
        immucast.fit(made, subject="donor")


def test_new_rows_are_not_training_rows_for_sharing_their_numbers():
    X, sheet = (one.reset_index(drop=True) for one in tables())
    y = sheet[TARGET].to_numpy()
    result = immucast.fit(X[:28], y[:28], validation=X[28:], validation_outcome=y[28:], **QUICK)
    assert len(result.tables["validation"]) == 12
    few = immucast.predict(result, X[36:].reset_index(drop=True), outcome=y[36:])
    assert not few.training_error
    renamed = immucast.predict(result, X[36:].rename(columns={"g0": "G"}), feature_map={"G": "g0"})
    assert_allclose(renamed.table["predicted"], few.table["predicted"])
    many = immucast.predict(result, X[:27:-1], outcome=y[:27:-1])
    assert np.corrcoef(many.table["predicted"], y[:27:-1])[0, 1] > 0.8
    assert_allclose(many.table["predicted"].iloc[many.rows], many.predicted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: (X.sample(frac=1, random_state=0), y), "row numbers but no sample ids"),
        (lambda X, y: (X[5:].reset_index(drop=True), y), "row numbers but no sample ids"),
        (lambda X, y: (X, y.to_numpy()[1:]), "39 rows"),
        (lambda X, y: (X, y.to_frame()), "`target='titre'`"),
        (lambda X, y: (X, "IgG"), "`target='IgG'`"),
        (lambda X, y: (X.assign(g1=X.g1.mask(X.index < 4, -999)), y), "-999"),
        (lambda X, y: (X.assign(g1=["oops", *X.g1[1:]]), y), "<features>.*oops"),
        (lambda X, y: ({"rna": "rna.csv"}, y), "in a list"),
        (lambda X, y: (StudyInputs(X, y), y), "folder's path"),
    ],
)
def test_doubtful_tables_are_refused_with_a_remedy(call, message):
    X, sheet = (one.reset_index(drop=True) for one in tables())
    with pytest.raises(DataError, match=message):
        immucast.check(*call(X, sheet[TARGET]))


def test_warnings_and_mistyped_arguments_reach_the_caller():
    X, sheet = tables()
    with pytest.warns(ImmucastWarning, match="copy") as caught:
        immucast.check(X.assign(copy=sheet[TARGET] * 2), sheet[TARGET])
    assert caught[0].filename == __file__
    with pytest.raises(TypeError, match="Did you mean 'subject'"):
        immucast.fit(X, sheet[TARGET], groups=sheet.donor)
