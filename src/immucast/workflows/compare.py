"""`immucast compare`: the iEN beside other methods on one study."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from immucast.evaluate.checkpoint import long_run
from immucast.evaluate.settings import Settings
from immucast.io.atomic import check_folder
from immucast.io.jsontext import json_text
from immucast.models.comparators.comparison import Comparison, choose_methods, compare_methods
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

FILES = ["scores.csv", "repeats.csv", "predictions.csv", "summary.json"]


@dataclass(frozen=True, eq=False, repr=False)
class Compared(Reported, Comparison):
    MARK = "scores.csv"
    inputs: StudyInputs | Study = field(kw_only=True)

    def _summary(self) -> Summary:
        from immucast.report.compare import comparison_answers

        name = self.metric.name
        shown = self.scores[["method", name, f"{name}_low", f"{name}_high", "against_ien"]]
        more = ".tables, .figures, .save(folder)"
        return Summary(study_line(self.study), self.notes, comparison_answers(self), shown, more)

    def _tables(self) -> Tables:
        yield "scores.csv", self.scores
        yield "repeats.csv", self.repeats
        yield "predictions.csv", self.predictions

    def _page(self, folder: Path | None) -> "Page":
        from immucast.report.compare import comparison_page

        return comparison_page(self, folder)

    def _write_facts(self, folder: Path) -> None:
        summary = {
            **study_facts(self.study),
            "metric": self.metric.name,
            "models": {
                name: {metric: one.value for metric, one in self.estimates[name].items()}
                for name in self.ranking
            },
            "ien_gain_over": {name: asdict(gain) for name, gain in self.gains.items()},
            "left_out": self.left_out,
            **note_facts(self.notes),
            **provenance(self.settings, self.inputs),
        }
        (folder / "summary.json").write_text(json_text(summary), encoding="utf-8")


@short_form()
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
) -> Compared:
    """Cross-validate the iEN and other methods on the same folds.

    Parameters
    ----------
    study : Study or StudyInputs
        Or the arguments of `StudyInputs` in its place, and those of `Settings` as keywords.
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
    chosen = choose_methods(methods, estimators)
    if out is not None:
        check_folder(out, FILES + ["report.html"] * report, mark=Compared.MARK)
    inputs, study, settings = set_up(study, settings)
    with long_run(out, jobs, cluster, progress) as runner:
        found = compare_methods(study, settings, chosen, runner)
        result = Compared.of(found, inputs=inputs)
        if out is not None:
            result.save(out, report)
    return result
