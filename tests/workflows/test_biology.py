"""Annotations, gene sets and module scores, from files to the report and to `predict`."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import immucast
from immucast.errors import DataError
from immucast.evaluate.metrics import LABELS
from immucast.interpret.groups import feature_groups
from immucast.models.frozen import FrozenModel
from immucast.prepare.from_arrays import study_from_arrays
from immucast.prepare.pipeline import Preparation, Recipe
from immucast.report.fit.checklist import ITEMS
from immucast.report.terms import TERMS

N, GENES = 40, 30
QUICK = ("--jobs", 1, "--repeats", 1, "--folds", 3, "--no-blend")
SETTINGS = immucast.Settings(repeats=1, folds=3)


@pytest.fixture
def folder(tmp_path):
    """Thirty probes in five sets, of which the first drives the outcome and the second is age."""
    folder = tmp_path / "Ana's files" / "R&D"
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(N, 5))
    values = 8 + np.repeat(signals, 6, axis=1) + rng.normal(0, 0.7, (N, GENES))
    samples = pd.Index([f"s{at:02}" for at in range(N)], name="sample")
    probes = [f"probe_{at:02}" for at in range(GENES)]
    pd.DataFrame(values, samples, probes).to_csv(folder / "rna.csv")
    y = signals[:, 0] + signals[:, 1] + rng.normal(0, 0.3, N)
    facts = {"y": y, "age": 50 + 5 * signals[:, 1], "case": (y > 0) * 1}
    pd.DataFrame(facts, samples).to_csv(folder / "clinic.csv")
    symbols = [f"GENE{at}" for at in range(GENES)]
    symbols[1], symbols[-1] = "GENE0", "---"
    arm = ["left"] * 12 + ["right"] * 18
    table = pd.DataFrame({"Gene Symbol": symbols, "ID": probes, "arm": arm, "about": probes})
    table.assign(about=table["about"] + "!").to_csv(folder / "probes.csv", index=False)
    sets = ([f"set {k}", "", *(f"gene{6 * k + at}" for at in range(6))] for k in range(5))
    (folder / "sets.gmt").write_text("\n".join(map("\t".join, sets)))
    return folder


def inputs(folder, target="y", **options):
    files = {"annotations": folder / "probes.csv", "gene_sets": folder / "sets.gmt"}
    return immucast.StudyInputs(
        folder / "rna.csv", folder / "clinic.csv", target, **files | options
    )


def test_a_fit_names_its_features_and_finds_the_set_that_adds_to_the_covariate(cli, folder):
    out = folder / "out"
    run = cli(
        *("fit", folder / "rna.csv", "--outcome", folder / "clinic.csv", "--target", "y"),
        *("--covariate", "age", "--annotations", folder / "probes.csv"),
        *("--gene-sets", folder / "sets.gmt", "--validation", folder / "rna.csv"),
        *("--validation-outcome", folder / "clinic.csv", "--out", out, *QUICK),
    )
    assert "GENE" in run.out and "set 0 (" in run.out
    totals = pd.read_csv(out / "feature_groups.csv", index_col="group")
    assert set(totals.index[totals["fdr"] < 0.05]) == {"set 0", "left"}
    weights = pd.read_csv(out / "coefficients.csv", index_col="feature")
    size = weights["standardised"].abs().sort_index()
    assert totals["share_of_weight"]["set 0"] == pytest.approx(size[:6].sum() / size.sum())
    names = weights["name"][["probe_00", "probe_02", "probe_29"]]
    assert names.tolist() == ["GENE0 (probe_00)", "GENE2", "probe_29"]

    tests = pd.read_csv(out / "univariate.csv", index_col="feature").sort_index()
    assert tests["p_value"][6:12].median() < 0.01 < tests["adjusted_fdr"][6:12].min()
    assert tests["adjusted_fdr"][:6].max() < 0.05

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "probes.csv describes 30" in page and "--covariate age" in page
    assert "s files" not in page and folder.parent.parent.name not in page
    assert 'id="figure-feature_groups"' in page and "<dt>RMSE</dt>" in page
    assert all(f"{item}. {topic}" in page for item, (topic, _) in ITEMS.items())


def test_a_confounded_fit_offers_no_groups(folder):
    clinic = pd.read_csv(folder / "clinic.csv")
    clinic.assign(plate=np.where(clinic["case"], "A", "B")).to_csv(
        folder / "clinic.csv", index=False
    )
    study = inputs(folder, "case")
    result = immucast.fit(study, folder / "out", SETTINGS, blend=False, report=False, jobs=1)
    assert result.trust.verdict == "confounded"
    assert not (folder / "out" / "feature_groups.csv").exists()
    assert "set 0" not in (folder / "out" / "summary.json").read_text()


def test_a_model_of_modules_predicts_as_its_tables_say(folder):
    study, out = inputs(folder, "case", module_scores="rna"), folder / "out"
    result = immucast.fit(study, out, SETTINGS, blend=False, report=False, jobs=1)
    assert set(result.coefficients["feature"]) == {f"set {k}" for k in range(5)}
    assert json.loads((out / "summary.json").read_text())["n_features"] == GENES
    assert FrozenModel.load(out).schema.names["probe_02"] == "GENE2"

    new = pd.read_csv(folder / "rna.csv", index_col=0)[:5] + 0.3
    genes = pd.read_csv(out / "modules.csv")
    standardised = (new[genes["feature"]] - genes["centre"].values) / genes["scale"].values
    scores = standardised.T.groupby(genes["module"].values).mean().T
    for signature, name in (False, "coefficients.csv"), (True, "signature.csv"):
        model = pd.read_csv(out / name, index_col="feature")
        needed = genes["feature"][genes["module"].isin(model.index)]
        new[needed].to_csv(folder / "new.csv")
        clipped = scores[model.index].clip(model["lower"], model["upper"], axis=1)
        expected = expit(clipped @ model["coefficient"] + model["intercept"].iloc[0])
        table = immucast.predict(out, folder / "new.csv", signature=signature).table
        assert_allclose(table["predicted"], expected)

    (100 * new).to_csv(folder / "new.csv")
    with pytest.warns(UserWarning, match="another scale"):
        assert immucast.predict(out, folder / "new.csv").table["predicted"].isna().all()


def test_module_scores_are_learned_from_training_rows_alone(folder):
    profiles = immucast.load_study(inputs(folder, module_scores="rna")).profiles
    training, new = profiles.take(np.arange(30)), profiles.take(np.arange(30, N))
    new.values[0, :4] = new.values[1, :2] = np.nan
    preparation = Preparation.from_dict(Recipe().learn(training).to_dict())
    genes = training.values[:, :6]
    expected = np.nanmean((new.values[:, :6] - genes.mean(axis=0)) / genes.std(axis=0), axis=1)
    expected[0] = np.nan  # It lacks over half of the genes.
    assert_allclose(preparation.measured(new)[:, GENES], expected)

    stored = preparation.to_dict()
    stored["steps"][-2]["genes"] = [999, *stored["steps"][-2]["genes"][1:]]
    with pytest.raises(ValueError, match="impossible"):
        Preparation.from_dict(stored)


def test_counts_are_scaled_for_depth_before_they_become_modules(folder):
    profiles = immucast.load_study(inputs(folder, module_scores="rna")).profiles
    counts = replace(profiles, values=np.round(50 * 2**profiles.values))
    preparation = Recipe(transform="counts").learn(counts)
    genes = replace(counts.select(np.arange(GENES)), modules=None)
    scaled = Recipe(transform="counts", clip=0).learn(genes).apply(genes)[0]
    assert_allclose(preparation.adjust(counts)[:, GENES], scaled[:, :6].mean(axis=1))
    assert "30 of 30 genes were kept" in preparation.steps[0]
    assert [note.kind for note in preparation.notes] == ["counts", "modules"]


def test_each_gene_set_is_a_source_of_priors_through_the_symbols(folder):
    spec = f"each={folder / 'sets.gmt'}"
    priors = immucast.load_study(inputs(folder, priors=spec)).priors
    assert [one.name for one in priors] == [f"set {k}" for k in range(5)]
    assert np.flatnonzero(priors[1].scores).tolist() == [*range(6, 12)]
    of_modules = immucast.load_study(inputs(folder, priors=spec, module_scores="rna")).priors
    assert of_modules[1].scores[GENES:].tolist() == [0, 1, 0, 0, 0]


def test_annotations_may_repeat_a_probe_and_list_several_symbols(folder):
    (folder / "probes.csv").write_text(
        "probe,symbol,name,pathway\nPROBE-00,A /// B,,x; y\nprobe_01,C,The\tC,x\nprobe_01,D,,y\n"
        "probe_02,,,x\nprobe_03,,,x\nprobe_04,,,Y.\nprobe_05,,,y\nother,E,,x\n"
    )
    found = immucast.load_study(inputs(folder, gene_sets=())).annotations
    assert found.symbols == {"probe_00": ("A", "B"), "probe_01": ("C", "D")}
    assert found.names == {"probe_00": "A/B", "probe_01": "The C"}
    assert found.groups["pathway"]["y"] == ("probe_00", "probe_01", "probe_04", "probe_05")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("id,symbol\nx,A\n", {}, "names none of the features"),
        ("id,length\nprobe_00,12\n", {}, "says nothing usable"),
        ("", {"annotations": None}, "no gene set has 3 genes.*`annotations`"),
        ("", {"gene_sets": (), "module_scores": "rna"}, "needs `gene_sets`"),
        ("", {"module_scores": "protein"}, "no block is named 'protein'"),
    ],
)
def test_unusable_biology_is_refused_with_its_cause(folder, table, options, message):
    if table:
        (folder / "probes.csv").write_text(table)
    with pytest.raises(DataError, match=message):
        immucast.load_study(inputs(folder, **options))


def test_names_give_antigens_and_isotypes_but_gates_do_not():
    names = ["IgG1_PT", "IgG2_PT", "FHA IgG1", "FcgR2A.PT", "IgD-CD27+", "IgD+ B cells", "IGHG1"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 7)), columns=names)
    study = study_from_arrays(table, np.arange(20.0))
    groups = {key: set(study.labels[own]) for key, own in feature_groups(study).items()}
    assert groups["antigen", "PT"] == {"IgG1_PT", "IgG2_PT", "FcgR2A.PT"}
    assert groups["antibody readout", "IgG1"] == {"IgG1_PT", "FHA IgG1"}
    assert set().union(*groups.values()) == set(names[:4])


def test_a_name_that_r_numbered_is_another_cell_type_and_not_another_stimulation():
    names = [f"CD56.CD16.NK_CREB_{end}" for end in ("unstim", "unstim.1", "LPS", "IFNa.1")]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=names)
    study = study_from_arrays(table, np.arange(20.0))
    groups = {key: set(study.labels[own]) for key, own in feature_groups(study).items()}
    assert {name for kind, name in groups if kind == "stimulation"} == {"unstim", "LPS", "IFNa.1"}
    assert groups["cell type", "CD56.CD16.NK.1"] == {names[1]}


def test_vac18_s_probes_reach_the_blood_transcription_modules(data):
    vac18 = data / "studies" / "vac18"
    files = {"annotations": vac18 / "probes.csv", "gene_sets": data / "literature" / "btm.gmt"}
    study = immucast.load_study(
        immucast.StudyInputs(vac18 / "genes.csv", vac18 / "samples.csv", "stimulation", **files)
    )
    monocytes = feature_groups(study)["gene set", "enriched in monocytes (II) (M11.0)"]
    assert {"CD14", "HPSE", "LILRA5"} <= set(study.labels[monocytes])


def test_every_metric_is_in_the_glossary():
    assert {one.casefold() for one in LABELS.values()} <= {term.casefold() for term in TERMS}
