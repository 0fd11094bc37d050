"""Raw gene counts as log counts per million, scaled for depth by TMM.

TMM is from Robinson and Oshlack (Genome Biology 2010), and the half read that is added before the
logarithm is voom's (Law and others, Genome Biology 2014).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import counted
from immucast.notes import Note, setting
from immucast.prepare.steps.order import Ordered
from immucast.prepare.steps.relative import Relative
from immucast.prepare.steps.step import Columns, Options, block_columns, evenly_spaced
from immucast.study import Profiles

MILLION = 1e6
SHALLOW = 0.1  # The quantile of the training depths at which reads are counted for the next three.
ENOUGH_READS, ENOUGH_SAMPLES, FLOOR_READS = 10, 0.1, 2
RATIO_TRIM, LEVEL_TRIM = 0.3, 0.05
FEWEST_GENES, FEWEST_SYMBOLS, FEWEST_UNNAMED = 10, 100, 1000
LEAST_WHOLE = 0.25  # Rounding to one decimal makes a tenth of any numbers whole.
GENE_ID = re.compile(r"(?i)ens[a-z]*[gt]\d+(\W.*|_.*)?|gene.?\d+|[a-z]{3}\W(mir|let)\W.*")
# Numbered clusters and columns look like symbols, and are not.
SYMBOL = re.compile(r"(?i)(?!(c|cl|cluster|mc|pop|node|f|v|x)\d+$)[a-z][a-z0-9]{1,9}(-[a-z0-9]+)?")


@dataclass(frozen=True, slots=True, eq=False)
class Counts(Relative):
    """A count x becomes log2((x + 0.5) / L × 10⁶), but at least log2(`floor`), as 0 does.

    L is the sample's library size by TMM against `reference`, the training samples' mean counts at
    their mean depth. A pooled reference is no one patient's profile. Whether a gene with few reads
    is seen at all depends on depth, however it is scaled, so such genes are not `kept`.
    """

    name = "counts"

    @classmethod
    def applies(cls, training: Profiles, columns: Ints, choice: str) -> bool:
        return choice == cls.name or (choice == "auto" and _are_gene_counts(training, columns))

    @staticmethod
    def summarise(values: Floats, totals: Floats) -> tuple[Bools, Floats, float]:
        shares, shallow = values / totals[:, None], float(np.quantile(totals, SHALLOW))
        measured = np.maximum(np.count_nonzero(shares == shares, axis=0), 1)
        reference = np.nansum(shares, axis=0) / measured * totals.mean()
        kept = Ordered.of(shares).quantile(1 - ENOUGH_SAMPLES) * shallow >= ENOUGH_READS
        return kept if kept.sum() > 1 else reference > 0, reference, FLOOR_READS / shallow * MILLION

    @staticmethod
    def logged(values: Floats, reference: Floats, floor: Floats) -> Floats:
        sizes = np.array([library_size(row, reference) for row in values]).reshape(-1, 1)
        return np.log2(np.maximum((values + 0.5 * (values > 0)) * (MILLION / sizes), floor))

    def methods(self, columns: Columns) -> Iterator[str]:
        for block, at in self.covered_blocks(columns.blocks):
            yield (
                f"The counts of block {block!r} were scaled by TMM against the mean training "
                "profile and taken as log2 counts per million, with half a read added. "
                f"{self.kept[at].sum():,} of {counted(len(at), 'gene')} were kept: those with "
                f"{ENOUGH_READS} reads in a tenth of the training samples, at the depth of the "
                "shallowest tenth."
            )

    def notes(self, columns: Columns) -> Iterator[Note]:
        for block, at in self.covered_blocks(columns.blocks):
            few = int(np.count_nonzero(~self.kept[at]))
            yield Note(
                "counts",
                f"Block {block!r} is read as raw gene counts, so it is scaled for sequencing depth "
                "and modelled as log2 counts per million. "
                + (f"Left out for too few reads: {counted(few, 'gene')}. " if few else "")
                + f"{setting('transforms', 'none')} keeps the counts.",
            )


def sequencing_depths(profiles: Profiles, options: Options | None = None) -> dict[str, Floats]:
    """Return each sample's total reads in each block of raw gene counts, or NaN if it has none."""
    depths = {}
    for block, at in block_columns(profiles.blocks):
        forced = options is not None and options.transform_of(block) == Counts.name
        if forced or _are_gene_counts(profiles, at):
            values = profiles.values[:, at]
            total = values.sum(axis=1, where=np.isfinite(values))
            depths[block] = np.where(total > 0, total, np.nan)
    return depths


