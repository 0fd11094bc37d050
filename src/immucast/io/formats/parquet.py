"""Parquet. A stored index is a column."""

import pandas as pd

from immucast.io import sources
from immucast.io.formats.request import Request, with_row_names
from immucast.io.sources import check_size, readable


def read(request: Request) -> pd.DataFrame:
    import pyarrow.parquet as pq

    source = request.source
    with readable(source, "Parquet"), pq.ParquetFile(source.file) as file:
        size = file.metadata.num_rows * file.metadata.num_columns
        check_size(size, sources.MAX_CELLS, "cells", source)
        frame = file.read().to_pandas()
    unnamed_numbers = frame.index.names == [None] and frame.index.dtype.kind == "i"
    return frame if unnamed_numbers else with_row_names(frame)
