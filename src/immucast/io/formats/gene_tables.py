"""The tables of genes × samples of cBioPortal and featureCounts, known by their gene column."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Ints
from immucast.io.body import Body
from immucast.io.formats.counts import sample_names
from immucast.io.formats.request import Request
from immucast.io.numbers import MISSING

GENE_COLUMNS = ("hugo_symbol", "entrez_gene_id", "geneid")  # The best names first.


def tidy(body: Body, request: Request) -> Body:
    """Name each gene by its symbol, or else by its id, and each sample after its BAM file."""
    columns = [name.casefold().replace(" ", "_") for name in body.header]
    genes = [columns.index(name) for name in GENE_COLUMNS if name in columns]
    # One such column further right may as well be a long table's.
    is_known = 0 in genes or genes[1:] or {"strand", "length"} <= set(columns)
    if not (request.measurements and genes and is_known):
        return body
    others = [at for at in range(len(body.header)) if at not in genes]
    if genes[1:]:
        body = replace(body, batches=_filled_in(body, *genes[:2]))
    body = body.select([genes[0], *others])
    paths = [name for name in body.header if name.casefold().endswith((".bam", ".sam", ".cram"))]
    names = dict(zip(paths, sample_names(paths), strict=True))
    return replace(body, header=["gene", *(names.get(name, name) for name in body.header[1:])])


def _filled_in(body: Body, column: int, other: int) -> Iterator[tuple[Ints, pa.Array]]:
    for lines, cells in body.batches:
        own = np.arange(column, len(cells), len(body.header))
        absent = pc.is_in(cells.take(own), pa.array(MISSING, cells.type))
        places = np.arange(len(cells))
        places[own] += (other - column) * absent.to_numpy(zero_copy_only=False)
        yield lines, cells.take(places)
