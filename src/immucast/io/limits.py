"""Values beyond an assay's limits, such as `<0.5` and `OOR >`: low or high, and never gaps."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Bools, Floats
from immucast.errors import a_few, counted
from immucast.io.numbers import Notation, matching, parse_numbers, tidy
from immucast.notes import Note

_LIMIT = r"[lu]?l?o[dq]|[lum]?d[lr]|oor|min|max|.*(limit|range|detection|curve)( of [a-z]+)?"
_LOW = (
    rf"^((<|≤|below)=? ?({_LIMIT})( ?\(.*\))?|(oor|range) ?<|<|b(dl|lo?[dq]|ql)|l?lo[dq]|"
    r"(not |un|non-?)detect(ed|able))$"
)
_HIGH = rf"^((>|≥|above)=? ?({_LIMIT})( ?\(.*\))?|(oor|range) ?>|>|alo?q|ulo[dq])$"
# Bio-Plex puts * before a value that it extrapolated, and Belysa an arrow after a limit.
_AROUND_NUMBER = r"^([<>≤≥]=?|\*) ?([^↓↑]*\d) ?[↓↑]?$"


def parse_limits(cells: pa.Array, notation: Notation) -> Floats:
    """Return half of x for `<x`, x for `>x`, and -inf or inf for a mark without a number.

    Any other cell gives NaN. A limit of 0 or less is on a log scale, and is not halved.
    """
    coded = cells.dictionary_encode(null_encoding="encode")
    marks = tidy(coded.dictionary)
    numbers = pc.replace_substring_regex(marks, _AROUND_NUMBER, r"\2")
    values = parse_numbers(numbers, notation, skip=~matching(marks, _AROUND_NUMBER))[0]
    values[matching(marks, "^[<≤]") & (values > 0)] /= 2
    values[matching(marks, _LOW)] = -np.inf
    values[matching(marks, _HIGH)] = np.inf
    return values[coded.indices.to_numpy()]


@dataclass(slots=True)
class FeatureParser:
    """Reads a table's numbers and its marks of limits, and keeps examples for one note."""

    notation: Notation
    examples: dict[str, None] = field(default_factory=dict)

    def parse(self, cells: pa.Array, skip: Bools | bool = False) -> tuple[Floats, Bools, Bools]:
        """Return the values, which cells are neither number nor gap, and which are marks."""
        values, bad = parse_numbers(cells, self.notation, skip)
        marked = np.zeros_like(bad)
        if bad.any():
            values[bad] = parse_limits(cells.filter(bad), self.notation)
            marked = bad & ~np.isnan(values)
            bad &= ~marked
            self.examples |= dict.fromkeys(cells.filter(marked).unique()[:3].to_pylist())
        return values, bad, marked

    def note(self, count: int, source: object) -> Note:
        return Note(
            "detection-limits",
            f"{source} marks {counted(count, 'value')} as beyond the assay's range, as in "
            f"{a_few(list(self.examples)[:3])}. They are not gaps: <x is read as half of x, >x and "
            "*x as x, and a mark without a number as a low or high value.",
        )


def with_marks(table: pd.DataFrame) -> pd.DataFrame:
    """Spell -inf and inf as marks, so that a written table of features reads back."""
    marked = table.columns[table.isin([-np.inf, np.inf]).any()]
    text = table[marked].astype("str").replace({"-inf": "<LOD", "inf": ">ULOQ"})
    return pd.concat([table.drop(columns=marked), text], axis=1)[table.columns]
