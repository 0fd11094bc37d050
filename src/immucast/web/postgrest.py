"""PostgREST's query forms, turned into SQL whose values are all parameters."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from immucast.errors import DataError, a_few
from immucast.store.views import quoted

MOST_FILTERS, MOST_VALUES, MOST_WILDCARDS, MOST_ALIASES = 20, 1000, 3, 20
LARGEST_NUMBER = 10**18
COMPARISONS = {"eq": "=", "neq": "<>", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
OPERATORS = (*COMPARISONS, "in", "is", "like", "ilike")
SETTINGS = ("select", "order", "limit", "offset")
ITEM = r'(?: *+"((?:[^"\\]|\\.)*+)" *+|([^,"]*+)),'
ALIASED = re.compile(r'(\w{1,63}|"[\w .-]{1,63}"):([^:].*)')
PATTERN_PIECE = re.compile(r"\\.|[*%]+|.", re.DOTALL)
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
    columns: dict[str, str]  # Each name in the reply, with the table's column.
    condition: str
    values: list[Any]
    order: list[str]
    offset: int
    limit: int | None

    def count_sql(self) -> str:
        return f"SELECT count(*) FROM {quoted(self.table)} WHERE {self.condition}"

    def rows_sql(self, as_json: bool) -> str:
        """Select the columns, or each row as one text of JSON."""
        chosen = ", ".join(f"{quoted(c)} AS {quoted(name)}" for name, c in self.columns.items())
        sql = f"SELECT {chosen} FROM {quoted(self.table)} WHERE {self.condition}"
        sql += f" ORDER BY {', '.join(self.order)}" if self.order else ""
        sql += "" if self.limit is None else f" LIMIT {self.limit}"
        sql += f" OFFSET {self.offset}" if self.offset else ""
        names = ", ".join(map(quoted, self.columns))
        as_text = f"SELECT CAST(to_json(struct_pack({names})) AS VARCHAR) FROM ({sql})"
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
    chosen = parse_select(settings.get("select") or "*", columns, column)
    order: dict[str, str] = {}
    for term in filter(None, settings.get("order", "").split(",")):
        name, direction, nulls = ORDER.fullmatch(term.strip()).groups()  # type: ignore[union-attr]
        nulls = nulls or ("first" if direction == "desc" else "last")  # As in PostgreSQL.
        order.setdefault(column(name), f"{direction or 'asc'} NULLS {nulls}")
    if order:  # Otherwise tied rows could move between pages.
        order |= {name: "asc" for name in key if name not in order}
    return Query(
        table,
        chosen,
        " AND ".join(conditions),
        values,
        # With the table's name, so that an alias cannot stand in for a column.
        [f"{quoted(table)}.{quoted(name)} {how}" for name, how in order.items()],
        *parse_window(settings, window),
    )


def parse_select(
    text: str, columns: Mapping[str, str], column: Callable[[str], str]
) -> dict[str, str]:
    """Read a list of `*`, `column` and `alias:column`."""
    pairs = []
    for term in map(str.strip, text.split(",")):
        if term == "*":
            pairs += [(name, name) for name in columns]
        elif term not in columns and (aliased := ALIASED.fullmatch(term)):
            pairs.append((aliased[1].strip('"'), column(aliased[2])))
        else:
            pairs.append((column(term), column(term)))
    distinct = dict.fromkeys(pairs)
    if len({name.lower() for name, _ in distinct}) < len(distinct):
        raise DataError("select gives two columns the same name. Give each an alias of its own.")
    if len(distinct) > len(columns) + MOST_ALIASES:
        raise DataError(f"select takes at most {MOST_ALIASES} columns more than the table has.")
    return dict(pairs)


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
        allowed = ("null", "not_null", *(("true", "false", "unknown") * (kind == "BOOLEAN")))
        if operand.lower() not in allowed:
            raise DataError(f"On {column}, 'is' takes {a_few(allowed)}.")
        sql = f"{name} IS {operand.upper().replace('_', ' ')}"
    else:
        pieces = ["%" if piece[0] in "*%" else piece for piece in PATTERN_PIECE.findall(operand)]
        if "\\" in pieces:
            raise DataError(f"The pattern for {column} ends in \\. Write \\\\ for a backslash.")
        if kind != "VARCHAR" or pieces.count("%") > MOST_WILDCARDS:
            raise DataError(f"'{operator}' takes a text column and up to {MOST_WILDCARDS} of *.")
        sql, values = f"{name} {operator.upper()} ? ESCAPE '\\'", ["".join(pieces)]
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
