"""Which sample and stimulation each tube is."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pandas as pd

from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.columns import (
    UNSTIMULATED,
    one_spelling,
    plain,
    role_column,
    tidy,
    usual_column,
)
from immucast.errors import DataError, a_few, counted
from immucast.io.tables import read_table, require_column
from immucast.notes import Note, setting

REFERENCE = "unstim"
# In a column known to hold stimulations, these mean unstimulated too.
ALSO_UNSTIMULATED = ("u", "none", "control", "ctrl", "untreated", "vehicle", "mock", "neg")


def find_design(
    tubes: pd.DataFrame, inputs: FeatureInputs, notes: list[Note], of_files: bool = False
) -> pd.DataFrame:
    """Return each tube's `sample`, `subject`, `stimulation` and `population`; "" where unknown.

    Only a tube that is an FCS file (`of_files`) can be one gated population.
    """
    source, unstimulated = inputs.samples or inputs.source, inputs.unstimulated
    if inputs.samples:
        tubes = join_sheet(tubes, inputs.samples, notes)
    elif of_files and (inputs.sample or inputs.stimulation or inputs.population):
        raise DataError(
            f"FCS files have no columns to name. Give a sample sheet with {setting('samples')}."
        )
    design = pd.DataFrame({"stimulation": "", "population": "", "subject": ""}, index=tubes.index)
    if subject := usual_column(tubes, "subject"):
        design["subject"] = one_spelling(tubes[subject])
    if of_files and (population := role_column(tubes, "population", inputs, source)):
        if inputs.gates or inputs.uses_clusters:
            raise DataError(
                f"{source} gives each file a population, so there is nothing to gate or cluster. "
                f"Remove that column, or drop {setting('gates')} and {setting('cluster')}."
            )
        design["population"] = one_spelling(filled(tubes, population, source))
    column = role_column(tubes, "stimulation", inputs, source)
    labels = filled(tubes, column, source) if column else labels_in_names(tubes.index, inputs)
    if labels is not None:
        design["stimulation"], reference = with_reference(labels, unstimulated, source)
        origin = f"column {column!r}" if column else "the file names"
        control = f"; {a_few(reference)} is unstimulated" if reference else ""
        notes.append(Note("stimulation", f"Stimulations come from {origin}{control}."))
    elif unstimulated:
        raise DataError(
            f"{source}: {setting('unstimulated')} needs a column, named with "
            f"{setting('stimulation')}."
        )
    if inputs.sample:
        named = [require_column(tubes, name, source, setting("sample")) for name in inputs.sample]
        return design.assign(sample=joined(tubes, named, source))
    for origin, samples in sample_candidates(tubes, labels, source):
        trial = design.assign(sample=samples)
        paired = trial.groupby("sample")["stimulation"].nunique().max() > 1
        if not trial.duplicated().any() and (paired or design["stimulation"].nunique() == 1):
            text = f"Samples are named by {origin}, such as {samples.iloc[0]!r}."
            notes.append(Note("samples", text))
            return trial
    raise DataError(
        f"{source}: it is not clear which tubes are the same sample under different "
        "stimulations. Name the columns that together identify a sample, as in "
        f"{setting('sample', 'donor')} {setting('sample', 'visit')}. "
        f"The columns are {a_few(tubes.columns, 12)}."
    )


def shared_subjects(design: pd.DataFrame) -> pd.Series | None:
    """Return each sample's subject, if every sample has one and some share theirs."""
    subjects = design.drop_duplicates(["sample", "subject"]).set_index("sample")["subject"]
    known = subjects.index.is_unique and subjects.ne("").all()
    return subjects if known and not subjects.is_unique else None


