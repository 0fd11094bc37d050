"""Bring a `model.json` of an earlier format up to the present one."""

from typing import Any

import numpy as np

from immucast.prepare.steps.limits import just_beyond

FORMAT_VERSION = 2


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    if saved["format_version"] == 1:
        saved = saved | {"format_version": 2, "preparation": _as_steps(saved["preparation"])}
    return saved


def _as_steps(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a field for each step, whether or not it was used."""
    steps = [_detection_limits(old), {"step": "transforms"} | old["transforms"]]
    if any(old["from_baseline"]):
        steps.append({"step": "from_baseline", "changed": old["from_baseline"]})
    if old["within_subject"]:
        steps.append({"step": "within_subject"})
    if old["combat"] is not None:
        steps.append({"step": "combat"} | old["combat"])
    steps.append(_scaling(old["scaling"], old["clip"]))
    return old | {"covariate_scaling": _scaling(old["covariate_scaling"], 0), "steps": steps}


def _scaling(old: dict[str, Any], clip: float) -> dict[str, Any]:
    return {"step": "scaling", "clip": clip, "gaps": [0] * len(old["fill"])} | old


def _detection_limits(old: dict[str, Any]) -> dict[str, Any]:
    """Recover the measured range by undoing the transforms. A change does not reveal it."""
    kind, c = (np.array(old["transforms"][name], dtype=float) for name in ("kind", "constant"))
    ends = np.array([old["scaling"]["minimum"], old["scaling"]["maximum"]], dtype=float)
    with np.errstate(over="ignore"):  # Each feature takes only one of the three.
        undone = np.exp(ends), np.expm1(ends), c * np.sinh(ends)
    limits = just_beyond(*np.select([kind == 1, kind == 2, kind == 3], undone, ends))
    low, high = np.where(np.logical_or(old["from_baseline"], old["within_subject"]), np.nan, limits)
    counts = {"zero_is_low": [False] * len(low), "n_limits": 0, "n_zeros": 0}
    return {"step": "detection_limits", "low": low.tolist(), "high": high.tolist()} | counts
