import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import immucast
from immucast.errors import DataError
from immucast.store.layout import CELLS
from immucast.store.readouts import find_readouts
from immucast.workflows.store_inputs import store_tables, target_study
from tests.longitudinal import loaded, rewrite

QUICK = immucast.Settings(repeats=1, folds=4)


def inputs(store, target, **options):
    return immucast.StudyInputs(store.root, (), target, **options)


def study(store, target, **options):
    return immucast.load_study(inputs(store, target, **options))


def test_a_store_gives_blocks_a_target_and_its_day_0(booster_store):
    found = study(booster_store, "IgG_PT@14:fc", assays=["genes", "cells"], days=[0, 1])
    profiles = found.profiles
    assert set(profiles.blocks) == {"cells@0", "cells@1", "genes@0", "genes@1"}
    values = pd.DataFrame(profiles.values, profiles.samples, profiles.features)
    ccl3 = booster_store.matrix("genes", 1)["ENSG00000277632"].reindex(profiles.samples)
    assert_allclose(values["genes@1:CCL3"], ccl3)
    before, after = (booster_store.matrix("antibodies", day)["IgG_PT"] for day in (0, 14))
    assert_allclose(found.sheet["IgG_PT@14:fc"].astype(float), (after / before)[profiles.samples])
    assert profiles.covariate_names == ("IgG_PT@0", "log2 IgG_PT@0")
    assert_allclose(profiles.covariates[:, 1], np.log2(before[profiles.samples]))
    assert {"subject", "cohort", "age", "sex"} <= set(found.sheet)


def test_a_column_of_the_subjects_is_a_target_and_a_readout_a_covariate(booster_store):
    found = study(booster_store, "Sex", assays="cells", covariates="genes:XIST@0")
    assert (found.outcome.family.name, found.profiles.covariate_names) == (
        "binomial",
        ("genes:XIST@0",),
    )


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("CCL3@3", {}, "Several assays have 'CCL3'. Write one of 'olink:CCL3@3'"),
        ("IgG_PTT@14", {}, "Close to it: .*'IgG_PT'"),
        ("IgG_PT", {}, "Write a readout with its day"),
        ("IgG_PT@15", {}, "No subject has 'IgG_PT@15'"),
        ("IgG_PT@14", {"days": [2]}, "has no values on day 2"),
        ("IgG_PT@7", {"days": [0, 14]}, "antibodies@14 would give 'IgG_PT@7' away"),
        ("IgG_PT@14", {"exclude": "cohort=221"}, "no row has '221' in column 'cohort'"),
        ("antibodies:*@14", {}, "names 15 readouts"),
    ],
)
def test_a_request_that_a_store_cannot_meet_is_explained(booster_store, target, options, message):
    with pytest.raises(DataError, match=message):
        study(booster_store, target, **options)


def test_a_pattern_gives_each_target_its_own_baseline(booster_store):
    assert len(find_readouts(booster_store, "IgG1_*@14:fc")) == 5
    asked = inputs(booster_store, "antibodies:*@14", assays="cells")
    tables = store_tables(asked)
    last = target_study(asked, tables, tables.targets[-1]).study
    assert last.outcome.name == "antibodies:IgG_TT@14"
    assert last.profiles.covariate_names[0] == "antibodies:IgG_TT@0"


@pytest.mark.parametrize(("only", "cohort"), [((), "2021"), ("cohort=2020", "2020")])
def test_npx_is_never_mixed_with_concentrations(cmipb_store, only, cohort):
    found = study(cmipb_store, "olink:IL6@3", assays="olink", only=only)
    assert set(found.sheet["cohort"]) == {cohort}
    assert "cohort-scales" in [note.kind for note in found.notes if note.level == "warning"]


@pytest.fixture(scope="module")
def monocyte_model(booster_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit") / "monocytes"
    asked = inputs(booster_store, "Monocytes@1", assays="cells", exclude="cohort=2022")
    immucast.fit(asked, folder, QUICK, report=False, jobs=1)
    return folder


def test_a_fitted_model_forecasts_as_it_predicts(monocyte_model, booster_store, booster_challenge):
    entry = immucast.forecast(booster_store, booster_challenge, monocyte_model)
    scores = entry.forecast.scores["Monocytes_day1"].dropna()
    predicted = immucast.predict(monocyte_model, booster_store.root).table.set_index("sample")
    assert list(entry.ranks) == ["Monocytes_day1"]
    assert_allclose(scores, predicted["predicted"][scores.index])
    with pytest.raises(DataError, match="fitted on the responses of cohort 2021"):
        immucast.benchmark(booster_store, booster_challenge, [monocyte_model], test="2021")


@pytest.mark.parametrize("option", [{"feature_map": "names.csv"}, {"missing": ["-999"]}])
def test_an_option_for_files_is_refused_with_a_store(monocyte_model, booster_store, option):
    with pytest.raises(DataError, match=f"{next(iter(option))}.* applies to files"):
        immucast.predict(monocyte_model, booster_store.root, **option)


def test_a_cohort_in_multiples_of_its_baseline_is_brought_to_the_models_unit(
    monocyte_model, booster_files, booster_store, booster_challenge, tmp_path
):
    medians = booster_store.matrix(CELLS, 0, ["2022"]).median()

    def relative(table):
        values = table["percent_live_cell"].astype(float) / table["cell_type_name"].map(medians)
        return table.assign(percent_live_cell=values)

    files = shutil.copytree(booster_files, tmp_path / "files")
    rewrite(files / f"2022LD_{CELLS}.tsv", relative)
    plain, rescaled = (
        immucast.forecast(store, booster_challenge, monocyte_model)
        for store in (booster_store, loaded(files, tmp_path / "store"))
    )
    assert "cohort-scales" in [note.kind for note in rescaled.notes]
    assert rescaled.ranks.corrwith(plain.ranks).item() > 0.95
    assert 0.7 < (rescaled.forecast.scores.median() / plain.forecast.scores.median()).item() < 1.4
