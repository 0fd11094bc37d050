"""Which file a path means, what format it has, and how large it may be."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from immucast.errors import DataError, ImmucastError, a_few
from immucast.io.memory import InMemory

Kind = Literal["text", "workbook", "parquet", "r", "anndata", "mudata", "statistics"]

FORMATS: dict[str, Kind] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "r"),
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), "statistics"),
    ".h5ad": "anndata",
    ".h5mu": "mudata",
}

MAX_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 2**30
MAX_LINE_BYTES = 64 * 2**20
# A compressed file may unpack to this many times its size, or to SMALL_BYTES if that is more.
MAX_EXPANSION = 100
SMALL_BYTES = 128 * 2**20
MAX_CELLS = 500_000_000
MAX_WORKBOOK_CELLS = 50_000_000
# A cell may have LONG_CELL characters, and in a short table its share of LONG_COLUMN.
LONG_CELL, LONG_COLUMN, LONGEST_CELL = 1_000, 20_000_000, 32_767


class WhichPartError(DataError):
    """`parts` are the sheets or objects to choose from."""

    parts: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Source:
    """A file, and the sheet, R object, layer or modality that `file#part` names in it.

    Where each sample has a file of its own, `files` lists all of the block's.
    """

    file: Path
    part: str | None = None
    files: tuple[Path, ...] = ()
    frame: Any = field(default=None, compare=False, repr=False)  # Of a table in memory.

    @classmethod
    def of(cls, path: "Path | str | Source") -> "Source":
        """Find the file, and refuse one that is absent or too large."""
        if isinstance(path, Source):
            return path
        if isinstance(path, InMemory):
            return cls(Path(path), frame=path.frame)
        source = cls(Path(path))
        if not source.file.exists():
            for mark in re.finditer("#", text := str(path)):
                if (file := Path(text[: mark.start()])).suffix.lower() in FORMATS or file.is_file():
                    source = cls(file, text[mark.end() :])
        if source.file.is_dir():
            raise DataError(f"{source.file} is a folder. Give a table file.")
        if not source.file.exists():
            raise DataError(f"{source.file}: no such file. Check the path.")
        check_size(source.file.stat().st_size, MAX_BYTES, "bytes", source)
        return source

    def __str__(self) -> str:
        if len(self.files) > 1:
            return f"{self.file} and {len(self.files) - 1:,} more"
        return f"{self.file}#{self.part}" if self.part else str(self.file)

    @property
    def format(self) -> Kind:
        return FORMATS.get(self.file.suffix.lower(), "text")

    @property
    def stem(self) -> str:
        if self.frame is not None:
            return str(self.file)[1:-1]
        if self.files:
            return "counts"
        return Path(re.sub(r"(?i)\.gz$", "", self.file.name)).stem

    def choose(self, parts: Sequence[str], noun: str) -> str:
        """Return the part that the path names, in any letter case, or the only one."""
        if self.part is None and len(parts) == 1:
            return parts[0]
        if self.part and self.part in parts:
            return self.part
        if alike := [part for part in parts if part.casefold() == (self.part or "").casefold()]:
            return alike[0]
        if not parts:
            raise DataError(f"{self.file} holds no {noun} with data. Check the file.")
        fault = f"has no {noun} {self.part!r}" if self.part else f"has more than one {noun}"
        example = f'"{self.file}#{parts[0]}"'  # cmd.exe knows no single quotes.
        error = WhichPartError(
            f"{self.file} {fault}. Name one of {a_few(parts, 12)}, as in {example}."
        )
        error.parts = parts
        raise error


def check_size(size: int, limit: int, unit: str, source: object) -> None:
    if size > limit:
        raise DataError(
            f"{source} holds more than {limit:,} {unit}, which is the limit. "
            "Split it, or leave out what the analysis does not need."
        )


def check_lengths(cells: pa.Array, rows: int, source: object) -> None:
    """Refuse a very long cell: NumPy gives each id or name as much room as the longest."""
    limit = min(max(LONG_CELL, LONG_COLUMN // max(rows, 1)), LONGEST_CELL)
    lengths = pc.utf8_length(cells)
    if (longest := pc.max(lengths).as_py() or 0) > limit:
        start = cells[pc.index(lengths, longest).as_py()].as_py()[:40]
        raise DataError(
            f"{source} has a cell of {longest:,} characters (starting {start!r}), past the limit "
            f"of {limit:,}. Shorten it, or look for a stray quotation mark."
        )


@contextmanager
def readable(source: Source, kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises for a broken file into one message."""
    try:
        yield
    except (ImmucastError, MemoryError, PermissionError):
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0][:120] or type(error).__name__
        raise DataError(
            f"{source.file} cannot be read as {kind} ({reason}). It may be cut short, damaged "
            "or in another format. Save or copy it again."
        ) from error
