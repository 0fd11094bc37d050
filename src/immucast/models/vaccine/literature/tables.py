"""The published gene lists and coefficients, and the bulk files that the user may supply."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import pandas as pd

from immucast.io.tables import read_table, require_column, to_numbers


@cache
def packaged(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("data") / f"{name}.tsv", sep="\t")


@cache
def literature_genes() -> pd.DataFrame:
    with (files("immucast.priors") / "data" / "literature_genes.tsv").open("rb") as file:
        return pd.read_csv(file, sep="\t")


def rows_of(name: str, model: str) -> pd.DataFrame:
    return packaged(name)[packaged(name)["model"] == model]


def signs(signature: str, replay: bool = False) -> pd.Series:
    """Return +1 or -1 by Ensembl id: the study's, or those of the submission."""
    genes = literature_genes().query("signature == @signature").set_index("ensembl_id")
    chosen = genes["submitted_sign" if replay else "sign"].astype(float)
    return chosen[chosen != 0]


def supplied(
    folder: Path | None, name: str, key: str | None, numbers: list[str]
) -> pd.DataFrame | None:
    """Read `name`.tsv or .tsv.gz from the folder or its `parameters`, if it is there."""
    places = () if folder is None else (folder, folder / "parameters")
    paths = (place / f"{name}{suffix}" for place in places for suffix in (".tsv", ".tsv.gz"))
    if (path := next((path for path in paths if path.is_file()), None)) is None:
        return None
    cells = read_table(path)
    table = {name: to_numbers(cells, require_column(cells, name, path), path) for name in numbers}
    index = None if key is None else pd.Index(cells[require_column(cells, key, path)])
    return pd.DataFrame(table, index)
