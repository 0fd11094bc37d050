"""plotly.js, served from the Python package that its makers ship it in."""

import gzip
import re
from functools import cache
from importlib.resources import files

from fastapi import Request, Response

HEADERS = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}


def source() -> bytes:
    return (files("plotly") / "package_data" / "plotly.min.js").read_bytes()


@cache
def packed() -> bytes:
    return gzip.compress(source(), 6, mtime=0)


@cache
def map_style_ids() -> list[str]:
    """Unless it finds these ids, the library adds a style for maps, which our policy forbids."""
    return [name.decode() for name in re.findall(rb'getElementById\("([0-9a-f]{64})"\)', source())]


def script(request: Request) -> Response:
    """Send the library. Pages put its version in the address, so browsers may keep it."""
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(packed(), 200, HEADERS | {"Content-Encoding": "gzip"}, "text/javascript")
    return Response(source(), 200, HEADERS, "text/javascript")
