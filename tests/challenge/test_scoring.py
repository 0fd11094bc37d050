from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from immucast.challenge.answers import Answers, compute_answers, controls, read_answers
from immucast.challenge.definition import load_challenge
from immucast.challenge.resampling import draw_counts, resampled_spearman
from immucast.challenge.scoring import points, score
from immucast.challenge.submission import Submission
from immucast.challenge.validation import validate
from immucast.errors import DataError
from immucast.evaluate.stats import spearman
from tests.longitudinal import read_tsv


def entry(name, ranks, control=False):
    return Submission(name, pd.DataFrame({"t": ranks}, dtype=float).rename(index=str), control)


def truth(ranks):
    table = pd.DataFrame({"task": "t", "value": np.nan, "rank": np.asarray(ranks, dtype=float)})
    return Answers(table.assign(subject_id=table.index.astype(str)))


@pytest.fixture(scope="module")
def first_entries(cmipb):
    paths = sorted((cmipb / "challenge1/submissions").iterdir())
    return [validate(path, load_challenge("cmipb-1")).require(path) for path in paths]


def test_answers_of_the_first_challenge(cmipb, cmipb_store):
    answers = compute_answers(load_challenge("cmipb-1"), cmipb_store)
    pd.testing.assert_frame_equal(answers.table, read_tsv(cmipb / "challenge1/answers.tsv"))
    assert "IL6_day3: cohort 2021 has no tpm, so raw_count is ranked." in answers.notes


@pytest.mark.parametrize(("folder", "won"), [("", [9, 10, 5]), ("as_published", [10, 10, 5])])
def test_the_27_submissions_get_their_expected_scores(cmipb, first_entries, folder, won):
    folder = cmipb / "challenge1" / folder
    scores = score(first_entries, read_answers(folder / "answers.tsv"))
    expected = read_tsv(folder / "expected_scores.tsv").set_index(["model", "task"])
    ours = scores.table.set_index(["submission", "task"])
    assert (len(first_entries), len(ours)) == (27, len(expected))
    ours = ours.loc[expected.index]
    assert_allclose(ours[["spearman", "p_value"]], expected[["rho", "p"]], atol=1e-6)
    for column in ("n", "n_filled", "significant"):
        assert ours[column].tolist() == expected[column].tolist()
    assert scores.leaderboard["submission"][:3].tolist() == ["Baseline", "MCIAplus", "MCIAbasic"]
    assert scores.leaderboard["significant"][:3].tolist() == won


def test_controls_stand_beside_the_entries_without_a_place(cmipb_store, first_entries):
    challenge = load_challenge("cmipb-1")
    entries = first_entries + controls(challenge, cmipb_store)
    board = score(entries, compute_answers(challenge, cmipb_store)).leaderboard.head(4)
    assert board["submission"][0] == "control: day 0"
    assert_allclose(board["mean_spearman"], [0.675, 0.479, 0.472, 0.169], atol=5e-4)
    assert board["place"].tolist() == [pd.NA, 1, 2, 3]
    assert board["tied_with_best"].tolist() == [True, True, True, False]


def test_the_third_challenges_points_are_replayed_but_for_its_unpublished_interval(cmipb):
    official, agreeing = read_tsv(cmipb / "challenge3/leaderboard.tsv"), 0
    for task, rows in official.groupby("task"):
        n = {"IgG": 54, "Mon": 48, "CCL": 51}[task[:3]]
        merit, p_value = rows["rho"].abs().to_numpy(), rows["p"].to_numpy()
        ours = points(merit, p_value, n, np.zeros(len(rows), dtype=bool))
        assert ((ours == 8) == (rows["points"] == 8)).all()
        assert ((ours == 0) == (rows["points"] == 0)).all()
        agreeing += (ours == rows["points"]).sum()
    assert (agreeing, len(official)) == (337, 348)


@pytest.mark.parametrize("rule", ["mean", "points", "absolute-points"])
def test_an_undefined_score_comes_last(rule):
    teams = {
        "constant": [5] * 4,
        "reversed": [4, 3, 2, 1],
        "zero": [2, 4, 1, 3],
        "good": [1, 2, 4, 3],
    }
    board = score([entry(*team) for team in teams.items()], truth([1, 2, 3, 4]), rule).leaderboard
    last = board.iloc[-1]
    assert (last["submission"], last["note"]) == ("constant", "its predictions do not vary")
    assert pd.isna(last["place"]) and not last["tied_with_best"]
    if rule == "mean":
        assert board["submission"].tolist() == ["good", "zero", "reversed", "constant"]
        assert_allclose(board["mean_spearman"], [0.8, 0, -1, np.nan], atol=1e-12)


