"""Read counts per gene from featureCounts, STAR and HTSeq, as a file per sample."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa

from immucast.arrays import Floats
from immucast.errors import DataError, a_few
from immucast.io.body import Body
from immucast.io.footers import without_summary
from immucast.io.formats.request import Request, with_row_names
from immucast.io.header import read_body
from immucast.io.numbers import Notation, parse_numbers
from immucast.io.rows import read_rows
from immucast.io.sources import Source
from immucast.io.text import read_start, read_text
from immucast.notes import Note

STAR_ROWS = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
_HTSEQ_ROWS = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
# Old versions of HTSeq write no underscores, and R's check.names adds an X.
SUMMARY_ROWS = frozenset(
    (*STAR_ROWS, *(lead + name for name in _HTSEQ_ROWS for lead in ("", "__", "X__")))
)
FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]
STRANDED = 0.8  # Of the reads on either strand. An unstranded library has about half on each.

# These match a file's start once its cells are parted by single tabs.
_STAR = re.compile(r"N_unmapped\t\d")
_HTSEQ = re.compile(r"([^\t\n]+\t([^\t\n]*[a-zA-Z]{2}[^\t\n]*\t)?\d[\d.,eE+]*\n){2}")
_COUNT = re.compile(r".*[^:]\t\d[\d.,eE+]*")
_ONE_BAM = re.compile(r"(#.*\n)?" + "\t".join(FEATURE_COUNTS) + r"\t[^\t\n]+\n")
_ENDINGS = re.compile(
    r"(?i)([._-]?(ReadsPerGene|Aligned)[._].*|"
    r"([._-](htseq|(feature|gene|read)?_?counts?|sorted|dedup|markdup|[bs]am|cram|txt|tsv|tab|out|gz))+)$"
)


def recognises(start: str, source: Source) -> bool:
    start = _under_title(start)[1]
    if _STAR.match(start) or _ONE_BAM.match(start):
        return True
    return bool(_HTSEQ.match(start)) and "no_feature" in read_text(source)[-500:]


def read(request: Request) -> pd.DataFrame:
    """Return a row for each file. Its name is the sample's, or else its folder's is."""
    files = request.source.files or (request.source.file,)
    rows, paths, strands = [], [], Counter[str]()
    first = _read_sample(Source(files[0]), request.notes)[1]
    for file in files:
        path, genes, counts = _read_sample(Source(file), [])
        if not genes.equals(first):
            raise DataError(
                f"{file} lists other genes than {files[0]}, or in another order. Count all "
                "samples with one program and annotation, or copy it again if it was cut short."
            )
        column = 0
        if counts.shape[1] == 3:
            column = _strand(counts[len(STAR_ROWS) :])
            strands[("unstranded", "forward", "reverse")[column]] += 1
        rows.append(counts[:, column].copy())
        paths.append(path)
    if strands:
        taken = ", ".join(f"{name} for {count:,}" for name, count in strands.items())
        request.note("layout", f"STAR's column follows each library's strand: {taken}.")
    names = sample_names(paths)
    request.note("layout", f"each file is one sample, named {a_few(names, 3)}.")
    return with_row_names(pd.DataFrame(np.array(rows), names, first.to_pylist(), copy=False))


def sample_names(paths: Sequence[str]) -> list[str]:
    """Take folders and endings off: `bam/S1.bam` and `S1/ReadsPerGene.out.tab` are both S1."""
    files = [PurePosixPath(path.replace("\\", "/")) for path in paths]
    stems = [_ENDINGS.sub("", file.name) for file in files]
    for names in (stems, [file.parent.name for file in files]):
        if all(names) and len(set(names)) == len(names):
            return names
    return list(paths)


def _read_sample(source: Source, notes: list[Note]) -> tuple[str, pa.Array, Floats]:
    """Return the path that names the sample, its genes, and its one or three columns of counts."""
    title_lines, start = _under_title(read_start(source))
    if _ONE_BAM.match(start):
        body = read_body(source, [])
        path, width = body.header[-1], len(body.header)
    else:
        batches = list(read_rows(source, []))
        batches[0] = batches[0].take(np.cumsum(batches[0].filled()) > title_lines)
        path, width = str(source.file.resolve()), 1
        while any(rows.filled(width).any() for rows in batches):
            width += 1
        body = Body.under([str(at) for at in range(width)], iter(batches), Notation(), source)
    lines, pieces = zip(*body.batches, strict=True)
    cells = pa.concat_arrays(pieces)
    end, said = without_summary(cells[::width].to_pylist(), source)
    cells = cells[: end * width]
    notes += said
    columns = np.arange(width)[-3 if width == 4 else -1 :]
    counted = cells.take((np.arange(0, len(cells), width)[:, None] + columns).ravel())
    notation = Notation().doubting_points(counted[: 1000 * len(columns)], len(columns))
    counts = parse_numbers(counted, notation)[0].reshape(-1, len(columns))
    # Only STAR's counts must be whole: the others can share a read among genes.
    if (bad := np.isnan(counts).any(axis=1) | (width == 4) & (counts % 1 > 0).any(axis=1)).any():
        line = np.concatenate(lines)[bad.argmax()]
        raise DataError(
            f"{source}, line {line} has no plain count. Give the file as the counter wrote it."
        )
    return path, cells[::width], counts


def _under_title(start: str) -> tuple[int, str]:
    """Return how many filled lines a title takes, and the rest as a counter would write it.

    Saving from a spreadsheet adds quotes, empty cells and other separators. Unlike a header, a
    title ends in a line of one cell or none.
    """
    separator = "\t" if "\t" in start else "[,;]"
    cut = (re.split(separator, line) for line in start.replace('"', "").split("\n"))
    rows = ["\t".join(filter(None, map(str.strip, cells))) for cells in cut]
    above = takewhile(lambda row: row.count("\t") < 2 and not _COUNT.fullmatch(row), rows)
    top = max((at + 1 for at, row in enumerate(above) if "\t" not in row), default=0)
    return sum(map(bool, rows[:top])), "".join(f"{row}\n" for row in rows[top:] if row)


def _strand(counts: Floats) -> int:
    """Choose among STAR's columns: 0 is unstranded, 1 forward and 2 reverse."""
    totals = counts[:, 1:].sum(axis=0)
    return 1 + int(totals.argmax()) if totals.max() > STRANDED * totals.sum() else 0
