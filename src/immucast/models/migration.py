"""Bring a `model.json` of an earlier format up to the present one."""

from typing import Any

FORMAT_VERSION = 1


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    return saved
