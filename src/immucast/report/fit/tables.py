"""The report's tables."""

import numpy as np

from immucast.errors import counted
from immucast.evaluate.held_out import BASELINE
from immucast.interpret.findings import Findings
from immucast.models.ien.space import ALL_SOURCES, ELASTIC_NET, IEN
from immucast.report.answers import helped
from immucast.report.biology import FDR, adjusted_for
from immucast.report.decisions import labelled_scores
from immucast.report.fit.marks import linear_scale, model_names, one_coefficient
from immucast.report.fit.recipe import recipe
from immucast.report.page import Cell, Table, interval_cell

MOST_ROWS = 1000
UNIVARIATE_FILE = "univariate.csv"


def share_cell(share: float) -> Cell:
    return Cell(f"{share:.0%}", share)


def scores_table(findings: Findings) -> Table:
    result = findings.result
    assessment = result.assessment
    columns = {
        name: assessment.scores[model] | (assessment.calls if model == result.search.model else {})
        for model, name in model_names(result).items()
    }
    others = zip(findings.cohorts[1:], result.others, strict=True)
    columns |= {cohort.name: other.scores for cohort, other in others if other.scores}
    shown = assessment.scores[result.search.model] | assessment.calls
    columns = {name: labelled_scores(scores) for name, scores in columns.items()}
    rows = [
        [label, *(interval_cell(scores.get(label)) for scores in columns.values())]
        for label in labelled_scores(shown)
    ]
    return Table("Held-out scores", ["Metric", *columns], rows, "In brackets, the 95% interval.")


def sources_table(findings: Findings) -> Table | None:
    result = findings.result
    assessment, weights = result.assessment, findings.tuning.sources
    if not result.search.learner.space.sources:
        return None
    labelled = {prior.name for prior in result.study.priors if prior.model_labelled}
    rows: list[list[object]] = [
        [
            source + " (model-labelled)" * (source in labelled),
            share_cell(weights[source]),
            interval_cell(assessment.headline(model)),
            interval_cell(assessment.source_gains[source]),
            helped(assessment.source_gains[source]),
        ]
        for model, source in result.search.learner.space.sources.items()
    ]
    plain = interval_cell(assessment.headline(ELASTIC_NET))
    rows.append(["Mean of the sources", share_cell(weights[ALL_SOURCES]), None, None, None])
    rows.append(["No priors", share_cell(weights[None]), plain, None, None])
    columns = ["Source", "Weight", f"{assessment.metric.label} alone", "Gain", "Helped"]
    caption = "Weight is the share in the final model. The gain is over the elastic net."
    return Table("The sources of priors", columns, rows, caption)


def signature_table(findings: Findings) -> Table | str:
    result = findings.result
    signature, study = result.signature, result.study
    if not len(columns := signature.columns):
        if result.trust.verdict == "confounded":
            return "No signature is offered, because the result is confounded."
        rival = model_names(result)[BASELINE].lower()
        return f"The signature is empty: the full model is not clearly better than {rival}."
    features, weights = study.labels, signature.model.features[columns]
    several = study.outcome.family.per_class
    table: dict[str, list] = {"Feature": features[columns].tolist()}
    if len(np.unique(study.profiles.blocks)) > 1:
        table["Block"] = study.profiles.blocks[columns].tolist()
    names = [f"Coefficient, {one}" for one in study.outcome.classes] if several else ["Coefficient"]
    table |= dict(zip(names, weights.T[: len(names)].tolist(), strict=True))
    if findings.prior is not None:
        table["Prior"] = [Cell(f"{one:.2f}", one) for one in findings.prior[columns]]
    table["Selection frequency"] = [share_cell(one) for one in signature.frequency[columns]]
    stand_ins = [
        ", ".join(f"{features[other]} ({r:.2f})" for other, r in signature.stand_ins[column])
        for column in columns.tolist()
    ]
    caption = (
        f"Coefficients are the change in {linear_scale(result)} per standard deviation. "
        f"{recipe(result)}"
    )
    if any(stand_ins):
        table["Stand-ins (r)"] = stand_ins
        caption += " A stand-in is a closely correlated feature that could take the place of one."
    title = "The signature" + " (exploratory)" * signature.exploratory
    return Table.of(title, table, caption)


def biomarker_table(findings: Findings) -> Table | str | None:
    if (biomarkers := findings.result.biomarkers) is None:
        return None
    if biomarkers.empty:
        return "Stabl selected no feature."
    rows = (
        biomarkers[["feature", "block", "stability", "threshold"]]
        .replace({"feature": findings.result.study.annotations.names})
        .to_numpy()
        .tolist()
    )
    caption = (
        "Stability is the share of subsamples that selected the feature. The estimated false "
        f"discovery proportion is {biomarkers['estimated_fdp'].max():.2f}."
    )
    return Table("Stabl's selection", ["Feature", "Block", "Stability", "Threshold"], rows, caption)


def covariate_table(findings: Findings) -> Table | None:
    result = findings.result
    if not (names := result.study.profiles.covariate_names):
        return None
    weights = result.models[IEN].covariates
    columns = (
        result.study.outcome.classes if result.study.outcome.family.per_class else ("Coefficient",)
    )
    rows = [[name, *row[: len(columns)]] for name, row in zip(names, weights.tolist(), strict=True)]
    caption = f"Unpenalised: the change in {linear_scale(result)} per standard deviation."
    return Table("Covariates in the full model", ["Covariate", *columns], rows, caption)


def univariate_table(findings: Findings) -> Table | None:
    tests, result = findings.univariate, findings.result
    if not len(shown := tests.order[:MOST_ROWS]):
        return None
    profiles = result.study.profiles
    table: dict[str, list] = {"Feature": result.study.labels[shown].tolist()}
    if len(np.unique(profiles.blocks)) > 1:
        table["Block"] = profiles.blocks[shown].tolist()
    table |= {
        "Samples": tests.n[shown].tolist(),
        tests.effect_name: [Cell(f"{one:.2f}", one) for one in tests.effect[shown]],
        "p": tests.p_value[shown].tolist(),
        "FDR": tests.q_value[shown].tolist(),
    }
    if adjusted := findings.adjusted:
        table[adjusted.effect_name] = [Cell(f"{one:.2f}", one) for one in adjusted.effect[shown]]
        table["Adjusted FDR"] = adjusted.q_value[shown].tolist()
    unsigned = result.study.outcome.family.per_class
    table["Largest coefficient (size)" if unsigned else "Coefficient"] = one_coefficient(result)[
        shown
    ].tolist()
    if findings.prior is not None:
        table["Prior"] = [Cell(f"{one:.2f}", one) for one in findings.prior[shown]]
    caption = (
        f"Each feature was tested by {tests.test_name}, without its gaps. Of "
        f"{counted(len(tests.order), 'test')}, {np.sum(tests.q_value < FDR):,} had a "
        f"Benjamini–Hochberg FDR below {FDR}. "
    )
    if adjusted:
        caption += f"Adjusted for {adjusted_for(result)}, {np.sum(adjusted.q_value < FDR):,} did. "
    if result.trust.verdict == "confounded":
        caption += "The result is confounded, so none of these is a finding. "
    if len(shown) < len(tests.order):
        caption += f"Here are the {len(shown):,} smallest p-values. "
    caption += f"{UNIVARIATE_FILE} has every feature."
    return Table.of("Univariate tests", table, caption)
