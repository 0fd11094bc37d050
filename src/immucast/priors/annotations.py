"""What a study's features are: their symbols, names and groups, and the gene sets they are in."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.gene_dates import warn_of_dates
from immucast.io.sources import Source
from immucast.io.tables import find_column, read_table
from immucast.notes import Note
from immucast.priors.gene_sets import columns_by_gene, lacks_genes, read_gmt
from immucast.priors.matching import FeatureIndex, same_spelling
from immucast.study import FEWEST_MEMBERS, GENE_SET, Annotations, Profiles

SYMBOLS = (
    *("symbol", "gene symbol", "gene symbols", "hgnc symbol", "mgi symbol", "entrez gene symbol"),
    *("external gene name", "gene", "gene name"),
)
NAMES = ("display name", "name", "label")
_SEVERAL_SYMBOLS = re.compile(r"\s*(?:///?|[;,|])\s*")
_SEVERAL_GROUPS = re.compile(r"\s*(?:///|;)\s*")
_NONE = {"", "-", "---"}  # Affymetrix marks a probe without a gene by dashes.


def annotate(
    profiles: Profiles, table: Path | str | None, gene_sets: Sequence[Path | str]
) -> tuple[Annotations, list[Note]]:
    """Read a table of annotations and GMT files, whose genes match through the table's symbols."""
    index = FeatureIndex(profiles.features.tolist(), profiles.blocks.tolist())
    found, notes = read_annotations(table, index) if table else (Annotations(), [])
    index.symbols = found.symbols
    sets: dict[str, tuple[str, ...]] = {}
    for path in gene_sets:
        own, note = measured_sets(path, index)
        sets |= {f"{n} ({Path(path).stem})" if n in sets else n: own[n] for n in own}
        notes.append(note)
    groups = found.groups | ({GENE_SET: found.groups.get(GENE_SET, {}) | sets} if sets else {})
    return Annotations(found.symbols, found.names, groups), notes


def read_annotations(path: Path | str, index: FeatureIndex) -> tuple[Annotations, list[Note]]:
    """Read a row per feature. A feature with several rows has the symbols and groups of all."""
    source, table = Source.of(path), read_table(path)
    notes = list(table.attrs.get("notes", ()))
    id_column, features = _described_features(table, index, source)
    rows = table.loc[features.index].set_axis(features.to_numpy()).drop(columns=id_column)
    symbol, name = find_column(rows, *SYMBOLS), find_column(rows, *NAMES)
    kinds = [one for one in rows if one not in (symbol, name) and _holds_groups(rows[one])]
    if not (symbol or name or kinds):
        raise DataError(
            f"{source} has the features in column {id_column!r}, but says nothing usable of them. "
            "Add a column 'symbol' or 'name', or one of groups that several features share."
        )
    symbols = _lists(rows[symbol], _SEVERAL_SYMBOLS) if symbol else {}
    names = {feature: "/".join(own) for feature, own in symbols.items()}
    names |= rows[name].dropna().groupby(level=0).first().to_dict() if name else {}
    groups = {kind: _members(_lists(rows[kind], _SEVERAL_GROUPS)) for kind in kinds}

    roles = {
        "symbols": [symbol] if symbol else [],
        "names": [name] if name else [],
        "groups": kinds,
    }
    text = (
        f"{source} describes {rows.index.nunique():,} of "
        f"{counted(len(index.features), 'feature')}, with "
        f"{' and '.join(f'{role} from {a_few(used)}' for role, used in roles.items() if used)}."
    )
    if spare := [one for one in rows if one not in (symbol, name, *kinds)]:
        text += f" It has no groups in {a_few(spare)}."
    notes += [Note("annotations", text), *warn_of_dates([list(names.values())], source)]
    return Annotations(symbols, _distinct(names, index.features), groups), notes


def measured_sets(path: Path | str, index: FeatureIndex) -> tuple[dict[str, tuple[str, ...]], Note]:
    """Return the features of each gene set of which enough genes are measured."""
    sets, columns = read_gmt(path), columns_by_gene(index)
    measured = {}
    for name, genes in sets.items():
        present = {same_spelling(gene) for gene in genes} & columns.keys()
        members = sorted({column for gene in present for column in columns[gene]})
        if min(len(present), len(members)) >= FEWEST_MEMBERS:
            measured[name] = tuple(index.features[column] for column in members)
    if not measured:
        raise DataError(
            f"{path}: no gene set has {FEWEST_MEMBERS} genes among the features. "
            f"{lacks_genes(next(iter(sets.values())), index)}"
        )
    text = (
        f"{path}: {len(measured):,} of {counted(len(sets), 'gene set')} have at least "
        f"{FEWEST_MEMBERS} measured genes, and hold "
        f"{counted(len(set().union(*measured.values())), 'feature')}."
    )
    return measured, Note("gene-sets", text)


def _described_features(
    table: pd.DataFrame, index: FeatureIndex, source: Source
) -> tuple[str, pd.Series]:
    """Find the column that names the most features, and return the features by row."""
    exact: dict[str, list[str]] = defaultdict(list)
    alike: dict[Hashable, set[str]] = defaultdict(set)
    for feature, name in zip(index.features, index.names, strict=True):
        alike[same_spelling(name)].add(name)
        for spelling in {feature, name}:
            exact[spelling].append(feature)

    def features_of(cell: str) -> list[str]:
        if cell in exact:
            return exact[cell]
        near = alike.get(same_spelling(cell), ())
        return exact[next(iter(near))] if len(near) == 1 else []

    counts = {one: table[one].drop_duplicates().isin(exact.keys()).sum() for one in table}
    column = max(counts, key=counts.__getitem__)  # The first, where none is spelled the same.
    features = table[column].dropna().astype(object).map(features_of).explode().dropna()
    if features.empty:
        raise DataError(
            f"{source} names none of the features. Its column {column!r} has "
            f"{a_few(table[column].dropna(), 3)}; the study has {a_few(index.features, 3)}. Put "
            "the features' names, as their own file spells them, in the first column."
        )
    return column, features


def _holds_groups(cells: pd.Series) -> bool:
    """Descriptions and accessions are nearly all different, and a single value sorts nothing."""
    given = cells[cells.notna() & ~cells.isin(_NONE)]
    shared = given.nunique() <= given.index.nunique() / 2
    return shared and len(given) > 0 and (given.nunique() > 1 or len(given) < len(cells))


def _lists(cells: pd.Series, separator: re.Pattern[str]) -> dict[str, tuple[str, ...]]:
    items: dict[str, dict[str, None]] = defaultdict(dict)
    for feature, cell in cells.dropna().items():
        items[str(feature)] |= {one: None for one in separator.split(cell) if one not in _NONE}
    return {feature: tuple(own) for feature, own in items.items() if own}


def _members(groups_of: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    members = defaultdict(list)
    for feature in sorted(groups_of):
        for group in groups_of[feature]:
            members[group].append(feature)
    return {group: tuple(members[group]) for group in sorted(members)}


def _distinct(names: dict[str, str], features: Sequence[str]) -> dict[str, str]:
    """Add its id to a name that several features would show, as two probes of one gene would."""
    shown = pd.Series([names.get(feature, feature) for feature in features], features)
    shared = set(shown.index[shown.duplicated(keep=False)])
    return {f: f"{name} ({f})" if f in shared and name != f else name for f, name in names.items()}
