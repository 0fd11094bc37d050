"""Reading a submission, and saying by row and cause what is wrong with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import count
from math import ceil, floor
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from immucast.challenge import limits
from immucast.challenge.definition import Challenge, header_key
from immucast.challenge.submission import Submission
from immucast.errors import DataError, a_few, counted
from immucast.io.tables import find_column, read_table, try_numbers
from immucast.notes import Note, warning
from immucast.store.layout import whole_ids

MOST_PROBLEMS = 100
ROOM = 1.5  # Ranks may have been given among more subjects than the file or the cohort has.
MOST_GRADES = 10  # Classes and scores seldom have more levels.
SUBJECT_HEADERS = ("subject_id", "subject", "id", "sample_id", "sample")
ROW_NUMBERS = re.compile(r"column\d+|unnamed.*|x?\d*|index|rows?(names?|number)?|no?|nr|#")
TOTALS = ("total", "sum", "mean", "average")
# The templates' columns that describe a subject.
DESCRIPTIONS = (
    "age",
    "biological_sex_at_birth",
    "vaccine_priming_status",
    "biological_sex",
    "infancy_vac",
)


@dataclass(frozen=True, slots=True)
class Fault:
    """A reason to refuse a file. `line` counts from 1 as an editor or a spreadsheet does."""

    cause: str
    line: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        places = [f"line {self.line}"] * bool(self.line)
        places += [f"column {self.column!r}"] * bool(self.column)
        return f"{', '.join(places)}: {self.cause}" if places else self.cause


@dataclass(frozen=True, slots=True, eq=False)
class Validation:
    """`submission` is None exactly where there are `problems`. `notes` do not stand in the way.

    `left_out` repeats the notes about rows and columns that were not used.
    """

    submission: Submission | None
    problems: tuple[Fault, ...] = ()
    notes: tuple[Note, ...] = ()
    left_out: tuple[Note, ...] = ()

    def require(self, path: object) -> Submission:
        if self.submission is None:
            lines = "".join(f"\n  {problem}" for problem in self.problems)
            raise DataError(f"{path} is not a valid submission:{lines}")
        return self.submission


def validate_bytes(
    content: bytes, file_name: str, challenge: Challenge, subjects: Sequence[str] | None = None
) -> Validation:
    """Validate an upload. Only the ending of `file_name` is used to read it."""
    workbook = content.startswith(b"PK") or file_name.lower().endswith(".xlsx")
    with TemporaryDirectory() as folder:
        path = Path(folder) / ("submission.xlsx" if workbook else "submission.txt")
        path.write_bytes(content)
        return validate(path, challenge, subjects, name=submission_name(Path(file_name)))


def submission_name(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def validate(
    path: Path | str, challenge: Challenge, subjects: Sequence[str] | None = None, name: str = ""
) -> Validation:
    """Check a TSV, CSV or xlsx file against a challenge, and against its `subjects` if given.

    A file without any rank is valid and attempts no task.
    """
    path = Path(path)
    if path.is_file() and (cause := limits.excess(path)):
        return Validation(None, (Fault(cause),))
    try:
        cells = read_table(path)
    except DataError as error:
        return Validation(
            None, (Fault(str(error).removeprefix(f"{path}: ").replace(str(path), "The file")),)
        )
    subject = find_column(cells, challenge.subject_header, *SUBJECT_HEADERS)
    names = cells[subject] if subject else pd.Series("", cells.index)
    totals = names.str.lower().isin(TOTALS) & ~names.isin(subjects or ())
    largest = ROOM * max(len(cells), len(subjects or ()))
    columns, problems, notes = match_columns(
        cells.drop(columns=subject or [])[~totals], challenge, largest
    )
    if totals.any():
        text = f"Dropped the row {a_few(cells[subject][totals])}, which is no subject."
        notes.append(Note("left-out", text))
        cells = cells[~totals]
    ranks = pd.DataFrame(index=cells.index)
    for task, header in columns.items():
        ranks[task], unread = try_numbers(cells, header)
        problems += [
            Fault(f"{text[:40]!r} is not a number. Give a rank or leave it empty.", line, header)
            for line, text in cells[header][unread][:MOST_PROBLEMS].items()
        ]
    ids = whole_ids(cells[subject]) if subject else cells.index.to_series()
    rows = ~ranks.assign(**{"": ids}).duplicated() & (ids.notna() | ranks.notna().any(axis=1))
    if repeats := int((~rows & ids.notna()).sum()):
        text = f"Dropped {counted(repeats, 'row')} that repeat an earlier row."
        notes.append(Note("left-out", text))
    ids, ranks = ids[rows], ranks[rows]
    for task, header in columns.items():
        problems += rank_problems(ranks[task], header, largest)
    if subject:
        problems += subject_problems(ids, subject, subjects)
    else:
        cause = f"There is no column {challenge.subject_header!r}. The file has {a_few(cells)}."
        problems.append(Fault(cause))
    if problems:
        return Validation(None, foremost(problems))
    ranks = ranks.set_axis(pd.Index(ids, name="subject_id")).dropna(axis=1, how="all")
    ranks = ranks if subjects is None else ranks.reindex(pd.Index(subjects, name="subject_id"))
    entry = Submission(name or submission_name(path), ranks)
    return Validation(entry, (), (*notes, *rank_notes(ranks, challenge)), tuple(notes))


def header_keys(path: Path) -> set[str]:
    """Return a submission's headers, or none if `validate` would refuse to read it."""
    with suppress(DataError):
        if path.is_file() and not limits.excess(path):
            return set(map(header_key, read_table(path)))
    return set()


