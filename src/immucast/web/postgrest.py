"""PostgREST's query forms, turned into SQL whose values are all parameters."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from immucast.errors import DataError, a_few
from immucast.store.views import quoted

MOST_FILTERS, MOST_VALUES, MOST_WILDCARDS = 20, 1000, 3
LARGEST_NUMBER = 10**18
COMPARISONS = {"eq": "=", "neq": "<>", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
OPERATORS = (*COMPARISONS, "in", "is", "like", "ilike")
SETTINGS = ("select", "order", "limit", "offset")
ITEM = r'(?: *+"((?:[^"\\]|\\.)*+)" *+|([^,"]*+)),'
ORDER = re.compile(r"(.*?)(?:\.(asc|desc))?(?:\.nulls(first|last))?", re.DOTALL)


def whole(text: str) -> int:
    if abs(value := int(text)) > LARGEST_NUMBER:
        raise ValueError(text)
    return value


def finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "BIGINT": (whole, "a whole number"),
    "DOUBLE": (finite, "a number"),
    "DATE": (date.fromisoformat, "a date such as 2020-12-31"),
    "BOOLEAN": (lambda text: bool(("false", "true").index(text.lower())), "true or false"),
}


@dataclass(frozen=True, slots=True)
class Query:
    table: str
    columns: list[str]
    condition: str
    values: list[Any]
    order: list[str]
    offset: int
    limit: int | None

    def count_sql(self) -> str:
        return f"SELECT count(*) FROM {quoted(self.table)} WHERE {self.condition}"

    def rows_sql(self, as_json: bool) -> str:
        """Select the columns, or each row as one text of JSON."""
        chosen = ", ".join(map(quoted, self.columns))
        sql = f"SELECT {chosen} FROM {quoted(self.table)} WHERE {self.condition}"
        sql += f" ORDER BY {', '.join(self.order)}" if self.order else ""
        sql += "" if self.limit is None else f" LIMIT {self.limit}"
        sql += f" OFFSET {self.offset}" if self.offset else ""
        as_text = f"SELECT CAST(to_json(struct_pack({chosen})) AS VARCHAR) FROM ({sql})"
        return as_text if as_json else sql


def parse_query(
    table: str,
    columns: Mapping[str, str],
    key: Iterable[str],
    parameters: list[tuple[str, str]],
    window: str | None = None,
) -> Query:
    """Read a query string's `parameters` and a Range header, `window`. `key` breaks ties."""
    settings = {name: text for name, text in parameters if name in SETTINGS}
    filters = [(name, text) for name, text in parameters if name not in SETTINGS]
    if len(filters) > MOST_FILTERS:
        raise DataError(f"A query takes at most {MOST_FILTERS} filters.")

    def column(name: str) -> str:
        if (name := name.strip().strip('"')) not in columns:
            raise DataError(f"{table} has no column {name[:60]!r}. It has {a_few(columns, 30)}.")
        return name

    conditions, values = ["true"], []
    for name, text in filters:
        sql, operands = parse_filter(column(name), columns[column(name)], text)
        conditions.append(sql)
        values += operands
    wanted = (settings.get("select") or "*").split(",")
    chosen = [c for name in wanted for c in (columns if name.strip() == "*" else [column(name)])]
    order: dict[str, str] = {}
    for term in filter(None, settings.get("order", "").split(",")):
        name, direction, nulls = ORDER.fullmatch(term.strip()).groups()  # type: ignore[union-attr]
        nulls = nulls or ("first" if direction == "desc" else "last")  # As in PostgreSQL.
        order.setdefault(column(name), f"{direction or 'asc'} NULLS {nulls}")
    if order:  # Otherwise tied rows could move between pages.
        order |= {name: "asc" for name in key if name not in order}
    return Query(
        table,
        list(dict.fromkeys(chosen)),
        " AND ".join(conditions),
        values,
        [f"{quoted(name)} {how}" for name, how in order.items()],
        *parse_window(settings, window),
    )


def parse_filter(column: str, kind: str, text: str) -> tuple[str, list[Any]]:
    operator, dot, operand = text.removeprefix("not.").partition(".")
    if operator not in OPERATORS or not dot:
        raise DataError(
            f"The filter on {column} must read operator.value, such as eq.1. The operators are "
            f"{', '.join(OPERATORS)}; each may follow 'not.'."
        )
    name = quoted(column)
    values: list[Any] = []
    if operator in COMPARISONS:
        sql, values = f"{name} {COMPARISONS[operator]} ?", [typed(column, kind, operand)]
    elif operator == "in":
        values = [typed(column, kind, item) for item in parse_list(column, operand)]
        sql = f"{name} IN ({', '.join('?' * len(values))})" if values else "false"
    elif operator == "is":
        allowed = ("null", "true", "false") if kind == "BOOLEAN" else ("null",)
        if operand.lower() not in allowed:
            raise DataError(f"On {column}, 'is' takes {a_few(allowed)}.")
        sql = f"{name} IS {operand.upper()}"
    else:
        pattern = re.sub(r"[*%]+", "%", operand)
        if kind != "VARCHAR" or pattern.count("%") > MOST_WILDCARDS:
            raise DataError(f"'{operator}' takes a text column and up to {MOST_WILDCARDS} of *.")
        sql, values = f"{name} {operator.upper()} ?", [pattern]
    return f"{'NOT ' * text.startswith('not.')}({sql})", values


def parse_list(column: str, text: str) -> list[str]:
    listed = f"{text[1:-1]}," if text[1:-1] else ""
    if text[:1] + text[-1:] != "()" or not re.fullmatch(f"(?:{ITEM})*+", listed, re.DOTALL):
        raise DataError(f'The list for {column} must read in.(a,b), or in.("a,1","b,2").')
    if len(items := re.findall(ITEM, listed, re.DOTALL)) > MOST_VALUES:
        raise DataError(f"A list takes at most {MOST_VALUES:,} values. Ask in several requests.")
    return [plain.strip() or re.sub(r"\\(.)", r"\1", within) for within, plain in items]


def typed(column: str, kind: str, text: str) -> Any:
    read, wanted = READERS.get(kind, (str, "text"))
    try:
        return read(text)
    except ValueError:
        raise DataError(f"{column} takes {wanted}, not {text[:60]!r}.") from None


def parse_window(settings: Mapping[str, str], window: str | None) -> tuple[int, int | None]:
    """Return the offset and limit of the rows that both the settings and the Range ask for."""
    numbers = {n: typed(n, "BIGINT", settings[n]) for n in ("offset", "limit") if n in settings}
    if min(numbers.values(), default=0) < 0:
        raise DataError("limit and offset cannot be negative.")
    start = numbers.get("offset", 0)
    ends = [start + numbers["limit"]] if "limit" in numbers else []
    if window:
        span = re.fullmatch(r"(?:items=)?([0-9]{1,18})-([0-9]{0,18})", window.strip())
        if not span or (span[2] and int(span[2]) < int(span[1])):
            raise DataError("Range must give the first and last row, counted from 0: 0-4999.")
        start = max(start, int(span[1]))
        ends += [int(span[2]) + 1] if span[2] else []
    return start, max(min(ends) - start, 0) if ends else None
