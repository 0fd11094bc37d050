"""A result in a few lines, as text and as the HTML that a notebook shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from immucast.errors import counted
from immucast.notes import Note
from immucast.report.numbers import number

MOST_ROWS, MOST_WARNINGS = 8, 5
# Colours and fonts are the notebook's own, so that a dark theme works.
LEFT = "text-align:left;vertical-align:top;padding:.25em .8em .25em 0;background:none"
ALERT = "border-left:4px solid #d55e00;padding-left:.6em;margin:.4em 0"


@dataclass(frozen=True, slots=True, eq=False)
class Summary:
    """`answers` has a verdict for each question, then any lines of detail, which are left out."""

    title: str
    notes: Sequence[Note]
    answers: Mapping[str, str] = field(default_factory=dict)
    table: pd.DataFrame | None = None
    more: str = ""

    @property
    def warnings(self) -> list[str]:
        found = [note for note in self.notes if note.level == "warning"]
        if (rest := len(found) - MOST_WARNINGS) > 0:
            return [*found[:MOST_WARNINGS], f"{rest:,} more are in .notes."]
        return list(found)

    @property
    def verdicts(self) -> dict[str, str]:
        return {question: text.partition("\n")[0] for question, text in self.answers.items()}

    @property
    def footer(self) -> str:
        cut = self.table is not None and len(self.table) > MOST_ROWS
        rows = f"The first {MOST_ROWS} rows are shown. " * cut
        return f"{rows}See {self.more} and .notes ({counted(len(self.notes), 'note')})."

    def text(self) -> str:
        lines = [self.title, *(f"Warning: {one}" for one in self.warnings)]
        lines += [f"{question} {verdict}" for question, verdict in self.verdicts.items()]
        if self.table is not None and len(self.table):
            lines.append(self.table.head(MOST_ROWS).to_string(index=False, float_format=number))
        return "\n".join([*lines, self.footer])

    def html(self) -> str:
        parts = [f"<p><b>{escape(self.title)}</b></p>"]
        parts += [f'<p style="{ALERT}"><b>Warning.</b> {escape(one)}</p>' for one in self.warnings]
        if rows := [
            f'<tr><th style="{LEFT}">{escape(question)}</th>'
            f'<td style="{LEFT}">{escape(verdict)}</td></tr>'
            for question, verdict in self.verdicts.items()
        ]:
            parts.append(f'<table style="table-layout:auto">{"".join(rows)}</table>')
        if self.table is not None and len(self.table):
            head = self.table.head(MOST_ROWS)
            parts.append(head.to_html(index=False, border=0, float_format=number, na_rep="–"))
        parts.append(f'<p style="opacity:.75"><small>{escape(self.footer)}</small></p>')
        # Those classes keep MathJax from reading a name such as "$x$" as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">'
            f"{''.join(parts)}</div>"
        )
