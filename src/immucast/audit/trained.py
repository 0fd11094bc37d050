"""Tell a model's own subjects from new ones, so that no training error passes for validation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b, shake_128
from typing import Self

import numpy as np

from immucast.arrays import Bools, Texts
from immucast.prepare.assemble.subjects import id_signs
from immucast.prepare.steps.ranks import normal_scores
from immucast.priors.provenance import fingerprints, reused_samples
from immucast.study import Profiles

MARK = r"^[0-9a-f]{16}:[0-9a-f]{16}:[0-9a-f]{8}$"
BITS, COLUMNS = 32, 256
FEWEST_TO_REFUTE = 5
LEAST_LIKENESS = 0.15  # Of the way from strangers to copies. Visits that correlate by 0.25 have it.


@dataclass(frozen=True, slots=True)
class Trained:
    """What a model keeps of its training samples: `fingerprints` of their values, and `marks`.

    A mark is a hash of the subject's id, one of the sample's, and a 32-bit sketch of its profile.
    The sketch survives rounding and other units, and no value can be read from it.
    """

    fingerprints: Sequence[str]
    marks: Sequence[str]
    named_subjects: bool

    @classmethod
    def of(cls, profiles: Profiles, named_subjects: bool) -> Self:
        sketches = (row.tobytes().hex() for row in np.packbits(sketch(profiles), axis=1))
        parts = zip(hashed(profiles.subjects), hashed(profiles.samples), sketches, strict=True)
        return cls(fingerprints(profiles), sorted(map(":".join, parts)), named_subjects)

    def __call__(self, profiles: Profiles) -> Bools:
        """Mark the samples of training subjects: by their values, or by ids that hold up."""
        seen = np.isin(profiles.samples, reused_samples(self.fingerprints, profiles))
        if self.marks:
            seen |= self.same_ids(profiles, ~seen)
        evident = (one for one in id_signs(profiles.samples.tolist()) if one.strength == "evident")
        for owners in (
            profiles.subjects,
            *(one.labels for one in evident if not self.named_subjects),
        ):
            seen |= np.isin(owners, owners[seen])
        return seen

    def same_ids(self, profiles: Profiles, among: Bools) -> Bools:
        """Many cohorts number their subjects from 1, so equal ids count unless profiles differ."""
        subjects, samples, sketches = np.array([one.split(":") for one in self.marks]).T
        same_sample = hashed(profiles.samples)[:, None] == samples
        pairs = ((hashed(profiles.subjects)[:, None] == subjects) | same_sample) & among[:, None]
        matched = pairs.any(axis=1)
        measured = np.isfinite(profiles.values[:, sketched(profiles)]).any(axis=0)
        if matched.sum() < FEWEST_TO_REFUTE or measured.mean() < 0.5:
            return matched
        theirs = np.unpackbits(np.frombuffer(bytes.fromhex("".join(sketches)), np.uint8))
        likeness = (2.0 * sketch(profiles) - 1) @ (2.0 * theirs.reshape(-1, BITS) - 1).T / BITS
        excess = likeness[pairs].mean() - likeness.mean()
        if excess > max(LEAST_LIKENESS, 3.5 * likeness.std() / np.sqrt(matched.sum())):
            return matched
        # A new sample of a subject whom the user named is a later visit, however unlike.
        return matched & ~same_sample.any(axis=1) & self.named_subjects


def hashed(ids: Iterable[str]) -> Texts:
    return np.array([blake2b(one.encode(), digest_size=8).hexdigest() for one in ids], dtype=str)


def sketched(profiles: Profiles) -> slice:
    return slice(None, None, -(-len(profiles.features) // COLUMNS))


def sketch(profiles: Profiles) -> Bools:
    """Say on which side of some fixed planes each sample lies, among the samples given with it."""
    scores = np.nan_to_num(normal_scores(profiles.values[:, sketched(profiles)]))
    # A hash, unlike a random generator, gives the same planes in every release of NumPy.
    planes = np.frombuffer(shake_128(b"immucast").digest(COLUMNS * BITS), np.uint8) - 127.5
    return scores @ planes.reshape(COLUMNS, BITS)[: scores.shape[1]] > 0
