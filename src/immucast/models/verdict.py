"""Whether a model's score can be believed: it must beat the baseline, and add to the controls."""

from collections.abc import Sequence
from dataclasses import dataclass

from immucast.audit.checks import fold_warnings
from immucast.audit.confounding import ScoredControl, control_notes, given_controls, score_controls
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.models.ien.search import Search, nested_search
from immucast.models.ien.signature import suggests_a_signal
from immucast.models.names import Verdict
from immucast.notes import Note, warning
from immucast.parallel import Workers, serial
from immucast.progress import Progress, silent


@dataclass(frozen=True, slots=True, eq=False)
class Trust:
    """`gain` is the model's over the baseline, and `beyond` what it adds to the `suspects`.

    `beyond` is None where no control predicts, or the model has nothing to explain.
    """

    gain: Estimate
    controls: tuple[ScoredControl, ...]
    beyond: Estimate | None
    notes: tuple[Note, ...]

    @property
    def suspects(self) -> list[ScoredControl]:
        return suspects_among(self.controls)

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.gain, self.beyond)

    @property
    def supports_a_signature(self) -> bool:
        gains = filter(None, (self.gain, self.beyond))
        return self.verdict != "confounded" and all(map(suggests_a_signal, gains))


def suspects_among(controls: Sequence[ScoredControl]) -> list[ScoredControl]:
    return [one for one in controls if one.predicts and not one.control.clinical]


def verdict_of(gain: Estimate, beyond: Estimate | None) -> Verdict:
    if not gain.above_zero:
        return "unclear"
    return "better" if beyond is None or beyond.above_zero else "confounded"


def weigh_trust(search: Search, workers: Workers = serial, progress: Progress = silent) -> Trust:
    study, settings = search.study, search.settings
    gain, beyond = search.held_out.gain(search.model, BASELINE), None
    controls = score_controls(study, search.folds, settings)
    suspects = [one.control for one in suspects_among(controls)]
    if suspects and suggests_a_signal(gain):
        adjusted = nested_search(
            given_controls(study, suspects),
            settings,
            model=search.model,
            workers=workers,
            progress=lambda _, done, total: progress("Checking the controls", done, total),
        )
        beyond = adjusted.held_out.gain(search.model, BASELINE)
    notes = control_notes(study, controls) + fold_warnings(study, search.folds)
    if verdict_of(gain, beyond) == "confounded":
        text = (
            f"The result is confounded: the features add nothing clear to {suspects[0].name}, so "
            "the score may come from that and not from biology."
        )
        notes.insert(0, warning("confounded", text))
    return Trust(gain, controls, beyond, tuple(notes))
