"""Warn of gene symbols that a spreadsheet turned into dates, as SEPT2 into 2-Sep."""

from collections.abc import Iterable

import pyarrow as pa

from immucast.errors import a_few, counted
from immucast.io.numbers import matching
from immucast.notes import Note, warning

# The families MARCH, MARC, SEPT, DEC, OCT, NOV, FEB and APR, whose numbers end at 15.
_MONTH, _NUMBER = "(mar|mrz|sep|dec|dez|oct|okt|nov|feb|apr)", "(0?[1-9]|1[0-5])"
_WRITTEN = rf"{_NUMBER}(-|\. ?){_MONTH}(-\d\d)?|{_MONTH}-{_NUMBER}"
_FROM_GENE = rf"(?i)^({_WRITTEN}|20\d\d-(0[2349]|1[0-2])-{_NUMBER})$"
_ANY_DATE = r"(?i)^(\d\d?(-|\. ?)[a-z]{3}(-\d\d)?|\d{4}-\d\d-\d\d)$"


def warn_of_dates(lists: Iterable[list[str]], source: object) -> list[Note]:
    """A list of nothing but dates, or with dates that no gene gives, is taken at its word."""
    for names in lists:
        cells = pa.array(names, pa.large_string())
        suspect = matching(cells, _FROM_GENE)
        if 0 < suspect.sum() < len(cells) and not (matching(cells, _ANY_DATE) & ~suspect).any():
            dates = cells.filter(suspect).unique().to_pylist()
            text = (
                f"{source} has {counted(int(suspect.sum()), 'name')} in the form of a date "
                f"({a_few(dates)}). A spreadsheet does that to genes "
                "such as MARCH1 and SEPT2, which then match no prior or new cohort. Restore them "
                "from the original file."
            )
            return [warning("genes-as-dates", text)]
    return []
