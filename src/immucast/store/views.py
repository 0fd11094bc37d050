"""The SQL behind a store. It names only the files of the parts that it is given."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from immucast.arrays import Floats
from immucast.store.layout import KEYS, LOOKUPS, Assay
from immucast.store.manifest import Manifest, Part

# From Bioconductor's org.Hs.eg.db 3.16.0 (Marc Carlson; Artistic-2.0), by UniProt accession.
PROTEIN_SYMBOLS = Path(__file__).with_name("proteins.tsv")
FEW_FEATURES = 200


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def connect(spill: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Open a database in memory. Given a folder to `spill` into, it stays small."""
    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": str(spill or "")}
    )
    if spill:
        database.execute("SET memory_limit = '400MB'; SET threads = 2")
    database.execute("SET enable_progress_bar = false")
    database.execute("SET GLOBAL parquet_metadata_cache = true")
    database.execute("SET GLOBAL enable_external_file_cache = false")
    return database


def files(paths: Iterable[Path]) -> str:
    # DuckDB expands patterns in a path; brackets make their characters plain.
    plain = str.maketrans({character: f"[{character}]" for character in "*?["})
    listed = ", ".join(literal(str(path).translate(plain)) for path in paths)
    return f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"


def rows(parts: Sequence[Part], root: Path) -> str:
    """Return what follows FROM, with no more columns of each part than it may show."""
    if all(part.columns is None for part in parts):
        return files(part.path(root) for part in parts) if parts else ""
    queries = []
    for part in parts:
        stored = pq.read_schema(part.path(root)).names
        shown = [name for name in stored if part.columns is None or name in part.columns]
        queries.append(f"SELECT {', '.join(map(quoted, shown))} FROM {files([part.path(root)])}")
    return f"({' UNION ALL BY NAME '.join(queries)})"


def features(parts: Sequence[Part], root: Path) -> str:
    return f"SELECT DISTINCT * FROM {files(part.features_path(root) for part in parts)}"


def definition(table: str, root: Path, manifest: Manifest) -> str:
    """Return the statement that defines a table. Small ones are held in memory."""
    stored = rows([part for part in manifest.parts if part.table == table], root)
    if table in manifest.assays:
        return f"CREATE VIEW {quoted(table)} AS FROM {stored}"
    if table not in LOOKUPS:
        return f"CREATE TABLE {quoted(table)} AS FROM {stored} ORDER BY {KEYS[table]}"
    # A lookup table also lists whatever the assays refer to, so that every reference holds.
    key = LOOKUPS[table]
    users = [name for name, assay in manifest.assays.items() if key in assay.feature]
    used = [part.features_path(root) for part in manifest.parts if part.table in users]
    query = f"SELECT DISTINCT {key} FROM {files(used)}" if used else f"FROM {stored}"
    if used and stored:
        query = f"FROM ({query}) FULL JOIN {stored} USING ({key})"
    if table == "protein":  # The built-in symbols and names fill what the study does not give.
        known = pd.read_csv(PROTEIN_SYMBOLS, sep="\t").to_numpy()
        listed = ", ".join(f"({', '.join(map(literal, row))})" for row in known)
        query = f"""
            SELECT * EXCLUDE (_symbol, _name) REPLACE (
                coalesce(gene_symbol, _symbol) AS gene_symbol,
                coalesce(protein_name, _name) AS protein_name
            )
            FROM (({query}) UNION ALL BY NAME (SELECT '' gene_symbol, '' protein_name LIMIT 0))
            LEFT JOIN (VALUES {listed}) known({key}, _symbol, _name) USING ({key})
        """
    return f"CREATE TABLE {table} AS {query} ORDER BY {key}"


def in_one_unit(assay: Assay, parts: Sequence[Part], root: Path) -> str:
    """Select each cohort's rows of a feature in the unit that has the most of them.

    Only rows from before vaccination count, so that a withheld view chooses alike.
    """
    tagged = (
        f"SELECT *, {literal(part.cohort)} _cohort, {not part.post_vaccination} _before "
        f"FROM {files([part.path(root)])}"
        for part in parts
    )
    feature = ", ".join(["_cohort", *map(quoted, assay.feature)])
    return f"""
        FROM (
            SELECT *, count(*) FILTER (_before) OVER (PARTITION BY {feature}, upper(unit)) _uses
            FROM ({" UNION ALL BY NAME ".join(tagged)})
        )
        QUALIFY rank() OVER (PARTITION BY {feature} ORDER BY _uses DESC, upper(unit)) = 1
    """


def one_feature(
    cursor: duckdb.DuckDBPyConnection,
    assay: Assay,
    table: str,
    keys: Sequence[Sequence[str]],
    column: str,
) -> dict[str, float]:
    """Return a column by specimen id, from the rows whose feature columns equal one of `keys`."""
    match = " AND ".join(f"{quoted(name)} = ?" for name in assay.feature)
    query = f"""
        SELECT CAST(specimen_id AS VARCHAR), {quoted(column)} FROM {table}
        WHERE {" OR ".join([match] * len(keys)) or "false"}
    """
    found = cursor.execute(query, [word for key in keys for word in key]).fetchall()
    return {name: value for name, value in found if value is not None}


def extremes(
    cursor: duckdb.DuckDBPyConnection, assay: Assay, parts: Sequence[Part], root: Path
) -> tuple[list[pa.Array], dict[str, Floats]]:
    """Return the feature columns, and for each value column the features' least and greatest."""
    ends = (f"min({quoted(name)}), max({quoted(name)})" for name in assay.values)
    query = f"SELECT {', '.join([*map(quoted, assay.feature), *ends])} FROM {rows(parts, root)}"
    columns = cursor.sql(f"{query} GROUP BY ALL").to_arrow_table().columns
    keys, numbers = columns[: len(assay.feature)], np.array(columns[len(assay.feature) :])
    return keys, dict(zip(assay.values, np.split(numbers, len(assay.values)), strict=True))


def fill(
    values: Floats,
    cursor: duckdb.DuckDBPyConnection,
    assay: Assay,
    table: str,
    specimens: pd.Index,
    keys: pd.DataFrame,
    column: str,
) -> None:
    """Write a column of an assay's `table` into `values`, whose rows are `specimens`.

    `keys` holds the assay's feature columns and, as `_column`, each one's place in `values`.
    """
    cursor.register("_keys", pa.Table.from_pandas(keys, preserve_index=False))
    cursor.register("_rows", pa.table({"specimen_id": specimens, "_row": range(len(specimens))}))
    first = assay.feature[0]
    # Spelled out, a few features let DuckDB skip nearly all of a file.
    wanted = "true"
    if len(keys) <= FEW_FEATURES:
        wanted = f"{quoted(first)} IN ({', '.join(map(literal, keys[first].unique()))})"
    query = f"""
        SELECT _row, _column, {quoted(column)}
        FROM (FROM {table} WHERE {wanted}) measured
        JOIN _rows ON CAST(measured.specimen_id AS VARCHAR) = _rows.specimen_id
        JOIN _keys USING ({", ".join(map(quoted, assay.feature))})
    """
    for batch in cursor.sql(query).to_arrow_reader(500_000):
        row, place, measured = (array.to_numpy(zero_copy_only=False) for array in batch.columns)
        values[row, place] = measured
