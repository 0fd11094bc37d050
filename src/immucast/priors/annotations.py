"""What a study's features are: their symbols, names and groups, and the gene sets they are in."""

import re
import unicodedata
from collections import Counter, defaultdict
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
MOST_GROUPS = 1000  # In a column. The probes of one gene share its description, and are no group.
_SEVERAL_SYMBOLS = re.compile(r"\s*(?:///?|[;,|])\s*")
_SEVERAL_GROUPS = re.compile(r"\s*(?:///|;)\s*")
_BREAKS = r"[\x00-\x1f]+"  # A name is one line, in a terminal too.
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
    rows = rows.replace(_BREAKS, " ", regex=True)
    symbol, name = find_column(rows, *SYMBOLS), find_column(rows, *NAMES)
    groups = {
        str(one): own for one in rows if one not in (symbol, name) and (own := _groups(rows[one]))
    }
    kinds = list(groups)
    if not (symbol or name or kinds):
        raise DataError(
            f"{source} has the features in column {id_column!r}, but says nothing usable of them. "
            "Add a column 'symbol' or 'name', or one of groups that several features share."
        )
    symbols = _lists(rows[symbol], _SEVERAL_SYMBOLS) if symbol else {}
    names = {feature: "/".join(own) for feature, own in symbols.items()}
    names |= rows[name].dropna().groupby(level=0).first().to_dict() if name else {}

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


def _groups(cells: pd.Series) -> dict[str, tuple[str, ...]]:
    """Return a column's groups, or none for one of descriptions, accessions or a single value."""
    labels = {one for cell in cells.dropna().unique() for one in _SEVERAL_GROUPS.split(cell)}
    if len(labels) > MOST_GROUPS or cells.nunique(dropna=False) < 2:
        return {}
    groups_of = _lists(cells, _SEVERAL_GROUPS)
    members = _members(groups_of)
    return members if len(members) <= len(groups_of) / 2 else {}


def _lists(cells: pd.Series, separator: re.Pattern[str]) -> dict[str, tuple[str, ...]]:
    items: dict[str, dict[str, None]] = defaultdict(dict)
    for feature, cell in cells.dropna().items():
        items[str(feature)] |= {one: None for one in separator.split(cell) if one not in _NONE}
    return {feature: tuple(own) for feature, own in items.items() if own}


def _members(groups_of: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Labels that differ only in case or a final full stop are one, in its commonest spelling."""
    spellings = Counter(group for own in groups_of.values() for group in own)
    usual: dict[str, str] = {}
    named = {
        group: usual.setdefault(unicodedata.normalize("NFKC", group).casefold().rstrip("."), group)
        for group in sorted(spellings, key=lambda group: (-spellings[group], group))
    }
    members = defaultdict(list)
    for feature in sorted(groups_of):
        for group in {named[one] for one in groups_of[feature]}:
            members[group].append(feature)
    return {group: tuple(members[group]) for group in sorted(members)}


def _distinct(names: dict[str, str], features: Sequence[str]) -> dict[str, str]:
    """Add its id to a name that several features would show, as two probes of one gene would."""
    shown = pd.Series([names.get(feature, feature) for feature in features], features)
    shared = set(shown.index[shown.duplicated(keep=False)])
    return {f: f"{name} ({f})" if f in shared and name != f else name for f, name in names.items()}
