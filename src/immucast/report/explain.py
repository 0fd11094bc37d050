"""The page that shows why each sample has its prediction. Its bars are plain HTML, and so small."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from immucast.errors import counted
from immucast.families import Outcome
from immucast.interpret.contributions import Contributions
from immucast.models.apply import Predicted
from immucast.models.frozen import FrozenModel
from immucast.report.numbers import number
from immucast.report.page import environment

BARS = 8


@dataclass(frozen=True, slots=True)
class Bar:
    name: str
    value: str
    size: float


@dataclass(frozen=True, slots=True)
class Card:
    sample: str
    prediction: str
    flag: str
    bars: Sequence[Bar] = ()
    total: str = ""

    @property
    def reach(self) -> float:
        return max((abs(bar.size) for bar in self.bars), default=0) or 1


def explanation_page(
    model: FrozenModel, predicted: Predicted, found: Contributions, mark: str
) -> str:
    """`found` explains the predictions that are not blank. `mark` identifies the page."""
    table, notes = predicted.table, predicted.notes
    outcome = Outcome(model.target, model.family, np.zeros(0), model.classes)
    places = {sample: at for at, sample in enumerate(found.samples.tolist())}
    cards = [
        card(model, row, found, places[row["sample"]])
        if row["sample"] in places
        else Card(row["sample"], "Cannot be predicted", row["flag"])
        for row in table.to_dict("records")
    ]
    scale = model.family.words(model.family.linear_scale, outcome)
    template = environment().get_template("explain.html")
    return template.render(
        target=model.target,
        subtitle=f"{counted(len(cards), 'sample')} · {counted(len(found.names), 'input')}",
        scale="the predicted class's linear predictor" if found.labels else scale,
        has_band=any(name.startswith("lower") for name in table),
        numeric=model.family.numeric,
        warnings=[note for note in notes if note.level == "warning"],
        cards=cards,
        signed=signed,
        mark=mark,
        version=version("immucast"),
    )


def signed(value: float) -> str:
    return f"{'−' if value < 0 else '+'}{number(abs(value))}" if value else "0"


def card(model: FrozenModel, row: dict[Any, Any], found: Contributions, at: int) -> Card:
    column = found.labels.index(row["predicted"]) if found.labels else 0
    parts, average = found.parts[at, :, column], found.average[column]
    linear = average + parts.sum() + found.rest[at, column]
    total = f"From {number(average)} for the average sample to {number(linear)}"
    return Card(
        row["sample"],
        prediction(model, row),
        row["flag"],
        [*bars(found, at, column, model.schema.names or {})],
        total,
    )


def bars(found: Contributions, at: int, column: int, names: Mapping[str, str]) -> Iterator[Bar]:
    parts = found.parts[at, :, column]
    shown = np.argsort(-np.abs(parts), kind="stable")[:BARS]
    for place in shown:
        value, standardised = found.values[at, place], found.standardised[at, place]
        text = "missing" if math.isnan(value) else number(value)
        if math.isinf(value):
            text = f"{'above' if value > 0 else 'below'} the limit"
        name = found.names[found.inputs[at, place]]
        yield Bar(
            names.get(name, name), f"{text}, {'high' if standardised > 0 else 'low'}", parts[place]
        )
    if others := len(found.names) - len(shown):
        size = parts.sum() - parts[shown].sum() + found.rest[at, column]
        yield Bar(counted(others, "other"), "", size)


def prediction(model: FrozenModel, row: dict[Any, Any]) -> str:
    def with_ends(name: str, end: str = "") -> str:
        if f"lower{end}" not in row:
            return number(row[name])
        return f"{number(row[name])} ({number(row[f'lower{end}'])} to {number(row[f'upper{end}'])})"

    if "risk" in row:
        return f"Risk by {row['horizon']:g}: {with_ends('risk')}"
    if model.family.binary:
        return (
            f"Probability of {model.classes[1]!r}: {with_ends('predicted')}; "
            f"called {row['predicted_class']!r}"
        )
    if model.family.categorical:
        label = row["predicted"]
        return f"{label}, with probability {with_ends(f'probability_{label}', f'_{label}')}"
    lead = "Log relative hazard" if model.family.censored else "Predicted"
    return f"{lead}: {with_ends('predicted')}"
