"""The keywords in an FCS file's TEXT segment."""

import re
from pathlib import Path

from immucast.errors import DataError, a_few


def parse_keywords(segment: bytes, path: Path) -> tuple[dict[str, str], list[str]]:
    """Return the keywords, in upper case, with their values, and notes for the user.

    Within a value a doubled delimiter stands for the delimiter itself. Right after a keyword it
    is an empty value, which the standard forbids and many programs write.
    """
    text = segment.decode("utf-8", "replace")
    delimiter, body = text[:1], text[1:].rstrip(" \0\r\n")
    mark = re.escape(delimiter)
    key_pattern = re.compile(f"([^{mark}]+){mark}")
    value_pattern = re.compile(f"((?:[^{mark}]++|{mark}{mark})*+)(?:{mark}|$)")
    keywords: dict[str, str] = {}
    empty = []
    position = 0
    while position < len(body):
        key = key_pattern.match(body, position)
        value = key and value_pattern.match(body, key.end())
        if not key or not value:
            raise DataError(
                f"{path}: the TEXT segment is damaged near {body[position : position + 30]!r}. "
                "Export the file again."
            )
        name = key[1].strip().upper()
        keywords[name] = value[1].replace(delimiter * 2, delimiter).strip()
        if not value[1]:
            empty.append(name)
        position = value.end()
    if not empty:
        return keywords, []
    return keywords, [f"Keywords without a value were read as blank: {a_few(empty)}."]
