"""The page of a forecast: how the model did on the training cohorts, and its factors."""

from pathlib import Path

import pandas as pd

from immucast.challenge.submission import to_ranks
from immucast.models.problem import Forecast, Model, Problem
from immucast.report.factors import factor_charts
from immucast.report.page import Cell, Page, Section, Table, write_page
from immucast.report.style import Chart

HEADERS = {
    "expected_rho": "Expected ρ",
    "day_0_rho": "Day 0 alone",
    "n": "Subjects",
    "spearman": "Spearman's ρ",
    "spearman_p": "p of ρ",
    "auc": "AUC",
    "auc_p": "p of AUC",
}
HELD_OUT = (
    "Spearman's ρ for training subjects whose outcomes the model had not seen. With 30 subjects a "
    "ρ is uncertain by about 0.3, and a difference under 0.05 is noise. Drivers are shares of the "
    "spread of the test cohort's scores."
)
SIGNATURE = (
    "The score against each response. A responder is at or above the median. The p-values are from "
    "10,000 permutations, and are not corrected for their number."
)


def write_forecast_page(model: Model, problem: Problem, forecast: Forecast, folder: Path) -> None:
    ranks = to_ranks(forecast.scores).map(_rank)
    sections = [
        Section("Evidence from the training cohorts", [_evidence(forecast.evidence)]),
        Section("Factors", _factors(problem, forecast, folder)),
        Section(
            "Forecast",
            [Table("Ranks", ["Subject", *ranks], list(ranks.itertuples()), "1 is the highest.")],
        ),
    ]
    trained = f"Training: {', '.join(problem.train) or 'none'}"
    subtitle = f"{model.label}: {model.summary}. {trained}."
    page = Page(f"Forecast for cohort {problem.test}", subtitle, {}, forecast.notes, sections)
    write_page(page, folder / "report.html")


def _rank(rank: float) -> Cell:
    return Cell("–") if pd.isna(rank) else Cell(f"{rank:g}", rank)


def _evidence(table: pd.DataFrame | None) -> Table | None:
    if table is None:
        return None
    headers = [HEADERS.get(name, name.replace("_", " ").capitalize()) for name in table]
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    if "drivers" in table:
        return Table("Held-out accuracy and drivers", headers, rows, HELD_OUT)
    return Table("The paper's evaluation", headers, rows, SIGNATURE)


def _factors(problem: Problem, forecast: Forecast, folder: Path) -> list[Chart]:
    if forecast.factors is None:
        return []
    view = problem.view
    names: dict[str, str] = {}
    for assay in forecast.factors.loadings_:
        names |= {assay: view.assays[assay].title} | view.features(assay)["label"].to_dict()
    subjects = view.subjects().rename(columns={"infancy_vac": "priming"})
    groups = subjects["priming" if "priming" in subjects else "cohort"]
    return factor_charts(forecast.factors, folder, groups, names)
