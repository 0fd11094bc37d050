"""Settings as the command line spells them."""

import os
import re
import shlex

# Every other option is its keyword with hyphens.
IRREGULAR = {
    "assays": "assay",
    "costs": "cost",
    "days": "day",
    "covariates": "covariate",
    "id_column": "id",
    "report": "no-report",
    "transforms": "transform",
}


def as_option(name: str, value: str | None) -> str:
    if value == "False":
        return f"--no-{name.replace('_', '-')}"
    option = f"--{IRREGULAR.get(name, name.replace('_', '-'))}"
    return option if value is None else f"{option} {as_argument(value)}"


def as_command(*words: object) -> str:
    """Return an immucast command that can be pasted into any shell."""
    return " ".join(["immucast", *(as_argument(str(word)) for word in words)])


def as_argument(value: str) -> str:
    """Quote in double quotes, which cmd.exe, PowerShell and POSIX shells all accept."""
    if re.fullmatch(r"[\w./:=+-]+", value):
        return value
    # Backslashes before a quote are doubled, or the last would escape it.
    if os.name != "nt" and re.search(r"[$`!]", value):  # A POSIX shell acts on these even there.
        return shlex.quote(value)
    return '"' + re.sub(r'(\\*)("|$)', lambda end: 2 * end[1] + (end[2] and '\\"'), value) + '"'