def match_columns(
    cells: pd.DataFrame, challenge: Challenge, largest: float
) -> tuple[dict[str, str], list[Fault], list[Note]]:
    """Return each task's header in the file, with problems and notes about the other headers."""
    known = challenge.spellings
    described = {header_key(name) for name in (*DESCRIPTIONS, *challenge.columns.values())}
    columns = {known[header_key(h)]: h for h in reversed(cells.columns) if header_key(h) in known}
    absent = [task.header for task in challenge.tasks if task.name not in columns]
    unranked = [
        task.header
        for task in challenge.tasks
        if task.name not in columns or cells[columns[task.name]].isna().all()
    ]
    problems, ignored = [], []
    for header in cells.columns.difference(list(columns.values()), sort=False)[:MOST_PROBLEMS]:
        if header_key(header) in described or cells[header].isna().all():
            continue
        unnumbered = header_key(re.sub(r"( \(\d+\)|[._]\d+)$", "", header))
        if header_key(header) in known or unnumbered in known:
            problems.append(Fault("The task has a second column. Keep one.", None, header))
        elif close := get_close_matches(header, absent, n=1, cutoff=0.7):
            problems.append(Fault(f"No task has this name. Is it {close[0]!r}?", None, header))
        elif unranked and holds_ranks(cells, header, largest):
            cause = (
                f"No task has this name, yet it holds ranks while {a_few(unranked)} has none. "
                "Give it its task's header, or remove it."
            )
            problems.append(Fault(cause, None, header))
        else:
            ignored.append(header)
    if not columns and not problems:
        cause = f"No column is a task of {challenge.name}. Its tasks are {a_few(absent)}."
        problems.append(Fault(cause))
    notes = (
        [Note("left-out", f"Ignored columns that are no task: {a_few(ignored)}.")]
        if ignored
        else []
    )
    return {t.name: columns[t.name] for t in challenge.tasks if t.name in columns}, problems, notes


def foremost(problems: list[Fault]) -> tuple[Fault, ...]:
    """Return the problems by line. Of too many, one column's must not crowd out another's."""
    turns: defaultdict[str | None, Iterator[int]] = defaultdict(count)
    kept = sorted(problems, key=lambda problem: next(turns[problem.column]))[:MOST_PROBLEMS]
    return tuple(sorted(kept, key=lambda problem: problem.line or 0))


