import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from immucast.evaluate.stats import auroc
from immucast.io.matrix import read_matrix
from immucast.prepare.pipeline import Preparation, Recipe
from immucast.prepare.steps.counts import Counts, library_size, sequencing_depths

GENE = "ENSG{:011}"


def reads(n=40, p=300, level=4.0, depth=1.0, seed=0):
    rng = np.random.default_rng(seed)
    means = np.exp(rng.normal(level, 2, p) + rng.normal(0, 0.3, (n, p)))
    return rng.poisson(means * (depth * np.exp(rng.normal(0, 0.25, n)))[:, None]).astype(float)


def test_library_sizes_equal_edgers_and_log_cpm_equals_vooms(profiles):
    oracle = json.loads((Path(__file__).parent / "oracles/edger.json").read_text())
    counts = np.array(oracle["counts"], dtype=float)
    preparation = Recipe().learn(profiles(counts[:8], GENE))
    step = preparation.step(Counts)
    assert step.kept.all()
    sizes = np.array([library_size(row, step.reference) for row in counts])
    assert_allclose(sizes, oracle["sizes"], rtol=1e-7)
    assert np.ptp(np.log(sizes / counts.sum(axis=1))) > 0.3
    expected = np.maximum(oracle["voom"], np.log2(step.floor))
    assert_allclose(preparation.adjust(profiles(counts, GENE)), expected, atol=2e-4)
    # edgeR's own reference is one of the samples, which changes the sizes little.
    assert np.log(sizes / oracle["usual_sizes"]).std() < 0.03


def test_one_sample_passes_alone_and_through_json(profiles):
    counts = profiles(reads(), GENE)
    preparation = Recipe().learn(counts.take(np.arange(30)))
    restored = Preparation.from_dict(json.loads(json.dumps(preparation.to_dict())))
    alone = restored.apply(counts.take(np.array([35])))[0]
    assert_array_equal(alone[0], preparation.apply(counts)[0][35])


@pytest.mark.parametrize(("level", "fold"), [(4, 2), (1, 2), (1, 5)])
def test_depth_leaves_no_signal_even_in_low_counts(profiles, level, fold):
    deep = np.arange(360) % 2
    counts = profiles(reads(360, 1500, level, float(fold) ** deep), GENE)

    def held_out_auroc(recipe):
        X = recipe.learn(counts.take(np.arange(60))).apply(counts)[0]
        return auroc(deep[60:], X[60:] @ (X[:60].T @ (deep[:60] - 0.5)))

    assert held_out_auroc(Recipe(transform="log1p")) > 0.95
    assert held_out_auroc(Recipe()) < 0.6


def test_a_gene_that_only_some_samples_express_is_kept_and_its_zeros_are_equal(profiles):
    counts = reads()
    counts[:, 0] = np.where(np.arange(40) < 8, 200, 0)
    preparation = Recipe().learn(profiles(counts, GENE))
    values = preparation.adjust(profiles(counts, GENE))[:, 0]
    assert preparation.usable[0] and np.ptp(values[8:]) == 0 and values[:8].min() > values[8] + 4


def test_genes_with_few_reads_are_counted_once_and_not_needed(profiles):
    counts = profiles(np.c_[reads(), np.random.default_rng(0).normal(size=(40, 3))], GENE)
    counts = replace(counts, blocks=np.repeat(["genes", "serum"], [300, 3]))
    preparation = Recipe().learn(counts)
    kept = np.flatnonzero(preparation.step(Counts).kept)
    (note,) = preparation.notes
    assert 0 < len(kept) < 300 and f"too few reads: {300 - len(kept)} genes" in note
    assert preparation.transform[[0, 300]].tolist() == ["counts", "none"]
    assert preparation.needs(np.array([kept[0], 301])).tolist() == [*kept, 301]
    assert preparation.needs(np.array([301])).tolist() == [301]


def test_gaps_hardly_move_the_other_genes_and_an_empty_sample_is_all_gaps(profiles):
    counts = reads()
    preparation = Recipe().learn(profiles(counts, GENE))
    gappy = counts.copy()
    gappy[:, np.argsort(counts.sum(axis=0))[-10:]] = gappy[0] = np.nan
    gappy[1] = 0
    moved = preparation.adjust(profiles(gappy, GENE)) - preparation.adjust(profiles(counts, GENE))
    assert np.isnan(moved[:2, preparation.usable]).all()
    assert np.nanmean(np.abs(moved)) < 0.05
    assert Recipe().learn(profiles(gappy, GENE)).step(Counts)
    depths = sequencing_depths(profiles(gappy, GENE))["b"]
    assert_array_equal(depths, [np.nan, np.nan, *np.nansum(gappy[2:], axis=1)])


@pytest.mark.parametrize(
    ("values", "name", "recognised"),
    [
        (reads(), "ZNF{}", True),
        (reads(), "hsa-miR-{}", True),
        (reads(p=1200), "{}", True),
        ((reads() + reads(seed=1)) / 2, GENE, True),
        (reads(), "CD4 T cells/subset {} | Count", False),
        (reads(), "cluster{}", False),
        (reads(p=40), "CXCL{}", False),
        (reads(p=20), GENE, True),
        (reads(p=1200) + 40, "CXCL{}", False),  # Fluorescence, above its background.
        (reads(p=1200) * 1000, "ZNF{}", False),  # Ion counts, with zeros.
        (10 * 2 ** (reads(p=1200) % 9), "H{}N1", False),
        (reads() / reads().sum(axis=1, keepdims=True) * 1e6, GENE, False),
    ],
)
def test_only_gene_counts_are_recognised(profiles, values, name, recognised):
    table = profiles(values, name)
    assert bool(Recipe().learn(table).step(Counts)) == bool(sequencing_depths(table)) == recognised
    assert Recipe(transform="counts").learn(table).step(Counts)
    assert not Recipe(transform="none").learn(table).step(Counts)


@pytest.mark.parametrize(
    "study",
    ["milieu_interieur_age", "hiv_controllers_alter", "covid_serology_zohar", "array_golub"],
)
def test_real_cell_counts_and_fluorescence_are_not_gene_counts_even_rounded(data, profiles, study):
    matrix = read_matrix(data / "benchmark" / study / "features.csv.gz")
    assert not sequencing_depths(replace(profiles(matrix.values.round()), features=matrix.features))


def test_clr_is_the_log_less_its_mean_and_ignores_the_total(profiles):
    parts = np.random.default_rng(0).dirichlet(np.full(6, 5), 30)
    preparation = Recipe(transform="clr").learn(profiles(100 * parts))
    expected = np.log(parts) - np.log(parts).mean(axis=1, keepdims=True)
    assert_allclose(preparation.adjust(profiles(parts * np.arange(1, 31)[:, None])), expected)
    assert preparation.needs(np.array([2])).tolist() == list(range(6))
    holed = parts.copy()
    holed[0, 0], holed[1, 1], holed[2] = 0, np.nan, np.nan
    values = Recipe(transform="clr").learn(profiles(holed)).adjust(profiles(holed))
    assert_array_equal(np.isnan(values), np.isnan(holed))
    assert np.nanargmin(values[:, 0]) == 0


def test_estimated_counts_are_counts_and_rounded_abundances_are_not(profiles):
    counts, rng = reads(), np.random.default_rng(0)
    shared = np.where(rng.random(300) < 0.5, 1, rng.uniform(0.8, 1.2, counts.shape))
    assert sequencing_depths(profiles((counts * shared).round(3), GENE))
    assert not sequencing_depths(
        profiles((counts * rng.uniform(1, 2, counts.shape)).round(1), GENE)
    )
