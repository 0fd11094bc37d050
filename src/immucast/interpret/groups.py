"""The groups that features fall into: by the parts of their names, and by their annotations."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from immucast.arrays import Ints
from immucast.priors.names import FeatureName, parse_feature
from immucast.study import GENE_SET, Profiles, Study

NAMES_TRIED = 60  # Of each block, before all its names are parsed.
_READOUT = r"Ig[GAME][1-4]?|Fc[gaγα]?R\w{1,3}?|AD(?:CP|CD|CC|NP|NKA(?:.(?:CD107a|MIP1b|IFNg))?)"
_ANTIBODY = (
    re.compile(rf"(?i)(?P<readout>{_READOUT})[\s_.|:-]+(?P<antigen>.+)"),
    re.compile(rf"(?i)(?P<antigen>.+?)[\s_.|:-]+(?P<readout>{_READOUT})"),
)


def feature_groups(study: Study) -> dict[tuple[str, str], list[int]]:
    """Return the columns of each (kind, name). An annotated kind replaces the one in the names."""
    profiles, annotated = study.profiles, study.annotations.groups
    given = {kind.casefold().replace("_", " ") for kind in annotated}
    groups = defaultdict(list)
    for column, kind, name in named_parts(profiles):
        if name and kind not in given:
            groups[kind, name].append(column)
    position = {feature: at for at, feature in enumerate(profiles.features.tolist())}
    for kind, members in annotated.items():
        for name, features in members.items():
            groups[kind, name] = [position[one] for one in features if one in position]
    for module in profiles.modules or ():
        name = module.removeprefix(f"{profiles.blocks[position[module]]}:")
        groups[GENE_SET, name].append(position[module])
    return groups


def named_parts(profiles: Profiles) -> Iterator[tuple[int, str, str]]:
    """Yield a column, a kind of group and the group, as far as the features' names tell."""
    for column, name in structured_names(profiles).items():
        yield column, "cell type", name.cell
        yield column, "stimulation", name.stimulation
        yield column, "marker", name.marker
    for column, text in enumerate(plain_names(profiles, np.arange(len(profiles.features)))):
        found = _ANTIBODY[0].fullmatch(text) or _ANTIBODY[1].fullmatch(text)
        if found and not text.endswith(("+", "-")):  # As the gate "IgD-CD27+" does.
            yield column, "antigen", found["antigen"]
            yield column, "antibody readout", found["readout"]


def plain_names(profiles: Profiles, columns: Ints) -> list[str]:
    pairs = zip(profiles.features[columns].tolist(), profiles.blocks[columns].tolist(), strict=True)
    return [name.removeprefix(f"{block}:") for name, block in pairs]


def structured_names(profiles: Profiles) -> dict[int, FeatureName]:
    """Parse the names in blocks where most have a cell type and a marker, as no gene's has."""
    names = plain_names(profiles, np.arange(len(profiles.features)))
    return _structured(tuple(names), tuple(profiles.blocks.tolist()))


@lru_cache(maxsize=1)  # A fit's totals and its report both ask, and 60,000 names take a second.
def _structured(names: tuple[str, ...], blocks: tuple[str, ...]) -> dict[int, FeatureName]:
    known = set(names)

    def parse(name: str) -> FeatureName:
        # R drops the signs of "CD56+CD16-" and "CD56-CD16+", and ends the second name with ".1".
        if (first := name.removesuffix(".1")) != name and first in known:
            parts = parse_feature(first)
            return replace(parts, cell=parts.cell and f"{parts.cell}.1")
        return parse_feature(name)

    def parsed(columns: Ints) -> dict[int, FeatureName]:
        pairs = ((column, parse(names[column])) for column in columns.tolist())
        return {column: name for column, name in pairs if name.cell and name.marker}

    found: dict[int, FeatureName] = {}
    distinct, block_of = np.unique(blocks, return_inverse=True)
    for block in range(len(distinct)):
        columns = np.flatnonzero(block_of == block)
        tried = np.random.default_rng(0).permutation(columns)[:NAMES_TRIED]
        if 2 * len(parsed(tried)) > len(tried):
            found |= parsed(columns)
    return found
