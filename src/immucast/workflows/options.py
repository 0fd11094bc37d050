"""The options that a run was given, for its report to repeat."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from inspect import signature
from typing import Any

from immucast.notes import setting
from immucast.prepare.from_files import StudyInputs
from immucast.study import Study

# The files and the target are named elsewhere, and the others change no result.
UNSAID = ("features", "outcome", "target", "report", "jobs", "cluster", "progress")


def chosen_options(
    inputs: StudyInputs | Study, workflow: Callable[..., object], arguments: Mapping[str, Any]
) -> tuple[str, ...]:
    """Spell the inputs and the workflow's keyword `arguments` that differ from their defaults."""
    asked = asdict(inputs) if isinstance(inputs, StudyInputs) else {}
    parameters = {**signature(StudyInputs).parameters} if asked else {}
    parameters |= {
        name: one
        for name, one in signature(workflow).parameters.items()
        if one.kind == one.KEYWORD_ONLY
    }
    given = {**asked, **arguments}
    return tuple(
        text
        for name, one in parameters.items()
        if name not in UNSAID and given[name] not in (one.default, None)
        for text in spelled(name, given[name])
    )


def spelled(name: str, value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    for item in value if isinstance(value, list | tuple) else [value]:
        yield setting(name) if item is True else setting(name, item)
