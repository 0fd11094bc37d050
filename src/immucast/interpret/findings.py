"""What the report of a fit shows, all computed before any of it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.families import Family, Outcome
from immucast.interpret import curves, explore
from immucast.interpret.curves import Roc, Survival
from immucast.interpret.explore import Overlap, SettingShares
from immucast.interpret.groups import structured_names
from immucast.interpret.maps import MOST_POINTS, Network, correlation_network, sample_map
from immucast.interpret.totals import adjusters, tested_values
from immucast.interpret.univariate import Univariate, adjusted_tests, univariate_tests
from immucast.models.apply import Predicted
from immucast.models.names import ELASTIC_NET, IEN
from immucast.models.result import FitResult
from immucast.priors.names import FeatureName

SHORT_NAMES = {
    "validation cohort": "Validation",
    "test cohort": "Test",
    "samples left out of the fit": "Left out",
}
FEWEST_NODES = 5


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
    `adjusted` repeats the `univariate` tests beyond the covariates, cohorts and suspect controls.
    """

    result: FitResult
    cohorts: tuple[CohortView, ...]
    plain_roc: Roc | None
    names: dict[int, FeatureName]
    prior: Floats | None
    expert_spread: Floats | None
    univariate: Univariate
    adjusted: Univariate | None
    network: Network | None
    sample_rows: Ints
    sample_positions: Floats
    by_phi: Floats | None
    overlap: Overlap | None
    block_shares: dict[str | None, float]
    tuning: SettingShares
    fold_tuning: SettingShares


def explore_fit(result: FitResult) -> Findings:
    search, study, training, model = (
        result.search,
        result.study,
        result.training,
        result.models[IEN],
    )
    outcome, profiles, guided = study.outcome, study.profiles, search.learner.space.guided
    values, known = tested_values(result), adjusters(result)
    tests = univariate_tests(values, outcome, profiles.subjects)
    held_out = search.predicted[search.model]
    own = cohort_view(
        outcome.family,
        "Held out",
        profiles.samples.tolist(),
        held_out,
        search.held_out.resamples,
        held_out,
    )
    plain_roc = None
    if guided and outcome.family.binary:
        plain_roc = curves.roc(outcome.values == 1, search.predicted[ELASTIC_NET])
    sample_rows, sample_positions = sample_map(training.prepared[0], result.settings.seed)
    return Findings(
        result=result,
        cohorts=(own, *(other_cohort(result, other) for other in result.others)),
        plain_roc=plain_roc,
        names=structured_names(profiles),
        prior=study.consensus_prior,
        expert_spread=explore.expert_spread(study),
        univariate=tests,
        adjusted=adjusted_tests(values, outcome, profiles.subjects, known) if known.size else None,
        network=network(result, values, tests),
        sample_rows=sample_rows,
        sample_positions=sample_positions,
        by_phi=explore.coefficients_by_phi(search, training) if guided else None,
        overlap=explore.overlap(model, result.models[ELASTIC_NET]) if guided else None,
        block_shares=explore.block_shares(model, training, profiles.blocks),
        tuning=explore.tuning(search, search.learner.weights(search.tuning.scores)),
        fold_tuning=explore.tuning(search, search.fold_weights),
    )


def cohort_view(
    family: Family,
    name: str,
    samples: Sequence[str],
    predicted: Floats,
    resamples: Resamples | None,
    held_out: Floats,
) -> CohortView:
    """Compute the curves that the outcome in `resamples` allows."""
    outcome = None if resamples is None else resamples.outcome
    confusion = curves.confusion(outcome, predicted) if "confusion" in family.figures else None
    rocs, calibration, survival = {}, {}, {}
    if resamples is not None:
        classes = resamples.outcome.classes
        for k, scores in family.class_probabilities(predicted).items():
            positive = resamples.outcome.values == k
            if positive.any() and not positive.all():
                rocs[classes[k]] = curves.roc(positive, scores)
                calibration[classes[k]] = curves.calibration(positive, scores, resamples)
        if family.censored:
            survival = curves.risk_groups(resamples, predicted, held_out)
    return CohortView(name, samples, predicted, outcome, rocs, calibration, survival, confusion)


def other_cohort(result: FitResult, other: Predicted) -> CohortView:
    table, resamples = other.table, None
    if other.outcome is not None:
        table = table[table["observed"].notna() & table["predicted"].notna()]
        subjects = table["subject" if "subject" in table else "sample"].to_numpy(str)
        resamples = Resamples.draw(other.outcome, subjects, result.settings.seed, fitted=False)
    name, held_out = (
        SHORT_NAMES.get(other.name, other.name),
        result.search.predicted[result.search.model],
    )
    return cohort_view(
        result.frozen.family,
        name,
        table["sample"].tolist(),
        other.predicted[None],
        resamples,
        held_out,
    )


def network(result: FitResult, values: Floats, tests: Univariate) -> Network | None:
    """Of very many features, map the model's weightiest and then the most significant."""
    if len(tests.order) < FEWEST_NODES:
        return None
    weighty = result.models[IEN].weightiest(MOST_POINTS // 4)
    wanted = pd.unique(np.concatenate([result.signature.columns, weighty, tests.order]))
    columns = wanted[np.isfinite(tests.p_value[wanted])][:MOST_POINTS][::-1]  # The last is on top.
    return correlation_network(values, result.study.profiles.subjects, columns, len(tests.order))
