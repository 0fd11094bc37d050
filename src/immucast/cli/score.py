"""`immucast score`: rank a challenge's submissions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from immucast.cli.challenge import CHALLENGE_HELP, TestOption
from immucast.cli.terminal import new_app, print_notes, print_table

if TYPE_CHECKING:
    from immucast.challenge.scoring import Scores

app = new_app()


@app.command()
def score(
    submissions: Annotated[list[Path], typer.Argument(help="TSV, CSV or xlsx files.")],
    answers: Annotated[
        Path | None, typer.Option(help="A table of task, subject_id, and rank or value.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write each entry's score per task.")] = None,
    store: Annotated[
        Path | None, typer.Option(help="Adds the controls, and the answers if no file is given.")
    ] = None,
    challenge: Annotated[str | None, typer.Option(help=CHALLENGE_HELP)] = None,
    test: TestOption = None,
    rule: Annotated[
        str | None,
        typer.Option(help="mean, points or absolute-points. [default: the challenge's, or mean]"),
    ] = None,
    leaderboard: Annotated[Path | None, typer.Option(help="Write each entry's totals.")] = None,
    heatmap: Annotated[Path | None, typer.Option(help="Draw the scores: SVG, PDF or PNG.")] = None,
) -> None:
    """Score submissions, with intervals, ties and controls."""
    from immucast.workflows.score import score_submissions

    scored = score_submissions(
        submissions, answers, store, challenge, test, rule, out, leaderboard, heatmap
    )
    print_leaderboard(scored.scores)
    print_notes(scored.notes)
    if written := [str(path) for path in (out, leaderboard, heatmap) if path]:
        typer.echo(f"Wrote {', '.join(written)}.")


def print_leaderboard(scores: "Scores") -> None:
    header = ["Place", "Submission", "Mean ρ", "95% interval", "Significant", "Points", ""]
    rows = [
        [
            "" if entry.control or entry.note else entry.place,
            entry.submission,
            "" if entry.note else f"{entry.mean_spearman:z.3f}",
            "" if entry.note else f"{entry.ci_low:z.2f} to {entry.ci_high:z.2f}",
            f"{entry.significant} of {entry.tasks}",
            entry.points,
            entry.remark,
        ]
        for entry in scores.leaderboard.fillna({"place": 0}).itertuples()
    ]
    if scores.rule == "mean":
        header, *rows = ([*row[:5], row[6]] for row in (header, *rows))
    print_table(header, rows)