def sample_candidates(
    tubes: pd.DataFrame, labels: pd.Series | None, source: object
) -> Iterator[tuple[str, pd.Series]]:
    sample, subject, visit = (usual_column(tubes, role) for role in ("sample", "subject", "visit"))
    for names in ([sample], [subject, visit], [sample, visit]):
        present = [name for name in names if name]
        if names[0] and tubes[present].notna().all(axis=None):
            yield a_few(present), joined(tubes, present, source)
    ids = {repr(sample): filled(tubes, sample, source)} if sample else {}
    for origin, texts in (ids | {"their files": tubes.index.to_series()}).items():
        stems = texts.map(without_suffix)
        if labels is None:
            yield origin, stems
        else:
            for names in (stems, stems.map(without_counter)):
                yield f"{origin} without the stimulation", names.combine(labels, without_label)


def without_label(name: str, label: str) -> str:
    """Remove the last whole-word occurrence of a stimulation from a tube's name."""
    pattern = rf"(.*)(?:^|[_ .-]){re.escape(label)}(?![^_ .-])(.*)"
    match = re.fullmatch(pattern, name, re.IGNORECASE)
    return (match and (match[1] + match[2]).strip("_ .-")) or name


def labels_in_names(tubes: pd.Index, inputs: FeatureInputs) -> pd.Series | None:
    """Read stimulations from names like `D1_Unstim.fcs` and `D1_LPS.fcs`."""
    stems, unstimulated = tubes.to_series().map(without_suffix), inputs.unstimulated
    word = re.escape(unstimulated) if unstimulated else r"un[-_ ]?stim[^\W_]*"
    certain = re.compile(rf"(?i)(|.*[_ .-])({word})([_ .-].*|)")
    # "US" or "PBS" may be a country or a group of mice, so it counts only after a sample's name.
    likely = re.compile(rf"(?i)(.+[_ .-])({UNSTIMULATED.pattern})()")
    for pattern in (certain,) if unstimulated else (certain, likely):
        for names in (stems, stems.map(without_counter)):
            if (labels := labels_beside(names, pattern)) is not None:
                return labels
    references = [certain.fullmatch(stem) is not None for stem in stems]
    if any(references) and not all(references):
        raise DataError(
            f"{inputs.source}: some names speak of unstimulated tubes, but not all follow one "
            f"pattern ({a_few(tubes)}). Give a sample sheet with {setting('samples')}, with the "
            "columns file, sample and stimulation."
        )
    return None


def labels_beside(names: pd.Series, reference: re.Pattern[str]) -> pd.Series | None:
    """Return what each name has where an unstimulated tube's has its word, if all have one."""
    matches = [match for name in names if (match := reference.fullmatch(name))]
    frames = sorted({(m[1], m[3]) for m in matches}, key=lambda frame: -len("".join(frame)))

    def framed(name: str) -> str | None:
        fits = ((a, b) for a, b in frames if name.startswith(a) and name[len(a) :].endswith(b))
        return next((name[len(a) : len(name) - len(b)] for a, b in fits), None)

    found = [framed(name) for name in names]
    uses = Counter(filter(None, found))
    once = [label for label, count in uses.items() if count == 1]
    # What never recurs is more likely part of a sample's name, or a remark such as `LPS_rerun`.
    if len(frames) > 1 and 2 * len(once) > len(names) - len(matches) > 1:
        return None
    if uses.total() == len(matches) or any(re.search("[_ ]", label) for label in once):
        return None

    def unpaired(name: str) -> str | None:
        """A sample may lack its unstimulated tube."""
        for label, (a, b) in product(sorted(uses, key=len, reverse=True), frames):
            placed = name.startswith(a + label) or name.endswith(label + b)
            if placed and without_label(name, label) != name:
                return label
        return None

    labels = [label or unpaired(name) for name, label in zip(names, found, strict=True)]
    return None if None in labels else pd.Series(labels, index=names.index)


def without_counter(name: str) -> str:
    """Remove the running numbers that FlowJo puts before a name, and FACSDiva after it."""
    return re.sub(r"^\d+: |_\d{3}$", "", name)


