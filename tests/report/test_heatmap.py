from immucast.challenge.answers import read_answers
from immucast.challenge.definition import load_challenge
from immucast.challenge.scoring import score
from immucast.challenge.validation import validate
from immucast.report.heatmap import draw_heatmap


def test_cells_show_significant_scores_and_mark_the_others(cmipb):
    paths = [cmipb / f"challenge1/submissions/{n}.tsv" for n in ("furman_2013_age", "Baseline")]
    entries = [validate(path, load_challenge("cmipb-1")).require(path) for path in paths]
    axes = draw_heatmap(score(entries, read_answers(cmipb / "challenge1/answers.tsv"))).axes[0]
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert [text.get_text() for text in axes.get_yticklabels()] == ["Baseline", "furman_2013_age"]
    assert [cells[column, 0] for column in (0, 1, 2, 14)] == ["0.61", "–", "×", "0.48"]
    assert (cells[5, 1], cells.get((7, 1))) == ("−0.59", None)
