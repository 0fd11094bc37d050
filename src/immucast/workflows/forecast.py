"""What `immucast forecast` does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from immucast.challenge.definition import Challenge, load_challenge
from immucast.challenge.submission import Submission, write_submission
from immucast.errors import DataError, a_few
from immucast.io.atomic import atomic_folder, check_folder, refuse_overwriting
from immucast.io.output import write_table
from immucast.models.problem import Forecast, Model, Problem
from immucast.models.vaccine.catalogue import DEFAULT
from immucast.notes import Note
from immucast.store.manifest import store_files
from immucast.store.store import Store
from immucast.workflows.fitted_model import find_models

REPORT_FILES = ("report.html", "ranks.tsv", "evidence.tsv")


@dataclass(frozen=True, slots=True, eq=False)
class ForecastEntry:
    """`ranks` is test subjects × tasks, with 1 for the largest response."""

    model: Model
    forecast: Forecast
    ranks: pd.DataFrame
    notes: tuple[Note, ...]


def forecast(
    store: Store | Path | str,
    challenge: Challenge | Path | str,
    model: Model | Path | str = DEFAULT,
    *,
    train: Sequence[str] | None = None,
    test: str | None = None,
    resources: Path | str | None = None,
    replay: bool = False,
    keep_doubtful: bool = False,
    out: Path | str | None = None,
    report: Path | str | None = None,
) -> ForecastEntry:
    """Rank a challenge's test subjects from their pre-vaccination values.

    Parameters
    ----------
    store : Store or path
    challenge : Challenge, str or path
        A built-in name such as "cmipb-2", or a TOML file.
    model : Model, str or path
        A model, its name, a folder that `fit` wrote from a store, or a signature or GMT file.
    train : list of str, optional
    test : str, optional
        Other cohorts than the challenge's.
    resources : path, optional
        A folder of the literature models' bulk files.
    replay : bool
        Run the literature models as they were submitted, mistakes included.
    keep_doubtful : bool
        Use an assay of a cohort even if its pre-vaccination visits agree only by chance.
    out : path, optional
        The submission to write, in the official layout.
    report : path, optional
        A folder for a page with the ranks, the evidence and any figures.

    Returns
    -------
    ForecastEntry
        The `ranks`, where 1 is the largest response, and the model's own `forecast`.

    Examples
    --------
    >>> from immucast.simulate.longitudinal import example_store
    >>> store, challenge = example_store("example")
    >>> entry = forecast(store, challenge, "furman_2013_age")
    >>> list(entry.ranks)
    ['IgG_PT_day14', 'IgG_PT_day14_fc']
    """
    chosen, *others = find_models(model)
    if others:
        raise DataError(
            f"{model} has the gene sets {a_few(m.name for m in (chosen, *others))}. Pick one as "
            "FILE#NAME, or run them all with `immucast benchmark`."
        )
    if out:
        named = [path for path in (model, challenge) if isinstance(path, str | Path)]
        root = store.root if isinstance(store, Store) else store
        refuse_overwriting(out, [*named, *store_files(root)])
    if report:
        check_folder(report, REPORT_FILES, mark="ranks.tsv")
    rules, problem = pose(store, challenge, train, test, resources, replay, keep_doubtful)
    result = chosen.forecast(problem)
    result = replace(result, notes=(*problem.notes, *result.notes))
    submission = Submission.from_scores(chosen.label, result.scores)
    if not submission.ranks.size:
        raise DataError(
            " ".join((f"{chosen.name} can rank no task of {rules.name}.", *result.notes))
        )
    if out:
        write_submission(submission, rules, problem.view, Path(out))
    if report:
        from immucast.report.forecast import write_forecast_page

        with atomic_folder(report, REPORT_FILES, mark="ranks.tsv") as folder:
            write_forecast_page(chosen, problem, result, folder)
            write_table(submission.ranks.reset_index(names="subject_id"), folder / "ranks.tsv")
            if result.evidence is not None:
                write_table(result.evidence.assign(model=chosen.label), folder / "evidence.tsv")
    return ForecastEntry(chosen, result, submission.ranks, result.notes)


def pose(
    store: Store | Path | str,
    challenge: Challenge | Path | str,
    train: Sequence[str] | None,
    test: str | None,
    resources: Path | str | None,
    replay: bool,
    keep_doubtful: bool,
) -> tuple[Challenge, Problem]:
    """Return the challenge on the chosen cohorts, and what its models may see."""
    study = store if isinstance(store, Store) else Store.open(store)
    rules = challenge if isinstance(challenge, Challenge) else load_challenge(challenge)
    rules = rules.with_cohorts(train, test)
    return rules, Problem.pose(
        rules.view(study), rules.tasks, rules.train, rules.test, resources, replay, keep_doubtful
    )
