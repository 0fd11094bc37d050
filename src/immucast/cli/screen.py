from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from immucast.cli.long_runs import NoReport, print_answers
from immucast.cli.search_options import SearchOptions, with_search_options
from immucast.cli.shared_options import Model, option, with_options
from immucast.cli.study_options import declaration, proposing_id_map
from immucast.cli.terminal import new_app, print_notes, print_table, progress_bar

if TYPE_CHECKING:
    from immucast.evaluate.settings import Settings

SHOWN = 15
app = new_app()


def without_target(**options: Any) -> dict[str, Any]:
    return options


_shared = signature(declaration)
without_target.__signature__ = _shared.replace(  # type: ignore[attr-defined]
    parameters=[one for one in _shared.parameters.values() if one.name != "target"]
)


@app.command()
@with_options(without_target, "options", without_target)
@proposing_id_map
@with_search_options
def screen(
    options: dict[str, Any],
    search: SearchOptions,
    targets: Annotated[
        list[str],
        option("--target", "PATTERN", "A column, or many as IgG_* or antibodies:*@14. Repeatable."),
    ],
    out: Annotated[Path, option("--out", "DIR", "Folder for the table and the report.")],
    model: Model = "ien",
    fdr: Annotated[
        float, option("--fdr", "RATE", "The false-discovery rate to allow. Default: 0.05.")
    ] = 0.05,
    no_report: NoReport = False,
) -> None:
    """Find which of many targets the same features predict."""
    from immucast.prepare.from_files import StudyInputs
    from immucast.report.numbers import number
    from immucast.report.screen_answers import screen_answers
    from immucast.workflows.screen import screen

    with progress_bar() as progress:
        result = screen(
            StudyInputs(target=targets[0], **options),
            out,
            quick_unless_given(search),
            targets=targets[1:],
            model=model,
            fdr=fdr,
            report=not no_report,
            jobs=search.jobs,
            cluster=search.cluster,
            progress=progress,
        )
    print_notes(result.notes)
    print_table(
        ("Target", "n", "Metric", "Score", "Baseline", "q", "Verdict"),
        [
            (r.target, r.n, r.metric, *map(number, (r.score, r.baseline, r.q_value)), r.verdict)
            for r in result.table.dropna(subset="p_value")[:SHOWN].itertuples()
        ],
    )
    print_answers(screen_answers(result), out, no_report)


def quick_unless_given(search: SearchOptions) -> "Settings":
    from immucast.workflows.screen import QUICK

    names = ["folds", "repeats"] + ["l1_ratios", "phis", "n_lambdas"] * (search.preset == "robust")
    quick = {name: getattr(QUICK, name) for name in names if getattr(search, name) is None}
    return replace(search.settings(), **quick)
