"""The OpenAPI description: FastAPI's, with a path for each of the study's tables."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from immucast.web.postgrest import OPERATORS, SETTINGS
from immucast.web.publication import Publication

Json = dict[str, Any]
TYPES = {"BIGINT": "integer", "DOUBLE": "number", "BOOLEAN": "boolean"}
FILTER = {"type": "string", "pattern": rf"^(not\.)?({'|'.join(OPERATORS)})\."}
COUNT = {"type": "integer", "minimum": 0}
TEXT = {"type": "string"}
COMMON = (
    ("select", "query", TEXT, "Columns to return, separated by commas. alias:column renames one."),
    ("order", "query", TEXT, "Columns to sort by, each with an optional .desc or .nullsfirst."),
    ("limit", "query", COUNT, "The most rows to return."),
    ("offset", "query", COUNT, "Rows to skip."),
    ("Range", "header", TEXT, "The first and last row, counted from 0: 0-4999."),
    ("Prefer", "header", TEXT, "count=exact puts the number of matching rows in Content-Range."),
)
REFUSAL = {
    "description": "The request was refused; the message says why.",
    "content": {
        "application/json": {
            "schema": {"type": "object", "required": ["message"], "properties": {"message": TEXT}}
        }
    },
}


def describe(fixed: Json, public: Publication, challenges: list[str]) -> Json:
    description = deepcopy(fixed)
    tables = {f"/api/{name}": table_path(name, kinds) for name, kinds in public.columns.items()}
    description["paths"] = tables | description["paths"]
    examples = {"challenge": challenges, "name": public.files.index[:1]}
    for operation in (one for path in description["paths"].values() for one in path.values()):
        # FastAPI describes its own shape of error, which is never sent.
        operation["responses"].pop("422", None)
        operation["responses"]["4XX"] = REFUSAL
        for parameter in operation.get("parameters", ()):
            if parameter["in"] == "path" and examples.get(parameter["name"]):
                parameter["example"] = examples[parameter["name"]][0]
    return description


def table_path(table: str, columns: Mapping[str, str]) -> Json:
    filters = [
        (name, "query", FILTER, "A filter, such as eq.1 or in.(1,2).")
        for name in columns
        if name not in SETTINGS
    ]
    fields = {name: {"type": [TYPES.get(kind, "string"), "null"]} for name, kind in columns.items()}
    rows = {"type": "array", "items": {"type": "object", "properties": fields}}
    content = {"application/json": {"schema": rows}, "text/csv": {"schema": TEXT}}
    operation = {
        "tags": ["Tables"],
        "summary": f"Rows of {table}",
        "operationId": f"rows_of_{table}",
        "parameters": [
            {"name": name, "in": place, "schema": schema, "description": text}
            for name, place, schema, text in (*filters, *COMMON)
        ],
        "responses": {
            "200": {"description": "The rows.", "content": content},
            "206": {"description": "With count=exact: a part of the rows.", "content": content},
        },
    }
    return {"get": operation}
