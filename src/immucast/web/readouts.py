"""One readout's values over time, and two readouts side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from immucast.evaluate.stats import spearman
from immucast.store.layout import Assay
from immucast.store.store import Store
from immucast.store.task import log_scaled
from immucast.web.overview import FEWEST_SUBJECTS, Overview
from immucast.web.search import NamedReadout

FOLD_CHANGE = "fold change over day 0"
ROUNDING = 0.02  # Tables round their limits: values floored at 0.536 come with a limit of 0.53.


class Series(NamedTuple):
    """A subject's groups, as in `overview.SPLITS`, and values by planned day.

    On the days `at_limit`, the value rests on one at or under the assay's lower limit.
    """

    subject: str
    groups: dict[str, str]
    values: dict[int, float]
    at_limit: set[int]


class Pair(NamedTuple):
    subject: str
    groups: dict[str, str]
    x: float
    y: float
    at_limit: bool


@dataclass(frozen=True, slots=True)
class TimeCourse:
    """By cohort, `units` says what the values are and `doubts` why not to trust them.

    The values of the `logged` cohorts are log2.
    """

    readout: NamedReadout
    assay: Assay
    series: list[Series]
    units: dict[str, str]
    doubts: dict[str, str]
    logged: list[str]

    def fold_changes(self) -> "TimeCourse":
        """Divide by each subject's day-0 value. Subjects without one, or with 0, drop out."""
        series = []
        for one in self.series:
            values = one.values
            if one.groups["cohort"] in self.logged:
                values = {day: float(np.exp2(value)) for day, value in values.items()}
            if before := values.get(0):
                ratios = {day: value / before for day, value in values.items()}
                at_limit = set(values) if 0 in one.at_limit else one.at_limit
                series.append(one._replace(values=ratios, at_limit=at_limit))
        return replace(self, series=series, units=dict.fromkeys(self.units, FOLD_CHANGE), logged=[])


def read_course(view: Store, overview: Overview, readout: NamedReadout) -> TimeCourse:
    """Read a readout. As in the store's matrices, specimens of the same day are averaged."""
    assay = view.assay(readout.assay)
    values = view.feature_values(assay.name, readout.feature)
    measured: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    at_limit: dict[str, set[int]] = defaultdict(set)
    low = specimens_at_limit(view, assay, readout.feature, values)
    for specimen, value in values.items():
        if specimen in overview.visit_of:
            subject, day = overview.visit_of[specimen]
            measured[subject][day].append(value)
            if specimen in low:
                at_limit[subject].add(day)
    series = [
        Series(subject, groups, {day: fmean(days[day]) for day in sorted(days)}, at_limit[subject])
        for subject, groups in overview.group_of.items()
        if (days := measured.get(subject))
    ]
    cohorts = sorted({one.groups["cohort"] for one in series})
    units = {cohort: overview.units[assay.name, cohort] for cohort in cohorts}
    doubts = {cohort: overview.doubts.get((assay.name, cohort), "") for cohort in cohorts}
    return TimeCourse(readout, assay, series, units, doubts, log_scaled(view, assay.name, cohorts))


def specimens_at_limit(
    view: Store, assay: Assay, feature: str, values: dict[str, float]
) -> set[str]:
    """Return the specimens at the lower limit, which is a raw value or else the lowest value.

    Most cohorts state an antibody's limit before normalising, and some after it.
    """
    columns = view.columns(assay.name)
    if not assay.limits or assay.limits[0] not in columns:
        return set()
    raw = values
    if assay.values[1:] and assay.values[-1] in columns:
        raw = view.feature_values(assay.name, feature, assay.values[-1])
    limits = view.feature_values(assay.name, feature, assay.limits[0])
    undercut = {limit for name, limit in limits.items() if values.get(name, inf) < limit}
    return {
        name
        for name, limit in limits.items()
        if raw.get(name, inf) <= limit + ROUNDING * abs(limit)
        or (values.get(name) == limit and limit not in undercut)
    }


def days_of(series: Iterable[Series]) -> list[int]:
    """Return the days that enough subjects have, or else all."""
    counts = Counter(day for one in series for day in one.values)
    return sorted([day for day, count in counts.items() if count >= FEWEST_SUBJECTS] or counts)


def medians(series: Sequence[Series]) -> dict[int, tuple[float, int]]:
    """Return each day's median and number of subjects, where there are enough of them."""
    by_day = {d: [one.values[d] for one in series if d in one.values] for d in days_of(series)}
    return {d: (median(v), len(v)) for d, v in by_day.items() if len(v) >= FEWEST_SUBJECTS}


def paired(x: TimeCourse, x_day: int, y: TimeCourse, y_day: int) -> list[Pair]:
    others = {one.subject: one for one in y.series if y_day in one.values}
    return [
        Pair(
            one.subject,
            one.groups,
            one.values[x_day],
            other.values[y_day],
            x_day in one.at_limit or y_day in other.at_limit,
        )
        for one in x.series
        if x_day in one.values and (other := others.get(one.subject))
    ]


def correlation(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Return Spearman's ρ and its p-value."""
    if len(pairs) < FEWEST_SUBJECTS:
        return np.nan, np.nan
    tested = spearman([pair.x for pair in pairs], [pair.y for pair in pairs], method="t")
    return float(tested.statistic), float(tested.p_value)
