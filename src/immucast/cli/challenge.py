"""`immucast challenge`: a challenge's template, the check of a submission, and the answers."""

from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.terminal import new_app, print_notes
from immucast.errors import DataError, counted
from immucast.notes import Note

app = new_app("Write templates and answers, and check submissions.")

CHALLENGE_HELP = "cmipb-1, cmipb-2, cmipb-3 or a challenge's file."
ChallengeOption = Annotated[str, typer.Option(help=CHALLENGE_HELP)]
StoreOption = Annotated[Path, typer.Option(help="The store's folder.")]
TestOption = Annotated[str | None, typer.Option(help="Test on this cohort instead.")]
KeepDoubtfulOption = Annotated[
    bool, typer.Option("--keep-doubtful", help="Keep an assay whose samples look mislabelled.")
]
OutOption = Annotated[Path, typer.Option(help="The TSV, CSV or xlsx file to write.")]


@app.command()
def template(
    challenge: ChallengeOption, store: StoreOption, out: OutOption, test: TestOption = None
) -> None:
    """Write the test subjects, with an empty column for each task."""
    from immucast.workflows.challenge import write_template

    table = write_template(challenge, store, out, test)
    typer.echo(
        f"Wrote {counted(len(table), 'subject')} to {out}. In each task's column, give rank 1 to "
        "the subject with the highest predicted value."
    )


@app.command()
def validate(
    submissions: Annotated[list[Path], typer.Argument(help="TSV, CSV or xlsx files.")],
    challenge: ChallengeOption,
    store: Annotated[Path | None, typer.Option(help="Check the subjects against it.")] = None,
    test: TestOption = None,
) -> None:
    """Say by line and cause what is wrong with a submission."""
    from immucast.workflows.challenge import validate_submissions

    results = validate_submissions(submissions, challenge, store, test)
    for path, result in zip(submissions, results, strict=True):
        if result.submission:
            subjects, tasks = result.submission.ranks.shape
            typer.echo(
                f"{path} is valid: {counted(tasks, 'task')}, {counted(subjects, 'subject')}."
            )
        for problem in result.problems:
            typer.echo(f"{path}: {problem}", err=True)
        print_notes(result.notes)
    if failed := sum(bool(result.problems) for result in results):
        raise DataError(f"{failed} of {counted(len(results), 'file')} cannot be scored.")
    if store is None:
        print_notes([Note("unchecked", "Add --store to check the subjects as well.")])


@app.command()
def answers(
    challenge: ChallengeOption, store: StoreOption, out: OutOption, test: TestOption = None
) -> None:
    """Write the test cohort's true values and ranks. Keep this file from contestants."""
    from immucast.workflows.challenge import write_answers

    written = write_answers(challenge, store, out, test)
    print_notes(written.notes)
    typer.echo(f"Wrote the answers to {counted(len(written.tasks), 'task')} to {out}.")
