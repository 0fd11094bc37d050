from typing import TYPE_CHECKING, Annotated

from immucast.cli.long_runs import NoReport, Out, print_answers
from immucast.cli.search_options import SearchOptions, with_search_options
from immucast.cli.shared_options import Model, option
from immucast.cli.study_options import with_study_inputs
from immucast.cli.terminal import new_app, print_notes, progress_bar

if TYPE_CHECKING:
    from immucast.prepare.from_files import StudyInputs

app = new_app()


@app.command()
@with_study_inputs
@with_search_options
def robustness(
    inputs: "StudyInputs",
    search: SearchOptions,
    out: Out,
    model: Model = "ien",
    analyses: Annotated[
        list[str] | None,
        option(
            "--analyses",
            "LIST",
            "Any of decay, shuffle, expert, permutation, learning. Default: all.",
        ),
    ] = None,
    draws: Annotated[
        int | None,
        option(
            "--draws", "N", "Random priors or cohorts per point of a curve. Default: --repeats."
        ),
    ] = None,
    permutations: Annotated[
        int, option("--permutations", "N", "Shuffles behind each p-value. Default: 99.")
    ] = 99,
    no_report: NoReport = False,
) -> None:
    """Test a model against chance, worse priors and fewer subjects."""
    from immucast.report.robustness import robustness_answers
    from immucast.workflows.robustness import robustness

    with progress_bar() as progress:
        result = robustness(
            inputs,
            out,
            search.settings(),
            model=model,
            analyses=analyses or (),
            draws=draws,
            permutations=permutations,
            report=not no_report,
            jobs=search.jobs,
            cluster=search.cluster,
            progress=progress,
        )
    print_notes(result.notes)
    print_answers(robustness_answers(result), out, no_report)
