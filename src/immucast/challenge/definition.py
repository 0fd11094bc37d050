"""A challenge: tasks, cohorts and a scoring rule, read from a small TOML file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import pandas as pd

from immucast.errors import DataError, a_few
from immucast.io.tables import plain_name
from immucast.store.layout import cohort_name, read_toml
from immucast.store.store import Store
from immucast.store.task import Kind, Task

Rule = Literal["mean", "points", "absolute-points"]
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}

SETTINGS = {"name": str, "title": str, "train": list, "test": str, "rule": str, "columns": dict}
TASK_SETTINGS = {
    **dict.fromkeys(("name", "assay", "feature", "kind", "over", "column"), str),
    "day": int,
    "bonus": bool,
}
TYPE_NAMES = {str: "text in quotes", int: "a whole number", bool: "true or false"}


@dataclass(frozen=True, slots=True)
class Challenge:
    """`columns` gives the headers under which a submission repeats the subject table's columns."""

    name: str
    tasks: tuple[Task, ...]
    train: tuple[str, ...]
    test: str
    rule: Rule = "mean"
    title: str = ""
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def subject_header(self) -> str:
        return self.columns.get("subject_id", "subject_id")

    @property
    def bonus(self) -> tuple[str, ...]:
        return tuple(task.name for task in self.tasks if task.bonus)

    @property
    def spellings(self) -> dict[str, str]:
        """The task that each `header_key` stands for."""
        return {header_key(text): t.name for t in self.tasks for text in (t.name, t.header)}

    def with_cohorts(self, train: Sequence[str] | None = None, test: str | None = None) -> Self:
        """Return the same tasks on other cohorts. Unless named, training leaves out the test."""
        test = cohort_name(test or self.test)
        train = [train] if isinstance(train, str) else train
        chosen = [cohort_name(name) for name in train or () if name]
        if test in chosen:
            raise DataError(f"Cohort {test} cannot be both trained on and tested. Choose one.")
        kept = chosen or [name for name in self.train if name != test]
        return replace(self, train=tuple(dict.fromkeys(kept)), test=test)

    def view(self, store: Store) -> Store:
        """Return what a model or a contestant may see."""
        return store.withhold([self.test], list(self.columns))

    def subjects(self, store: Store) -> pd.DataFrame:
        """Return the test subjects to be ranked: those with a pre-vaccination specimen."""
        view = self.view(store)
        subjects = view.subjects()
        sampled = subjects.index.isin(view.specimens()["subject_id"])
        return subjects[sampled & (subjects["cohort"] == view.cohort(self.test))]


def header_key(text: str) -> str:
    """Reduce a header to what survives retyping. The sign of `CD45RA-` does; a hyphen does not."""
    text = unicodedata.normalize("NFKC", text)
    return plain_name(re.sub(r"(?<=[^\W_])-(?=[^\W_])| - ", "", text))


def load_challenge(name: str | Path) -> Challenge:
    """Return a built-in challenge by its name, or the one in a file."""
    path = BUILT_IN.get(str(name).lower(), Path(name))
    if not path.is_file():
        raise DataError(f"There is no challenge {str(name)!r}. Name a file, or {a_few(BUILT_IN)}.")
    settings = read_toml(path)
    entries = settings.pop("task", None)
    if not (isinstance(entries, list) and entries and all(isinstance(e, dict) for e in entries)):
        raise DataError(f"{path} has no tasks. Begin each with a line [[task]].")
    if isinstance(settings.get("train"), str | int):
        settings["train"] = [settings["train"]]
    if isinstance(settings.get("test"), int):
        settings["test"] = str(settings["test"])
    check_settings(settings, SETTINGS, ("train", "test"), str(path))
    challenge = Challenge(
        name=settings.get("name", path.stem),
        tasks=tuple(read_task(entry, f"{path}, task {n}") for n, entry in enumerate(entries, 1)),
        train=(),
        test=settings["test"],
        rule=choice(settings.get("rule", "mean"), Rule, f"{path}: rule"),
        title=settings.get("title", settings.get("name", path.stem)),
        columns={key: str(header) for key, header in settings.get("columns", {}).items()},
    )
    spellings = [{header_key(task.name), header_key(task.header)} for task in challenge.tasks]
    spellings += [
        {header_key(h)} for h in ({"subject_id": "subject_id"} | {**challenge.columns}).values()
    ]
    uses = Counter(name for names in spellings for name in names)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise DataError(
            f"{path}: two tasks or columns are both called {repeated[0]!r}. Rename one."
        )
    return challenge.with_cohorts([str(name) for name in settings["train"]])


def read_task(entry: dict[str, Any], place: str) -> Task:
    check_settings(entry, TASK_SETTINGS, ("name", "assay", "feature", "day"), place)
    if entry["day"] <= 0:
        raise DataError(
            f"{place}: day {entry['day']} is before vaccination, so contestants would be given "
            "the answer. Choose a day from 1."
        )
    kind = choice(entry.get("kind", "level"), Kind, f"{place}: kind")
    return replace(Task(**entry), kind=kind)


def choice(typed: str, choices: Any, place: str) -> Any:
    """Return the member of a `Literal` that was typed, in any case and with - or _."""
    for name in get_args(choices):
        if header_key(typed) == header_key(name):
            return name
    raise DataError(f"{place} is {typed!r}. Choose from {a_few(get_args(choices))}.")


def check_settings(
    given: Mapping[str, Any], types: Mapping[str, type], required: Sequence[str], place: str
) -> None:
    if unknown := given.keys() - types.keys():
        raise DataError(f"{place}: there is no setting {a_few(unknown)}. Use {a_few(types, 10)}.")
    if absent := [key for key in required if given.get(key, "") == ""]:
        raise DataError(f"{place} lacks {a_few(absent)}.")
    for key, value in given.items():
        if type(value) is not types[key]:
            wanted = TYPE_NAMES.get(types[key], f"a {types[key].__name__}")
            raise DataError(f"{place}: {key} is {value!r}, and must be {wanted}.")
