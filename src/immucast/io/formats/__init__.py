"""The formats that need more than a header and rows: a file each, and one line in `FORMATS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from immucast.errors import DataError
from immucast.io.body import Body
from immucast.io.formats import (
    counts,
    gene_tables,
    geo,
    luminex,
    parquet,
    r_data,
    scverse,
    somascan,
    statistics,
    unread,
)
from immucast.io.formats.request import Request, Table
from immucast.io.header import read_body
from immucast.io.sources import Source
from immucast.io.text import read_start


@dataclass(frozen=True, slots=True)
class Format:
    """A format is known by its extension, through `Source.format`, or by how its text starts."""

    name: str
    read: Callable[[Request], Table]
    key: str = "text"
    recognises: Callable[[str, Source], object] = lambda start, source: True


FORMATS = (
    Format("Parquet", parquet.read, "parquet"),
    Format("R data", r_data.read, "r"),
    Format("AnnData", scverse.read, "anndata"),
    Format("MuData", scverse.read, "mudata"),
    Format("SPSS, Stata or SAS data", statistics.read, "statistics"),
    Format("SomaScan ADAT", somascan.read, recognises=somascan.recognises),
    Format("Luminex xPONENT", luminex.read, recognises=luminex.recognises),
    Format("GEO series matrix", geo.read, recognises=geo.recognises),
    Format("one sample's read counts", counts.read, recognises=counts.recognises),
)
# These are plain tables with a known header, in text or in a sheet. Each passes any other on.
DIALECTS: tuple[Callable[[Body, Request], Body], ...] = (
    somascan.tidy_export,
    gene_tables.tidy,
    geo.tidy_characteristics,
)


def open_table(request: Request) -> Table:
    """Return any file's table: a body of text cells, or a data frame if its cells have types."""
    source = request.source
    if source.frame is not None:
        return source.frame
    if known := format_of(source):
        return known.read(request)
    if source.part and source.format == "text":
        raise DataError(
            f"{source.file} is one table, without a part {source.part!r}. Leave it out."
        )
    body = read_body(source, request.notes)
    unread.refuse_by_header(body.header, source)
    for tidy in DIALECTS:
        body = tidy(body, request)
    return body


def format_of(source: Source) -> Format | None:
    """Return a file's format, or None for a plain table. Refuse one that is known but not read."""
    unread.refuse_by_name(source)
    start = ""
    if source.format == "text" and source.file.is_file():
        start = read_start(source)
    fitting = (known for known in FORMATS if known.key == source.format)
    return next((known for known in fitting if known.recognises(start, source)), None)


def block_sources(paths: Sequence[Path | str]) -> list[Source]:
    """Return a source for each block: a MuData file has several, and count files share one."""
    blocks, samples = [], []
    for source in map(Source.of, paths):
        if source.format == "mudata" and not source.part:
            blocks += scverse.modalities(source)
        elif (known := format_of(source)) and known.read is counts.read:
            samples.append(source)
        else:
            blocks.append(source)
    if samples:
        blocks.append(replace(samples[0], files=tuple(source.file for source in samples)))
    return blocks
