"""The report of a fit: compute what it shows, then have it drawn."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.evaluate.assessment import resamples_of
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.interpret import curves, explore
from immucast.interpret.maps import MOST_POINTS, Network, correlation_network, sample_map
from immucast.interpret.univariate import Univariate, univariate_tests
from immucast.io.output import write_table
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.models.result import FitResult, Predicted
from immucast.priors.names import FeatureName, parse_feature
from immucast.report.fit.findings import CohortView, Findings
from immucast.report.fit.sections import fit_page
from immucast.report.fit.tables import UNIVARIATE_FILE
from immucast.report.page import write_page
from immucast.study import Profiles

REPORT_FILE = "report.html"
SHORT_NAMES = {"validation cohort": "Validation", "samples left out of the fit": "Left out"}
FEWEST_NODES = 5
NAMES_TRIED = 60  # Of each block, before all its names are parsed.


def write_report(result: FitResult, folder: Path) -> None:
    """Write report.html, univariate.csv and figures/ into `folder`."""
    findings = explore_fit(result)
    write_page(fit_page(findings, folder), folder / REPORT_FILE)
    tests, profiles = findings.univariate, result.study.profiles
    table = {
        "feature": profiles.features,
        "block": profiles.blocks,
        "n_samples": tests.n,
        "effect": tests.effect,
        "p_value": tests.p_value,
        "fdr": tests.q_value,
    }
    write_table(pd.DataFrame(table).iloc[tests.order], folder / UNIVARIATE_FILE)


def explore_fit(result: FitResult) -> Findings:
    search, study, split, model = result.search, result.study, result.split, result.models[IEN]
    outcome, profiles, guided = study.outcome, study.profiles, search.job.space.guided
    values = np.where(split.preparation.usable, split.preparation.adjust(profiles), np.nan)
    tests = univariate_tests(values, outcome, profiles.subjects)
    held_out = search.predicted[IEN]
    own = cohort("Held out", profiles.samples.tolist(), held_out, resamples_of(search), held_out)
    plain_roc = None
    if guided and outcome.family == "binomial":
        plain_roc = curves.roc(outcome.values == 1, search.predicted[ELASTIC_NET])
    batch_score, batch_gain = batch_scores(result)
    sample_rows, sample_positions = sample_map(split.X, result.settings.seed)
    return Findings(
        result=result,
        cohorts=(own, *(other_cohort(result, other) for other in result.others)),
        plain_roc=plain_roc,
        batch_score=batch_score,
        batch_gain=batch_gain,
        names=structured_names(profiles),
        prior=explore.consensus_prior(study),
        expert_spread=explore.expert_spread(study),
        univariate=tests,
        network=network(result, values, tests),
        sample_rows=sample_rows,
        sample_positions=sample_positions,
        by_phi=explore.coefficients_by_phi(search, split) if guided else None,
        overlap=explore.overlap(model, result.models[ELASTIC_NET]) if guided else None,
        block_shares=explore.block_shares(model, split, profiles.blocks),
        tuning=explore.tuning(search, search.job.weights(search.evidence)),
        fold_tuning=explore.tuning(search, search.chosen),
    )


def cohort(
    name: str,
    samples: Sequence[str],
    predicted: Floats,
    resamples: Resamples | None,
    held_out: Floats,
) -> CohortView:
    """Compute the curves that the outcome in `resamples` allows."""
    outcome = None if resamples is None else resamples.outcome
    confusion = curves.confusion(outcome, predicted) if predicted.ndim == 3 else None
    rocs, calibration, survival = {}, {}, {}
    if resamples is not None:
        classes = resamples.outcome.classes
        for k in range(len(classes)) if predicted.ndim == 3 else range(1, len(classes)):
            positive = resamples.outcome.values == k
            scores = predicted[..., k] if predicted.ndim == 3 else predicted
            if positive.any() and not positive.all():
                rocs[classes[k]] = curves.roc(positive, scores)
                calibration[classes[k]] = curves.calibration(positive, scores, resamples)
        if resamples.outcome.event is not None:
            survival = curves.risk_groups(resamples, predicted, held_out)
    return CohortView(name, samples, predicted, outcome, rocs, calibration, survival, confusion)


def other_cohort(result: FitResult, other: Predicted) -> CohortView:
    table, resamples = other.table, None
    if other.outcome is not None:
        table = table[table["observed"].notna()]
        subjects = table["subject" if "subject" in table else "sample"].to_numpy(str)
        resamples = Resamples.draw(other.outcome, subjects, result.settings.seed, fitted=False)
    name, held_out = SHORT_NAMES.get(other.name, other.name), result.search.predicted[IEN]
    return cohort(name, table["sample"].tolist(), other.predicted[None], resamples, held_out)


def batch_scores(result: FitResult) -> tuple[Estimate | None, Estimate | None]:
    """Score the batch alone on the study's folds, and give its gain over knowing nothing."""
    study, folds, metric = result.study, result.search.folds, result.assessment.metric
    if (batches := study.profiles.batches) is None:
        return None, None
    predicted = explore.predict_from_batch(study.outcome, batches, folds)
    nothing = explore.predict_from_batch(study.outcome, np.zeros_like(batches), folds)
    resamples = resamples_of(result.search)
    reference = np.zeros_like(nothing) if metric.ranks else nothing
    return resamples.estimate(metric, predicted), resamples.gain(metric, predicted, reference)


def structured_names(profiles: Profiles) -> dict[int, FeatureName]:
    """Parse the names in blocks where most have a cell type and a marker, as no gene's has."""

    def parsed(block: str, columns: Ints) -> dict[int, FeatureName]:
        texts = (name.removeprefix(f"{block}:") for name in profiles.features[columns].tolist())
        names = zip(columns.tolist(), map(parse_feature, texts), strict=True)
        return {column: name for column, name in names if name.cell and name.marker}

    found: dict[int, FeatureName] = {}
    for block in np.unique(profiles.blocks).tolist():
        columns = np.flatnonzero(profiles.blocks == block)
        tried = np.random.default_rng(0).permutation(columns)[:NAMES_TRIED]
        if 2 * len(parsed(block, tried)) > len(tried):
            found |= parsed(block, columns)
    return found


def network(result: FitResult, values: Floats, tests: Univariate) -> Network | None:
    """Of very many features, map the model's weightiest and then the most significant."""
    if len(tests.order) < FEWEST_NODES:
        return None
    weighty = result.models[IEN].weightiest(MOST_POINTS // 4)
    wanted = pd.unique(np.concatenate([result.signature.columns, weighty, tests.order]))
    columns = wanted[np.isfinite(tests.p_value[wanted])][:MOST_POINTS][::-1]  # The last is on top.
    return correlation_network(values, result.study.profiles.subjects, columns, len(tests.order))
