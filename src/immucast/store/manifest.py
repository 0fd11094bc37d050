"""`store.json`, which lists a store's files. Replacing it is what commits a load."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from immucast.errors import DataError
from immucast.io.atomic import atomic_file, file_hash
from immucast.store.layout import ASSAYS, KEYS, Assay, declaration, declared_assay

FORMAT = 2
MANIFEST = "store.json"
PARTS = "parts"


def store_files(root: Path | str) -> list[Path]:
    """Return a store's own files, which no output may replace."""
    return [Path(root, MANIFEST), *Path(root, PARTS).glob("*")]


@dataclass(frozen=True, slots=True)
class Origin:
    """The file that some rows came from, when they were loaded (UTC), and its codes for gaps."""

    file: str
    sha256: str
    loaded: str
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Part:
    """One cohort's rows of one table, from either before or after vaccination.

    The two are kept in separate files so that a reader can be given one without the other.
    A lookup table has one part, whose cohort is empty. `checksums` are the SHA-256 of its files,
    which format 1 lacks. `columns` is set where a view may show only those.
    """

    table: str
    cohort: str
    post_vaccination: bool
    id: str
    rows: int
    source: Origin
    specimens: tuple[str, ...] = ()
    checksums: tuple[str, ...] = ()
    columns: tuple[str, ...] | None = None

    def path(self, root: Path) -> Path:
        return root / PARTS / f"{self.id}.parquet"

    def features_path(self, root: Path) -> Path:
        """The file that lists the features of an assay's part."""
        return root / PARTS / f"{self.id}.features.parquet"

    def files(self, root: Path) -> list[Path]:
        return [self.path(root), *[self.features_path(root)] * (self.table not in KEYS)]

    def is_whole(self, root: Path) -> bool:
        """Say quickly whether its files were copied whole: Parquet ends in its signature."""
        try:
            for path in self.files(root):
                with path.open("rb") as file:
                    file.seek(-4, os.SEEK_END)
                    if file.read() != b"PAR1":
                        return False
        except OSError:
            return False
        return True

    def is_intact(self, root: Path) -> bool:
        """Say whether its files are as they were written, as far as it has checksums."""
        return self.is_whole(root) and all(
            file_hash(path) == checksum
            for path, checksum in zip(self.files(root), self.checksums, strict=False)
        )

    def damage(self, root: Path) -> str:
        return (
            f"The store's {self.table}{f' of cohort {self.cohort}' if self.cohort else ''} is "
            f"damaged: {' or '.join(map(str, self.files(root)))} is missing, cut short or changed. "
            f"To repair it, load the folder that holds {self.source.file} into the store again."
        )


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
                stated = saved.pop("checksum", None)
                if (stated or saved["format"] != 1) and stated != checksum_of(saved):
                    raise ValueError("The checksum differs.")
                parts = tuple(map(saved_part, saved["parts"]))
                return cls(parts, {n: declared_assay(n, e) for n, e in saved["assays"].items()})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(f"{path} is damaged. Load the bulk files into a new store.") from error
        raise DataError(
            f"{root} has store format {saved['format']}, and this immucast reads formats up to "
            f"{FORMAT}. Upgrade immucast."
        )

    def write(self, root: Path) -> None:
        saved = {
            "format": FORMAT,
            "assays": {name: declaration(assay) for name, assay in self.own_assays.items()},
            "parts": [vars(part) | {"source": asdict(part.source)} for part in self.parts],
        }
        with atomic_file(root / MANIFEST) as temporary:
            text = json.dumps(saved | {"checksum": checksum_of(saved)})
            temporary.write_text(text + "\n", encoding="utf-8")


def saved_part(saved: dict[str, Any]) -> Part:
    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}

    return Part(**frozen(saved | {"source": Origin(**frozen(saved["source"]))}))


def checksum_of(saved: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(saved, sort_keys=True).encode()).hexdigest()
