"""cBioPortal's tables of genes × samples. Its clinical files are plain tables under `#` lines."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Ints
from immucast.io.body import Body
from immucast.io.formats.request import Request
from immucast.io.numbers import MISSING

GENE_COLUMNS = ["Hugo_Symbol", "Entrez_Gene_Id"]


def tidy(body: Body, request: Request) -> Body:
    """Name each gene by its symbol, or by its Entrez id where it has none."""
    if not request.measurements or body.header[0] not in GENE_COLUMNS:
        return body
    if body.header[:2] == GENE_COLUMNS:
        body = replace(body, batches=_with_symbols(body))
        body = body.select([0, *range(2, len(body.header))])
    return replace(body, header=["gene", *body.header[1:]])


def _with_symbols(body: Body) -> Iterator[tuple[Ints, pa.Array]]:
    for lines, cells in body.batches:
        symbols = np.arange(len(lines)) * len(body.header)
        absent = pc.is_in(cells.take(symbols), pa.array(MISSING, cells.type))
        places = np.arange(len(cells))
        places[symbols] += absent.to_numpy(zero_copy_only=False)
        yield lines, cells.take(places)
