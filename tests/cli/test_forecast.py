import shutil

import pytest

from immucast.challenge.validation import validate
from immucast.io.atomic import atomic_folder
from immucast.workflows.benchmark import benchmark
from immucast.workflows.forecast import forecast
from tests.browser import check_page
from tests.longitudinal import loaded, read_tsv, rewrite


@pytest.fixture
def study(booster_store, booster_files):
    return ("--store", booster_store.root, "--challenge", booster_files / "challenge.toml")


@pytest.fixture(scope="module")
def blind_store(booster_files, tmp_path_factory):
    """The simulated study, loaded without the test cohort's post-vaccination rows."""
    folder = shutil.copytree(booster_files, tmp_path_factory.mktemp("blind") / "files")
    specimens = read_tsv(folder / "2022LD_specimen.tsv")
    before = specimens.query("planned_day_relative_to_boost <= 0")["specimen_id"].astype(str)
    for path in set(folder.glob("2022LD_*")) - {folder / "2022LD_subject.tsv"}:
        rewrite(path, lambda table: table[table["specimen_id"].isin(before)])
    return loaded(folder, folder.with_name("store"))


@pytest.mark.parametrize("model", ["immucast", "mcia-plus", "jive-linear", "furman_2013_age"])
def test_the_submission_is_the_same_without_the_test_cohorts_outcomes(
    booster_store, blind_store, booster_challenge, tmp_path, model
):
    full, blind = tmp_path / "full.tsv", tmp_path / "blind.tsv"
    forecast(booster_store, booster_challenge, model, out=full)
    forecast(blind_store, booster_challenge, model, out=blind)
    assert full.read_bytes() == blind.read_bytes()
    subjects = list(booster_challenge.subjects(booster_store).index)
    assert validate(full, booster_challenge, subjects).require(full).ranks.nunique().max() > 5


def test_forecast_prints_and_saves_its_evidence(cli, study, tmp_path):
    run = cli("forecast", *study, "--out", tmp_path / "s.csv", "--report", tmp_path / "report")
    assert "expected ρ" in run.out
    assert "ranks 12 subjects on 6 of the tasks" in run.out
    assert read_tsv(tmp_path / "report/evidence.tsv")["drivers"].str.contains("own baseline").all()


def test_the_page_of_a_factor_model_shows_its_figures(cli, study, tmp_path):
    options = ("--model", "MCIA plus", "--out", tmp_path / "s.tsv", "--report", tmp_path / "r")
    cli("forecast", *study, *options)
    text = check_page(tmp_path / "r/report.html")
    assert "Variance explained" in text
    assert "Loading on factor 1" in text


def test_benchmark_scores_every_model_and_draws_the_heat_map(cli, study, tmp_path):
    run = cli("benchmark", *study, "--out", tmp_path / "out")
    board = read_tsv(tmp_path / "out/leaderboard.tsv").set_index("submission")
    assert len(board) == 33 + 2
    assert board.loc["immucast", "place"] == 1
    assert "fourati_2016_BioAge (surrogate)" in run.out
    assert "(surrogate)" in (tmp_path / "out/heatmap.svg").read_text()


def test_a_report_does_not_replace_another_commands(cli, study, tmp_path):
    with atomic_folder(tmp_path / "fit") as folder:
        (folder / "report.html").write_text("a fit")
    options = ("--out", tmp_path / "s.tsv", "--report", tmp_path / "fit")
    assert "another command" in cli("forecast", *study, *options, fails=True).err
    assert (tmp_path / "fit/report.html").read_text() == "a fit"


def test_each_set_of_a_gmt_file_is_a_model(cli, study, tmp_path):
    sets = tmp_path / "sets.gmt"
    sets.write_text("innate\t-\tCCL3\tIL6\nother\t-\tSIM1\tSIM2\tABSENT\n")
    assert "2 of its 3 genes" in cli("benchmark", *study, "--model", sets).out
    out = ("--out", tmp_path / "s.tsv")
    assert "Pick one" in cli("forecast", *study, *out, "--model", sets, fails=True).err
    assert "innate ranks 12" in cli("forecast", *study, *out, "--model", f"{sets}#innate").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "mcia"], "Choose from: immucast, baseline"),
        (["--model", "avey_2017_M54"], "none of its genes"),
        (["--train", "2022"], "both trained on and tested"),
        (["--test", "1999"], "no cohort '1999'"),
        (["--resources", "nowhere"], "not a folder"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(cli, study, tmp_path, options, message):
    assert message in cli("forecast", *study, "--out", tmp_path / "s.tsv", *options, fails=True).err
    assert not list(tmp_path.iterdir())


def test_a_challenge_without_answers_cannot_be_benchmarked(cli, blind_store, booster_files):
    options = ("--store", blind_store.root, "--challenge", booster_files / "challenge.toml")
    assert "no post-vaccination values" in cli("benchmark", *options, fails=True).err


def test_the_first_challenge_meets_the_authors_and_day_0(cmipb_store):
    board = benchmark(cmipb_store, "cmipb-1", ["immucast", "baseline", "mcia-plus"])
    rho = board.scores.leaderboard.set_index("submission")["mean_spearman"]
    assert rho["immucast"] >= rho["control: day 0"] - 0.01
    assert min(rho["baseline"], rho["mcia-plus"]) >= 0.43


def test_genes_that_2022_lacks_are_ranked_from_other_data(cmipb_store):
    entry = forecast(cmipb_store, "cmipb-1", train=["2020", "2021"], test="2022")
    assert entry.ranks.notna().sum().tolist() == [21] * 14
    xist = entry.ranks["XIST_day14"].groupby(cmipb_store.subjects()["biological_sex"])
    assert xist.max()["Female"] < xist.min()["Male"]
    assert entry.forecast.evidence.set_index("task")["expected_rho"].isna()["XIST_day14"]