def library_size(counts: Floats, reference: Floats) -> float:
    """Return a sample's total times its TMM factor. A gap counts as at the reference's level."""
    seen = counts > 0
    if not seen.any():
        return np.nan
    total, reference_total = counts[seen].sum(), reference[counts == counts].sum()
    own, usual = counts[seen], reference[seen]
    ratio = np.log2(own / usual)
    central = _central(ratio, RATIO_TRIM) & _central(own * usual, LEVEL_TRIM)
    weight = central / np.maximum(1 / own - 1 / total + 1 / usual - 1 / reference_total, 1e-300)
    mean = ratio @ weight / weight.sum() if central.any() else np.log2(total / reference_total)
    return float(reference.sum() * 2**mean)


def _central(values: Floats, trim: float) -> Bools:
    ordered, cut = np.sort(values), int(len(values) * trim)
    return (values >= ordered[cut]) & (values <= ordered[-1 - cut])


def _are_gene_counts(profiles: Profiles, columns: Ints) -> bool:
    """Recognise many whole numbers from 0 up, under genes' names or too many for another assay."""
    ids, symbols = _gene_names(profiles, columns)
    named = len(columns) >= FEWEST_SYMBOLS and symbols > 0.8
    if not (ids > 0.5 or named or len(columns) >= FEWEST_UNNAMED):
        return False
    reads = _some_reads(profiles, columns)
    return len(reads) > 0 and (ids > 0.5 or _reach_low(reads)) and _are_whole(reads)


def may_be_gene_counts(profiles: Profiles, columns: Ints) -> bool:
    """Tell a block that is not recognised, but may be a small panel's or estimated counts."""
    reads = _some_reads(profiles, columns)
    if not len(reads) or not _reach_low(reads) or _are_gene_counts(profiles, columns):
        return False
    # Abundances per million sum to no more than that.
    estimated = len(columns) >= FEWEST_UNNAMED and (profiles.values[0, columns] == 0).any()
    estimated = estimated and np.nansum(profiles.values[:, columns], axis=1).max() > 2 * MILLION
    named = max(_gene_names(profiles, columns)) > 0.8
    return bool(named and (estimated or _are_whole(reads)))


def _some_reads(profiles: Profiles, columns: Ints) -> Floats:
    """Return some of a block's values but for zeros, or none if they cannot be reads."""
    rows = evenly_spaced(np.arange(len(profiles.values)), 20)
    values = profiles.values[np.ix_(rows, evenly_spaced(columns, 200))]
    reads = values[np.isfinite(values) & (values != 0)]
    return reads[:0] if len(columns) < FEWEST_GENES or (reads < 0).any() else reads


def _are_whole(reads: Floats) -> bool:
    # The mean of two or three repeats is still a count. RSEM and Salmon share out the reads that
    # fit several genes, which leaves the other genes whole. Large numbers may be whole by rounding.
    small = reads[reads < 100]
    estimated = len(small) >= 100 and np.mean(small == np.rint(small)) > LEAST_WHOLE
    if not estimated and np.mean(abs(6 * reads - np.rint(6 * reads)) < 1e-6) < 0.9:
        return False
    return len(np.unique(reads)) >= 20  # Titres, genotypes and grades have fewer.


def _reach_low(reads: Floats) -> bool:
    """Reads go down to a handful, where fluorescence and ion counts stop at their background."""
    return bool(np.mean(reads < 20) > 0.002)


def _gene_names(profiles: Profiles, columns: Ints) -> tuple[float, ...]:
    """Return the shares of a block's names that are gene ids, and that look like symbols."""
    return _name_shares(tuple(profiles.features[evenly_spaced(columns, 200)].tolist()))


@lru_cache(maxsize=64)  # Every fold asks of the same names.
def _name_shares(names: tuple[str, ...]) -> tuple[float, ...]:
    bare = [name.rpartition(":")[2] for name in names]
    return tuple(
        sum(map(bool, map(kind.fullmatch, bare))) / len(bare) for kind in (GENE_ID, SYMBOL)
    )
