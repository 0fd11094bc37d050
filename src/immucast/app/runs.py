"""Where the app keeps a study: its files, the user's choices, and what each step found.

    RUN/run.json     the name, each file's role and the settings
    RUN/data/        the files as they were given
    RUN/built/       feature tables made from exports
    RUN/fit/         an ordinary `fit` folder
    RUN/cohorts/ID/  a new cohort, laid out like a run, with its predictions in predicted/

A fitted run never changes again, so no later failure can harm it.
"""

import json
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import msgspec

from immucast.app.controls import Values
from immucast.errors import DataError
from immucast.io.atomic import atomic_file

DATA, BUILT, FIT, COHORTS, PREDICTED = "data", "built", "fit", "cohorts", "predicted"
CHOICES, STEPS = "run.json", ".steps"
FORMAT = 1
# A browser sends a cookie to every port, and so to other users' servers, but only under its path.
ROOT = f"/{secrets.token_urlsafe(12)}"
LONGEST_NAME = 150  # In bytes, which leaves room for what is added to a file's name.
_ID = r"\d{8}-\d{6}-[0-9a-f]{4}"


class NoRunError(DataError):
    pass


class Choices(msgspec.Struct, frozen=True):
    """What the user has said. Guesses stand in for roles and columns that are not yet here."""

    name: str = ""
    roles: dict[str, str] = {}
    settings: Values = {}
    format: int = FORMAT


@dataclass(frozen=True, slots=True)
class Run:
    """A study or, if it has a `parent`, a new cohort for that study's model."""

    folder: Path
    parent: "Run | None" = None

    @classmethod
    def create(cls, home: Path, choices: Choices, parent: "Run | None" = None) -> Self:
        place = parent.folder / COHORTS if parent else home
        run = cls(place / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}", parent)
        run.folder.mkdir(mode=0o700, parents=True)
        for name in (DATA, STEPS):
            (run.folder / name).mkdir()
        run.save(choices)
        return run

    @classmethod
    def find(cls, home: Path, key: str) -> "Run":
        if found := re.fullmatch(rf"({_ID})(?:\.({_ID}))?", key):
            run = Run(home / found[1])
            run = Run(run.folder / COHORTS / found[2], run) if found[2] else run
            if (run.folder / CHOICES).is_file():
                return run
        raise NoRunError("There is no such run. It may have been deleted.")

    @property
    def key(self) -> str:
        return f"{self.parent.key}.{self.folder.name}" if self.parent else self.folder.name

    @property
    def url(self) -> str:
        return f"{ROOT}/runs/{self.key}"

    @property
    def listed_at(self) -> str:
        return f"{self.parent.url}/predict" if self.parent else f"{ROOT}/"

    @property
    def created(self) -> datetime:
        return datetime.strptime(self.folder.name[:15], "%Y%m%d-%H%M%S")

    @property
    def choices(self) -> Choices:
        path = self.folder / CHOICES
        try:
            choices = msgspec.json.decode(path.read_bytes(), type=Choices)
        except msgspec.DecodeError as error:
            raise DataError(f"{path} is damaged ({error}). Restore it from a copy.") from None
        if choices.format > FORMAT:
            raise DataError(f"{path} is from a later immucast. Upgrade to open it.")
        return choices

    @property
    def name(self) -> str:
        with suppress(DataError):  # One damaged run must not hide the list of the others.
            choices = self.choices
            if name := choices.name or "".join(choices.settings.get("target", ())):
                return name
        return next((file.name for file in self.files), "Untitled")

    @property
    def files(self) -> list[Path]:
        return visible_files(self.folder / DATA)

    @property
    def fitted(self) -> bool:
        return "error" not in (self.result("fit") or {"error": ""})

    @property
    def cohorts(self) -> list["Run"]:
        return list_runs(self.folder / COHORTS, self)

    def save(self, choices: Choices) -> None:
        with atomic_file(self.folder / CHOICES) as temporary:
            temporary.write_bytes(msgspec.json.format(msgspec.json.encode(choices)))

    def result(self, step: str) -> dict[str, Any] | None:
        try:
            return dict(json.loads((self.folder / STEPS / f"{step}.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def record(self, step: str, result: dict[str, Any]) -> None:
        with atomic_file(self.folder / STEPS / f"{step}.json") as temporary:
            temporary.write_text(json.dumps(result), encoding="utf-8")

    def forget(self, *steps: str) -> None:
        for step in steps:
            (self.folder / STEPS / f"{step}.json").unlink(missing_ok=True)

    def take(self, files: Iterable[Path]) -> None:
        """Share another run's files. That is safe, as a file is replaced and never edited."""
        for file in files:
            try:
                (self.folder / DATA / file.name).hardlink_to(file)
            except OSError:  # A memory stick has no hard links.
                shutil.copy2(file, self.folder / DATA)

    def sweep(self) -> None:
        """Remove what a killed step was writing."""
        for scratch in [*self.folder.glob(".immucast-*"), *self.folder.glob("*/.immucast-*/")]:
            shutil.rmtree(scratch, ignore_errors=True)


def list_runs(place: Path, parent: Run | None = None) -> list[Run]:
    """Return the runs, newest first."""
    folders = sorted((file.parent for file in place.glob(f"*/{CHOICES}")), reverse=True)
    return [Run(folder, parent) for folder in folders if re.fullmatch(_ID, folder.name)]


def visible_files(folder: Path) -> list[Path]:
    """Return the files at any depth, but none that is hidden or that leads out of the folder."""
    root = folder.resolve()
    return sorted(
        file
        for file in folder.rglob("*")
        if not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and file.is_file()
        and file.resolve().is_relative_to(root)
    )


def file_name(given: str) -> str:
    """Return a name that any system can store in one folder. "#" would name a sheet."""
    name = "".join(filter(str.isprintable, PureWindowsPath(given).name))
    name = re.sub(r'[#<>:"|?*]', "_", name).encode()[-LONGEST_NAME:].decode(errors="ignore")
    if not (name := name.strip(". ")):
        raise DataError("A file needs a name. Rename it, and add it again.")
    return re.sub(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", name)
