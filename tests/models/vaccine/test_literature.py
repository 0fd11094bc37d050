import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from immucast.challenge.definition import load_challenge
from immucast.errors import DataError
from immucast.models.problem import Problem
from immucast.models.vaccine.literature.evaluation import evaluate
from immucast.models.vaccine.literature.own import read_signatures
from immucast.models.vaccine.literature.published import published_models, published_scores
from immucast.models.vaccine.literature.tables import packaged
from tests.longitudinal import read_tsv

MODELS = {model.name: model for model in published_models()}
EXACT = {
    *("bartholomeus_2018_gene_sig", "fourati_2016_LR", "franco_2013_gene_sig"),
    *("tsang_2014_DLDA_top2", "tsang_2014_DLDA_top5"),
}
LOOSER = {
    "fourati_2016_BioAge": 0.80,
    "fourati_2016_M1": 0.90,
    "fourati_2016_M1+M16": 0.88,
    "fourati_2021_RF": 0.70,
}


def first_challenge(store, **options):
    return Problem.pose(store, load_challenge("cmipb-1").tasks, ["2020"], "2021", **options)


@pytest.fixture(scope="module")
def replay(cmipb_store, data):
    return first_challenge(cmipb_store, resources=data / "literature", replay=True)


@pytest.fixture(scope="module")
def default(cmipb_store):
    return first_challenge(cmipb_store)


@pytest.fixture(scope="module")
def authors(data):
    table = read_tsv(data / "literature/reference/scores.tsv").query("variant == 'main'")
    return table.astype({"cohort": str}).set_index(["model", "cohort", "subject_id"]).sort_index()


@pytest.fixture(scope="module")
def simulated(booster_store, booster_challenge):
    return Problem.pose(booster_store, booster_challenge.tasks, ["2020", "2021"], "2022")


@pytest.mark.parametrize("name", MODELS)
def test_a_replay_gives_the_authors_scores(replay, authors, name):
    for cohort in ("2020", "2021"):
        theirs = authors.loc[(name, cohort), "score"].dropna()
        ours = published_scores(name, replay, cohort).scores[theirs.index]
        if name in EXACT:
            assert_allclose(ours, theirs, atol=1e-9)
        elif name == "furman_2013_age":
            assert_allclose(ours * 365.25 / 365.75, theirs)  # Their year is half a day too long.
        else:
            assert ours.corr(theirs, method="spearman") >= LOOSER.get(name, 0.99)


def test_the_evaluation_gives_the_authors_statistics(cmipb_store, authors, data):
    table = read_tsv(data / "literature/reference/evaluation.tsv").astype({"cohort": str})
    directions = packaged("models").set_index("model")["direction"]
    titres = {day: cmipb_store.matrix("antibodies", day, ["2020", "2021"]) for day in (0, 14)}
    responses = {"day14": titres[14], "fold_change": titres[14] / titres[0]}
    for row in table[::5].itertuples():
        scores = authors.loc[(row.model, row.cohort), "score"]
        response = responses[row.response][row.antibody.replace("-", "_")]
        found = evaluate(scores, response, directions[row.model])
        assert_allclose([found["spearman"], found["auc"]], [row.spearman, row.auc], atol=1e-4)
        assert_allclose(
            [found["spearman_p"], found["auc_p"]], [row.spearman_p, row.auc_p], atol=0.05
        )


def test_the_default_undoes_the_submissions_mistakes(default, replay):
    def agreement(name):
        study, sent = (MODELS[name].forecast(p).scores["IgG_PT_day14"] for p in (default, replay))
        return study.corr(sent, method="spearman")

    assert agreement("franco_2013_gene_sig") < 0
    assert agreement("furman_2013_age") == pytest.approx(-1)
    assert agreement("tsang_2014_DLDA_top5") < 0.9


def test_a_forest_without_its_trees_is_refitted_and_says_so(default):
    result = MODELS["fourati_2021_RF"].forecast(default)
    assert result.scores.shape == (36, 7)
    assert result.scores.nunique().min() > 20
    assert "refitted on the training cohort" in result.notes[0]
    assert result.evidence["auc"].max() < 0.9  # In-sample votes would be all but perfect.


def test_surrogates_are_labelled(default):
    model = MODELS["fourati_2016_M1"]
    assert model.label.endswith("(surrogate)")
    assert "surrogate" in model.forecast(default).notes[0]


def test_a_model_whose_genes_are_absent_attempts_nothing(simulated):
    result = MODELS["avey_2017_M54"].forecast(simulated)
    assert result.scores.empty
    assert "none of its genes" in result.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "gene,weight\nCCL3,1\nIL6,-1\n",
        "Symbol;Direction\nil6;Down\n\nENSG00000277632.1;UP\nCCL3;up\n",
    ],
)
def test_an_own_signature_gives_the_papers_z_score(simulated, tmp_path, text):
    (tmp_path / "mine.csv").write_text(text)
    (model,) = read_signatures(str(tmp_path / "mine.csv"))
    tpm = simulated.view.matrix("genes", 0, ["2022"])
    total = tpm["ENSG00000277632"] - tpm["ENSG00000136244"]
    expected = (total - total.mean()) / (total.std() / np.sqrt(len(total)))
    assert_allclose(model.forecast(simulated).scores["CCL3_day3"], expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,weight\nCCL3,1\n", "no column of genes"),
        ("gene,logFC\nCCL3,-1\n", "is a weight"),
        ("gene,weight\nCCL3,1\nIL6,\n", "line 3"),
        ("gene,weight\nCCL3,1\nCCL3,-1\n", "two different weights"),
    ],
)
def test_an_unclear_signature_is_refused(tmp_path, text, message):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        read_signatures(str(tmp_path / "mine.csv"))


def test_a_constant_score_has_no_statistics():
    assert np.isnan(evaluate(pd.Series([1.0] * 6), pd.Series(range(6)), "high")["spearman"])
