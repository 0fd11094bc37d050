"""What a fit says of groups of features, in the words that the terminal and the report share."""

from immucast.errors import counted
from immucast.models.result import FitResult

FDR = 0.05
TOTALS_FILE = "feature_groups.csv"
NAMED_GROUPS = 3


def adjusted_for(result: FitResult) -> str:
    """Name what the tests allow for, or return nothing."""
    profiles = result.study.profiles
    parts = ["the covariates"] * bool(profiles.covariate_names)
    parts += ["the cohorts"] * (profiles.cohorts is not None)
    return " and ".join(parts + [one.control.name for one in result.trust.suspects])


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.{0 if share > 0.1 else 1}%}"


def total_lines(result: FitResult) -> tuple[str, ...]:
    if (totals := result.totals) is None:
        return ()
    clear = totals[totals["fdr"] < FDR]
    groups = f"{counted(len(totals), 'group')} (by {', '.join(sorted(set(totals['kind'])))})"
    if clear.empty:
        return (f"Of {groups}, none goes clearly with the outcome.",)
    named = "; ".join(
        f"{one.group} ({percent(one.share_of_weight)})" for one in clear[:NAMED_GROUPS].itertuples()
    )
    return (
        f"Of {groups}, {len(clear):,} {'go' if len(clear) > 1 else 'goes'} with the outcome at an "
        f"FDR below {FDR}. By share of the model's weight: {named}.",
    )


def total_methods(result: FitResult) -> list[str]:
    if (totals := result.totals) is None:
        return []
    profiles = result.study.profiles
    flips = " and flipped the sign of its changes within each"
    adjusted = adjusted_for(result)
    return [
        "The absolute standardised coefficients were totalled in "
        f"{counted(len(totals), 'group')} of features. Each group was tested by its features' mean "
        f"squared rank score{f', adjusted for {adjusted}' * bool(adjusted)}, against draws that "
        "shuffled the outcome between subjects"
        f"{flips * (result.study.n_subjects < len(profiles.samples))}, with the Benjamini–Hochberg "
        "correction over all groups."
    ]
