"""`immucast screen`: which of many targets the same features say something of."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from immucast.errors import DataError, counted
from immucast.evaluate.checkpoint import announce_compiling
from immucast.evaluate.settings import Settings
from immucast.io.atomic import check_folder
from immucast.io.jsontext import json_text
from immucast.models.ien.search import check_model
from immucast.models.screen.screening import Screened, screen_targets
from immucast.notes import setting
from immucast.parallel import start_workers
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress, silent
from immucast.report.screen_answers import screen_answers
from immucast.report.summary import Summary
from immucast.study import Study
from immucast.workflows.inputs import as_preset
from immucast.workflows.provenance import note_facts, provenance
from immucast.workflows.results import Reported, Tables
from immucast.workflows.screen_inputs import load_targets
from immucast.workflows.short_form import short_form

if TYPE_CHECKING:
    from immucast.report.page import Page

TABLE = "screen.csv"
QUICK = Settings(l1_ratios=(0.1, 0.9), phis=(2.0,), n_lambdas=10, folds=5, repeats=1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Screen(Reported, Screened):
    MARK = TABLE
    inputs: StudyInputs
    search: Settings
    model: str
    patterns: tuple[str, ...]

    def _summary(self) -> Summary:
        title = f"A screen of {counted(len(self.table), 'target')}"
        shown = self.table[["target", "verdict", "metric", "score", "q_value"]]
        more = ".table, .figures, .save(folder)"
        return Summary(title, self.notes, screen_answers(self), shown, more)

    def _tables(self) -> Tables:
        yield TABLE, self.table

    def _page(self, folder: Path | None) -> "Page":
        from immucast.report.screen import screen_page

        return screen_page(self, folder)

    def _write_facts(self, folder: Path) -> None:
        facts = {
            "targets": self.patterns,
            "model": self.model,
            "fdr": self.fdr,
            "verdicts": self.table["verdict"].value_counts().to_dict(),
            **note_facts(self.notes),
            **provenance(self.search, self.inputs),
        }
        (folder / "summary.json").write_text(json_text(facts), encoding="utf-8")


@short_form(QUICK)
def screen(
    inputs: StudyInputs,
    out: Path | str | None = None,
    settings: Settings | None = None,
    *,
    targets: Sequence[str] = (),
    model: str = "ien",
    fdr: float = 0.05,
    report: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Screen:
    """Cross-validate many targets on the same features and folds, with a false-discovery rate.

    Parameters
    ----------
    inputs : StudyInputs
        Its `target` may be a pattern with *, such as "IgG_*" or a store's "antibodies:*@14".
        Or the arguments of `StudyInputs` in its place, and those of `Settings` as keywords.
    out : path, optional
        The folder for screen.csv, summary.json and the report.
    settings : Settings, optional
        By default a small grid, and one repeat of five folds.
    targets : sequence of str, optional
        Further targets or patterns.
    model : {"ien", "blend"}
        The model to screen with.
    fdr : float
        The share of false discoveries to allow.
    report, jobs, cluster, progress : optional
        As in `fit`.

    Returns
    -------
    Screened
        With `.table` and `.notes`.

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=60, strong=2, moderate=0, null=20))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "out*")
    >>> immucast.screen(inputs).table[["target", "verdict"]].to_numpy().tolist()
    [['outcome', 'better']]
    """
    check_model(model)
    if isinstance(inputs, Study):
        raise DataError("A Study has one outcome. Give tables: screen(X, sheet, 'IgG_*').")
    if not 0 < fdr < 1:
        raise DataError(f"{setting('fdr')} is {fdr}. Give a share between 0 and 1, as in 0.05.")
    if out is not None:
        check_folder(out, [TABLE, "summary.json", *["report.html"] * report], mark=TABLE)
    more = [targets] if isinstance(targets, str) else list(targets)
    inputs = as_preset(inputs, settings)
    study, found, refused = load_targets(inputs, more)
    settings = (settings or QUICK).preparing(inputs.recipe)
    with start_workers(jobs, cluster) as workers:
        announce_compiling(progress)
        screened = screen_targets(study, found, refused, settings, fdr, workers, progress, model)
    result = Screen.of(
        screened, inputs=inputs, search=settings, model=model, patterns=(inputs.target, *more)
    )
    if out is not None:
        result.save(out, report)
    return result
