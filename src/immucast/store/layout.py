"""The tables of a longitudinal study, under their present and former names."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.errors import DataError, a_few
from immucast.io.text import read_text

ANTIBODIES = "plasma_ab_titer"
CELLS = "pbmc_cell_frequency"
GENES = "pbmc_gene_expression"
OLINK = "plasma_cytokine_concentration_by_olink"
LEGENDPLEX = "plasma_cytokine_concentration_by_legendplex"
ACTIVATION = "t_cell_activation"
POLARIZATION = "t_cell_polarization"

PLANNED_DAY = "planned_day_relative_to_boost"
ACTUAL_DAY = "actual_day_relative_to_boost"
GENE_ID = "versioned_ensembl_gene_id"
DATES = ("year_of_birth", "date_of_boost")
# The columns that are known to say nothing of a response, and so are never withheld.
ROSTER_COLUMNS = {
    "subject": (
        "subject_id",
        "infancy_vac",
        "biological_sex",
        "ethnicity",
        "race",
        *DATES,
        "dataset",
        "age",
    ),
    "specimen": ("specimen_id", "subject_id", ACTUAL_DAY, PLANNED_DAY, "specimen_type", "visit"),
}
DECLARATIONS = "assays.toml"
EXPORT_NOTE = "export.md"
VERSION = r"^(ENS[A-Z]+\d+)\.\d+(_\d+)?"


@dataclass(frozen=True, slots=True)
class Assay:
    """A long table with a row per specimen and feature.

    The `feature` columns, joined by `_`, name a feature. `values` are the measured columns, with
    the one that is compared across subjects first. With `has_units`, a specimen may have a
    feature in several units.
    """

    name: str
    title: str
    feature: tuple[str, ...]
    values: tuple[str, ...]
    limits: tuple[str, ...] = ()
    has_units: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        return ("specimen_id", *self.feature, *["unit"] * self.has_units)

    @property
    def numbers(self) -> tuple[str, ...]:
        return (*self.values, *self.limits)

    def name_features(self, *columns: pa.Array) -> pa.Array:
        if self.feature == (GENE_ID,):
            return pc.replace_substring_regex(columns[0], VERSION, r"\1")
        return pc.binary_join_element_wise(*columns, "_")


QUANTITATION = ("lower_limit_of_quantitation", "upper_limit_of_quantitation")
ASSAYS = {
    assay.name: assay
    for assay in (
        Assay(
            ANTIBODIES,
            "Antibodies",
            ("isotype", "antigen"),
            ("MFI_normalised", "MFI"),
            limits=("lower_limit_of_detection",),
            has_units=True,
        ),
        Assay(OLINK, "Cytokines (Olink)", ("protein_id",), ("concentration",), QUANTITATION),
        Assay(
            LEGENDPLEX, "Cytokines (LEGENDplex)", ("protein_id",), ("concentration",), QUANTITATION
        ),
        Assay(CELLS, "Cell frequencies", ("cell_type_name",), ("percent_live_cell",)),
        Assay(GENES, "Gene expression", (GENE_ID,), ("tpm", "raw_count")),
        Assay(ACTIVATION, "T-cell activation", ("stimulation",), ("analyte_percentages",)),
        Assay(
            POLARIZATION, "T-cell polarisation", ("stimulation", "protein_id"), ("analyte_counts",)
        ),
    )
}

# Each lookup table's key, which is also the column by which assays refer to it.
LOOKUPS = {"gene": GENE_ID, "protein": "protein_id", "cell_type": "cell_type_name"}
KEYS = {"subject": "subject_id", "specimen": "specimen_id", **LOOKUPS}

# Newest first.
FORMER_TABLES = {
    "sample": "specimen",
    "ab_titer": ANTIBODIES,
    "live_cell_percentages": CELLS,
    "cytof": CELLS,
    "plasma_cytokine_concentration": OLINK,
    "olink_prot_exp": OLINK,
    "rnaseq": GENES,
}
FORMER_COLUMNS = {
    "sample_id": "specimen_id",
    "study_name": "dataset",
    "ab_titer": "MFI",
    "mfi_normalized": "MFI_normalised",
    "uniprot_id": "protein_id",
    "protein_expression": "concentration",
}
FORMER_ANTIGENS = {"1% PFA PT": "PT"}
SHORT_NAMES = {
    "antibodies": ANTIBODIES,
    "cells": CELLS,
    "genes": GENES,
    "olink": OLINK,
    "legendplex": LEGENDPLEX,
}


def table_name(name: str) -> str:
    """Return the present name of a table, given any of its names."""
    name = name.strip().lower()
    return FORMER_TABLES.get(name) or SHORT_NAMES.get(name) or name


def column_names(header: list[str], known: tuple[str, ...]) -> list[str]:
    """Give the columns that a table is known to have their present name and spelling."""
    spelling = {name.lower(): name for name in known}
    plain = [re.sub(r"[\s_-]+", "_", name.strip().lower()) for name in header]
    for former, present in FORMER_COLUMNS.items():
        if present in known and present.lower() not in plain:
            spelling.setdefault(former, present)
    return [spelling.get(key, name.strip()) for key, name in zip(plain, header, strict=True)]


def cohort_name(text: str) -> str:
    """Turn `2020LD`, `2020BD` and `2020_dataset` into `2020`."""
    return re.sub(r"(?i)(?<=\d)(LD|BD)$|_dataset$", "", text.strip())


def unversioned(gene: str) -> str:
    """Drop an Ensembl id's version but keep `_PAR_Y`, which tells a gene from its X copy."""
    return re.sub(VERSION, r"\1", gene)


