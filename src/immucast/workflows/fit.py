"""`immucast fit`: from files to a folder with the model, its held-out evidence and a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from immucast.evaluate.settings import Settings
from immucast.interpret.totals import total_weights
from immucast.io.atomic import check_folder
from immucast.models.cohorts.subgroups import find_groups, score_groups
from immucast.models.fitting import fit_study
from immucast.models.frozen import MODEL_FILE
from immucast.models.ien.request import Costs, PanelRequest
from immucast.models.ien.search import check_model
from immucast.models.names import IEN
from immucast.parallel import start_workers
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress, silent
from immucast.study import Study
from immucast.workflows.fitted import Fit
from immucast.workflows.inputs import as_preset, recipe_of
from immucast.workflows.options import chosen_options
from immucast.workflows.other_cohorts import load_with_cohort, predict_others
from immucast.workflows.predict import FIT_FILES
from immucast.workflows.short_form import short_form


@short_form()
def fit(
    inputs: StudyInputs | Study,
    out: Path | str | None = None,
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
) -> Fit:
    """Fit a study, judge it by nested cross-validation, and return or write the results.

    In short: `fit(X, y)`, `fit(X, sheet, "titre", subject="donor")` or `fit(adata, target="y")`.

    Parameters
    ----------
    inputs : StudyInputs or Study
        Or the arguments of `StudyInputs` in its place, and those of `Settings` as keywords.
    out : path, optional
        The folder for the model, its tables and the report: all of its files or none.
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
    validation, validation_outcome : paths or tables
        The features and outcomes of a cohort that takes no part in the fit.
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
    Fit
        With `.tables`, `.figures`, `.notes` and `.save(folder)`. `predict` takes it.

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=30, strong=2, moderate=0, null=20))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "outcome")
    >>> quick = immucast.Settings(repeats=1, folds=5)
    >>> immucast.fit(inputs, "model", quick, report=False).trust.verdict
    'better'
    """
    options = chosen_options(inputs, fit, locals())
    check_model(model, blend)
    inputs = as_preset(inputs, settings)
    reported = ("report.html", "univariate.csv") if report else ()
    if out is not None:
        check_folder(out, (*FIT_FILES, *reported), mark=MODEL_FILE)
    loaded, cohort = load_with_cohort(inputs, test, validation, validation_outcome)
    groups = find_groups(loaded.study, [by] if isinstance(by, str) else by)
    settings = (
        (settings or Settings()).preparing(recipe_of(inputs)).aiming(sensitivity, specificity)
    )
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
        tables = {name: other.table for name, other in others.items()}
        fitted = Fit.of(
            result, inputs=inputs, elsewhere=tables, other_files=(*validation, *validation_outcome)
        )
        if out is not None:
            if report:
                progress("Writing the report", 0, 1)
            fitted.save(out, report)
    return fitted
