"""Bring a `model.json` of an earlier format up to the present one."""

from typing import Any

FORMAT_VERSION = 2


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    if saved["format_version"] == 1:
        saved = saved | {"format_version": 2, "preparation": _as_steps(saved["preparation"])}
    return saved


def _as_steps(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a field for each step, whether or not it was used."""
    steps = [{"step": "transforms"} | old["transforms"]]
    if any(old["from_baseline"]):
        steps.append({"step": "from_baseline", "changed": old["from_baseline"]})
    if old["within_subject"]:
        steps.append({"step": "within_subject"})
    if old["combat"] is not None:
        steps.append({"step": "combat"} | old["combat"])
    steps.append({"step": "scaling", "clip": old["clip"]} | old["scaling"])
    return old | {"covariate_scaling": {"clip": 0} | old["covariate_scaling"], "steps": steps}
