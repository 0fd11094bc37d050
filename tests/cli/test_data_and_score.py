import json
import shutil

import pandas as pd
import pytest

from immucast.workflows.score import score_submissions
from tests.longitudinal import read_tsv


def test_a_study_is_loaded_and_listed(cli, one_cohort, tmp_path):
    store = ("--store", tmp_path / "store")
    assert "from 4 files" in cli("data", "load", one_cohort, *store).out
    assert "Nothing changed" in cli("data", "load", one_cohort, *store).out
    assert "0: 12, 1: 12" in cli("data", "list", *store).out
    assert "2020LD_specimen.tsv" in cli("data", "list", *store, "--by", "source").out
    cli("data", "list", *store, "--by", "subject", "--out", tmp_path / "days.tsv")
    assert read_tsv(tmp_path / "days.tsv")["plasma_ab_titer"][0] == "0 1 3 7 14 30"
    assert "is not a store" in cli("data", "list", "--store", one_cohort, fails=True).err


def test_exported_matrices_go_straight_into_fit(cli, booster_store, tmp_path):
    wanted = ("--assay", "antibodies", "--assay", "cells", "--outcome", "antibodies:IgG_PT:14")
    cli("data", "export", "--store", booster_store.root, "--out", tmp_path, *wanted)
    cli(
        *("fit", tmp_path / "plasma_ab_titer.tsv", tmp_path / "pbmc_cell_frequency.tsv"),
        *("--outcome", tmp_path / "outcomes.tsv", "--target", "IgG_PT_day14", "--covariate", "age"),
        *("--folds", 3, "--repeats", 1, "--no-report", "--out", tmp_path / "fit"),
    )
    summary = json.loads((tmp_path / "fit/summary.json").read_text())
    assert summary["n_subjects"] == len(booster_store.matrix("antibodies", 14))


def test_a_challenge_from_its_template_to_its_leaderboard(
    cli, booster_files, booster_store, tmp_path
):
    rules = ("--challenge", booster_files / "challenge.toml", "--store", booster_store.root)
    entry, answers, out = (tmp_path / f"{name}.tsv" for name in ("perfect", "answers", "scores"))
    cli("challenge", "template", *rules, "--out", entry)
    assert "no rank at all" in cli("challenge", "validate", entry, *rules, fails=True).err
    cli("challenge", "answers", *rules, "--out", answers)
    read_tsv(answers).pivot(index="subject_id", columns="task", values="rank").to_csv(
        entry, sep="\t"
    )
    assert "is valid: 6 tasks, 12 subjects" in cli("challenge", "validate", entry, *rules).out
    shown = cli("score", entry, *rules, "--out", out, "--heatmap", tmp_path / "map.svg").out
    assert "control: age" in shown
    assert "control: day 0" in (tmp_path / "map.svg").read_text()
    assert list(read_tsv(out))[:4] == ["submission", "task", "spearman", "p_value"]
    assert read_tsv(out)["spearman"][:6].min() > 0.8
    assert "control" not in cli("score", entry, "--answers", answers).out
    assert "one of the inputs" in cli("score", entry, *rules, "--out", entry, fails=True).err


def test_the_first_challenge_needs_only_its_answers(cli, cmipb, tmp_path):
    folder, out = cmipb / "challenge1", tmp_path / "scores.tsv"
    cli(
        "score",
        folder / "submissions/Baseline.tsv",
        "--answers",
        folder / "answers.tsv",
        "--out",
        out,
    )
    assert read_tsv(out).loc[0, ["task", "spearman"]].tolist() == [
        "IgG_PT_day14",
        pytest.approx(0.61397059),
    ]
    other = cmipb / "challenge2/submissions/nehera.tsv"
    assert "nehera.tsv" in cli("score", other, "--answers", folder / "answers.tsv", fails=True).err


@pytest.mark.parametrize(("first", "message"), [("7", "'7' is '007'"), ("x", "of the same cohort")])
def test_ids_that_differ_from_the_answers_are_refused(cli, tmp_path, first, message):
    (tmp_path / "answers.csv").write_text("task,subject_id,value\nt,007,1\nt,012,2\nt,100,3\n")
    (tmp_path / "entry.csv").write_text(f"subject_id,t\n{first},1\ny,2\n")
    result = cli("score", tmp_path / "entry.csv", "--answers", tmp_path / "answers.csv", fails=True)
    assert message in result.err


def test_answers_to_other_tasks_do_not_lower_the_mean(cmipb, tmp_path):
    entry = cmipb / "challenge2/submissions/nehera.tsv"
    ranks = read_tsv(entry)
    truth = {"subject_id": ranks.iloc[:, 0], "rank": ranks["1.1) IgG-PT-D14-titer-Rank"]}
    answers = [pd.DataFrame(truth).assign(task=task) for task in ("igg_pt_day14", "XIST_day14")]
    pd.concat(answers).to_csv(tmp_path / "answers.csv", index=False)
    scored = score_submissions(str(entry), str(tmp_path / "answers.csv"))
    assert scored.scores.leaderboard["mean_spearman"].tolist() == [pytest.approx(1)]
    assert "cmipb-2 has no task 'XIST_day14': not scored." in scored.notes


def test_answers_ranked_from_the_lowest_value_are_refused(cli, tmp_path):
    (tmp_path / "answers.csv").write_text("task,subject_id,value,rank\nt,a,5,1\nt,b,7,2\nt,c,9,3\n")
    (tmp_path / "entry.csv").write_text("subject_id,t\na,3\nb,2\nc,1\n")
    result = cli("score", tmp_path / "entry.csv", "--answers", tmp_path / "answers.csv", fails=True)
    assert "every score would be reversed" in result.err


def test_no_output_replaces_the_store_a_filled_template_or_another_output(
    cli, booster_files, booster_store, tmp_path
):
    store = shutil.copytree(booster_store.root, tmp_path / "store")
    rules, entry = (
        ("--challenge", booster_files / "challenge.toml", "--store", store),
        tmp_path / "entry.csv",
    )
    entry.write_text("subject_id,IgG_PT_day14\n25,1\n26,2\n")
    for command in (
        ["challenge", "template"],
        ["challenge", "answers"],
        ["forecast"],
        ["score", entry],
    ):
        assert (
            "one of the inputs"
            in cli(*command, *rules, "--out", store / "store.json", fails=True).err
        )
    assert "holds ranks" in cli("challenge", "template", *rules, "--out", entry, fails=True).err
    twice = ("--out", tmp_path / "a.tsv", "--leaderboard", tmp_path / "a.tsv")
    assert "different files" in cli("score", entry, *rules, *twice, fails=True).err
