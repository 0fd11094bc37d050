"""The frozen model: preprocessing and coefficients as plain JSON, never a pickle."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from immucast.errors import DataError, a_few
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.learner import Predictor
from immucast.evaluate.metrics import headline
from immucast.families import FAMILIES, Family
from immucast.io.jsontext import json_text
from immucast.models.ien.linear import Linear
from immucast.models.migration import FORMAT_VERSION, upgrade
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.pipeline import Preparation

FORMAT = "immucast-model"
MODEL_FILE = "model.json"
SIGNATURE = "signature"


@dataclass(frozen=True, slots=True, eq=False)
class Variant:
    """One predictor of a frozen model, the blocks that it needs, and its held-out score.

    `margin` is the half-width of its 95% prediction interval, where the outcome has one.
    """

    predictor: Predictor
    blocks: tuple[str, ...]
    score: Estimate
    margin: float | None

    def to_dict(self) -> dict[str, Any]:
        facts = {"blocks": self.blocks, "held_out_score": asdict(self.score), "margin": self.margin}
        return facts | self.predictor.to_dict()

    @classmethod
    def from_dict(cls, saved: dict[str, Any], n_features: int) -> Self:
        score = {k: np.nan if v is None else v for k, v in saved["held_out_score"].items()}
        predictor = Linear.from_dict(saved, n_features)
        return cls(predictor, tuple(saved["blocks"]), Estimate(**score), saved["margin"])


@dataclass(frozen=True, slots=True, eq=False)
class FrozenModel:
    """All that `predict` needs.

    `schema` says how to read a new cohort's files. `fingerprints` recognise training samples.
    """

    target: str
    family: Family
    classes: tuple[str, ...]
    threshold: float | None
    preparation: Preparation
    variants: dict[str, Variant]
    schema: Schema
    fingerprints: tuple[str, ...]

    def variant_without(self, absent: Collection[str]) -> Variant:
        """Return the model that was trained on the most blocks, and on none of the `absent`."""
        models = [one for name, one in self.variants.items() if name != SIGNATURE]
        usable = [one for one in models if set(one.blocks).isdisjoint(absent)]
        if not usable:
            raise DataError(
                f"The model needs block {a_few(absent)}, and none was trained without it. "
                "Give its file too, or fit again without it."
            )
        sign = headline(self.family).sign
        return max(usable, key=lambda one: (len(one.blocks), sign * one.score.value))

    def save(self, folder: Path) -> None:
        saved = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "target": self.target,
            "family": self.family.name,
            "classes": self.classes,
            "threshold": self.threshold,
            "schema": self.schema.to_dict(),
            "fingerprints": self.fingerprints,
            "preparation": self.preparation.to_dict(),
            "predictors": {name: one.to_dict() for name, one in self.variants.items()},
        }
        (folder / MODEL_FILE).write_text(json_text(saved, indent=None), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a model file, or the one in a folder that `fit` wrote."""
        path = path / MODEL_FILE if path.is_dir() else path
        remedy = "Give a folder that `immucast fit` wrote."
        if not path.is_file():
            raise DataError(f"{path}: there is no model here. {remedy}")
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] != FORMAT:
                raise ValueError(saved["format"])
            if saved["format_version"] <= FORMAT_VERSION:
                return cls.from_dict(upgrade(saved))
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise DataError(f"{path}: this is not a whole immucast model. {remedy}") from error
        raise DataError(
            f"{path}: the model has format {saved['format_version']}, and this immucast reads "
            f"up to {FORMAT_VERSION}. Upgrade immucast."
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        preparation = Preparation.from_dict(saved["preparation"])
        return cls(
            target=saved["target"],
            family=FAMILIES[saved["family"]],
            classes=tuple(saved["classes"]),
            threshold=saved["threshold"],
            preparation=preparation,
            variants={
                name: Variant.from_dict(one, len(preparation.features))
                for name, one in saved["predictors"].items()
            },
            schema=Schema.from_dict(saved["schema"]),
            fingerprints=tuple(saved["fingerprints"]),
        )