def with_reference(
    labels: pd.Series, unstimulated: str | None, source: object
) -> tuple[pd.Series, list[str]]:
    """Spell each stimulation one way and the unstimulated one as `REFERENCE`."""
    labels = one_spelling(labels)
    levels = sorted(labels.unique())
    if unstimulated:
        reference = [label for label in levels if label.casefold() == unstimulated.casefold()]
    else:
        reference = [label for label in levels if UNSTIMULATED.fullmatch(plain(label))] or [
            label for label in levels if plain(label) in ALSO_UNSTIMULATED
        ]
        if len({plain(label)[:6] for label in reference}) > 1:  # Such as "unstim" and "DMSO".
            reference = []
    if not reference and (unstimulated or len(levels) > 1):
        raise DataError(
            f"{source}: say which of the stimulations {a_few(levels, 12)} is the unstimulated "
            f"one, with {setting('unstimulated')}."
        )
    # A second control that is spelt like the reference must not merge with it.
    labels = labels.mask((labels == REFERENCE) & (REFERENCE not in reference), f"{REFERENCE} (2)")
    return labels.mask(labels.isin(reference), REFERENCE), reference


def filled(tubes: pd.DataFrame, column: str, source: object) -> pd.Series:
    if len(blank := tubes.index[tubes[column].isna()]):
        raise DataError(
            f"{source}: column {column!r} is blank or a missing value for {a_few(blank)}. Fill it "
            "in; an unstimulated tube is best called `unstim`."
        )
    return tubes[column]


def joined(tubes: pd.DataFrame, columns: list[str], source: object) -> pd.Series:
    first, *rest = (filled(tubes, column, source).map(tidy) for column in columns)
    return first.str.cat(rest, sep="_") if rest else first


def without_suffix(name: str) -> str:
    return re.sub(r"\.(fcs|lmd)$", "", name, flags=re.IGNORECASE)


def join_sheet(tubes: pd.DataFrame, path: Path, notes: list[Note]) -> pd.DataFrame:
    """Keep the tubes that the sheet lists, and add its columns to theirs."""
    sheet = read_table(path)
    depth = 1 + max(name.count("/") for name in tubes.index)

    def key(name: str) -> str:
        return "/".join(re.split(r"[/\\]", without_suffix(tidy(name)).casefold())[-depth:])

    wanted = tubes.index.map(key)
    keys = {column: sheet[column].dropna().map(key) for column in sheet.columns}
    column = max(keys, key=lambda column: wanted.isin(keys[column]).sum())
    if not wanted.isin(keys[column]).any():
        column = usual_column(sheet, "file") or sheet.columns[0]
        raise DataError(
            f"{path}: no column holds the names {a_few(tubes.index, 3)}; {column!r} has "
            f"{a_few(sheet[column].dropna(), 3)}. List each file by its name."
        )
    listed = sheet.loc[keys[column].index].drop_duplicates()
    found = keys[column][listed.index]
    if len(repeated := found[found.duplicated()]):
        lines = found.index[found == repeated.iloc[0]]
        raise DataError(
            f"{path}: {sheet.at[lines[0], column]!r} is on lines {a_few(lines)}, which differ. "
            "Keep one row for each file."
        )
    kept = wanted.isin(found)
    rows = listed.set_axis(found.to_numpy()).loc[wanted[kept]].set_axis(tubes.index[kept])
    if not kept.all():
        unlisted = f"{counted(int((~kept).sum()), 'tube')} that {path.name} does not list"
        notes.append(Note("left-out", f"Left out {unlisted}: {a_few(tubes.index[~kept])}."))
    if len(absent := listed.loc[~found.isin(wanted), column]):
        text = f"{path.name} lists {counted(len(absent), 'tube')} with no data: {a_few(absent)}."
        notes.append(Note("left-out", text))
    return rows.join(tubes.drop(columns=rows.columns, errors="ignore"))
