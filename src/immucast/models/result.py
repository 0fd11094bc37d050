"""Everything that one fit of a study finds, before any of it is written or drawn."""

from dataclasses import dataclass

import pandas as pd

from immucast.evaluate.learner import Training
from immucast.evaluate.settings import Settings
from immucast.models.apply import Predicted
from immucast.models.assessment import Assessment
from immucast.models.blend.judgement import Judgement
from immucast.models.cohorts.transfer import Transfer
from immucast.models.frozen import FrozenModel
from immucast.models.ien.assays import Assays
from immucast.models.ien.linear import Linear
from immucast.models.ien.search import Search
from immucast.models.ien.signature import Signature
from immucast.models.verdict import Trust
from immucast.notes import Note
from immucast.study import Study


@dataclass(frozen=True, slots=True, eq=False)
class FitResult:
    """The held-out evidence, and the final models fitted on all rows.

    `training` holds all rows as prepared, and `models` the final coefficients on those columns,
    by the names in `search.predicted`. `coefficients` and `short` are the tables of
    coefficients.csv and signature.csv, and `biomarkers` is Stabl's where it was asked for.
    `others` holds a validation cohort and the rows that were left out of the fit. `transfer`
    is for a study of cohorts, and `groups` is the table of groups.csv. `totals` is the table of
    feature_groups.csv, and `options` spells the settings that the run was given.
    """

    search: Search
    assessment: Assessment
    trust: Trust
    blend: Judgement | None
    signature: Signature
    assays: Assays | None
    training: Training
    models: dict[str, Linear]
    frozen: FrozenModel
    coefficients: pd.DataFrame
    short: pd.DataFrame
    biomarkers: pd.DataFrame | None
    others: tuple[Predicted, ...]
    notes: tuple[Note, ...]
    transfer: Transfer | None = None
    groups: pd.DataFrame | None = None
    totals: pd.DataFrame | None = None
    options: tuple[str, ...] = ()

    @property
    def study(self) -> Study:
        return self.search.study

    @property
    def settings(self) -> Settings:
        return self.search.settings
