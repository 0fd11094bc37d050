"""Write tables, and keep users' text from running as formulas."""

import re
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from immucast.errors import DataError
from immucast.io.atomic import atomic_file

if TYPE_CHECKING:
    import pandas as pd

NOT_WRITTEN = (".xls", ".ods", ".json", ".rds", ".rda", ".rdata", ".h5ad", ".h5mu", ".html")
EXCEL_ROWS, EXCEL_COLUMNS = 1_048_576, 16_384

# Leading apostrophes count, so that a name that has its own is told from a guarded one.
FORMULA_START = r"['\s]*[=+\-@]"
_FORMULA = re.compile(rf"(?![+-]\d+(\.\d+)?\Z){FORMULA_START}")


def write_table(frame: "pd.DataFrame", path: Path | str) -> None:
    """Write the columns, without the index, as CSV, TSV (also .gz), Parquet or Excel."""
    path = Path(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in NOT_WRITTEN or path.name == "-":
        raise DataError(f"{path}: give the table a name in .csv, .tsv, .xlsx or .parquet.")
    with atomic_file(path) as temporary:
        if suffix == ".parquet":
            frame.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            _write_workbook(frame, temporary)
        else:
            separator = "\t" if suffix in (".tsv", ".tab") else ","
            _guarded(frame).to_csv(temporary, sep=separator, index=False, lineterminator="\n")


def guard_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. The readers take it off."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _guarded(frame: "pd.DataFrame") -> "pd.DataFrame":
    guarded = frame.rename(columns=guard_formula)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OUT":
            column = frame.iloc[:, position].astype(object)
            texts = [cell for cell in column.unique() if guard_formula(cell) is not cell]
            if texts:
                guarded.isetitem(position, column.map(guard_formula))
    return guarded


def _write_workbook(frame: "pd.DataFrame", path: Path) -> None:
    import pandas as pd
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(frame) >= EXCEL_ROWS or frame.shape[1] > EXCEL_COLUMNS:
        raise DataError(
            f"{path.name}: {len(frame):,} rows × {frame.shape[1]:,} columns do not fit in an "
            "Excel sheet. Write .csv or .parquet."
        )
    content = BytesIO()  # A zip file that fails on a full disk complains again when it is freed.
    try:
        with pd.ExcelWriter(content, engine="openpyxl") as writer:
            frame.to_excel(writer, index=False)
            for row in writer.book.active.iter_rows():
                for cell in row:
                    if cell.data_type in "fe":  # openpyxl took the text for a formula or an error.
                        cell.data_type = "s"
    except IllegalCharacterError as error:
        raise DataError(
            f"{path.name}: a name holds a control character that Excel forbids. Write .csv."
        ) from error
    path.write_bytes(content.getvalue())
