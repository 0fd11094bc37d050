"""The files and settings that define a study."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from immucast.errors import DataError, a_few
from immucast.io.blocks import name_blocks
from immucast.io.memory import InMemory, as_path_text
from immucast.io.sources import Source
from immucast.io.tables import find_column
from immucast.notes import setting
from immucast.prepare.assemble.covariates import Covariate
from immucast.prepare.assemble.encoding import Target
from immucast.prepare.assemble.schema import Schema, split_condition
from immucast.prepare.from_memory import holds_data, study_tables
from immucast.prepare.pipeline import Recipe


@dataclass(frozen=True, slots=True)
class StudyInputs:
    """The tables and settings that define a study, as `immucast fit` takes them.

    Wherever several values are allowed, one may be given without a list. A DataFrame may stand
    for any file, with its ids in its index or a column. `subject`, `event`, `covariates`, `batch`,
    `cohort` and `fold_column` name columns, or hold their values.

    Parameters
    ----------
    features : paths, DataFrames, a dictionary of them, an array, AnnData or MuData
        Tables of samples × features, one for each block, or a store's folder.
    outcome : paths, DataFrames, a Series or an array, optional
        Tables of outcomes, joined by id. A single feature file that holds the target needs none.
        An array pairs by position. AnnData and MuData bring their `obs`.
    target : str
        The column to predict. With `event`, it is a follow-up time.
    subject : str, optional
        The column of subject ids. Folds keep each subject's samples together.
    priors : list of str, or scores by feature, optional
        Experts' tables, gene sets, earlier studies, "suggest" or "literature".
    covariates : list of str, optional
        Columns that enter the model unpenalised.
    family : str, default "auto"
        The kind of outcome, such as "gaussian", "binomial" or "cox".
    positive : str, optional
        The class to predict, or the value of `event` that marks an event.
    event : str, optional
        The column that tells events from censored follow-up.
    fold_column : str, optional
        A column of folds, to use in place of random ones.
    independent_samples : bool, default False
        Take every sample for a different subject.
    only, exclude : list of str, optional
        Rows to keep and rows to leave out, each as "COLUMN=VALUE".
    id_column : str, optional
        The column of sample ids, where it is not evident.
    id_map : path, optional
        A table with a column "sample", and a column for each block whose ids differ.
    average_repeats : bool, default False
        Average a sample's repeated measurements, which are otherwise refused.
    transforms : list of str, optional
        "NAME" for all blocks, or "BLOCK=NAME" for one.
    baseline : list of str, optional
        Model changes from a visit ("COLUMN=VALUE"), or from the named blocks.
    within_subject : bool, default False
        Subtract each subject's mean from the features.
    batch : str, optional
        The column of batches, whose differences ComBat removes.
    reference_batch : str, optional
        The batch to which the others are adjusted.
    visits_as_blocks : str, optional
        A column of visits. Each becomes a block, and each subject one sample.
    categorical : list of str, optional
        Covariates whose numbers are categories.
    missing, real : list of numbers or str, optional
        Values such as -999 that are gaps, and those that were measured. "COLUMN=CODE" and
        "BLOCK=CODE" hold for that column or block alone.
    independent_priors : bool, default False
        Declare that the priors were made without these samples, and skip that check.
    assays : list of str, optional
        The assays to use of a store. By default, all.
    days : list of int, optional
        The planned days to use of a store. By default, day 0.
    keep_doubtful : bool, default False
        Keep a store's assay whose samples look mislabelled.
    cohort : str, optional
        The column of cohorts, each of which is left out in turn. A store's own cohorts are the
        default, and "none" gives random folds there.
    target_transform : {"auto", "none", "log"}
        The scale on which a numeric target is fitted and judged. "auto" takes the logarithm of
        a positive, very skewed one.
    levels : list of str, optional
        An ordinal target's levels from the lowest up, where numbers or words do not tell.
    annotations : path or DataFrame, optional
        A table that gives features their gene symbols, display names and groups.
    gene_sets : path or list of paths, optional
        GMT files, by whose sets the model's weight is totalled.
    module_scores : list of str, optional
        The blocks whose genes are replaced by a score for each of the `gene_sets`.

    Examples
    --------
    >>> inputs = StudyInputs("cytof.csv", "clinic.csv", "titre", only="day=7")
    >>> inputs.features, inputs.only
    (('cytof.csv',), ('day=7',))
    """

    features: tuple[Path | str, ...]
    outcome: tuple[Path | str, ...] = ()
    target: str = ""
    subject: str | None = None
    priors: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    family: str = "auto"
    positive: str | None = None
    event: str | None = None
    fold_column: str | None = None
    independent_samples: bool = False
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    id_column: str | None = None
    id_map: Path | str | None = None
    average_repeats: bool = False
    transforms: tuple[str, ...] = ()
    baseline: tuple[str, ...] = ()
    within_subject: bool = False
    batch: str | None = None
    reference_batch: str | None = None
    visits_as_blocks: str | None = None
    categorical: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    real: tuple[str, ...] = ()
    independent_priors: bool = False
    assays: tuple[str, ...] = ()
    days: tuple[int, ...] = ()
    keep_doubtful: bool = False
    cohort: str | None = None
    target_transform: str = "auto"
    levels: tuple[str, ...] = ()
    annotations: Path | str | None = None
    gene_sets: tuple[Path | str, ...] = ()
    module_scores: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in study_tables(self).items() if holds_data(self) else ():
            object.__setattr__(self, name, value)
        if isinstance(self.levels, str):
            object.__setattr__(self, "levels", self.levels.split(","))
        for name in (
            *("features", "outcome", "priors", "covariates", "categorical", "assays", "levels"),
            *("only", "exclude", "transforms", "baseline", "missing", "real", "days"),
            *("gene_sets", "module_scores"),
        ):
            given = getattr(self, name)
            items = (given,) if isinstance(given, str | Path | Real) else given
            items = () if given is None else [item for item in items if item != ""]
            object.__setattr__(
                self, name, tuple(map(int if name == "days" else as_path_text, items))
            )
        if not self.target:
            raise DataError(f"Name the column to predict with {setting('target')}.")
        if not self.outcome and len(self.features) == 1 and not self.store:
            object.__setattr__(self, "outcome", self.features)
        if self.visits_as_blocks and self.baseline_visit:
            column = split_condition(self.baseline_visit)[0]
            if not find_column([self.visits_as_blocks], column):
                raise DataError(
                    f"With {setting('visits_as_blocks', self.visits_as_blocks)}, "
                    f"{setting('baseline')} must be one of those visits, not a {column!r}."
                )
        if self.subject and self.independent_samples:
            raise DataError(
                f"{setting('subject')} and {setting('independent_samples')} contradict each other. "
                "Give one."
            )
        if self.cohort and self.fold_column:
            raise DataError(
                f"{setting('cohort')} and {setting('fold_column')} both set the folds. Give one."
            )
        if self.module_scores and not self.gene_sets:
            raise DataError(f"{setting('module_scores')} needs {setting('gene_sets')}, a GMT file.")
        if self.reference_batch and not self.batch:
            raise DataError(
                f"{setting('reference_batch')} needs {setting('batch')}, the column of batches."
            )

    @property
    def recipe(self) -> Recipe:
        default, by_block = "auto", {}
        for choice in self.transforms:
            block, _, name = choice.rpartition("=")
            if block:
                by_block[self.block_named(block, "transforms")] = name
            else:
                default = name
        return Recipe(
            transform=default,
            block_transforms=tuple(by_block.items()),
            within_subject=self.within_subject,
            reference_batch=self.reference_batch,
        )

    @property
    def schema(self) -> Schema:
        """What is asked for, before any file is read."""
        return Schema(
            blocks={},
            target=Target(self.target, self.family, event=self.event),
            covariates=tuple(map(Covariate, (*self.covariates, *self.categorical))),
            subject=self.subject,
            batch=self.batch,
            cohort=self.cohort,
            within_subject=self.within_subject,
            baseline_visit=self.baseline_visit,
            only=self.only,
            exclude=self.exclude,
            id_column=self.id_column,
            average_repeats=self.average_repeats,
            visits_as_blocks=self.visits_as_blocks,
            missing=self.missing,
            real=self.real,
        )

    @property
    def store(self) -> Path | None:
        """The store that `features` names, if it names one."""
        folder = Path(self.features[0]) if len(self.features) == 1 else None
        return folder if folder and (folder / "store.json").is_file() else None

    @property
    def files(self) -> list[Path]:
        """The files that are read, each once, but for those of the priors."""
        paths = (*self.features, *self.outcome, *filter(None, [self.id_map]))
        if self.store:
            paths = (self.store / "store.json",)
        paths += (*filter(None, [self.annotations]), *self.gene_sets)
        return list(dict.fromkeys(Source.of(p).file for p in paths if not isinstance(p, InMemory)))

    @property
    def baseline_visit(self) -> str | None:
        visits = [choice for choice in self.baseline if "=" in choice]
        if visits and len(self.baseline) > 1:
            raise DataError(
                f"Give {setting('baseline')} either once as COLUMN=VALUE, or as one or more blocks."
            )
        return visits[0] if visits else None

    @property
    def baseline_blocks(self) -> list[str]:
        names = () if self.baseline_visit else self.baseline
        return sorted({self.block_named(name, "baseline") for name in names})

    def block_named(self, typed: str, keyword: str) -> str:
        """Return the block that the user means by its name or its file."""
        if self.store or self.visits_as_blocks:  # Their blocks are known only once they are read.
            return typed
        blocks = name_blocks(self.features)
        files = {str(source): name for name, source in blocks.items()}
        found = files.get(str(Path(typed))) or find_column(blocks, typed, Source(Path(typed)).stem)
        if found is None:
            raise DataError(
                f"{setting(keyword)}: no block is named {typed!r}. There are {a_few(blocks, 12)}."
            )
        return found
