"""Tell a model's own subjects from new ones, so that no training error passes for validation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b, shake_128
from typing import Self

import numpy as np

from immucast.arrays import Bools, Floats, Texts
from immucast.prepare.assemble.subjects import id_signs
from immucast.prepare.steps.ranks import normal_scores
from immucast.priors.provenance import fingerprints, reused_samples
from immucast.study import Profiles

MARK = r"^[0-9a-f]{16}:[0-9a-f]{16}:([0-9a-f]{8}){1,4}$"
WORD, MOST_WORDS, COLUMNS = 32, 4, 256  # A sketch has whole words of bits.
CLOSE, LOOSE = 0.5, 0.8  # A copy's distance, over that of the nearest stranger.
FEWEST_COPIES, LEAST_COPIED, NEARLY_ALL = 3, 0.15, 0.8
FEWEST_TO_REFUTE = 5
LEAST_LIKENESS = 0.15  # Of the way from strangers to copies. Visits that correlate by 0.25 have it.


@dataclass(frozen=True, slots=True)
class Trained:
    """What a model keeps of its training samples: `fingerprints` of their values, and `marks`.

    A mark is a hash of the subject's id, one of the sample's, and a sketch of its profile.
    The sketch survives noise and other units. It has a bit per feature, from 32 to 128 in all.
    """

    fingerprints: Sequence[str]
    marks: Sequence[str]
    named_subjects: bool

    @classmethod
    def of(cls, profiles: Profiles, named_subjects: bool) -> Self:
        bits = sketch(profiles, WORD * np.clip(len(profiles.features) // WORD, 1, MOST_WORDS))
        sketches = (row.tobytes().hex() for row in np.packbits(bits, axis=1))
        parts = zip(hashed(profiles.subjects), hashed(profiles.samples), sketches, strict=True)
        return cls(fingerprints(profiles), sorted(map(":".join, parts)), named_subjects)

    def __call__(self, profiles: Profiles) -> Bools:
        """Mark the samples of training subjects: by their values, profiles or ids."""
        seen = np.isin(profiles.samples, reused_samples(self.fingerprints, profiles))
        if self.marks:
            seen |= self.recognised(profiles, ~seen)
        evident = (one for one in id_signs(profiles.samples.tolist()) if one.strength == "evident")
        for owners in (
            profiles.subjects,
            *(one.labels for one in evident if not self.named_subjects),
        ):
            seen |= np.isin(owners, owners[seen])
        return seen

    def recognised(self, profiles: Profiles, among: Bools) -> Bools:
        """Many cohorts number their subjects from 1, so equal ids count unless profiles differ."""
        subjects, samples, sketches = np.array([one.split(":") for one in self.marks]).T
        same_sample = hashed(profiles.samples)[:, None] == samples
        pairs = ((hashed(profiles.subjects)[:, None] == subjects) | same_sample) & among[:, None]
        matched = pairs.any(axis=1)
        if np.isfinite(profiles.values[:, sketched(profiles)]).any(axis=0).mean() < 0.5:
            return matched
        packed = np.frombuffer(bytes.fromhex("".join(sketches)), np.uint8)
        theirs = np.unpackbits(packed).reshape(len(samples), -1)
        likeness = alike(sketch(profiles, theirs.shape[1]), theirs)
        if matched.sum() >= FEWEST_TO_REFUTE:
            excess = likeness[pairs].mean() - likeness.mean()
            if excess <= max(LEAST_LIKENESS, 3.5 * likeness.std() / np.sqrt(matched.sum())):
                # A new sample of a subject whom the user named is a later visit, however unlike.
                matched &= ~same_sample.any(axis=1) & self.named_subjects
        return matched | copies(1 - likeness, 1 - alike(theirs, theirs), subjects, among)


def alike(bits: np.ndarray, others: np.ndarray) -> Floats:
    """Return 1 for each pair of equal sketches, and about 0 for unrelated ones."""
    return (2.0 * bits - 1) @ (2.0 * others - 1).T / bits.shape[1]


def copies(distances: Floats, in_training: Floats, subjects: Texts, among: Bools) -> Bools:
    """Mark the new samples that are far nearer to one training subject than strangers come.

    One such sample may be chance. Several show that the cohort was reused, and then less is enough.
    """
    strangers = subjects[:, None] != subjects
    usual = np.median(in_training.min(axis=1, where=strangers, initial=2))
    runner_up = distances.min(axis=1, where=strangers[distances.argmin(axis=1)], initial=usual)
    close, loose = (distances.min(axis=1) < share * runner_up for share in (CLOSE, LOOSE))
    if (close & among).sum() < max(FEWEST_COPIES, LEAST_COPIED * among.sum()):
        return np.zeros_like(among)
    return loose | (loose[among].mean() > NEARLY_ALL)


def hashed(ids: Iterable[str]) -> Texts:
    return np.array([blake2b(one.encode(), digest_size=8).hexdigest() for one in ids], dtype=str)


def sketched(profiles: Profiles) -> slice:
    return slice(None, None, -(-len(profiles.features) // COLUMNS))


def sketch(profiles: Profiles, bits: int) -> Bools:
    """Say on which side of some fixed planes each sample lies, among the samples given with it."""
    scores = np.nan_to_num(normal_scores(profiles.values[:, sketched(profiles)]))
    # A hash, unlike a random generator, gives the same planes in every release of NumPy.
    planes = np.frombuffer(shake_128(b"immucast").digest(COLUMNS * bits), np.uint8) - 127.5
    return scores @ np.hstack(list(planes.reshape(-1, COLUMNS, WORD)))[: scores.shape[1]] > 0
