"""How the iEN's held-out score answers to worse priors, a broken outcome and fewer subjects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.audit.confounding import control_notes, score_controls
from immucast.errors import DataError
from immucast.evaluate.checkpoint import Runner
from immucast.evaluate.cohort_folds import apart_from
from immucast.evaluate.folds import FEWEST_SUBJECTS, deal_folds, has_enough, outer_folds
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.metrics import Metric, study_metric
from immucast.evaluate.nested import Nested
from immucast.evaluate.settings import Settings, whole
from immucast.evaluate.stats import permutation_p_value
from immucast.evaluate.trials import mean_over_draws
from immucast.interpret import perturb
from immucast.models.cohorts.learner import across_cohorts
from immucast.models.ien.search import LEARNERS, SEARCHED, check_model
from immucast.models.ien.space import Space
from immucast.models.names import ELASTIC_NET, IEN
from immucast.models.registry import Registry
from immucast.notes import Note
from immucast.study import Study

PERMUTATIONS = 99
MOST_DRAWS = 10_000
NOISE_STEPS = tuple(step / 10 for step in range(11))
SPOILED_SHARES = (0.1, 0.25, 0.5, 0.75)
COHORT_PARTS = 4


@dataclass(frozen=True, slots=True)
class Analysis:
    """A stage of the run: the kinds of trial in it, and their levels."""

    title: str
    kinds: tuple[str, ...]
    levels: tuple[float, ...]
    needs_priors: bool = True
    is_test: bool = False


ANALYSES: Registry[Analysis] = Registry(
    "analysis",
    {
        "decay": Analysis("Decaying priors", ("decay",), NOISE_STEPS),
        "shuffle": Analysis("Shuffled priors", ("shuffle",), (1.0,), is_test=True),
        "expert": Analysis("An expert's errors and gaps", ("errors", "gaps"), SPOILED_SHARES),
        "permutation": Analysis("Permuted outcomes", ("permutation",), (1.0,), False, True),
        "learning": Analysis(
            "Smaller cohorts",
            ("learning",),
            tuple((part + 1) / COHORT_PARTS for part in range(COHORT_PARTS)),
            needs_priors=False,
        ),
    },
)


class Trial(NamedTuple):
    """One nested cross-validation of an altered study, on the folds of `repeat`."""

    kind: str
    level: float
    draw: int
    repeat: int


@dataclass(frozen=True, slots=True, eq=False)
class PermutationTest:
    """The real arrangement's statistic among those of random ones."""

    observed: float
    null: Floats
    p_value: float


@dataclass(frozen=True, slots=True, eq=False)
class Robustness:
    """`trials` has a row per cross-validation, with each model's headline score.

    Its kind `real` is the study as it is. `within_subjects` is the share of samples whose
    outcome is permuted within their subject.
    """

    study: Study
    settings: Settings
    trials: pd.DataFrame
    within_subjects: float
    notes: tuple[Note, ...]
    model: str = IEN

    @property
    def metric(self) -> Metric:
        return study_metric(self.study)

    @property
    def curves(self) -> pd.DataFrame:
        """The means of each kind and level, with their intervals over the random draws."""
        values = [*scored(self.model), "prior_gain"]
        table = mean_over_draws(self.trials, ["kind", "level"], values)
        # The folds move both models together. Pairing takes that out of the iEN's band.
        half = table["prior_gain_high"] - table["prior_gain"]
        table["ien_paired_low"], table["ien_paired_high"] = table[IEN] - half, table[IEN] + half
        places = self.trials.groupby(["kind", "level"], sort=False)[["subjects", "prior_rmse"]]
        return table.join(places.mean(), on=["kind", "level"])

    @property
    def shuffled_priors(self) -> PermutationTest | None:
        """The iEN's gain over the elastic net with the real priors and with shuffled ones."""
        return self._test("shuffle", "prior_gain")

    @property
    def permuted_outcome(self) -> PermutationTest | None:
        """The model's gain over the baseline with the real outcome and with permuted ones."""
        return self._test("permutation", "gain")

    def _test(self, kind: str, statistic: str) -> PermutationTest | None:
        values, kinds = self.trials[statistic].to_numpy(), self.trials["kind"].to_numpy()
        # The test is exact only if the real statistic is made as the others are: in one repeat.
        observed, null = values[kinds == "real"][0], values[kinds == kind]
        if len(null) == 0:
            return None
        return PermutationTest(observed, null, permutation_p_value(observed, null))


def scored(model: str) -> list[str]:
    return list(dict.fromkeys((*SEARCHED, model)))


def altered(study: Study, trial: Trial, rng: np.random.Generator) -> Study:
    match trial.kind:
        case "decay":
            return perturb.decay_priors(study, trial.level, rng)
        case "shuffle":
            return perturb.shuffle_priors(study, rng)
        case "errors" | "gaps":
            return perturb.spoil_expert(study, trial.level, trial.kind == "errors", rng)
        case "permutation":
            return perturb.permute_outcome(study, rng)
    return study


