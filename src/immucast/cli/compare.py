from typing import TYPE_CHECKING, Annotated

from immucast.cli.long_runs import NoReport, Out, print_answers
from immucast.cli.search_options import SearchOptions, with_search_options
from immucast.cli.shared_options import option
from immucast.cli.study_options import with_study_inputs
from immucast.cli.terminal import new_app, print_notes, print_table, progress_bar

if TYPE_CHECKING:
    from immucast.prepare.from_files import StudyInputs

app = new_app()


@app.command()
@with_study_inputs
@with_search_options
def compare(
    inputs: "StudyInputs",
    search: SearchOptions,
    out: Out,
    methods: Annotated[
        list[str] | None,
        option(
            "--methods",
            "LIST",
            "quick (default: all but the last two), all, or any of elastic_net, blend, lasso, "
            "knn, svm, random_forest, graper, stabl, super_learner, know_grrf.",
        ),
    ] = None,
    no_report: NoReport = False,
) -> None:
    """Compare the iEN with other methods on the same folds."""
    from immucast.report.compare import comparison_answers, ranking_table
    from immucast.workflows.compare import compare

    with progress_bar() as progress:
        result = compare(
            inputs,
            out,
            search.settings(),
            methods=methods or "quick",
            report=not no_report,
            jobs=search.jobs,
            cluster=search.cluster,
            progress=progress,
        )
    print_notes(result.notes)
    header, rows = ranking_table(result)
    print_table(header, ([cell.text for cell in row] for row in rows))
    print_answers(comparison_answers(result), out, no_report)
