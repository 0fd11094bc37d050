"""Fingerprints of the data behind a fit, so that its results never become its own priors."""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from immucast.arrays import Floats
from immucast.study import Profiles

# Fewer distinct whole numbers, or decimals, than these could recur in another cohort by chance.
DISTINCT_COUNTS = 12
DISTINCT_DECIMALS = 3
COLUMNS_KEPT = 200


def fingerprints(profiles: Profiles) -> list[str]:
    """Hash each sample's values in each block, and some features' values across samples.

    Names and order play no part. Samples' hashes survive adding or dropping samples or blocks,
    and features' hashes survive adding or dropping features.
    """
    rows = {mark for marks in _sample_marks(profiles) for mark in marks if mark}
    return sorted(rows) + sorted(filter(None, _feature_marks(profiles)))[:COLUMNS_KEPT]


def reused_samples(earlier: Iterable[str], profiles: Profiles) -> list[str]:
    """Return the samples that were also behind the `earlier` fingerprints."""
    known = set(earlier)
    seen = np.zeros(len(profiles.samples), dtype=bool)
    for marks in _sample_marks(profiles):
        seen |= [mark in known for mark in marks]
    # One equal column may be a design variable, such as a dose, that two cohorts share.
    if not seen.any() and sum(mark in known for mark in _feature_marks(profiles)) > 1:
        seen[:] = True
    return profiles.samples[seen].tolist()


def _sample_marks(profiles: Profiles) -> list[list[str | None]]:
    members = [profiles.blocks == block for block in np.unique(profiles.blocks)]
    return [_marks(row[member] for row in profiles.values) for member in members]


def _feature_marks(profiles: Profiles) -> list[str | None]:
    return _marks(profiles.values.T)


def _marks(vectors: Iterable[Floats]) -> list[str | None]:
    marks = [_mark(vector) for vector in vectors]
    # Ranks and quantile-normalised values are the same set in every sample, and identify none.
    counts = Counter(marks)
    return [mark if counts[mark] == 1 else None for mark in marks]


def _mark(vector: Floats) -> str | None:
    # Single precision forgives the last digits, which spreadsheets drop on saving.
    distinct = np.unique(vector[np.abs(vector) < 1e38].astype(np.float32) + np.float32(0))
    if len(distinct) < DISTINCT_COUNTS and np.count_nonzero(distinct % 1) < DISTINCT_DECIMALS:
        return None
    return blake2b(distinct.astype("<f4").tobytes(), digest_size=8).hexdigest()
