"""Priors from gene sets: a GMT file, or the published signatures of vaccine response."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from importlib.resources import as_file, files
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few
from immucast.io.sources import Source
from immucast.io.text import read_text
from immucast.notes import setting
from immucast.priors.matching import FeatureIndex, same_spelling

GeneSets = Mapping[str, list[tuple[str, ...]]]
"""Each set's genes, each gene by all its names."""

_REPEAT = re.compile(r" \(\d+\)$")


def read_gmt(path: Path | str) -> dict[str, list[str]]:
    """Read a set per line: its name, a description and its genes, separated by tabs."""
    source = Source.of(path)
    lines = read_text(source).splitlines()
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(lines, 1):
        name, *fields = (field.strip().strip('"') for field in line.split("\t"))
        if line.strip() and len(fields) < 2:
            raise DataError(
                f"{source}, line {number}: a GMT line holds a name, a description and the genes, "
                "separated by tabs. Save the file as tab-delimited text."
            )
        if genes := list(filter(None, fields[1:])):
            sets.setdefault(name, []).extend(genes)
    if not sets:
        raise DataError(f"{source} holds no gene sets. Download or save it again.")
    return sets


def literature_sets() -> GeneSets:
    with as_file(files(__package__) / "data" / "literature_genes.tsv") as path:
        table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    own = table[table["provenance"] != "surrogate"]  # Stand-ins are not the studies' genes.
    return {
        str(name): [tuple(filter(None, gene)) for gene in rows[["gene", "ensembl_id"]].to_numpy()]
        for name, rows in own.groupby("signature")
    }


def sets_like(sets: Collection[str], wanted: str, origin: str) -> list[str]:
    """Return the set named `wanted`, or else all whose names contain it."""
    names = [wanted] if wanted in sets else [n for n in sets if wanted.casefold() in n.casefold()]
    if not names:
        raise DataError(f"{origin} has no gene set like {wanted!r}. It has {a_few(sets, 20)}.")
    return names


def chosen_genes(sets: GeneSets, wanted: str, origin: str) -> list[tuple[str, ...]]:
    names = sets_like(sets, wanted, origin)
    return list(dict.fromkeys(gene for name in names for gene in sets[name]))


def columns_by_gene(index: FeatureIndex) -> dict[Hashable, list[int]]:
    """Return the columns that measure each gene, by their own names and by their symbols."""
    columns = defaultdict(list)
    for column, (feature, name) in enumerate(zip(index.features, index.names, strict=True)):
        names = _REPEAT.sub("", name), *index.symbols.get(feature, ())
        for key in set(map(same_spelling, names)) - {None}:
            columns[key].append(column)
    return dict(columns)


def lacks_genes(genes: Iterable[str], index: FeatureIndex) -> str:
    """Set a file's genes beside the study's, where they do not match."""
    known = [own[0] for own in index.symbols.values()] or index.features
    return (
        f"It has {a_few(genes, 3)}; the study has {a_few(known, 3)}. Name the features by the "
        f"same symbols or ids, or map them with {setting('annotations')}."
    )


def membership(
    genes: Iterable[tuple[str, ...]], index: FeatureIndex, origin: str
) -> tuple[Floats, list[str]]:
    """Return 1 for members, 0 for the rest of their blocks and NaN elsewhere; and absent genes."""
    columns = columns_by_gene(index)
    spellings = {gene: set(map(same_spelling, gene)) for gene in genes}
    member = pd.Series(False, range(len(index.names)))
    member[[at for key in set().union(*spellings.values()) for at in columns.get(key, ())]] = True
    absent = [gene[0] for gene, names in spellings.items() if columns.keys().isdisjoint(names)]
    if not member.any():
        raise DataError(f"{origin}: no gene is among the features. {lacks_genes(absent, index)}")
    covered = member.groupby(np.array(index.blocks)).transform("any")
    return np.where(covered, member, np.nan), list(dict.fromkeys(absent))
