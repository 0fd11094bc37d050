"""Give a study a column for each gene set, which `steps.modules` fills inside the folds."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few
from immucast.notes import setting
from immucast.prepare.pipeline import Preparation
from immucast.prepare.steps.modules import ModuleScores
from immucast.study import FEWEST_MEMBERS, GENE_SET, Prior, Profiles, Study


def with_modules(study: Study, blocks: Collection[str]) -> tuple[Study, dict[str, str]]:
    """Return the study with the modules of these blocks, and each module's block.

    A module's prior is the mean of its genes'.
    """
    profiles = study.profiles
    block_of = dict(zip(profiles.features.tolist(), profiles.blocks.tolist(), strict=True))
    members, places = {}, {}
    for block in blocks:
        for name, features in sorted(study.annotations.groups[GENE_SET].items()):
            genes = tuple(one for one in features if block_of.get(one) == block)
            if len(genes) >= FEWEST_MEMBERS:
                module = f"{block}:{name}" if len(blocks) > 1 or name in block_of else name
                members[module], places[module] = genes, block
        if block not in places.values():
            raise DataError(
                f"{setting('module_scores', block)}: no gene set has {FEWEST_MEMBERS} genes in "
                f"such a block. The blocks are {a_few(np.unique(profiles.blocks), 12)}."
            )
    positions = pd.Index(profiles.features).get_indexer
    columns = [positions(genes) for genes in members.values()]

    def extended(prior: Prior) -> Prior:
        means = [prior.scores[genes].mean() for genes in columns]
        return replace(prior, scores=np.append(prior.scores, means), opinions=None)

    profiles = replace(with_module_columns(profiles, places), modules=members)
    return replace(study, profiles=profiles, priors=tuple(map(extended, study.priors))), places


def with_module_columns(profiles: Profiles, blocks: Mapping[str, str] | None) -> Profiles:
    """Add an empty column for each module, after the measured ones. `blocks` has each one's."""
    if not blocks:
        return profiles

    def widened(values: Floats) -> Floats:
        return np.pad(values, ((0, 0), (0, len(blocks))), constant_values=np.nan)

    return replace(
        profiles,
        features=np.append(profiles.features, list(blocks)),
        blocks=np.append(profiles.blocks, list(blocks.values())),
        values=widened(profiles.values),
        baseline=None if profiles.baseline is None else widened(profiles.baseline),
    )


def module_table(preparation: Preparation) -> pd.DataFrame:
    """Return a row for each gene of each module, with all that recomputes the scores."""
    step = preparation.step(ModuleScores)
    assert step is not None
    genes, constants = list(step.genes), preparation.stated_constant
    return pd.DataFrame(
        {
            "module": preparation.features[list(step.modules)],
            "feature": preparation.features[genes],
            "transform": preparation.transform[genes],
            "transform_constant": constants[genes],
            "centre": step.centre[genes],
            "scale": step.scale[genes],
        }
    )