def run_trial(shared: tuple[Study, Settings, str], trial: Trial) -> Floats:
    """Return the `scored` models' scores, the priors' error and the subjects trained on."""
    real, settings, model = shared
    # Levels share their random numbers, so that a curve's steps differ by the level alone.
    rng = np.random.default_rng([settings.seed, 1, trial.draw])
    study = altered(real, trial, rng)
    folds = outer_folds(study, replace(settings, repeats=trial.repeat + 1))[0][-1]
    subjects = study.n_subjects * folds.max() / (folds.max() + 1)
    learner = across_cohorts(LEARNERS[model](study, settings), study, settings)
    nested = Nested(study, settings, learner)
    if trial.kind == "learning":
        subjects *= trial.level
        predicted = predict_from_fewer(nested, folds, trial.level, rng)
    else:
        predicted = nested.repeat(folds).predicted
    if predicted is None:
        return np.full(len(scored(model)) + 2, np.nan)
    held_out = HeldOut(study, folds[None], {name: one[None] for name, one in predicted.items()})
    scores = [held_out.by_repeat(name)[0] for name in scored(model)]
    distance = perturb.prior_distance(real, study) if real.priors else 0.0
    return np.array([*scores, distance, subjects])


def predict_from_fewer(
    nested: Nested, folds: Ints, share: float, rng: np.random.Generator
) -> dict[str, Floats] | None:
    """Predict every fold from a share of the other subjects, or None if they are too few.

    All sizes are then judged on the same samples.
    """
    study, parts = nested.study, []
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        others = study.take(apart_from(study, np.arange(len(folds)), rows))
        part = deal_folds(others.outcome, others.profiles.subjects, COHORT_PARTS, rng)
        kept = others.take(np.flatnonzero(part < round(share * COHORT_PARTS)))
        if not has_enough(kept.outcome, kept.profiles.subjects, FEWEST_SUBJECTS - 1, each=2):
            return None
        _, fit = replace(nested, study=kept).fit_all(new=study.profiles.take(rows))
        parts.append(fit.predicted)
    order = np.argsort(np.argsort(folds, kind="stable"))
    return {name: np.concatenate([one[name] for one in parts])[order] for name in parts[0]}


def choose_analyses(
    study: Study, settings: Settings, names: Sequence[str]
) -> tuple[list[Analysis], list[Note]]:
    typed = {ANALYSES.resolve(word) for word in ",".join(names).split(",") if word.strip()}
    chosen = [name for name in ANALYSES if name in typed or not typed]
    if Space.of(study, settings).guided:
        return [ANALYSES[name] for name in chosen], []
    cause = "the priors tell no features apart" if study.priors else "no priors were given"
    if study.priors and len(settings.phis) == 1:
        cause = "only φ = 0 is searched"
    unable = [name for name in chosen if ANALYSES[name].needs_priors]
    if typed and unable:
        raise DataError(f"The analysis {unable[0]!r} alters the priors, but {cause}.")
    text = f"The analyses of priors are left out, because {cause}."
    notes = [Note("analyses", text)] if unable else []
    return [ANALYSES[name] for name in chosen if name not in unable], notes


def assess_robustness(
    study: Study,
    settings: Settings,
    runner: Runner,
    analyses: Sequence[str] = (),
    draws: int | None = None,
    permutations: int = PERMUTATIONS,
    model: str = IEN,
) -> Robustness:
    """Run `draws` trials at each level, or one per repeat, and `permutations` for each test."""
    check_model(model)
    draws = settings.repeats if draws is None else draws
    for name, count in (("draws", draws), ("permutations", permutations)):
        if not whole(count, 1, MOST_DRAWS):
            raise DataError(f"{name} is {count!r}, but must be from 1 to {MOST_DRAWS:,}.")
    chosen, notes = choose_analyses(study, settings, analyses)
    folds, fold_notes = outer_folds(study, settings)
    notes += control_notes(study, score_controls(study, folds, settings))
    repeats = min(len(folds), draws)
    stages = {"The study as it is": [Trial("real", 0.0, one, one) for one in range(repeats)]}
    for analysis in chosen:
        stages[analysis.title] = [
            Trial(kind, level, draw, 0 if analysis.is_test else draw % repeats)
            for kind in analysis.kinds
            for level in analysis.levels
            for draw in range(permutations if analysis.is_test else draws)
        ]
    columns, shared = [*scored(model), "prior_rmse", "subjects"], (study, settings, model)
    tables = [
        pd.DataFrame(trials).join(
            pd.DataFrame(runner.run(title, run_trial, shared, trials), columns=columns)
        )
        for title, trials in stages.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    too_few = table["subjects"].isna().groupby([table["kind"], table["level"]]).transform("any")
    if too_few.any():
        notes.append(Note("analyses", "The learning curve leaves out sizes too small to tune on."))
    sign = study_metric(study).sign
    table = table.assign(
        draw=table["draw"] + 1,
        repeat=table["repeat"] + 1,
        gain=sign * (table[model] - table[BASELINE]),
        prior_gain=sign * (table[IEN] - table[ELASTIC_NET]),
    )
    trials = table[~too_few].reset_index(drop=True)
    within = perturb.varies_within_subject(study.outcome, study.profiles.subjects).mean()
    all_notes = (*study.notes, *fold_notes, *notes, *runner.notes)
    return Robustness(study, settings, trials, float(within), all_notes, model)
