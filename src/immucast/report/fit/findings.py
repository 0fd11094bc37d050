"""What the report of a fit shows, all computed before any of it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from immucast.arrays import Floats, Ints
from immucast.evaluate.intervals import Estimate
from immucast.interpret.curves import Roc, Survival
from immucast.interpret.explore import Overlap, SettingShares
from immucast.interpret.maps import Network
from immucast.interpret.univariate import Univariate
from immucast.models.result import FitResult
from immucast.priors.names import FeatureName
from immucast.report.style import Hover
from immucast.study import Outcome


@dataclass(frozen=True, slots=True, eq=False)
class CohortView:
    """Predictions, repeats × samples (× classes), and the curves that suit their outcome.

    `rocs` and `calibration` go by class, and `survival` by risk group.
    """

    name: str
    samples: Sequence[str]
    predicted: Floats
    outcome: Outcome | None
    rocs: dict[str, Roc]
    calibration: dict[str, list[tuple[float, Estimate]]]
    survival: dict[str, Survival]
    confusion: Floats | None


@dataclass(frozen=True, slots=True, eq=False)
class Findings:
    """A fit with its descriptive statistics. What does not apply to the study is None or empty.

    The first of `cohorts` is the study's own, held out. `plain_roc` is the elastic net's.
    `names` holds the columns that are named by cell type and marker. `by_phi` is φ × features
    × classes. `tuning` is the final model's, and `fold_tuning` the mean of the outer folds'.
    """

    result: FitResult
    cohorts: tuple[CohortView, ...]
    plain_roc: Roc | None
    batch_score: Estimate | None
    batch_gain: Estimate | None
    names: dict[int, FeatureName]
    prior: Floats | None
    expert_spread: Floats | None
    univariate: Univariate
    network: Network | None
    sample_rows: Ints
    sample_positions: Floats
    by_phi: Floats | None
    overlap: Overlap | None
    block_shares: dict[str | None, float]
    tuning: SettingShares
    fold_tuning: SettingShares


@dataclass(frozen=True, slots=True)
class Drawing:
    """A figure with its file name and words, yet to be saved."""

    figure: Figure
    name: str
    title: str
    caption: str
    hovers: Sequence[Hover] = ()
