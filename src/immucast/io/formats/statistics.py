"""SPSS, Stata and SAS, through pyreadstat. Values that the file declares missing are gaps."""

import pandas as pd

from immucast.errors import DataError, a_few, import_extra
from immucast.io import sources
from immucast.io.formats.request import Request
from immucast.io.sources import check_size, readable


def read(request: Request) -> pd.DataFrame:
    """A column whose values all have labels is read as those, unless the path ends in #codes."""
    source = request.source
    if source.part not in (None, "codes"):
        raise DataError(f"{source.file} has no part {source.part!r}. Its only one is '#codes'.")
    suffix = source.file.suffix.lower()[1:]
    function = {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix)
    reader = getattr(import_extra("pyreadstat", "statistics"), f"read_{function}")
    with readable(source, "SPSS, Stata or SAS data"):
        about = reader(str(source.file), metadataonly=True)[1]
        size = (about.number_rows or 0) * about.number_columns
        check_size(size, sources.MAX_CELLS, "cells", source)
        frame, about = reader(str(source.file))
    labelled = {
        name: frame[name].map(labels)
        for name, labels in about.variable_value_labels.items()
        if not source.part and frame[name].dropna().isin(labels).all()
    }
    if labelled:
        request.note(
            "value-labels",
            f"{a_few(labelled)} are read by their value labels. For the numbers, give "
            f"{source.file}#codes.",
        )
    return frame.assign(**labelled)
