"""Taking a port and serving on it, alike for the site and the app."""

import gc
import socket
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from immucast.errors import DataError


def listen(host: str, port: int, remedy: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise DataError(f"Cannot listen on {host}, port {port}: {cause}. {remedy}") from None


def serve_on(listener: socket.socket, app: ASGIApp, **options: Any) -> None:
    """Serve until stopped. The `options` are Uvicorn's."""
    config = uvicorn.Config(app, log_level="warning", server_header=False, ws="none", **options)
    gc.freeze()  # Or requests would wait while each collection walks all that was imported.
    uvicorn.Server(config).run([listener])
