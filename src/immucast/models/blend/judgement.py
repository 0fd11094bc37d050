"""Whether the blend does better than the iEN, in a way that can be believed."""

from dataclasses import dataclass, replace

import numpy as np

from immucast.evaluate.intervals import Estimate
from immucast.models.blend.learner import MEMBERS
from immucast.models.ien.search import Search
from immucast.models.names import BLEND, IEN
from immucast.models.verdict import Trust, weigh_trust
from immucast.notes import Note, setting
from immucast.parallel import Workers
from immucast.progress import Progress


@dataclass(frozen=True, slots=True, eq=False)
class Judgement:
    """`gain` is the blend's over the iEN, and `shares` each member's part in the final blend.

    A blend is `better` only if it also beats the baseline, and neither model is `confounded`.
    """

    gain: Estimate
    better: bool
    confounded: bool
    shares: dict[str, float]


def judge_blend(
    search: Search, trust: Trust, workers: Workers, progress: Progress
) -> Judgement | None:
    if (mixture := search.tuning.blend) is None:
        return None
    gain, own = search.held_out.gain(BLEND, IEN), trust
    if gain.above_zero and search.model != BLEND and trust.verdict != "confounded":
        # A flexible model can find a plate or a batch that a line does not.
        own = weigh_trust(replace(search, model=BLEND), workers, progress)
    shares = np.divide(mixture.shares, mixture.shares.sum() or 1.0)
    return Judgement(
        gain=gain,
        better=gain.above_zero and own.verdict == "better",
        confounded=own.verdict == "confounded",
        shares=dict(zip(MEMBERS, shares.tolist(), strict=True)),
    )


def profile_notes(search: Search) -> tuple[Note, ...]:
    """Say that a frozen blend holds the samples' own data."""
    if search.model != BLEND:
        return ()
    text = (
        f"model.json holds the ranked profiles of all {len(search.study.outcome.values):,} "
        "training samples, and weights that reveal their outcomes. Share it only as you would "
        f"share the data. The model of {setting('model', IEN)} holds none."
    )
    return (Note("holds-profiles", text),)