def test_equal_entries_share_a_place_in_any_order():
    teams = [
        entry("early", [1, 1, 2, 3]),
        entry("late", [1, 1, 2, 3]),
        entry("third", [1, 2, 4, 3]),
    ]
    first, *others = (score(order, truth([1, 2, 3, 4])) for order in permutations(teams))
    assert_allclose(first.table["spearman"], [0.9487, 0.9487, 0.8], atol=1e-4)
    assert first.table["place"].tolist() == first.leaderboard["place"].tolist() == [1, 1, 3]
    assert all(other.leaderboard.equals(first.leaderboard) for other in others)


@pytest.mark.parametrize(("rule", "earned"), [("mean", 0), ("points", 0), ("absolute-points", 8)])
def test_a_reversed_ranking_earns_points_only_under_the_third_challenges_rule(rule, earned):
    ranks = np.arange(1, 21)
    board = score([entry("reversed", ranks[::-1])], truth(ranks), rule).leaderboard
    assert board[["points", "significant"]].to_numpy().tolist() == [[earned, 0]]


def test_a_gap_takes_the_median_of_all_submitted_ranks():
    scores = score([entry("a", [1, np.nan, 2, 9, 7, 8])], truth([1, 2, 3, 4, np.nan, np.nan]))
    assert scores.table["spearman"][0] == spearman([1, 7, 2, 9], [1, 2, 3, 4]).statistic
    assert scores.table[["n", "n_filled"]].to_numpy().tolist() == [[4, 1]]


def test_a_bonus_task_is_scored_but_not_totalled():
    answers = Answers(pd.concat([truth(range(9)).table, truth(range(9)).table.assign(task="b")]))
    ranks = entry("a", range(9)).ranks
    scores = score([Submission("a", ranks.assign(b=9 - ranks["t"]))], answers, bonus=["b"])
    assert_allclose(scores.table["spearman"], [1, -1])
    assert scores.leaderboard["mean_spearman"][0] == 1


def test_entries_that_attempt_nothing_or_share_a_name():
    nothing = Submission("a", pd.DataFrame())
    assert score([nothing], truth([1, 2, 3])).leaderboard["note"][0] == "it attempts no scored task"
    assert score([], truth([1, 2, 3])).leaderboard.empty
    with pytest.raises(DataError, match="Two submissions are called 'a'"):
        score([nothing, nothing], truth([1, 2, 3]))


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=3, max_size=12))
def test_resampled_scores_are_those_of_the_repeated_subjects(pairs):
    predicted, actual = np.array(pairs, dtype=float).T
    counts = draw_counts(len(pairs))[:, :5]
    drawn = [np.repeat(np.arange(len(pairs)), column.astype(int)) for column in counts.T]
    expected = [spearman(predicted[rows], actual[rows], "t").statistic for rows in drawn]
    ours = resampled_spearman(predicted[:, None], actual, counts)[0]
    assert_allclose(ours, np.nan_to_num(expected), atol=1e-6)


def test_intervals_cover_the_true_correlation():
    random, tasks, subjects = np.random.default_rng(0), 150, 40
    signal, noise = random.normal(size=(2, subjects, tasks))
    frames = [pd.DataFrame(v).rename(index=str, columns=str) for v in (signal, signal + noise)]
    table = frames[0].rank(ascending=False).rename_axis("subject_id").reset_index()
    answers = Answers(table.melt("subject_id", var_name="task", value_name="rank"))
    scores = score([Submission.from_scores("a", frames[1])], answers).table
    rho = 6 / np.pi * np.arcsin(np.sqrt(0.5) / 2)  # Spearman's, of a bivariate normal.
    assert 0.9 <= np.mean((scores["ci_low"] < rho) & (rho < scores["ci_high"])) <= 0.99


def test_a_control_that_leads_is_said_to():
    best, near = [1, 2, 3, 4, 5, 6], [2, 1, 3, 4, 5, 6]
    entries = [entry("team", near), entry("ahead", best, True), entry("level", near, True)]
    board = score(entries, truth(best)).leaderboard.set_index("submission")
    assert board["remark"].to_dict() == {
        "ahead": "ahead of every entry",
        "level": "level with the best entry",
        "team": "",
    }
