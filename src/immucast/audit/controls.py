"""Find a study's controls: what is known of its samples that should not predict the outcome."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Texts
from immucast.errors import a_few, counted
from immucast.io.identifiers import may_be_ids
from immucast.io.metadata import find_metadata, names_design
from immucast.io.tables import try_numbers
from immucast.prepare.assemble.labels import labels_of, spaced_name
from immucast.prepare.pipeline import Recipe
from immucast.prepare.steps.counts import sequencing_depths
from immucast.study import Profiles, Study

FEWEST_LACKING = 3
SMALLEST_PANEL = 5
MOST_PANELS = 12
MOST_CLINICAL = 20
# Besides the names that `names_design` knows. A tumour's or an injection's site is clinical.
_DESIGN = re.compile(
    r".*\b(kit|lot|plate|batch|run|lane|chip|operator|cohort|platform|sequencer|cytometer|dataset)\b.*"
    r"|((trial|collection|recruit\w*|enrol\w*|sampling|source) )?"
    r"(site|study|trial|lab|laboratory|institution|hospital|clinic|cent(er|re))( (id|name|code))?"
    r"|(assay|acquisition|processing|sequencing) (day|week|month|year)"
    r"|(?=.*year).*(sampl|collect|recruit|enrol).*"
    r"|lib(rary)? ?size|(total|mapped) reads|sequencing depth"
)
_SAMPLING = r"sampl|collect|draw|bleed|blood|visit|assay|run|acqui|process|seq|measur|experi|analy"
_DATE = re.compile(rf"date|(?=.*date).*({_SAMPLING}|plate|batch|stain|thaw|scan|hyb|prep).*")
_FOLLOW_UP = re.compile(r"follow|last|death|event|outcome|birth")


@dataclass(frozen=True, slots=True, eq=False)
class Control:
    """Something known of each sample, as numeric columns, and what would settle a confounding.

    A `clinical` variable is no control. It is scored beside them, and changes no verdict.
    """

    name: str
    columns: Floats
    remedy: str
    column: str | None = None
    clinical: bool = False

    @property
    def label(self) -> str:
        """The name as it stands alone, in a table or a figure."""
        name = self.name.removeprefix("the ")
        return self.column or name[0].upper() + name[1:]


def found_controls(study: Study) -> tuple[Control, ...]:
    """Return all that the study shows, as the audit has kept them or else afresh."""
    if study.controls is not None:
        return study.controls
    return *sheet_controls(study), *data_controls(study)


def find_controls(study: Study, recipe: Recipe | None = None) -> list[Control]:
    """Return those that vary, that differ from each other, and that no covariate already holds."""
    covariates = np.nan_to_num(study.profiles.covariates)
    known = np.column_stack([np.ones(len(covariates)), covariates])
    if study.profiles.cohorts is not None:  # Scores are then within cohorts.
        known = np.column_stack([known, indicators(study.profiles.cohorts)])
    # A block that only the user knows for counts has a depth too.
    declared = depth_controls(study.profiles, recipe) if recipe and recipe != Recipe() else ()
    controls: list[Control] = []
    for one in (*found_controls(study), *declared):
        twice = any(spans(other.columns, one.columns) for other in controls if not other.clinical)
        if not spans(known, one.columns) and not twice:
            controls.append(one)
    return controls


def spans(known: Floats, columns: Floats) -> bool:
    known = np.column_stack([np.ones(len(known)), known])
    return bool(np.allclose(known @ np.linalg.lstsq(known, columns)[0], columns, atol=1e-8))


def data_controls(study: Study) -> Iterator[Control]:
    profiles = study.profiles
    for name, lacking in absent_panels(profiles):
        remedy = "Leave those features out, or keep to the samples that have them."
        yield Control(f"the absence of {name}", lacking[:, None].astype(float), remedy)
    for block, files in study.origins.items():
        remedy = "Measure every kind of outcome in each run, or test on a cohort measured together."
        yield Control(f"the file that {block!r} came from", indicators(files), remedy)
    yield from depth_controls(profiles, Recipe())


def depth_controls(profiles: Profiles, recipe: Recipe) -> Iterator[Control]:
    for block, depths in sequencing_depths(profiles, recipe).items():
        remedy = "Sequence all samples to a like depth, or subsample their reads to the lowest."
        columns = curve(np.log(np.maximum(depths, 1)))
        yield Control(f"the sequencing depth of {block!r}", columns, remedy)


def absent_panels(profiles: Profiles) -> Iterator[tuple[str, Bools]]:
    """Yield the blocks and panels that some samples lack whole, with those samples.

    A panel is a set of features with nearly the same gaps. Values under a detection limit are
    scattered, since each feature has a limit of its own.
    """
    gaps = np.isnan(profiles.values)
    if not gaps.any():
        return
    n, counts = len(gaps), gaps.sum(axis=0, dtype=np.int32)
    lacks = counts.copy()
    for block in np.unique(profiles.blocks[lacks > 0]).tolist():
        absent = np.asarray(gaps.all(axis=1, where=profiles.blocks == block))
        if absent.sum() >= FEWEST_LACKING:
            yield f"block {block!r}", absent
            lacks[profiles.blocks == block] -= absent.sum()
    columns = np.flatnonzero((lacks >= FEWEST_LACKING) & (counts < n))
    patterns = gaps.take(columns, axis=1)
    sizes, left = counts[columns], np.ones(len(columns), bool)
    kinds = pd.factorize(np.array([one.tobytes() for one in np.packbits(patterns, 0).T], object))[0]
    for _ in range(min(MOST_PANELS, len(columns))):
        # The commonest pattern, and of equally common ones that with the fewest stray gaps.
        first = np.argmax(np.bincount(kinds, left)[kinds] * left * (n + 1) - sizes)
        shared = patterns[patterns[:, first]].sum(axis=0, dtype=np.int32)
        panel = left & (5 * shared >= 4 * (sizes + sizes[first] - shared))
        left &= ~panel
        missing = patterns[:, panel].mean(axis=1) if panel.any() else np.zeros(n)
        absent = missing == 1
        all_or_none = np.mean(absent | (missing < 0.5)) >= 0.95
        if panel.sum() >= SMALLEST_PANEL and absent.sum() >= FEWEST_LACKING and all_or_none:
            names = profiles.features[columns[panel]]
            yield f"a panel of {counted(len(names), 'feature')} ({a_few(names, 1)})", absent


def sheet_controls(study: Study) -> Iterator[Control]:
    remedy = "Spread every kind of outcome over its values, or test on a cohort where they are."
    if study.profiles.batches is not None:
        yield Control("the batch", indicators(study.profiles.batches), remedy)
    if study.sheet is None:
        return
    sheet, clinical = study.sheet.drop(columns=study.outcome.name, errors="ignore"), []
    for column in sorted(sheet.columns):
        name = spaced_name(column.rpartition(":")[2])
        dated = _DATE.fullmatch(name) and not _FOLLOW_UP.search(name)
        if dated or names_design(name) or _DESIGN.fullmatch(name):
            columns = design_columns(sheet, column, bool(dated))
            yield Control(f"column {column!r}", columns, remedy, column)
        elif (
            not may_be_ids(column)
            and column not in study.profiles.covariate_names
            and "date" not in name
        ):
            clinical.append(column)
    for column in clinical[:MOST_CLINICAL]:
        numbers, bad = try_numbers(sheet, column)
        labels = labels_of(sheet, column).fillna("").to_numpy(str)
        if not bad.any() and find_metadata([column], numbers[:, None]):
            continue
        is_event = study.outcome.family.censored and spans(
            indicators(labels), np.asarray(study.outcome.event)
        )
        if not is_event and (not bad.any() or len(np.unique(labels)) <= len(labels) / 5):
            columns = indicators(labels) if bad.any() else curve(numbers)
            yield Control(f"column {column!r}", columns, "", column, clinical=True)


def design_columns(sheet: pd.DataFrame, column: str, dated: bool) -> Floats:
    """Give few values a column each. Many dates, or numbers such as a run order, are a trend."""
    labels = labels_of(sheet, column).fillna("").to_numpy(str)
    if len(np.unique(labels)) <= len(labels) / 3:
        return indicators(labels)
    numbers, bad = try_numbers(sheet, column)
    if dated and bad.any():
        # Day or month first: the reading under which more cells are dates, or the span is shorter.
        readings = (
            pd.to_datetime(sheet[column], format=form, dayfirst=first, errors="coerce", utc=True)
            for form, first in (("ISO8601", False), ("mixed", True), ("mixed", False))
        )
        days = min(readings, key=lambda one: (one.isna().sum(), one.std()))
        numbers, bad = (days - days.min()).dt.total_seconds().to_numpy(), days.isna().to_numpy()
    return indicators(labels) if bad.mean() > 0.5 else curve(numbers)


def indicators(labels: Texts) -> Floats:
    """Return a 0/1 column for each label that repeats."""
    names, counts = np.unique(labels, return_counts=True)
    return (labels[:, None] == names[counts > 1]) * 1.0


def curve(values: Floats) -> Floats:
    """Return columns whose sums are broken lines in `values`, bent at its thirds."""
    known = values[np.isfinite(values)]
    if not len(known) or not np.ptp(known):
        return np.empty((len(values), 0))
    values = np.where(np.isfinite(values), values, np.median(known))
    ends = np.unique(np.quantile(known, [0, 1 / 3, 2 / 3, 1]))
    return np.clip((values[:, None] - ends[:-1]) / np.diff(ends), 0, 1)
