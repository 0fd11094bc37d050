from immucast.challenge.answers import compute_answers, controls
from immucast.challenge.scoring import score
from immucast.simulate.longitudinal import write_longitudinal_study
from immucast.store.layout import ASSAYS


def test_a_seed_fixes_the_study(booster_files, tmp_path):
    write_longitudinal_study(tmp_path, seed=1, subjects=12, genes=12)
    assert all(p.read_bytes() == (tmp_path / p.name).read_bytes() for p in booster_files.iterdir())


def test_the_study_has_all_assays_and_day_0_predicts_its_tasks(booster_store, booster_challenge):
    assert booster_store.assays == ASSAYS
    answers = compute_answers(booster_challenge, booster_store)
    board = score(controls(booster_challenge, booster_store)[:1], answers).leaderboard
    assert len(answers.tasks) == 6
    assert 0.3 < board["mean_spearman"][0] < 0.9
