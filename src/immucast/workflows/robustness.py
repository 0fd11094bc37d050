"""`immucast robustness`: how far a study's result depends on its priors, its size and luck."""

from collections.abc import Sequence
from pathlib import Path

from immucast.audit.checks import audit_study
from immucast.evaluate.checkpoint import long_run
from immucast.evaluate.settings import Settings
from immucast.interpret.robustness import PERMUTATIONS, Robustness, assess_robustness
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.jsontext import json_text
from immucast.io.output import write_table
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress, silent
from immucast.study import Study
from immucast.workflows.inputs import as_preset, load_study
from immucast.workflows.provenance import note_facts, provenance, study_facts

FILES = ["trials.csv", "curves.csv", "summary.json"]


def robustness(
    study: Study | StudyInputs,
    out: Path | str | None = None,
    settings: Settings | None = None,
    *,
    model: str = "ien",
    analyses: str | Sequence[str] = (),
    draws: int | None = None,
    permutations: int = PERMUTATIONS,
    report: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Robustness:
    """Measure how far a result depends on its priors, on the cohort's size and on luck.

    Parameters
    ----------
    study : Study or StudyInputs
    out : path, optional
        The folder for the results. An interrupted run into it resumes.
    settings : Settings, optional
    model : {"ien", "blend"}
        The model to test against chance and with fewer subjects. Tests of priors are the iEN's.
    analyses : str or sequence of str
        Of "decay", "shuffle", "expert", "permutation" and "learning". By default, all that apply.
    draws : int, optional
        Trials at each level. By default, one per repeat.
    permutations : int
        Trials of each test.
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
    Robustness
        With `.trials` and `.curves`.

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(40, strong=2, moderate=0, null=20))
    >>> quick = immucast.Settings(repeats=1, folds=5)
    >>> result = immucast.robustness(study, None, quick, analyses="permutation", permutations=4)
    >>> result.permuted_outcome.p_value
    0.2
    """
    names, inputs = [analyses] if isinstance(analyses, str) else analyses, None
    if out is not None:
        check_folder(out, FILES + ["report.html"] * report, mark="trials.csv")
    if isinstance(study, StudyInputs):
        inputs = as_preset(study, settings)
        study = load_study(inputs)
        settings = (settings or Settings()).preparing(inputs.recipe)
    elif not study.subjects_known:
        study = audit_study(study)
    with long_run(out, jobs, cluster, progress) as runner:
        result = assess_robustness(
            study, settings or Settings(), runner, names, draws, permutations, model
        )
        if out is not None:
            with atomic_folder(out, mark="trials.csv") as folder:
                write_files(result, inputs, folder)
                if report:
                    from immucast.report.robustness import write_robustness_page

                    write_robustness_page(result, folder)
    return result


def write_files(result: Robustness, inputs: StudyInputs | None, folder: Path) -> None:
    tests = {"permuted_outcome": result.permuted_outcome, "shuffled_priors": result.shuffled_priors}
    summary = {
        **study_facts(result.study),
        "model": result.model,
        "metric": result.metric.name,
        **{
            name: test and {"gain": test.observed, "p_value": test.p_value, "n": len(test.null)}
            for name, test in tests.items()
        },
        **note_facts(result.notes),
        **provenance(result.settings, inputs),
    }
    (folder / "summary.json").write_text(json_text(summary), encoding="utf-8")
    write_table(result.trials, folder / "trials.csv")
    write_table(result.curves, folder / "curves.csv")
