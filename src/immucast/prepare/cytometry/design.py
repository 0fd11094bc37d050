"""Which sample and stimulation each tube is."""

import re
from collections.abc import Iterator

import pandas as pd

from immucast.errors import DataError, some
from immucast.io.cytometry.columns import (
    UNSTIMULATED,
    Columns,
    one_spelling,
    plain,
    role_column,
    tidy,
    usual_column,
    usual_stimulation_column,
)
from immucast.io.cytometry.sample_sheet import without_suffix

REFERENCE = "unstim"
# In a column known to hold stimulations, these mean unstimulated too.
ALSO_UNSTIMULATED = ("u", "none", "control", "ctrl", "untreated", "vehicle", "mock", "neg")
SEPARATOR = re.compile(r"[_ ]")


def lay_out(
    tubes: pd.DataFrame,
    columns: Columns,
    unstimulated: str | None,
    source: object,
    population: str | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Return each tube's `sample`, `stimulation` and `population`, and how they were found.

    `population` is a column only where each tube is one gated population's file.
    Without stimulations, `stimulation` is "".
    """
    design = pd.DataFrame({"stimulation": "", "population": ""}, index=tubes.index)
    if population:
        design["population"] = one_spelling(filled(tubes, population, source))
    if columns.stimulation:
        column = role_column(tubes, "stimulation", columns.stimulation, source)
    else:
        column = usual_stimulation_column(tubes)
    labels = (
        filled(tubes, column, source)
        if column
        else labels_in_names(tubes.index, unstimulated, source)
    )
    notes = []
    if labels is not None:
        design["stimulation"], reference = with_reference(labels, unstimulated, source)
        notes.append(
            f"Stimulations come from {f'column {column!r}' if column else 'the file names'}"
            + (f"; {some(reference)} is unstimulated." if reference else ".")
        )
    elif unstimulated:
        raise DataError(f"{source}: --unstimulated needs a column, named with --stimulation.")
    if columns.sample:
        named = [str(role_column(tubes, "sample", name, source)) for name in columns.sample]
        return design.assign(sample=joined(tubes, named, source)), notes
    for origin, samples in sample_candidates(tubes, labels, source):
        trial = design.assign(sample=samples)
        paired = trial.groupby("sample")["stimulation"].nunique().max() > 1
        if not trial.duplicated().any() and (paired or design["stimulation"].nunique() == 1):
            return trial, [*notes, f"Samples are named by {origin}, such as {samples.iloc[0]!r}."]
    raise DataError(
        f"{source}: it is not clear which tubes are the same sample under different "
        "stimulations. Name the columns that together identify a sample, as in "
        f"--sample donor --sample visit. The columns are {some(tubes.columns, 12)}."
    )


def sample_candidates(
    tubes: pd.DataFrame, labels: pd.Series | None, source: object
) -> Iterator[tuple[str, pd.Series]]:
    sample, subject, visit = (usual_column(tubes, role) for role in ("sample", "subject", "visit"))
    for names in ([sample], [subject, visit], [sample, visit]):
        present = [name for name in names if name]
        if names[0] and tubes[present].notna().all(axis=None):
            yield some(present), joined(tubes, present, source)
    ids = {repr(sample): filled(tubes, sample, source)} if sample else {}
    for origin, texts in (ids | {"their files": tubes.index.to_series()}).items():
        stems = texts.map(without_suffix)
        if labels is None:
            yield origin, stems
        else:
            yield f"{origin} without the stimulation", stems.combine(labels, without_label)


def without_label(name: str, label: str) -> str:
    """Remove the last whole-word occurrence of a stimulation from a tube's name."""
    pattern = rf"(.*)(?:^|[_ .-]){re.escape(label)}(?![^_ .-])(.*)"
    match = re.fullmatch(pattern, name, re.IGNORECASE)
    return (match and (match[1] + match[2]).strip("_ .-")) or name


def labels_in_names(tubes: pd.Index, unstimulated: str | None, source: object) -> pd.Series | None:
    """Read stimulations from names like `D1_Unstim.fcs` and `D1_LPS.fcs`."""
    words = [SEPARATOR.split(without_suffix(tube)) for tube in tubes]

    def is_reference(word: str) -> bool:
        return plain(word) == plain(unstimulated) if unstimulated else "unstim" in plain(word)

    places = {at for name in words for at, word in enumerate(name) if is_reference(word)}
    if all(any(map(is_reference, name)) for name in words) or not places:
        return None
    at = min(places)
    rests = {(*name[:at], *name[at + 1 :]) for name in words}
    if len(places) > 1 or len({len(name) for name in words}) > 1 or len(rests) == len(words):
        raise DataError(
            f"{source}: some names speak of unstimulated tubes, but not all follow one pattern "
            f"({some(tubes)}). Give a sample sheet with --samples, with the columns file, "
            "sample and stimulation."
        )
    return pd.Series([name[at] for name in words], index=tubes)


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
            f"{source}: say which of the stimulations {some(levels, 12)} is the unstimulated "
            "one, with --unstimulated."
        )
    # A second control that is spelt like the reference must not merge with it.
    labels = labels.mask((labels == REFERENCE) & (REFERENCE not in reference), f"{REFERENCE} (2)")
    return labels.mask(labels.isin(reference), REFERENCE), reference


def filled(tubes: pd.DataFrame, column: str, source: object) -> pd.Series:
    if len(blank := tubes.index[tubes[column].isna()]):
        raise DataError(
            f"{source}: column {column!r} is blank or a missing value for {some(blank)}. Fill it "
            "in; an unstimulated tube is best called `unstim`."
        )
    return tubes[column]


def joined(tubes: pd.DataFrame, columns: list[str], source: object) -> pd.Series:
    first, *rest = (filled(tubes, column, source).map(tidy) for column in columns)
    return first.str.cat(rest, sep="_") if rest else first
