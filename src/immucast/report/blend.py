"""The words about the blend: its answer, and its sentences in the methods."""

from immucast.models.blend.learner import BLEND
from immucast.models.ien.space import IEN
from immucast.models.result import FitResult
from immucast.notes import setting
from immucast.report.numbers import number, with_interval

FLEXIBLE = "Would a more flexible model do better?"


def blend_lines(result: FitResult, metric: str) -> tuple[str, tuple[str, ...]] | None:
    """Return the answer and its details, or None if the blend was not judged."""
    if (found := result.blend) is None:
        return None
    if found.confounded:
        whose = "result" if result.trust.verdict == "confounded" else "blend's score"
        return f"That cannot be told: the {whose} is confounded, and is no finding.", ()
    blend, line = (number(result.assessment.headline(name).value) for name in (BLEND, IEN))
    answer = "Yes" if found.better else "Not clearly" if found.gain.value > 0 else "No"
    verdict = (
        f"{answer}: {metric} is {blend} for a blend that adds curves and kernels, and {line} for "
        "the linear model on the same folds."
    )
    details = [f"The gain is {with_interval(found.gain)}."]
    if found.gain.above_zero and not found.better:
        details[0] += " But the blend does not clearly beat the baseline."
    if result.search.model == BLEND:
        details.append(
            "The scores above are the blend's. It is saved, and holds the training profiles."
        )
    elif found.better:
        details.append(f"To save the blend as the model, fit with {setting('model', BLEND)}.")
    return verdict, tuple(details)


def blend_methods(result: FitResult) -> list[str]:
    if result.blend is None:
        return []
    shares = ", ".join(f"{name} {share:.0%}" for name, share in result.blend.shares.items())
    role = "For comparison, the same folds judged"
    if result.search.model == BLEND:
        role = "The reported predictions and scores, but not the coefficients, are those of"
    return [
        f"{role} a blend of this linear model with sparse additive curves and radial kernel ridge "
        f"on ranks, weighted by their inner deviance (final shares: {shares})."
    ]
