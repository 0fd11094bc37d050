"""One readout's values over time, and two readouts side by side."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from immucast.evaluate.stats import spearman
from immucast.store.store import Store
from immucast.store.task import log_scaled
from immucast.web.overview import Overview
from immucast.web.search import Readout

FEWEST_SUBJECTS = 3
VALUE_TITLES = {
    "MFI_normalised": "Normalised level",
    "percent_live_cell": "Frequency",
    "tpm": "TPM",
    "concentration": "Concentration",
    "analyte_percentages": "Activated cells",
    "analyte_counts": "Spot count",
}


class Series(NamedTuple):
    """A subject's groups, as in `overview.SPLITS`, and values by planned day."""

    subject: str
    groups: dict[str, str]
    values: dict[int, float]


class Pair(NamedTuple):
    subject: str
    groups: dict[str, str]
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class TimeCourse:
    """`units` says what each cohort's values are; those of the `logged` cohorts are log2."""

    readout: Readout
    series: list[Series]
    units: dict[str, str]
    logged: list[str]

    @property
    def days(self) -> list[int]:
        return days_of(self.series)

    def fold_changes(self) -> "TimeCourse":
        """Divide by each subject's day-0 value. Subjects without one, or with 0, drop out."""
        series = []
        for one in self.series:
            values = one.values
            if one.groups["cohort"] in self.logged:
                values = {day: float(np.exp2(value)) for day, value in values.items()}
            if before := values.get(0):
                series.append(one._replace(values={d: v / before for d, v in values.items()}))
        return TimeCourse(
            self.readout, series, dict.fromkeys(self.units, "Fold change over day 0"), []
        )


def read_course(view: Store, overview: Overview, readout: Readout) -> TimeCourse:
    """Read a readout. As in the store's matrices, specimens of the same day are averaged."""
    measured: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for specimen, value in view.feature_values(readout.assay, readout.feature).items():
        if specimen in overview.visit_of:
            subject, day = overview.visit_of[specimen]
            measured[subject][day].append(value)
    series = [
        Series(subject, groups, {day: fmean(days[day]) for day in sorted(days)})
        for subject, groups in overview.group_of.items()
        if (days := measured.get(subject))
    ]
    cohorts = sorted({one.groups["cohort"] for one in series})
    logged = log_scaled(view, readout.assay, cohorts)
    column = view.assay(readout.assay).values[0]
    units = dict.fromkeys(cohorts, VALUE_TITLES.get(column, column))
    for cohort in cohorts:
        if cohort in logged:
            units[cohort] = "NPX (log2)"
        elif column == "concentration" and (stated := view.units(readout.assay, cohort)):
            units[cohort] += f" ({', '.join(stated)})"
    return TimeCourse(readout, series, units, logged)


def days_of(series: Iterable[Series]) -> list[int]:
    return sorted({day for one in series for day in one.values})


def medians(series: Sequence[Series]) -> dict[int, tuple[float, int]]:
    """Return each day's median and number of subjects, where there are enough of them."""
    by_day = {d: [one.values[d] for one in series if d in one.values] for d in days_of(series)}
    return {d: (median(v), len(v)) for d, v in by_day.items() if len(v) >= FEWEST_SUBJECTS}


def paired(x: TimeCourse, x_day: int, y: TimeCourse, y_day: int) -> list[Pair]:
    others = {one.subject: one.values[y_day] for one in y.series if y_day in one.values}
    return [
        Pair(one.subject, one.groups, one.values[x_day], others[one.subject])
        for one in x.series
        if x_day in one.values and one.subject in others
    ]


def correlation(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Return Spearman's ρ and its p-value."""
    if len(pairs) < FEWEST_SUBJECTS:
        return np.nan, np.nan
    tested = spearman([pair.x for pair in pairs], [pair.y for pair in pairs], method="t")
    return float(tested.statistic), float(tested.p_value)
