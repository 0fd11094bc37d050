"""`predict --explain`: a table of contributions, and beside it a page with a chart per sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from immucast.errors import DataError
from immucast.interpret.contributions import Contributions, explain_samples
from immucast.io.atomic import atomic_file, refuse_overwriting
from immucast.io.output import write_table
from immucast.models.apply import Predicted
from immucast.models.frozen import FrozenModel, Variant
from immucast.notes import setting
from immucast.study import Profiles

MARK = '<meta name="generator" content="immucast explanations">'


def explained(
    model: FrozenModel, variant: Variant, profiles: Profiles, predicted: Predicted
) -> Contributions:
    rows = np.flatnonzero(predicted.table["predicted"].notna())
    return explain_samples(
        variant.predictor, model.preparation, profiles, rows, model.family, model.classes
    )


@dataclass(frozen=True, slots=True)
class ExplanationFiles:
    table: Path
    page: Path

    @classmethod
    def named(cls, name: Path | str) -> Self:
        """Either one's name gives the other's."""
        if not (path := Path(name)).name or path.is_dir():
            raise DataError(f"{name} is a folder. Give {setting('explain')} a file's name.")
        if path.suffix.lower() == ".html":
            return cls(path.with_suffix(".csv"), path)
        return cls(path, path.with_name(path.name.removesuffix(".gz")).with_suffix(".html"))

    def check(self, inputs: Sequence[Path | str], out: Path | str | None) -> None:
        try:
            refuse_overwriting(self.table, inputs)
        except DataError:
            text = f"{self.table} is one of the inputs. Give {setting('explain')} another name."
            raise DataError(text) from None
        if out is not None and Path(out).resolve() == self.table.resolve():
            raise DataError(f"Give {setting('explain')} and {setting('out')} different files.")
        if self.page.exists() and MARK.encode() not in self.page.read_bytes():
            raise DataError(
                f"{self.page} is another page, which the explanations' own would overwrite. Choose "
                f"another name for {setting('explain')}."
            )

    def write(
        self, model: FrozenModel, variant: Variant, profiles: Profiles, predicted: Predicted
    ) -> None:
        from immucast.report.explain import explanation_page

        found = explained(model, variant, profiles, predicted)
        page = explanation_page(model, predicted, found, MARK)
        table = found.table()
        if names := model.schema.names:
            table["name"] = table["feature"].map(names).fillna(table["feature"])
        with atomic_file(self.page) as temporary:
            temporary.write_text(page, encoding="utf-8")
            write_table(table, self.table)
