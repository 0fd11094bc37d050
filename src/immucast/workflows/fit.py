"""`immucast fit`: from files to a folder with the model, its held-out evidence and a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from immucast.audit.subjects import GROUPED, SUBJECTS_FILE, groups_table
from immucast.evaluate.settings import Settings
from immucast.interpret.totals import total_weights
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.jsontext import json_text
from immucast.io.output import write_table
from immucast.models.cohorts.subgroups import find_groups, score_groups
from immucast.models.fitting import fit_study
from immucast.models.frozen import MODEL_FILE
from immucast.models.ien.request import Costs, PanelRequest
from immucast.models.ien.search import check_model
from immucast.models.ien.space import IEN
from immucast.models.result import FitResult
from immucast.models.tables import covariate_table, with_names
from immucast.parallel import start_workers
from immucast.prepare.from_files import StudyInputs
from immucast.prepare.modules import module_table
from immucast.progress import Progress, silent
from immucast.report.biology import TOTALS_FILE
from immucast.workflows.inputs import as_preset
from immucast.workflows.options import chosen_options
from immucast.workflows.other_cohorts import load_with_cohort, predict_others
from immucast.workflows.predict import FIT_FILES
from immucast.workflows.summary import summarise


def fit(
    inputs: StudyInputs,
    out: Path | str,
    settings: Settings | None = None,
    *,
    model: str = IEN,
    blend: bool = True,
    sensitivity: float | None = None,
    specificity: float | None = None,
    horizon: float | None = None,
    max_features: int | None = None,
    signature_size: int | None = None,
    costs: Costs = (),
    stabl: bool = False,
    test: str | None = None,
    by: Sequence[str] | str = (),
    validation: Sequence[Path | str] = (),
    validation_outcome: Sequence[Path | str] = (),
    report: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> FitResult:
    """Fit a study, judge it by nested cross-validation, and write all of its files or none.

    Parameters
    ----------
    inputs : StudyInputs
    out : path
        The folder for the model, its tables and the report.
    settings : Settings, optional
    model : {"ien", "blend"}
        The model to freeze and report. A frozen blend holds the training samples' profiles.
    blend : bool
        Whether to judge the blend beside the iEN.
    sensitivity, specificity : float, optional
        Set the threshold between two classes to reach one of these, as in 0.9.
    horizon : float, optional
        For survival, the time by which to give and judge an absolute risk.
    max_features : int, optional
        The most features that the signature may have.
    signature_size : int, optional
        Exactly this many. Where the evidence is weak, the signature is marked exploratory.
    costs : mapping or sequence of str, optional
        What each block costs to measure, as {"cytof": 300} or "cytof=300". Others count as free.
    stabl : bool
        Also list biomarkers by Stabl.
    test : str, optional
        "COLUMN=VALUE": rows to hold out untouched, and score once against the baseline.
    by : str or sequence of str, optional
        Columns by whose groups to give the held-out score, with a test of the difference.
    validation, validation_outcome : sequence of paths
        The files of a cohort that takes no part in the fit.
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
    FitResult

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=30, strong=2, moderate=0, null=20))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "outcome")
    >>> quick = immucast.Settings(repeats=1, folds=5)
    >>> len(immucast.fit(inputs, "model", quick, report=False).short)
    2
    """
    options = chosen_options(inputs, fit, locals())
    check_model(model, blend)
    inputs = as_preset(inputs, settings)
    reported = ("report.html", "univariate.csv") if report else ()
    check_folder(out, (*FIT_FILES, *reported), mark=MODEL_FILE)
    loaded, cohort = load_with_cohort(inputs, test, validation, validation_outcome)
    groups = find_groups(loaded.study, [by] if isinstance(by, str) else by)
    settings = (settings or Settings()).preparing(inputs.recipe).aiming(sensitivity, specificity)
    request = PanelRequest.of(loaded.study, settings, max_features, signature_size, costs)
    with start_workers(jobs, cluster) as workers:
        result = fit_study(
            loaded.study,
            loaded.schema,
            settings,
            workers,
            progress,
            request,
            stabl,
            model,
            blend,
            horizon=horizon,
        )
        result = replace(result, groups=score_groups(result.search.held_out, model, groups))
        result, others = predict_others(result, loaded, cohort, test)
        totals = total_weights(result) if report or loaded.study.annotations.groups else None
        result = replace(result, totals=totals, options=options)
        with atomic_folder(out, mark=MODEL_FILE) as folder:
            write_files(result, inputs, folder)
            for name, other in others.items():
                write_table(other.table, folder / name)
            if report:
                progress("Writing the report", 0, 1)
                write_report(result, folder, [*validation, *validation_outcome])
    return result


def write_files(result: FitResult, inputs: StudyInputs, folder: Path) -> None:
    study, preparation = result.study, result.training.preparation
    (folder / "summary.json").write_text(json_text(summarise(result, inputs)), encoding="utf-8")
    result.frozen.save(folder)
    predictions = result.search.predictions
    if decisions := result.assessment.decisions:
        predictions = predictions.assign(**decisions.columns)
        write_table(decisions.curve, folder / "decision_curve.csv")
    write_table(predictions, folder / "predictions.csv")
    write_table(result.coefficients, folder / "coefficients.csv")
    write_table(result.short, folder / "signature.csv")
    if study.profiles.covariate_names:
        table = covariate_table(study, preparation, result.models[IEN], result.signature)
        write_table(table, folder / "covariates.csv")
    if any(note.kind == GROUPED for note in study.notes):
        write_table(groups_table(study), folder / SUBJECTS_FILE)
    if result.transfer is not None:
        write_table(result.transfer.table, folder / "cohorts.csv")
    if result.groups is not None:
        write_table(result.groups, folder / "groups.csv")
    if result.assays is not None:
        write_table(result.assays.table, folder / "blocks.csv")
    if result.biomarkers is not None:
        write_table(with_names(result.biomarkers, study), folder / "biomarkers.csv")
    if result.totals is not None:
        write_table(result.totals, folder / TOTALS_FILE)
    if study.profiles.modules:
        write_table(with_names(module_table(preparation), study), folder / "modules.csv")


def write_report(result: FitResult, folder: Path, other_files: Sequence[Path | str] = ()) -> None:
    """Write report.html, univariate.csv and figures/. The imports are slow, so they wait."""
    from immucast.interpret.findings import explore_fit
    from immucast.report.fit.sections import fit_page
    from immucast.report.page import write_page

    findings = explore_fit(result)
    page = replace(fit_page(findings, folder), files=(*result.study.files, *other_files))
    write_page(page, folder / "report.html")
    tests = findings.univariate.table(result.study.profiles, findings.adjusted)
    write_table(with_names(tests, result.study), folder / "univariate.csv")
