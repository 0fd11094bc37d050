"""The page's control for each setting, and the role that each file can have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Kind = Literal["column", "columns", "choice", "text", "lines", "whole", "number", "on", "off"]
Values = dict[str, list[str]]
"""What a form holds, by setting. A control that is left empty has no entry."""


@dataclass(frozen=True, slots=True)
class Widget:
    """A ticked box sets its setting to True if its kind is "on", and to False if "off".

    The first of the `choices` is the default, with the value "".
    """

    label: str
    kind: Kind
    hint: str = ""
    choices: tuple[tuple[str, str], ...] = ()


FAMILIES = (
    ("", "Find it for me"),
    ("gaussian", "A number"),
    ("binomial", "Two classes"),
    ("multinomial", "Several classes"),
    ("ordinal", "Ordered classes"),
    ("poisson", "A count"),
    ("cox", "Time to an event"),
)
SCALES = (("", "Log if very skewed"), ("none", "As it is"), ("log", "Log"))
MAIN = {
    "target": Widget("Outcome", "column", "What to predict. For survival, the follow-up time."),
    "subject": Widget("Subject", "column", "A person's samples stay together. Found if evident."),
    "cohort": Widget("Cohort", "column", "Each is then predicted from the others."),
    "event": Widget("Event", "column", "Only for survival: who had the event."),
    "covariates": Widget("Covariates", "columns", "What you would know without the assay."),
}
PRIORS = {
    "suggest": Widget("Suggest priors", "on", "Model-labelled, from textbook signalling."),
    "literature": Widget("Published vaccine genes", "on", "For gene expression."),
    "independent_priors": Widget(
        "Priors are independent", "on", "They were made without these samples: skip that check."
    ),
}
ROWS = {
    "only": Widget("Only these rows", "lines", "One a line, as in visit=2."),
    "exclude": Widget("Leave out these rows", "lines", "One a line, as in sample=P07."),
    "id_column": Widget("Sample ids", "column", "Found if evident."),
    "independent_samples": Widget("Each sample is a different subject", "on"),
    "baseline": Widget("Change from baseline", "lines", "A visit, as in day=0, or a file's name."),
    "visits_as_blocks": Widget("A block per visit", "column", "Gives one sample per subject."),
    "within_subject": Widget("Subtract each subject's mean", "on"),
}
CELLS = {
    "missing": Widget("Codes for missing", "lines", "One a line, as in -999 or age=99."),
    "real": Widget("Real values", "lines", "Values like 99, or features, really measured."),
    "average_repeats": Widget("Average repeated measurements", "on"),
}
PREPARATION = {
    "family": Widget("Kind of outcome", "choice", choices=FAMILIES),
    "positive": Widget("Class to predict", "text", "Or the value that marks an event."),
    "levels": Widget("Order of the classes", "text", "Lowest first, as in cold,warm,hot."),
    "target_transform": Widget("Scale of the outcome", "choice", choices=SCALES),
    "categorical": Widget("Covariates that are categories", "lines", "One column a line."),
    "transforms": Widget("Transform", "lines", "none, log, asinh, counts, clr, or BLOCK=log."),
    "module_scores": Widget("Blocks to score by gene set", "lines", "One block a line."),
    "batch": Widget("Batch", "column", "Removes differences between batches, by ComBat."),
    "reference_batch": Widget("Reference batch", "text", "The others are adjusted to it."),
    "fold_column": Widget("Your own folds", "column"),
}
SEARCH = {
    "folds": Widget("Folds", "whole", "Default: 10, or fewer if small."),
    "repeats": Widget("Repeats", "whole", "Default: 5. Fewer is quicker."),
    "seed": Widget("Seed", "whole", "Default: 0."),
}
HORIZON = Widget("Time of the risk", "number", "For survival, the time by which to give a risk.")
FIT = {
    "sensitivity": Widget("Sensitivity to reach", "number", "For two classes, as in 0.9."),
    "specificity": Widget("Specificity to reach", "number", "Or this, in its place."),
    "horizon": HORIZON,
    "test": Widget("Test set", "text", "Rows to hold out and score once, as in site=B."),
    "by": Widget("Score by group", "lines", "One column a line."),
    "max_features": Widget("Most features in the signature", "whole"),
    "signature_size": Widget("Exact size of the signature", "whole"),
    "costs": Widget("Cost of each block", "lines", "One a line, as in cytof=300."),
    "model": Widget("Model to keep", "choice", choices=(("", "The iEN"), ("blend", "The blend"))),
    "blend": Widget("Skip the flexible model", "off", "Quicker."),
    "stabl": Widget("List biomarkers by Stabl", "on", "Slower."),
}
EXPORTS = {
    "sample": Widget("Columns that name a sample", "lines", "One a line, as donor and visit."),
    "stimulation": Widget("Stimulation column", "column"),
    "unstimulated": Widget("Unstimulated label", "text", "The condition to subtract."),
    "population": Widget("Cell type column", "column"),
    "marker": Widget("Marker column", "column", "In a long table, what was measured."),
    "value": Widget("Value column", "column", "In a long table, the number."),
    "cofactor": Widget("Arcsinh cofactor", "number", "Default: by instrument. 0 for none."),
    "min_cells": Widget("Fewest cells", "whole", "Default: 20. Fewer give a gap."),
    "frequency_of": Widget("Frequencies out of", "text", "A population, or parent."),
    "within": Widget("Cluster within this gate", "text"),
    "cluster": Widget("Find cell types by clustering", "on"),
    "average": Widget("Average replicate tubes", "on"),
    "override_labels": Widget("Trust the panel over the files", "on"),
    "accept_counts": Widget("Accept counts that differ from FlowJo's", "on"),
    "compensate": Widget("Skip compensation", "off"),
}
PREDICTION = {
    "signature": Widget("Use the short model", "on", "It needs only the signature's columns."),
    "horizon": HORIZON,
    "adjust_batch": Widget(
        "Adjust for a new batch", "on", "Gives the features the study's mean and spread."
    ),
}

Groups = Mapping[str, Mapping[str, Widget]]
STUDY_GROUPS: Groups = {
    "Rows and visits": ROWS,
    "Gaps and repeats": CELLS,
    "Outcome, transforms and batches": PREPARATION,
    "Validation and model": SEARCH | FIT,
    "Cytometry and assay exports": EXPORTS,
}
COHORT_GROUPS: Groups = {
    "Model": PREDICTION,
    "Gaps and repeats": CELLS,
    "Cytometry and assay exports": EXPORTS,
}
STUDY_CONTROLS = MAIN | PRIORS | ROWS | CELLS | PREPARATION | SEARCH | FIT | EXPORTS
COHORT_CONTROLS = PREDICTION | CELLS | EXPORTS
CONTROLS = STUDY_CONTROLS | COHORT_CONTROLS

# A setting that takes a file is a role in the list of files, so nobody types a path.
UNUSED = "unused"
_EITHER_ROLES = {
    "features": "Features",
    "outcome": "Outcomes and sample details",
    "data": "Cytometry or assay export",
    "samples": "Sample sheet of an export",
    "gates": "Gates",
    "panel": "Panel",
    "cell_types": "Cell type definitions",
    "clustering": "Saved clustering",
    "id_map": "Map of sample ids",
}
STUDY_ROLES = _EITHER_ROLES | {
    "priors": "Priors",
    "gene_sets": "Gene sets to total and test",
    "annotations": "Names of the features",
    "validation": "Validation features",
    "validation_outcome": "Validation outcomes",
    UNUSED: "Not used",
}
COHORT_ROLES = _EITHER_ROLES | {"feature_map": "Map of feature names", UNUSED: "Not used"}
ROLES = STUDY_ROLES | COHORT_ROLES
