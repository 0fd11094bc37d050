"""What every workflow's result can do in a notebook: show itself, and give or save its parts."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from immucast.io.atomic import atomic_folder
from immucast.io.output import write_table
from immucast.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from immucast.report.page import Page

Tables = Iterable[tuple[str, pd.DataFrame]]
"""Each table after the name of its file."""


class Shown:
    """A result with a short summary, and `tables`."""

    @classmethod
    def of(cls, found: Any, **more: Any) -> Self:
        """Extend what a lower layer has found, which knows nothing of pages and files."""
        return cls(**{one.name: getattr(found, one.name) for one in fields(found)} | more)

    def _summary(self) -> Summary:
        raise NotImplementedError

    def _tables(self) -> Tables:
        raise NotImplementedError

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table, by its file's name without the extension."""
        return {Path(name).stem: table.copy(deep=False) for name, table in self._tables()}

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()


class Reported(Shown):
    """A result that also has `figures`, and can `save` the folder that its command writes."""

    MARK: ClassVar[str]

    def _write_facts(self, folder: Path) -> None:
        raise NotImplementedError

    def _page(self, folder: Path | None) -> "Page":
        """Draw the report. Given a folder, save its figures there."""
        raise NotImplementedError

    def _files(self, report: bool) -> Tables:
        """Return the tables of a folder, with a report or without."""
        return self._tables()

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """Each figure of the report, by its file's name without the extension."""
        from immucast.report.style import Chart

        parts = (part for section in self._page(None).sections for part in section.parts)
        return {part.name: part.figure for part in parts if isinstance(part, Chart)}

    def save(self, out: Path | str, report: bool = True) -> None:
        """Write all the files of the folder `out`, or none."""
        with atomic_folder(out, mark=self.MARK) as folder:
            self._write_facts(folder)
            for name, table in self._files(report):
                write_table(table, folder / name)
            if report:
                from immucast.report.page import write_page

                write_page(self._page(folder), folder / "report.html")


def scores_table(rows: Iterable[tuple[str, str, float, float, float]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=["model", "metric", "value", "low", "high"])


def stored_scores(facts: Mapping[str, Any]) -> pd.DataFrame:
    """Return the held-out scores in a fit's summary.json, with their 95% intervals."""
    intervals = facts.get("intervals", {})
    table = scores_table(
        (model, metric, value, *intervals.get(model, {}).get(metric, (None, None)))
        for model, scores in facts["models"].items()
        for metric, value in scores.items()
    )
    return table.astype(dict.fromkeys(["value", "low", "high"], float))
