"""What a fit says of cohorts and subgroups, in the words that the terminal and the report share."""

import pandas as pd

from immucast.errors import counted
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.metrics import LABELS
from immucast.models.apply import Predicted
from immucast.models.cohorts.learner import MEASURED, WITHIN
from immucast.models.result import FitResult
from immucast.report.numbers import how_much_better, in_text, number, with_interval

NEXT_COHORT = "Will it work in the next cohort?"
CLEAR = 0.05
NAMED_GROUPS = 4


def next_cohort(result: FitResult) -> list[str]:
    """Return a verdict and its details, or nothing without cohorts."""
    if (found := result.transfer) is None:
        return []
    pooled, scored = found.pooled, found.table.dropna(subset="score")
    label = in_text(result.assessment.metric)
    beaten = int((scored["score"] > scored["baseline"]).sum())
    details = [
        f"It is above the baseline in {beaten} of {counted(len(scored), 'cohort')} left out, with "
        f"{label} from {number(scored['score'].min())} to {number(scored['score'].max())}."
    ]
    if found.new_range is None:
        these = "this one" if len(scored) == 1 else "these two"
        verdict = f"Too few cohorts to tell: that takes three, and the score is for {these}."
    else:
        low, high = found.new_range
        baseline = result.assessment.headline(BASELINE).value
        lead = "Probably" if low > baseline else "On average, but not in every cohort"
        if result.trust.verdict != "better":
            lead = "That is not shown"
        verdict = f"{lead}: expect {label} between {number(low)} and {number(high)} in a new one."
        details[0] += (
            f" The SD of their true scores is estimated at {pooled.tau:.2f} (I² {pooled.i2:.0%})."
        )
    details.append(f"Random folds, which mix the cohorts, give {with_interval(found.mixed)}.")
    return [verdict, *details]


def cohort_methods(result: FitResult) -> list[str]:
    if (found := result.transfer) is None:
        return []
    ways = " and ".join(found.ways)
    chosen = WITHIN if result.settings.recipe.within_cohort else MEASURED
    return [
        f"Performance was estimated by leaving out each of {len(found.table)} cohorts in turn, "
        "with all samples of its subjects. Inner folds also left cohorts out, where a training set "
        "had enough. Inputs were centred within each training cohort.",
        *[f"The search compared {ways}, and the final model uses {chosen}."]
        * (len(found.ways) > 1),
        "Scores were computed within each cohort, and pooled by a random-effects model (REML). The "
        "95% interval is Hartung and Knapp's or, if wider, the model's with its sampling variance "
        "up to doubled, because the cohorts train each other's models.",
    ]


def other_line(other: Predicted, name: str, metric: str) -> str:
    """Say how the model fares in a cohort that it never saw. `name` is the metric in words."""
    if pd.isna(other.scores[metric].value):
        return f"On the {other.name}, {name} cannot be computed: its samples are too few or alike."
    line = f"On the {other.name}, {name} is {with_interval(other.scores[metric])}"
    if other.gain is None or other.baseline is None:
        return f"{line}."
    return f"{line}, {how_much_better(other.gain)} than the baseline ({number(other.baseline)})."


def group_lines(groups: pd.DataFrame | None) -> list[str]:
    lines = []
    for column, table in () if groups is None else groups.groupby("column", sort=False):
        scored, p_value = table.dropna(subset="score"), table["p_difference"].iloc[0]
        if pd.isna(p_value):
            lines.append(f"By {column}, fewer than two groups can be scored.")
            continue
        if many := len(scored) > NAMED_GROUPS:
            scored = scored.sort_values("score").iloc[[0, -1]]
        scores = (f"{number(row.score)} in {row.group!r}" for row in scored.itertuples())
        lines.append(
            f"By {column}, {LABELS[table['metric'].iloc[0]]} is {'from ' * many}"
            f"{(' to ' if many else ', ').join(scores)}: "
            f"{'a' if p_value < CLEAR else 'no'} clear difference (p = {p_value:.2g})."
        )
    return lines
