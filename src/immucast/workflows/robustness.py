"""`immucast robustness`: how far a study's result depends on its priors, its size and luck."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from immucast.evaluate.checkpoint import long_run
from immucast.evaluate.settings import Settings
from immucast.interpret.robustness import PERMUTATIONS, Robustness, assess_robustness
from immucast.io.atomic import check_folder
from immucast.io.jsontext import json_text
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress, silent
from immucast.report.answers import study_line
from immucast.report.summary import Summary
from immucast.study import Study
from immucast.workflows.inputs import set_up
from immucast.workflows.provenance import note_facts, provenance, study_facts
from immucast.workflows.results import Reported, Tables
from immucast.workflows.short_form import short_form

if TYPE_CHECKING:
    from immucast.report.page import Page

FILES = ["trials.csv", "curves.csv", "summary.json"]


@dataclass(frozen=True, eq=False, repr=False)
class RobustnessResult(Reported, Robustness):
    MARK = "trials.csv"
    inputs: StudyInputs | Study = field(kw_only=True)

    def _summary(self) -> Summary:
        from immucast.report.robustness import robustness_answers

        more = ".tables, .figures, .save(folder)"
        return Summary(study_line(self.study), self.notes, robustness_answers(self), None, more)

    def _tables(self) -> Tables:
        yield "trials.csv", self.trials
        yield "curves.csv", self.curves

    def _page(self, folder: Path | None) -> "Page":
        from immucast.report.robustness import robustness_page

        return robustness_page(self, folder)

    def _write_facts(self, folder: Path) -> None:
        tests = {"permuted_outcome": self.permuted_outcome, "shuffled_priors": self.shuffled_priors}
        summary = {
            **study_facts(self.study),
            "model": self.model,
            "metric": self.metric.name,
            **{
                name: test and {"gain": test.observed, "p_value": test.p_value, "n": len(test.null)}
                for name, test in tests.items()
            },
            **note_facts(self.notes),
            **provenance(self.settings, self.inputs),
        }
        (folder / "summary.json").write_text(json_text(summary), encoding="utf-8")


@short_form()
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
) -> RobustnessResult:
    """Measure how far a result depends on its priors, on the cohort's size and on luck.

    Parameters
    ----------
    study : Study or StudyInputs
        Or the arguments of `StudyInputs` in its place, and those of `Settings` as keywords.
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
    names = [analyses] if isinstance(analyses, str) else analyses
    if out is not None:
        check_folder(out, FILES + ["report.html"] * report, mark=RobustnessResult.MARK)
    inputs, study, settings = set_up(study, settings)
    with long_run(out, jobs, cluster, progress) as runner:
        found = assess_robustness(study, settings, runner, names, draws, permutations, model)
        result = RobustnessResult.of(found, inputs=inputs)
        if out is not None:
            result.save(out, report)
    return result