def whole_ids(cells: pd.Series) -> pd.Series:
    """Undo the `61.0` that a program makes of whole-number ids once it holds them as floats."""
    floats = cells.dropna().str.fullmatch(r"\d+[.,]0+").all()
    return cells.str.replace(r"[.,]0+$", "", regex=True) if floats else cells


def declared_assay(name: str, entry: Mapping[str, Any]) -> Assay:
    def listed(key: str) -> tuple[str, ...]:
        return (entry[key],) if isinstance(entry[key], str) else tuple(entry[key])

    return Assay(name, str(entry.get("title", name)), listed("feature"), listed("value"))


def declaration(assay: Assay) -> dict[str, Any]:
    return {"title": assay.title, "feature": list(assay.feature), "value": list(assay.values)}


def declarations(assays: Mapping[str, Assay]) -> str:
    """Return the text of `assays.toml` for those assays that are not built in."""
    lines = []
    for name in sorted(assays.keys() - ASSAYS.keys()):
        lines.append(f"[{name}]")
        for key, value in declaration(assays[name]).items():
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    return "".join(f"{line}\n" for line in lines)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(f"{path}: this is not valid TOML: {error}.") from error


def read_declarations(path: Path) -> dict[str, Assay]:
    """Read a lab's own assays from `assays.toml`."""
    assays = {}
    for name, entry in read_toml(path).items():
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,50}", name) or table_name(name) in ASSAYS | KEYS:
            raise DataError(
                f"{path}: {name!r} cannot name an assay. Use lower-case letters, digits and _, "
                "and no name of a built-in table."
            )
        remedy = 'Under it write, for example, feature = "strain" and value = "titre".'
        try:
            assay = declared_assay(name, entry)
        except (KeyError, TypeError, AttributeError):
            raise DataError(f"{path}: [{name}] lacks a feature or a value. {remedy}") from None
        columns = [*assay.key, *assay.values]
        named = assay.feature and assay.values and all(isinstance(c, str) and c for c in columns)
        if not named or len(set(columns)) < len(columns):
            raise DataError(f"{path}: [{name}] must name different columns. {remedy}")
        if unknown := entry.keys() - declaration(assay).keys():
            raise DataError(f"{path}: [{name}] has no setting {a_few(sorted(unknown))}. {remedy}")
        assays[name] = assay
    return assays
