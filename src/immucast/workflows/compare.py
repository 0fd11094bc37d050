"""`immucast compare`: the iEN beside other methods on one study."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from immucast.audit.checks import audit_study
from immucast.evaluate.checkpoint import long_run
from immucast.evaluate.settings import Settings
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.jsontext import json_text
from immucast.io.output import write_table
from immucast.models.comparators.comparison import Comparison, choose_methods, compare_methods
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress, silent
from immucast.study import Study
from immucast.workflows.inputs import as_preset, load_study
from immucast.workflows.provenance import note_facts, provenance, study_facts

FILES = ["scores.csv", "repeats.csv", "predictions.csv", "summary.json"]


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
    """Cross-validate the iEN and other methods on the same folds.

    Parameters
    ----------
    study : Study or StudyInputs
    out : path, optional
        The folder for the results. An interrupted run into it resumes.
    settings : Settings, optional
    methods : str or sequence of str
        Names in `METHODS`, "quick" or "all".
    estimators : mapping, optional
        scikit-learn regressors or classifiers, by name.
    report : bool
        Whether to write report.html.
    jobs : int, optional
        Cores to use. By default, all.
    cluster : str, optional
        The address of a Dask scheduler to work on.
    progress : callable, optional
        Called with a stage's name, the steps done and the steps in all.

    Returns
    -------
    Comparison
        With `.scores`, `.repeats` and `.predictions`.

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(40, strong=2, moderate=0, null=20))
    >>> quick = immucast.Settings(repeats=1, folds=5)
    >>> sorted(immucast.compare(study, settings=quick, methods="knn").scores["method"])
    ['baseline', 'ien', 'knn']
    """
    chosen, inputs = choose_methods(methods, estimators), None
    if out is not None:
        check_folder(out, FILES + ["report.html"] * report, mark="scores.csv")
    if isinstance(study, StudyInputs):
        inputs = as_preset(study, settings)
        study = load_study(inputs)
        settings = (settings or Settings()).preparing(inputs.recipe)
    elif not study.subjects_known:
        study = audit_study(study)
    with long_run(out, jobs, cluster, progress) as runner:
        result = compare_methods(study, settings or Settings(), chosen, runner)
        if out is not None:
            with atomic_folder(out, mark="scores.csv") as folder:
                write_files(result, inputs, folder)
                if report:
                    from immucast.report.compare import write_comparison_page

                    write_comparison_page(result, folder)
    return result


def write_files(result: Comparison, inputs: StudyInputs | None, folder: Path) -> None:
    summary = {
        **study_facts(result.study),
        "metric": result.metric.name,
        "models": {
            name: {metric: one.value for metric, one in result.estimates[name].items()}
            for name in result.ranking
        },
        "ien_gain_over": {name: asdict(gain) for name, gain in result.gains.items()},
        "left_out": result.left_out,
        **note_facts(result.notes),
        **provenance(result.settings, inputs),
    }
    (folder / "summary.json").write_text(json_text(summary), encoding="utf-8")
    write_table(result.scores, folder / "scores.csv")
    write_table(result.repeats, folder / "repeats.csv")
    write_table(result.predictions, folder / "predictions.csv")
