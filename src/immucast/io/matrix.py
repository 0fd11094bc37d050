"""Read a table of samples × features: find its ids, and which way round it lies."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from immucast.errors import DataError, a_few
from immucast.io import identifiers
from immucast.io.codes import NO_CODES, Codes
from immucast.io.layouts import Matrix, from_long, from_transposed, from_wide, has_fractions
from immucast.io.numbers import MISSING_NUMBER
from immucast.io.scan import Scan, scan_table
from immucast.io.sources import Source
from immucast.io.tables import find_column, plain_name
from immucast.notes import setting

FEATURE_COLUMNS = (
    *("feature", "feature_name", "feature_id", "analyte", "gene", "gene_id", "gene_name"),
    *("gene_symbol", "symbol", "probe", "probe_id", "protein", "cytokine", "metabolite"),
    *("marker", "assay", "variable", "parameter", "population", "cell_type"),
)
VALUE_COLUMNS = (
    *("value", "npx", "concentration", "expression", "abundance", "intensity", "measurement"),
    *("result", "level", "mfi", "tpm", "count", "frequency"),
)


def read_matrix(
    path: Path | str | Source,
    *,
    samples: Collection[str] = (),
    features: Collection[str] = (),
    id_column: str | None = None,
    labels: Collection[str] = (),
    outcomes: Collection[str] = (),
    alone: bool = False,
    codes: Codes = NO_CODES,
) -> Matrix:
    """Read a feature table. Text among a feature's numbers is refused.

    The `samples` or `features` that the caller expects tell which column holds the ids and which
    way round the table lies. `labels` names columns that are no features, such as covariates.
    `outcomes` names those of them that cannot be the ids. An id may repeat. A table that is
    `alone` joins no other, so it needs no ids. Words that `codes` declares missing are gaps.
    """
    source = Source.of(path)
    scan = scan_table(source, identifiers.label_test([*labels, id_column or "", *FEATURE_COLUMNS]))
    names = [name or f"column {at + 1}" for at, name in enumerate(scan.header)]
    _refuse_exports(scan, source)
    for at in scan.strays.keys() & scan.texts.keys():
        _pass_over(scan, at, codes.words(names[at]))
    roles = {plain_name(name) for name in labels}
    barred = {plain_name(name) for name in outcomes}
    candidates: dict[str, list[str]] = {}
    for at, cells in scan.texts.items():
        if at == 0 or at in scan.strays or identifiers.may_be_ids(scan.header[at]):
            candidates.setdefault(names[at], cells)
    if 2 * sum(name in samples for name in names) > len(names):  # Samples hold no row names.
        candidates = {n: cells for n, cells in candidates.items() if n not in samples} or candidates
    measured = 0 not in scan.strays and (names[0] in samples or has_fractions(scan, 0))
    if measured and len(candidates) > 1 and not identifiers.id_rank(names[0]):
        del candidates[names[0]]
    given = find_column(names, id_column) if id_column else None

    candidates = {
        name: cells
        for name, cells in candidates.items()
        if name not in features and plain_name(name) not in barred
    }
    if not candidates and not given:
        return _without_ids(scan, source, roles, alone)

    long = _long_columns(scan, names, candidates)
    if long and (plain_name(names[long[0]]) not in roles or len(names) > 3):
        others = {name: cells for name, cells in candidates.items() if name != names[long[0]]}
        ids = names.index(given or identifiers.choose_ids(others, samples))
        # A wide table may happen to have columns called "population" and "count".
        if len(names) == 3 or len(set(scan.texts[ids])) < len(scan.lines):
            return from_long(scan, names, ids, *long, source, roles)
    if alone:  # Each of its columns matches the file's own ids, so that tells nothing.
        candidates = {
            name: cells
            for name, cells in candidates.items()
            if identifiers.holds_ids(name, cells, scan.values[:, names.index(name)])
        } or candidates
    key = given or identifiers.choose_ids(candidates, {*samples, *features})
    ids = names.index(key)
    if key in samples and not set(scan.texts[ids]).isdisjoint(samples):
        raise DataError(
            f"{source} starts with sample {key!r}. Add a header that names the columns."
        )
    down, across = set(scan.texts[ids]), set(names) - {key}
    upright = len(down.intersection(samples)) + len(across.intersection(features))
    turned = len(across.intersection(samples)) + len(down.intersection(features))
    if len(samples) and not upright and not turned:
        keys = set(map(identifiers.id_key, samples))
        upright, turned = (len(keys & set(map(identifiers.id_key, s))) for s in (down, across))
    if turned > upright or (not upright and find_column([key], *FEATURE_COLUMNS)):
        return from_transposed(scan, ids, source)
    measure = find_column([name for name in candidates if name != key], *FEATURE_COLUMNS)
    if measure and len(set(zip(scan.texts[ids], candidates[measure], strict=True))) > len(down):
        raise DataError(
            f"{source} has a row for each {key!r} and {measure!r}. Make it a feature table with "
            f"`immucast features`, naming its columns with {setting('marker')} and "
            f"{setting('value')}."
        )
    if given or identifiers.holds_ids(key, scan.texts[ids], scan.values[:, ids]):
        return from_wide(scan, ids, source, roles)
    if alone or identifiers.fractions(scan.values[:, ids]).mean() > 0.5:
        return _without_ids(scan, source, roles, alone)
    return from_wide(scan, ids, source, roles)


def _pass_over(scan: Scan, at: int, words: set[str]) -> None:
    """Forget a column's stray text where it is one of `words`."""
    if scan.strays[at][1].casefold() in words:
        gaps = words | {gap.casefold() for gap in MISSING_NUMBER}
        cells = (
            (row, scan.texts[at][row])
            for row in np.flatnonzero(np.isnan(scan.values[:, at])).tolist()
        )
        del scan.strays[at]
        if stray := next((cell for cell in cells if cell[1].casefold() not in gaps), None):
            scan.strays[at] = stray


def _refuse_exports(scan: Scan, source: Source) -> None:
    """These hold standards, controls and several columns of numbers beside the results."""
    results = ("Calc. Concentration", "Calc. Conc. Mean", "Quantified_value", "AssayType")
    header = scan.header[:100]
    if "OlinkID" in scan.texts[0][:12] or (
        find_column(header, "Assay") and find_column(header, *results)
    ):
        raise DataError(
            f"{source} is an MSD or Olink export. Make it a feature table first: "
            f"immucast features {source} {setting('out', 'features.csv')}"
        )


def _without_ids(scan: Scan, source: Source, roles: set[str], alone: bool) -> Matrix:
    if not alone:
        raise DataError(
            f"{source} has no column of sample ids: it starts with {scan.header[0]!r} "
            f"({a_few(scan.texts[0][:2])}). Add a column 'sample'; rows never join by position."
        )
    return from_wide(scan, None, source, roles)


def _long_columns(
    scan: Scan, names: list[str], candidates: dict[str, list[str]]
) -> tuple[int, int] | None:
    """Return the places of the feature and value columns, if the table has a row per value."""
    if len(candidates) < 2 or len(names) > 50:
        return None
    feature = find_column(candidates, *FEATURE_COLUMNS)
    value = find_column(names, *VALUE_COLUMNS)
    if len(names) == 3 and not (feature and value):
        # Whatever the names, two columns that both repeat are the sample and the feature.
        keys = [name for name, cells in candidates.items() if 2 * len(set(cells)) <= len(cells)]
        if len(keys) == 2:
            feature = feature or min(reversed(keys), key=identifiers.id_rank)
            value = next((name for name in names if name not in keys), None)
    if feature is None or value is None or feature == value:
        return None
    return names.index(feature), names.index(value)
