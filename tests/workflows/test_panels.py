"""A signature of a given size, its honest score, and the verdict on assays."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import immucast
from immucast import DataError, Settings, StudyInputs, study_from_arrays
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.models.ien.choice import smallest_faithful
from immucast.report.answers import answers
from immucast.report.fit.recipe import recipe

QUICK = {"repeats": 1, "folds": 5, "n_lambdas": 8, "l1_ratios": (0.5,)}


@pytest.fixture
def fit(tmp_path):
    """Blocks `dear` and `cheap` measure the same signal, and `extra` another."""
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, 80))
    ids = pd.Index([f"s{n:02}" for n in range(80)], name="sample")
    for block, signal in {"dear": first, "cheap": first, "extra": second}.items():
        table = pd.DataFrame(rng.normal(size=(80, 10)), ids).add_prefix(block)
        table[f"{block}0"] = signal + rng.normal(0, 0.05, 80)
        table.to_csv(tmp_path / f"{block}.csv")
    counts = rng.poisson(200 * np.exp(np.outer(first, np.r_[1, -1, np.zeros(28)]) / 2))
    pd.DataFrame(counts, ids).add_prefix("gene").to_csv(tmp_path / "reads.csv")
    counts = rng.poisson(200 * np.exp(first[:, None] / 2), (80, 30))
    pd.DataFrame(counts, ids).add_prefix("gene").to_csv(tmp_path / "depths.csv")
    y = {"one": first + noise / 2, "both": first + second + noise / 2, "neither": noise}
    pd.DataFrame(y, ids).to_csv(tmp_path / "y.csv")

    def fit(target, blocks=("dear", "cheap", "extra"), preset="robust", transforms=(), **options):
        files = [tmp_path / f"{block}.csv" for block in blocks]
        inputs = StudyInputs(files, tmp_path / "y.csv", target, transforms=transforms)
        settings = Settings.from_preset(preset, **QUICK)
        quick = {"report": False, "jobs": 1, "blend": False}
        return immucast.fit(inputs, tmp_path / "model", settings, **quick, **options)

    return fit


def said(result):
    return " ".join(line for one in answers(result) for line in (one.verdict, *one.details))


@pytest.mark.parametrize("size", [1, 4, 30])
@pytest.mark.parametrize(("target", "preset"), [("both", "robust"), ("neither", "paper")])
def test_a_requested_signature_has_exactly_that_size(fit, size, target, preset):
    result = fit(target, preset=preset, signature_size=size)
    assert np.count_nonzero(result.short["coefficient"]) == len(result.short) == size
    if target == "neither":
        assert result.short["exploratory"].all()
        assert "exploratory" in said(result)
    elif size > 1:
        assert not result.short["exploratory"].any()


@pytest.mark.parametrize("costly", ["dear", "cheap"])
def test_of_two_assays_that_do_as_well_the_cheaper_is_run(fit, costly):
    costs = {"dear": 10, "cheap": 10, "extra": 10} | {costly: 500}
    (other,) = {"dear", "cheap"} - {costly}
    one, both = fit("one", costs=costs), fit("both", costs=costs)
    assert set(one.assays.worth) == set(one.short["block"]) == {other}
    assert set(both.assays.worth) == set(both.short["block"]) == {other, "extra"}
    assert [each.block for each in both.assays.each if each.adds.above_zero] == ["extra"]
    assert "costs 20 in place of 520" in said(both)


def test_blocks_csv_holds_paired_differences(fit, tmp_path):
    result = fit("neither")
    table = pd.read_csv(tmp_path / "model/blocks.csv", index_col="block")
    full = result.assessment.headline().value
    assert_allclose(table["over_all"], full - table["alone"])
    without = result.assessment.headline("blocks: cheap + dear").value
    assert table.loc["extra", "adds"] == pytest.approx(without - full)
    assert not table["worth_running"].any()
    assert "None can be recommended" in said(result)


def test_a_confounded_result_has_no_signature_even_on_request(fit):
    result = fit("one", ["depths", "dear"], transforms="depths=counts", signature_size=2)
    assert result.trust.verdict == "confounded"
    assert result.short.empty
    assert result.assays.worth == ()


def test_a_signature_of_counts_says_that_it_needs_its_whole_block(fit):
    result = fit("one", ["reads"], transforms="counts", signature_size=2)
    assert "needs all of 'reads'" in said(result)
    assert "immucast predict" in recipe(result)
    assert (result.short["transform_constant"] > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signature_size": 0}, "Give 1 to"),
        ({"signature_size": 31}, "only 30 usable"),
        ({"signature_size": 5, "max_features": 4}, "is above"),
        ({"costs": "other=3"}, "The blocks are"),
        ({"costs": "dear=$3"}, "plain number"),
        ({"costs": {"dear": -1}}, "plain number"),
        ({"costs": ["dear=1", "Dear=2"]}, "at most once"),
        ({"costs": "dear=1", "blocks": ["dear"]}, "two or more blocks"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(fit, options, message):
    with pytest.raises(DataError, match=message):
        fit("one", **options)


def test_a_size_is_picked_by_likeness_to_the_full_model_and_not_by_its_own_score():
    rng = np.random.default_rng(0)
    signal, noise, stray = rng.normal(size=(3, 1, 60))
    study = study_from_arrays(pd.DataFrame(stray.T, range(10, 70)), (signal + noise)[0])
    short = {"lucky": signal + noise, "like": signal + stray / 10, "same": signal}
    predicted = short | {"ien": signal, BASELINE: 0 * signal}
    held_out = HeldOut(study, np.arange(60)[None] // 6, predicted)
    assert smallest_faithful(held_out, "ien", list(short)) == "like"


def test_the_blocks_that_predict_a_fold_are_chosen_without_its_outcomes_or_their_unit():
    rng, fold = np.random.default_rng(0), np.arange(50) % 5
    ids = pd.Index([f"s{n:02}" for n in range(50)], name="sample")
    X = {name: pd.DataFrame(rng.normal(size=(50, 4)), ids).add_prefix(name) for name in "abc"}
    y = X["a"]["a0"] + 0.6 * X["b"]["b0"] + rng.normal(size=50)

    def chosen(y):
        sheet = pd.DataFrame({"y": y, "part": fold})
        options = {"fold_column": "part", "blend": False, "jobs": 1, "l1_ratios": (0.5,)}
        return immucast.fit(X, sheet, "y", **options).assays.choice

    first, other = chosen(y), chosen(y.mask(fold == 0, 4 * X["c"]["c0"] - y))
    assert first.name != other.name
    assert_allclose(first.predicted[:, fold == 0], other.predicted[:, fold == 0], atol=1e-3)
    assert_allclose(chosen(1e-12 * y).predicted, 1e-12 * first.predicted, rtol=1e-4)