def holds_ranks(cells: pd.DataFrame, header: str, largest: float) -> bool:
    """Say whether a column ranks the subjects, and does not just number the rows."""
    values = pd.Series(try_numbers(cells, header)[0]).dropna()
    numbers_rows = values.diff().dropna().eq(1).all() and ROW_NUMBERS.fullmatch(header_key(header))
    return values.nunique() > 1 and not numbers_rows and not rank_problems(values, header, largest)


def rank_problems(ranks: pd.Series, header: str, largest: float) -> list[Fault]:
    """Refuse predicted values in place of ranks, which would be scored upside down."""
    remedy = "Give 1 to the subject with the highest predicted value, 2 to the next, and so on."
    if len(odd := ranks[(ranks < 1) | (ranks % 0.5 > 0) | (ranks > largest)]):
        return [Fault(f"{odd.iloc[0]:g} is not a rank. {remedy}", int(odd.index[0]), header)]
    counts = ranks.value_counts().sort_index()
    if list(counts.index) == list(range(1, len(counts) + 1)):  # Dense ranks: 1, 2, 2, 3.
        if len(counts) > min(MOST_GRADES, ranks.count() / 2) or crowded(counts) is None:
            return []
        cause = (
            f"The numbers 1 to {len(counts)} could be ranks or predicted grades, which run in "
            f"opposite directions. {remedy} Give tied subjects their mean rank."
        )
        return [Fault(cause, None, header)]
    # One tie may be a filler that was put in for the unknown after the others were ranked.
    if (rank := crowded(counts)) is None or crowded(counts.drop(counts.idxmax())) is None:
        return []
    cause = (
        f"These look like predicted values, not ranks: {counts.loc[:rank].sum()} subjects cannot "
        f"be ranked from {counts.index[0]:g} to {rank:g} in this way. {remedy} Ties may share "
        "their mean rank."
    )
    return [Fault(cause, None, header)]


def crowded(counts: pd.Series) -> float | None:
    """Return the first rank whose subjects cannot take consecutive places around it, if any."""
    taken = 0
    for rank, tied in counts.items():
        first = max(taken + 1, floor(rank) - tied + 1)
        if first > ceil(rank):
            return float(rank)
        taken = first + tied - 1
    return None


def subject_problems(ids: pd.Series, header: str, subjects: Sequence[str] | None) -> list[Fault]:
    known = None if subjects is None else set(subjects)
    padded: Mapping[str, str] = {name.lstrip("0").lower(): name for name in subjects or ()}
    first: dict[str, int] = {}
    problems = []
    for line, name in ids.items():
        if pd.isna(name):
            cause = "The row has ranks but no subject."
        elif first.setdefault(name, line) != line:
            cause = f"Subject {name[:40]!r} has other ranks on line {first[name]}. Keep one row."
        elif known is not None and name not in known:
            alike = padded.get(name.lstrip("0").lower())
            advice = f"Is it {alike!r}?" if alike else "Use the subjects of the template."
            cause = f"{name[:40]!r} is not a subject of the test cohort. {advice}"
        else:
            continue
        problems.append(Fault(cause, line, header))
    return problems


def rank_notes(ranks: pd.DataFrame, challenge: Challenge) -> list[Note]:
    if not ranks.size:
        return [Note("not-attempted", "There is no rank at all, so no task is attempted.")]
    notes = []
    if skipped := [task.name for task in challenge.tasks if task.name not in ranks]:
        notes.append(Note("not-attempted", f"Not attempted: {a_few(skipped)}."))
    if len(gaps := ranks.index[ranks.isna().any(axis=1)]):
        text = f"The median rank fills the gaps of {counted(len(gaps), 'subject')}: {a_few(gaps)}."
        notes.append(Note("gaps", text))
    for task, column in ranks.items():
        if column.nunique() > 1 and column.max() == column.nunique() <= column.count() / 2:
            text = (
                f"{task!r} has only the numbers 1 to {column.nunique()}. They are read as ranks, "
                "with 1 for the highest; predicted values would be scored upside down."
            )
            notes.append(warning("values-as-ranks", text))
    if len(constant := ranks.columns[ranks.nunique() == 1]):
        text = f"All ranks are equal, which earns no score, in {a_few(constant)}."
        notes.append(Note("constant", text))
    return notes
