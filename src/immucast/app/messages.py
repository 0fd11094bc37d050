"""The workflows' messages, worded in terms of the page's controls."""

import re
from collections.abc import Collection

from markupsafe import Markup, escape

from immucast.app.controls import CONTROLS, ROLES

LABELS = ROLES | {name: control.label for name, control in CONTROLS.items()}
_NAMES = {label: name for name, label in LABELS.items()}
_MENTION = re.compile(f"“({'|'.join(map(re.escape, _NAMES))})(?:: ([^”]*))?”")
# The commands and folders that messages name, and what stands for each on the page.
_COMMANDS = {
    r"`immucast features`|immucast features .*": f"the role “{ROLES['data']}”",
    r"`immucast fit`(?= takes|\.)": f"the role “{ROLES['features']}”",
    r"`immucast predict`": "The tab Predict",
    r"(a workbook from )?`immucast priors template`": "the grid of priors",
    r" ?`immucast priors check` lists them all\.": "",
    r"`(immucast )?fit`": "the fit",
    r"^\.\./\.\./fit(?=:)": "This model",
    r"(?<![\w/.])(data|built)/(?=\S)": "",
}


def as_control(name: str, value: str | None) -> str:
    """Spell a setting by its label. The words stand alone too, as they must in a report."""
    label = LABELS.get(name, name.replace("_", " "))
    has_value = value is not None and name in CONTROLS and CONTROLS[name].kind not in ("on", "off")
    return f"“{label}: {value}”" if has_value else f"“{label}”"


def with_links(message: str, present: Collection[str]) -> Markup:
    """Escape a message, and link each control that it names and that is `present` on the page."""
    for command, words in _COMMANDS.items():
        message = re.sub(command, words, message)
    pieces, end = [], 0
    for mention in _MENTION.finditer(message):
        if (name := _NAMES[mention[1]]) in present:
            link = Markup('<a class="remedy" href="#{}" data-value="{}">{}</a>').format(
                "files" if name in ROLES else f"set-{name}", mention[2] or "", mention[0]
            )
            pieces += [escape(message[end : mention.start()]), link]
            end = mention.end()
    return Markup().join([*pieces, message[end:]])
