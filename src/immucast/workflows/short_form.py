"""Let a workflow be called as in a notebook: `fit(X, y, subject="donor", repeats=2)`."""

from collections.abc import Callable
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

from immucast.audit.checks import warn_of
from immucast.errors import DataError
from immucast.evaluate.settings import Settings
from immucast.notes import setting
from immucast.prepare.from_files import StudyInputs
from immucast.prepare.from_memory import cohort_tables, is_named
from immucast.study import Study
from immucast.workflows.inputs import audited

R_SCRIPT = str(Path(__file__).with_name("immucast.R"))
INPUTS = {one.name for one in fields(StudyInputs)}
SEARCH = {one.name for one in fields(Settings)} | {"preset"}
OTHER_NAMES = {"X": "features", "y": "outcome", "groups": "subject", "n_jobs": "jobs"}
Result = TypeVar("Result")


def short_form(
    default: Settings | None = None,
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Take the arguments of `StudyInputs` and of `Settings` in their place, and warn of notes.

    The workflow starts with `inputs, out, settings`. `default` is its search, if not the usual.
    """

    def decorate(workflow: Callable[..., Result]) -> Callable[..., Result]:
        own = list(signature(workflow).parameters)

        @wraps(workflow)
        def call(*given: Any, **options: Any) -> Any:
            _refuse_unknown(options, {*own, *INPUTS, *SEARCH}, workflow.__name__)
            asked, search = (
                {name: options.pop(name) for name in names.difference(own) & options.keys()}
                for names in (INPUTS, SEARCH - INPUTS)
            )
            given = (options.pop(own[0]), *given) if own[0] in options else given
            if given and isinstance(given[0], Study | StudyInputs):
                given = (_amended(given[0], asked), *given[1:])
            else:
                given = (StudyInputs(*given, **asked),)
            arguments = signature(workflow).bind(*given, **options).arguments
            if not isinstance(arguments.get("out"), Path | str | None):
                raise DataError(
                    f"After a study or `StudyInputs` comes {setting('out')}, a folder's path. "
                    f"For tables, give {workflow.__name__}(X, y)."
                )
            if search:
                arguments["settings"] = _searching(arguments.get("settings") or default, search)
            cohort = arguments.get("validation", ()), arguments.get("validation_outcome", ())
            if not all(map(is_named, cohort)):
                target = given[0].outcome.name if isinstance(given[0], Study) else given[0].target
                cohort = cohort_tables(*cohort, target, getattr(given[0], "id_column", None))
                arguments["validation"], arguments["validation_outcome"] = cohort
            result: Any = workflow(**arguments)
            warn_of(result.notes)
            return result

        return call

    return decorate


def _refuse_unknown(options: dict[str, Any], known: set[str], workflow: str) -> None:
    for name in options.keys() - known:
        close = OTHER_NAMES.get(name) or next(iter(get_close_matches(name, known, 1)), None)
        advice = f" Did you mean {close!r}?" if close else ""
        raise TypeError(f"{workflow}() has no argument {name!r}.{advice}")


def _amended(inputs: Study | StudyInputs, asked: dict[str, Any]) -> Study | StudyInputs:
    if isinstance(inputs, StudyInputs):
        return replace(inputs, **asked) if asked else inputs
    if late := sorted(asked.keys() - {"independent_priors"}):
        raise DataError(
            f"A Study is already read, so {setting(late[0])} cannot change it. Give that where "
            "the study is made, or give its tables here."
        )
    return audited(inputs, **asked)


def _searching(settings: Settings | None, search: dict[str, Any]) -> Settings:
    if settings is None or "preset" in search:
        return Settings.from_preset(**search)
    return replace(settings, **search)
