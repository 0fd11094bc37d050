"""Rows at a table's end that sum up the others."""

import re
from collections.abc import Sequence

from immucast.errors import a_few
from immucast.notes import Note

SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|mean|average|median|sd|stdev|std|cv|sem):?")


def without_summary(ids: Sequence[str], source: object) -> tuple[int, list[Note]]:
    """Return how many rows come before a footer such as Total, or FlowJo's Mean and SD."""
    end = len(ids)
    while end > 1 and SUMMARY.fullmatch(ids[end - 1]):
        end -= 1
    note = f"{source}: the rows of summaries at the end are left out ({a_few(ids[end:])})."
    return end, [Note("summary-rows", note)] if end < len(ids) else []
