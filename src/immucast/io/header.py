"""Find a table's header among titles, comments and empty rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from immucast.arrays import Bools, Ints, Texts
from immucast.errors import DataError, a_few, counted
from immucast.io.body import Body
from immucast.io.header_rows import ID_NAME, NUMBER, is_word, whole_header
from immucast.io.numbers import MISSING, Notation, matching
from immucast.io.rows import HEAD, Rows, read_rows
from immucast.io.sources import Source
from immucast.notes import Note

_JUDGED_COLUMNS = 200
_NOT_A_TABLE = "^(#|!|sep=|```)"


def read_body(source: Source, notes: list[Note]) -> Body:
    return find_body(read_rows(source, notes), source, notes)


def find_body(stream: Iterator[Rows], source: Source, notes: list[Note]) -> Body:
    first = next((rows for rows in stream if rows.filled().any()), None)
    if first is None:
        raise DataError(f"{source} is empty. Export or save it again.")
    head = _head(first)
    width = min(int(head.lengths.max()), _JUDGED_COLUMNS)
    cells = head.rectangle(width)
    grid = cells.to_numpy(zero_copy_only=False).reshape(-1, width)
    at = _header_row(grid, head)
    header = head.row(at)
    below = head.take(head.lines > head.lines[at])
    one_short = (below.lengths == len(header) + 1).all() and below.filled(len(header)).any()
    if one_short and not (
        ID_NAME.fullmatch(header[0]) and _suits_ids_better(*grid[at + 1 :, :2].T)
    ):
        header.insert(0, "")  # R gives its row names no header field.
    else:
        header, at = whole_header(at, head, grid, source, notes)
    rest = first.take(first.lines > head.lines[at])
    notation = Notation.of(rest.cells).doubting_points(cells, width)
    return Body.under(header, chain([rest], stream), notation, source)


def distinct_names(names: Sequence[str], source: object) -> tuple[list[str], list[Note]]:
    """Number the second and later uses of a name; return the names and a note if there are any."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names), []
    uses: Counter[str] = Counter()
    numbered = []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name} ({uses[name]})" in taken:
            uses[name] += 1
        numbered.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    repeated = [name for name, count in uses.items() if count > 1]
    note = (
        f"{source} repeats {counted(len(repeated), 'name')} ({a_few(repeated)}). All are kept, "
        f"numbered in the file's order, as in '{repeated[0]} (2)'."
    )
    return numbered, [Note("repeated-names", note)]


def _head(first: Rows) -> Rows:
    """Return the first rows with content, from below the comments at the top."""
    filled = np.flatnonzero(first.filled())
    is_comment = matching(first.rectangle(1), _NOT_A_TABLE)[filled]
    is_title = ~first.filled(from_column=1)[filled] & first.filled(from_column=1).any()
    above = int(np.argmin(is_comment | is_title))
    top = int(np.flatnonzero(is_comment[:above]).max(initial=-1)) + 1
    # QIIME's "#SampleID" is a header. cBioPortal's comments are as wide, but a header follows.
    if top and not _starts_table(first, filled[top:]):
        width = first.lengths[filled[top]]
        for at in range(top):
            row = first.row(filled[at])
            is_name = re.match(r"#[^ #]", row[0]) or ID_NAME.fullmatch(row[0].lstrip("# "))
            if (is_name or row[0] == "#") and 2 * sum(map(bool, row)) > width == len(row) > 1:
                top = at
                break
    return first.take(np.isin(np.arange(len(first.lines)), filled[top : top + HEAD]))


def _starts_table(rows: Rows, filled: Ints) -> bool:
    """Say whether the first of these rows is a header: it names ids, or has words over numbers."""
    first, *others = (rows.row(at, _JUDGED_COLUMNS) for at in filled[:6])
    if re.search(r"(?i)(^|[ _.]|sample|patient)id$|^sample$", first[0]):
        return True
    numbers = {at for row in others for at, cell in enumerate(row) if NUMBER.fullmatch(cell)}
    names = [cell for at, cell in enumerate(first) if at in numbers]
    return 2 * sum(map(is_word, names)) > len(names)


def _suits_ids_better(first: Texts, second: Texts) -> bool:
    """Tell rows with a field too many from R's, where a header "id" belongs to the second field."""
    if not all(NUMBER.fullmatch(cell) for cell in second if cell not in MISSING):
        return False
    return not all(map(str.isdecimal, first)) or any("." in cell for cell in second)


def _header_row(grid: Texts, head: Rows) -> int:
    """Take the first row that names the columns in use; titles and group labels are sparser."""
    filled, starts = grid != "", grid[:, 0].tolist()
    # A comment may also stand between a title and the header.
    plausible = np.array(
        [not at or not re.match(r"#[ #]|!", cell) for at, cell in enumerate(starts)]
    )
    counts = filled.sum(axis=1) * plausible
    if counts.max() < 2:
        return int(np.argmax(plausible))
    body = filled[counts >= 2]
    used = np.flatnonzero(2 * body[len(body) // 2 :].sum(axis=0) > len(body) - len(body) // 2)
    # The ids' column may lack a name: its field is then empty or, from R, left out.
    names_all = filled[:, used[1:]].all(axis=1)
    one_short = (
        (head.lengths == head.lengths[-1] - 1)
        & (counts == head.lengths.clip(0, grid.shape[1]))
        & (counts > 1)
    )
    candidates = np.flatnonzero(plausible & (names_all | one_short) & (filled[:, 1:].any(axis=1)))
    if len(used) < 2 or not len(candidates):
        return int(np.argmax(counts >= 2))

    sample = grid[:, used[:50]]
    numeric = np.vectorize(NUMBER.fullmatch, otypes=[bool])(sample)
    words = ~(numeric | np.isin(sample, MISSING))[:, 1:].any(axis=1)
    first = int(candidates[0])
    # A header with a nameless column is passed over above, for a row of data.
    if not words[first]:
        earlier = np.flatnonzero(~numeric[:first].any(axis=1) & (2 * counts[:first] > len(used)))
        if len(earlier) and counts[earlier[-1]] > 1 and numeric[first, 1:].any():
            return int(earlier[-1])
    # "Exported:,2024" above a narrow table is as wide as the header, but a gap sets it apart.
    for row in candidates[1:8]:
        apart = head.lines[row] > head.lines[row - 1] + 1
        if apart and words[row] and row > first and _is_details(starts[first:row], numeric, row):
            return int(row)
    return first


def _is_details(labels: list[str], numeric: Bools, row: int) -> bool:
    """Say whether the rows above `row` describe the export, and are not the table's start."""
    if all(label.endswith(":") for label in labels):
        return True
    below = numeric[row + 1 :, 1:]
    return len(below) > 0 and bool((below.all(axis=0) & ~numeric[row - 1, 1:]).any())
