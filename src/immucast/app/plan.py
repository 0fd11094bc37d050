"""From the form to the workflows' arguments, and to the commands that take the same ones."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from immucast.app import controls
from immucast.app.controls import CONTROLS, ROLES, UNUSED, Values
from immucast.app.runs import BUILT, DATA, Run
from immucast.cytometry.readers.fcs_tubes import is_fcs
from immucast.errors import DataError
from immucast.io.tables import find_column
from immucast.notes import Speller, setting

Arguments = dict[str, Any]
EXPORT_FILES = ("samples", "gates", "panel", "cell_types", "clustering")


@dataclass(frozen=True, slots=True)
class Plan:
    """A run's choices, with guesses for what is not chosen. Paths start from the run's folder."""

    run: Run
    tables: list[dict[str, Any]]
    roles: dict[str, str]
    settings: Values
    guessed: frozenset[str]

    @classmethod
    def of(cls, run: Run) -> Self:
        choices, survey = run.choices, run.result("survey") or {}
        tables, guesses = survey.get("tables", []), survey.get("settings", {})
        roles = {name: choices.roles.get(name, r) for name, r in survey.get("roles", {}).items()}
        guesses = {} if "target" in choices.settings else guesses
        guessed = frozenset(guesses.keys() - choices.settings.keys())
        return cls(run, tables, roles, guesses | choices.settings, guessed)

    def files(self, role: str) -> list[str]:
        return [f"{DATA}/{name}" for name, own in self.roles.items() if own == role]

    def file(self, role: str) -> str | None:
        if len(files := self.files(role)) > 1:
            raise DataError(
                f"Only one file can be the {setting(role)}. Set the others to {setting(UNUSED)}."
            )
        return files[0] if files else None

    def values(self, *groups: Iterable[str]) -> Arguments:
        names = (name for group in groups for name in group if name in self.settings)
        return {name: _typed(name, self.settings[name]) for name in names}

    @property
    def exports(self) -> dict[str, Arguments]:
        """The arguments of `features` by the table to write: one for each export, one for FCS."""
        data = self.files("data")
        tubes = [path for path in data if is_fcs(Path(path))]
        sources = {"cytometry": tubes} if tubes else {}
        for path in (path for path in data if path not in tubes):
            stem = Path(path.partition("#")[0]).stem
            sources[f"{stem} {len(sources) + 1}" if stem in sources else stem] = [path]
        shared = {role: self.file(role) for role in EXPORT_FILES} | self.values(controls.EXPORTS)
        return {f"{BUILT}/{stem}.csv": {"data": paths} | shared for stem, paths in sources.items()}

    @property
    def features(self) -> list[str]:
        if features := [*self.files("features"), *self.exports]:
            return features
        raise DataError(
            f"No file has the role {setting('features')}. Add a table of measurements, or change "
            "a file's role."
        )

    def outcome(self, target: list[str]) -> list[str]:
        """Return the outcome files, with another file that holds the target if they do not."""
        headers = self.run.result("headers") or {}
        holding = {f"{DATA}/{name}" for name in headers if find_column(headers[name], *target)}
        sheets = self.files("outcome")
        if holding.isdisjoint(sheets):
            others = [*self.files("features"), *self.files("samples")]
            return sheets + [path for path in others if path in holding][:1]
        return sheets

    @property
    def study(self) -> Arguments:
        """The arguments of `StudyInputs`."""
        groups = controls.MAIN, controls.PRIORS, controls.ROWS, controls.CELLS, controls.PREPARATION
        values = self.values(*groups)
        built_in = [name for name in ("suggest", "literature") if values.pop(name, False)]
        return {
            "features": self.features,
            "outcome": self.outcome(self.settings.get("target", [])),
            "priors": self.files("priors") + built_in,
            "id_map": self.file("id_map"),
            "annotations": self.file("annotations"),
            "gene_sets": self.files("gene_sets"),
        } | values

    @property
    def search(self) -> Arguments:
        return self.values(controls.SEARCH)

    @property
    def fit(self) -> Arguments:
        cohort = {role: self.files(role) for role in ("validation", "validation_outcome")}
        return cohort | self.values(controls.FIT)

    def script(self, as_option: Speller) -> str:
        """Return the shell commands that repeat the fit, from the run's folder into another."""
        lines = [
            _command("features", arguments | {"out": out}, as_option)
            for out, arguments in self.exports.items()
        ]
        arguments = self.study | self.search | self.fit | {"out": "repeated"}
        return "\n".join([*lines, _command("fit", arguments, as_option), ""])


def _typed(name: str, given: list[str]) -> Any:
    match CONTROLS[name].kind:
        case "columns" | "lines":
            return tuple(given)
        case "on" | "off" as kind:
            return kind == "on"
        case "whole" | "number" as kind:
            try:
                return int(given[0]) if kind == "whole" else float(given[0])
            except ValueError:
                wanted = "a whole number" if kind == "whole" else "a number"
                raise DataError(f"{setting(name)} is {given[0]!r}. Give {wanted}.") from None
    return given[0]


def _command(name: str, arguments: Mapping[str, Any], as_option: Speller) -> str:
    """The first argument is positional. Single quotes keep a shell from running users' text."""
    (_, inputs), *options = arguments.items()
    words = ["immucast", name, *inputs]
    for keyword, given in options:
        if isinstance(given, bool):
            words.append(as_option(keyword, None if given else "False"))
        elif given is not None:
            for value in given if isinstance(given, list | tuple) else [given]:
                words += [as_option(keyword, None), str(value)]
    return shlex.join(words)


def read_form(
    form: Iterable[tuple[str, Any]], offered: Mapping[str, controls.Widget]
) -> tuple[dict[str, str], Values]:
    """Return the roles and the settings that a form gives, and pass over all else."""
    roles: dict[str, str] = {}
    settings: Values = {}
    for name, value in form:
        if name.startswith("role:") and value in ROLES:
            roles[name.removeprefix("role:")] = value
        elif name in offered:
            lines = str(value).splitlines() if offered[name].kind == "lines" else [str(value)]
            for line in filter(None, map(str.strip, lines)):
                settings.setdefault(name, []).append(line)
    return roles, settings
