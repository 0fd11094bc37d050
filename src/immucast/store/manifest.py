"""`store.json`, which lists a store's files. Replacing it is what commits a load."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from immucast.errors import DataError
from immucast.io.atomic import atomic_file
from immucast.store.layout import ASSAYS, Assay, declaration, declared_assay

FORMAT = 1
MANIFEST = "store.json"
PARTS = "parts"


def store_files(root: Path | str) -> list[Path]:
    """Return a store's own files, which no output may replace."""
    return [Path(root, MANIFEST), *Path(root, PARTS).glob("*")]


@dataclass(frozen=True, slots=True)
class Origin:
    """The file that some rows came from, and when they were loaded (UTC)."""

    file: str
    sha256: str
    loaded: str


@dataclass(frozen=True)
class Part:
    """One cohort's rows of one table, from either before or after vaccination.

    The two are kept in separate files so that a reader can be given one without the other.
    A lookup table has one part, whose cohort is empty.
    """

    table: str
    cohort: str
    post_vaccination: bool
    id: str
    rows: int
    source: Origin
    specimens: tuple[str, ...] = ()

    def path(self, root: Path) -> Path:
        return root / PARTS / f"{self.id}.parquet"

    def features_path(self, root: Path) -> Path:
        """The file that lists the features of an assay's part."""
        return root / PARTS / f"{self.id}.features.parquet"


@dataclass(frozen=True, slots=True)
class Manifest:
    parts: tuple[Part, ...] = ()
    own_assays: dict[str, Assay] = field(default_factory=dict)

    @property
    def assays(self) -> dict[str, Assay]:
        return ASSAYS | self.own_assays

    @classmethod
    def read(cls, root: Path) -> Self:
        path = root / MANIFEST
        if not path.is_file():
            raise DataError(
                f"{root} is not a store. Make one with: immucast data load FOLDER --store {root}"
            )
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] <= FORMAT:
                parts = tuple(
                    Part(**p | {"source": Origin(**p["source"]), "specimens": (*p["specimens"],)})
                    for p in saved["parts"]
                )
                return cls(parts, {n: declared_assay(n, e) for n, e in saved["assays"].items()})
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f"{path} is damaged. Load the bulk files into a new store.") from error
        raise DataError(
            f"{root} has store format {saved['format']}, and this immucast reads formats up to "
            f"{FORMAT}. Upgrade immucast."
        )

    def check_files(self, root: Path) -> None:
        """Refuse a store that was copied in part. A whole Parquet file ends in its signature."""
        paths = [part.path(root) for part in self.parts]
        paths += [part.features_path(root) for part in self.parts if part.table in self.assays]
        for path in paths:
            with suppress(OSError), path.open("rb") as file:
                file.seek(-4, os.SEEK_END)
                if file.read() == b"PAR1":
                    continue
            raise DataError(
                f"{path} is missing, unreadable or cut short. Copy the store again, or load the "
                "bulk files into a new one."
            )

    def write(self, root: Path) -> None:
        saved = {
            "format": FORMAT,
            "assays": {name: declaration(assay) for name, assay in self.own_assays.items()},
            "parts": [vars(part) | {"source": asdict(part.source)} for part in self.parts],
        }
        with atomic_file(root / MANIFEST) as temporary:
            temporary.write_text(json.dumps(saved) + "\n", encoding="utf-8")
