"""AnnData and MuData: `X` or a layer has the features, and `obs` the outcomes."""

import warnings
from typing import Any

import pandas as pd

from immucast.errors import import_extra
from immucast.io import sources
from immucast.io.formats.request import Request, with_row_names
from immucast.io.sources import Source, check_size, readable


def read(request: Request) -> pd.DataFrame:
    source = request.source
    data, layer = _open(source), None
    obs = data.obs
    if source.format == "mudata" and (source.part or request.measurements):
        data = data.mod[source.choose(list(data.mod), "modality")]
        shared = obs.drop(columns=data.obs.columns, errors="ignore")
        obs = data.obs.join(shared)
    elif source.part or (request.measurements and data.X is None):
        # Since anndata 0.13, X is listed as the layer None.
        layer = source.choose([name for name in data.layers if name is not None], "layer")
    if not request.measurements:
        return with_row_names(obs)
    check_size(data.n_obs * data.n_vars, sources.MAX_CELLS, "cells", source)
    return with_row_names(data.to_df(layer))


def modalities(source: Source) -> list[Source]:
    return [Source(source.file, name) for name in _open(source).mod]


def _open(source: Source) -> Any:
    library = import_extra(source.format, "scverse")
    reader = library.read_h5mu if source.format == "mudata" else library.read_h5ad
    with readable(source, "AnnData or MuData"), warnings.catch_warnings(action="ignore"):
        return reader(source.file)
