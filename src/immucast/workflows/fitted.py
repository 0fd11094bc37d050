"""What `fit` returns. Its tables and report are also the files of the folder."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from immucast.audit.subjects import GROUPED, SUBJECTS_FILE, groups_table
from immucast.io.jsontext import json_text
from immucast.models.frozen import MODEL_FILE
from immucast.models.names import IEN
from immucast.models.result import FitResult
from immucast.models.tables import covariate_table, with_names
from immucast.prepare.from_files import StudyInputs
from immucast.prepare.modules import module_table
from immucast.report.answers import answers, study_line
from immucast.report.biology import TOTALS_FILE
from immucast.report.summary import Summary
from immucast.study import Study
from immucast.workflows.results import Reported, Tables, stored_scores
from immucast.workflows.summary import summarise

if TYPE_CHECKING:
    from immucast.interpret.findings import Findings
    from immucast.report.page import Page


def fit_tables(result: FitResult) -> Tables:
    study, preparation = result.study, result.training.preparation
    predictions = result.search.predictions
    if decisions := result.assessment.decisions:
        predictions = predictions.assign(**decisions.columns)
        yield "decision_curve.csv", decisions.curve
    yield "predictions.csv", predictions
    yield "coefficients.csv", result.coefficients
    yield "signature.csv", result.short
    if study.profiles.covariate_names:
        table = covariate_table(study, preparation, result.models[IEN], result.signature)
        yield "covariates.csv", table
    if any(note.kind == GROUPED for note in study.notes):
        yield SUBJECTS_FILE, groups_table(study)
    if result.transfer is not None:
        yield "cohorts.csv", result.transfer.table
    if result.groups is not None:
        yield "groups.csv", result.groups
    if result.assays is not None:
        yield "blocks.csv", result.assays.table
    if result.biomarkers is not None:
        yield "biomarkers.csv", with_names(result.biomarkers, study)
    if result.totals is not None:
        yield TOTALS_FILE, result.totals
    if study.profiles.modules:
        yield "modules.csv", with_names(module_table(preparation), study)


def report_tables(findings: "Findings") -> Tables:
    """The tables that are written only with the report."""
    study = findings.result.study
    tests = findings.univariate.table(study.profiles, findings.adjusted)
    yield "univariate.csv", with_names(tests, study)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Reported, FitResult):
    """`elsewhere` has the predictions of samples that were not fitted, by their file's name."""

    MARK = MODEL_FILE
    inputs: StudyInputs | Study
    elsewhere: dict[str, pd.DataFrame] = field(default_factory=dict)
    other_files: tuple[Path | str, ...] = ()

    @cached_property
    def findings(self) -> "Findings":
        from immucast.interpret.findings import explore_fit  # Slow to import, as is the page.

        return explore_fit(self)

    @property
    def facts(self) -> dict[str, Any]:
        """The content of summary.json, but for the inputs' names and hashes."""
        return summarise(self, None)

    def _summary(self) -> Summary:
        verdicts = {one.question: one.verdict for one in answers(self)}
        more = ".tables, .figures, .save(folder)"
        return Summary(study_line(self.study), self.notes, verdicts, more=more)

    def _tables(self) -> Tables:
        yield "scores", stored_scores(self.facts)
        yield from self._files(report=True)

    def _files(self, report: bool) -> Tables:
        yield from fit_tables(self)
        yield from self.elsewhere.items()
        if report:
            yield from report_tables(self.findings)

    def _write_facts(self, folder: Path) -> None:
        facts = summarise(self, self.inputs)
        (folder / "summary.json").write_text(json_text(facts), encoding="utf-8")
        self.frozen.save(folder)

    def _page(self, folder: Path | None) -> "Page":
        from immucast.report.fit.sections import fit_page

        return replace(
            fit_page(self.findings, folder), files=(*self.study.files, *self.other_files)
        )
