"""Ask about a block that may be raw counts, where its depth could pass for a finding."""

import numpy as np
from scipy.special import betainc

from immucast.errors import DataError
from immucast.families import Outcome
from immucast.notes import setting
from immucast.prepare.pipeline import Recipe
from immucast.prepare.steps.counts import may_be_gene_counts
from immucast.prepare.steps.ranks import ranks
from immucast.prepare.steps.step import block_columns
from immucast.study import Profiles

CHANCE = 0.05


def refuse_doubtful_counts(profiles: Profiles, outcome: Outcome, recipe: Recipe) -> None:
    """A higher total is an artefact in reads and biology in cytokines, and both may be whole."""
    for block, at in block_columns(profiles.blocks):
        if recipe.transform_of(block) != "auto" or not may_be_gene_counts(profiles, at):
            continue
        values = profiles.values[:, at]
        totals = values.sum(axis=1, where=np.isfinite(values))
        if not np.ptp(totals[rows := totals > 0]) > 0.05 * totals.max():  # Scaled already.
            continue
        order = ranks(totals[rows]) - (rows.sum() + 1) / 2
        targets = np.column_stack([np.ones(rows.sum()), outcome.targets[rows]])
        slopes, _, rank, _ = np.linalg.lstsq(targets, order, 1e-9)
        left = np.sum((order - targets @ slopes) ** 2) / (order @ order)
        if betainc((len(order) - rank) / 2, (rank - 1) / 2, min(left, 1)) < CHANCE:
            counts, other = (setting("transforms", f"{block}={one}") for one in ("counts", "asinh"))
            raise DataError(
                f"Block {block!r} may be raw gene counts, and its samples' totals go with "
                f"{outcome.name!r}. If it holds reads, add {counts} to scale them for depth. If "
                f"it is scaled already or holds concentrations, add {other}."
            )
