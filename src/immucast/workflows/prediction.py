"""What `predict` returns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.errors import counted
from immucast.evaluate.metrics import LABELS
from immucast.models.apply import Predicted
from immucast.report.numbers import with_interval
from immucast.report.summary import Summary
from immucast.workflows.results import Shown, Tables, scores_table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Shown, Predicted):
    target: str
    contributions: pd.DataFrame | None = None

    def in_order(self, order: Ints, labels: pd.Index) -> Self:
        rows = None if self.rows is None else np.argsort(order)[self.rows]
        return replace(self, table=self.table.iloc[order].set_axis(labels), rows=rows)

    def _summary(self) -> Summary:
        title = f"Predictions of {self.target} for {counted(len(self.table), 'sample')}"
        answers = {}
        if self.scores:
            question = "The training error:" if self.training_error else "How well does it predict?"
            first = [*self.scores.items()][:2]
            scores = (f"{LABELS.get(name, name)} {with_interval(one)}" for name, one in first)
            answers[question] = f"{', '.join(scores)}."
        return Summary(title, self.notes, answers, self.table, ".table, .tables")

    def _tables(self) -> Tables:
        yield "predictions", self.table
        if self.scores:
            name = "training error" if self.training_error else self.name
            rows = ((name, key, one.value, one.low, one.high) for key, one in self.scores.items())
            yield "scores", scores_table(rows)
        if self.contributions is not None:
            yield "contributions", self.contributions
