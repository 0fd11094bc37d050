"""`immucast benchmark`: run every model on a challenge that has answers."""

from pathlib import Path
from typing import Annotated

import typer

from immucast.cli.challenge import ChallengeOption, KeepDoubtfulOption, StoreOption, TestOption
from immucast.cli.forecast import ReplayOption, ResourcesOption, TrainOption
from immucast.cli.score import print_leaderboard
from immucast.cli.terminal import new_app, print_notes, progress_bar

app = new_app()


@app.command()
def benchmark(
    store: StoreOption,
    challenge: ChallengeOption = "cmipb-1",
    out: Annotated[
        Path | None, typer.Option(help="A folder for the scores and the heat map.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A name, a fit's folder, a signature or a GMT. Repeatable. [default: all]"
        ),
    ] = None,
    answers: Annotated[
        Path | None, typer.Option(help="A table of answers. [default: the store's values]")
    ] = None,
    train: TrainOption = None,
    test: TestOption = None,
    resources: ResourcesOption = None,
    replay: ReplayOption = False,
    keep_doubtful: KeepDoubtfulOption = False,
) -> None:
    """Run and score every model on a challenge with answers."""
    from immucast.workflows import benchmark as workflow

    with progress_bar() as progress:
        scored = workflow.benchmark(
            store,
            challenge,
            model or (),
            answers=answers,
            train=train,
            test=test,
            resources=resources,
            replay=replay,
            keep_doubtful=keep_doubtful,
            out=out,
            progress=progress,
        )
    print_leaderboard(scored.scores)
    print_notes(scored.notes)
    if out:
        typer.echo(f"Wrote {', '.join(workflow.FILES)} in {out}.")
