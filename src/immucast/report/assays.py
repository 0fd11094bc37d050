"""The verdict on which assays are worth running, in words."""

import numpy as np

from immucast.errors import a_few, counted
from immucast.models.ien.space import IEN
from immucast.models.result import FitResult
from immucast.report.numbers import number, with_interval

WORTH = "Which assays are worth running?"


def assay_lines(result: FitResult, metric: str) -> tuple[str, tuple[str, ...]] | None:
    """Return the verdict and its details, or nothing where blocks were not weighed."""
    if (assays := result.assays) is None:
        return None
    linear = " in a linear model" * (result.search.model != IEN)
    if not assays.worth:
        cause = f"the features do not clearly predict{linear}"
        if result.trust.verdict == "confounded":
            cause = "the result is confounded"
        return f"None can be recommended: {cause}.", ()
    choice, full = assays.choice, number(result.assessment.headline(IEN).value)
    verdict = f"All {len(assays.each)}: no smaller set that was tried is as good{linear}."
    details = []
    if len(assays.worth) < len(assays.each):
        enough = "is enough" if len(assays.worth) == 1 else "are enough"
        if not choice.as_good:
            enough = "may be enough, but that choice is unsteady"
        verdict = (
            f"{a_few(assays.worth, 12)} {enough}{linear}: {metric} {with_interval(choice.score)}, "
            f"against {full} with all {len(assays.each)}."
        )
        if total := sum(one.cost or 0 for one in assays.each):
            spent = sum(one.cost or 0 for one in assays.each if one.block in assays.worth)
            details.append(f"That costs {spent:,.10g} in place of {total:,.10g}.")
    if not result.assessment.gain.above_zero:
        verdict += " This is tentative, since the features do not clearly predict."
    if free := [one.block for one in assays.each if one.cost == 0]:
        details.append(f"Counted as free: {a_few(free, 12)}.")
    adding = [one for one in assays.each if one.adds.above_zero]
    details += [f"{one.block!r} adds {with_interval(one.adds)} to the others." for one in adding]
    return verdict, (*details, *["No assay clearly adds to all the others."] * (not adding))


def platform_lines(result: FitResult) -> list[str]:
    """Say which blocks the signature needs, and which of them must be measured whole."""
    blocks, columns = result.study.profiles.blocks, result.signature.columns
    lines = []
    if (count := len(np.unique(blocks))) > 1:
        own = np.unique(blocks[columns]).tolist()
        lines.append(f"It uses {len(own)} of {counted(count, 'block')}: {a_few(own, 12)}.")
    needed = result.training.preparation.needs(columns)
    if result.study.profiles.modules:
        lines.append(f"It needs {counted(len(needed), 'measured feature')}.")
    elif len(more := np.setdiff1d(needed, columns)):
        lines.append(
            f"It still needs all of {a_few(np.unique(blocks[more]), 12)} to be measured, since "
            "each feature is scaled against its whole block."
        )
    return lines
