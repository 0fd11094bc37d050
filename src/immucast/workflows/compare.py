"""Compare the iEN with other methods on one study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from immucast.evaluate.checkpoint import long_run
from immucast.evaluate.settings import Settings
from immucast.io.output import atomic_folder, check_folder, write_table
from immucast.models.comparators.comparison import Comparison, choose_methods, compare_methods
from immucast.progress import Progress, silent
from immucast.study import Study
from immucast.workflows.inputs import StudyInputs, load_study


def compare(
    study: Study | StudyInputs,
    out: Path | str | None = None,
    settings: Settings | None = None,
    *,
    methods: str | Sequence[str] = "quick",
    estimators: Mapping[str, Any] | None = None,
    report: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Cross-validate `methods`, and any scikit-learn `estimators` by name, on the same folds.

    With `out`, write the results there and resume a run that was interrupted.
    """
    chosen = choose_methods(methods, estimators)
    if out is not None:
        check_folder(out, ["scores.csv", "predictions.csv", "summary.json", "report.html"])
    if isinstance(study, StudyInputs):
        settings, study = settings or Settings(recipe=study.recipe), load_study(study)
    with long_run(out, jobs, cluster, progress) as runner:
        result = compare_methods(study, settings or Settings(), chosen, runner)
        if out is not None:
            with atomic_folder(out) as folder:
                write_table(result.scores, folder / "scores.csv")
                write_table(result.predictions, folder / "predictions.csv")
                if report:
                    from immucast.report.compare import write_comparison_page

                    write_comparison_page(result, folder)
    return result
