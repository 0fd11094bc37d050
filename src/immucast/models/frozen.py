"""The frozen model: preprocessing and coefficients as plain JSON, never a pickle."""

import dataclasses
import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from immucast.audit.trained import MARK, Trained
from immucast.errors import DataError, a_few
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.learner import Predictor
from immucast.evaluate.metrics import Metric, headline
from immucast.evaluate.thresholds import Aim
from immucast.families import Family, Outcome, family_named
from immucast.io.jsontext import plain
from immucast.models.migration import FORMAT_VERSION, upgrade
from immucast.models.names import BLEND, IEN, SIGNATURE, Verdict
from immucast.models.recalibrated import stored_predictor
from immucast.models.risks import Risks
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.pipeline import Preparation

FORMAT = "immucast-model"
MODEL_FILE = "model.json"
Threshold = Annotated[float, Meta(ge=0, le=1)] | None
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True, slots=True, eq=False)
class Variant:
    """One predictor of a frozen model, the blocks that it needs, and its held-out score.

    `margin` is the half-width of its 95% prediction interval, where the outcome has one.
    `threshold` is its own, in place of the model's. `risks` gives absolute risks and intervals.
    """

    predictor: Predictor
    blocks: tuple[str, ...]
    score: Estimate
    margin: float | None
    threshold: float | None = None
    risks: Risks = dataclasses.field(default_factory=Risks)

    def to_dict(self) -> dict[str, Any]:
        facts = {"blocks": self.blocks, "held_out_score": asdict(self.score), "margin": self.margin}
        return (
            facts
            | {"threshold": self.threshold, "risks": asdict(self.risks)}
            | self.predictor.to_dict()
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any], n_features: int) -> Self:
        blocks, score, margin = msgspec.convert(
            (saved["blocks"], saved["held_out_score"], saved["margin"]),
            tuple[tuple[str, ...], dict[str, float | None], Annotated[float, Meta(ge=0)] | None],
        )
        estimate = Estimate(**{k: np.nan if v is None else v for k, v in score.items()})
        predictor = stored_predictor(saved, n_features)
        threshold = msgspec.convert(saved.get("threshold"), Threshold)
        risks = msgspec.convert(saved.get("risks", {}), Risks)
        return cls(predictor, blocks, estimate, margin, threshold, risks)


@dataclass(frozen=True, slots=True, eq=False)
class FrozenModel:
    """All that `predict` needs.

    `schema` says how to read a new cohort's files. `fingerprints` and `marks` recognise training
    samples. A model of format 1 has no `verdict` and no `marks`.
    """

    target: str
    family: Family
    classes: tuple[str, ...]
    threshold: float | None
    aim: Aim | None
    verdict: Verdict | None
    preparation: Preparation
    variants: dict[str, Variant]
    schema: Schema
    fingerprints: tuple[str, ...]
    marks: tuple[str, ...]

    @property
    def main(self) -> Variant:
        """The blend where it was frozen, and otherwise the iEN."""
        return self.variants.get(BLEND, self.variants[IEN])

    @property
    def trained(self) -> Trained:
        return Trained(self.fingerprints, self.marks, bool(self.schema.subject))

    @property
    def metric(self) -> Metric:
        """The metric of the variants' scores."""
        return headline(self.family, bool(self.schema.cohort))

    def threshold_of(self, variant: Variant) -> float | None:
        return self.threshold if variant.threshold is None else variant.threshold

    def variant_without(self, absent: Collection[str]) -> Variant:
        """Return the model that was trained on the most blocks, and on none of the `absent`."""
        if set(self.main.blocks).isdisjoint(absent):
            return self.main
        models = [one for name, one in self.variants.items() if name != SIGNATURE]
        usable = [one for one in models if set(one.blocks).isdisjoint(absent)]
        if not usable:
            raise DataError(
                f"The model needs block {a_few(absent)}, and none was trained without it. "
                "Give its file too, or fit again without it."
            )
        sign = self.metric.sign
        return max(usable, key=lambda one: (len(one.blocks), sign * one.score.value))

    def save(self, folder: Path) -> None:
        saved = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "target": self.target,
            "family": self.family.name,
            "target_transform": self.family.transform,
            "classes": self.classes,
            "threshold": self.threshold,
            "aim": self.aim and asdict(self.aim),
            "verdict": self.verdict,
            "schema": self.schema.to_dict(),
            "fingerprints": self.fingerprints,
            "marks": self.marks,
            "preparation": self.preparation.to_dict(),
            "predictors": {name: one.to_dict() for name, one in self.variants.items()},
        }
        saved = plain(saved)
        text = json.dumps(saved | {"checksum": checksum(saved)}, ensure_ascii=False)
        (folder / MODEL_FILE).write_text(text, encoding="utf-8")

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
            if saved["format_version"] in range(1, FORMAT_VERSION + 1):
                if saved["format_version"] > 1 and saved.pop("checksum") != checksum(saved):
                    raise ValueError("checksum")
                return cls.from_dict(upgrade(saved))
            newer = msgspec.convert(
                saved["format_version"], Annotated[int, Meta(gt=FORMAT_VERSION)]
            )
        except (*DAMAGE, msgspec.ValidationError) as error:
            raise DataError(
                f"{path}: this is not a whole immucast model; it is damaged, or was edited. "
                "Restore the file, or fit the model again."
            ) from error
        raise DataError(
            f"{path}: the model has format {newer}, and this immucast reads "
            f"up to {FORMAT_VERSION}. Upgrade immucast."
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        preparation = Preparation.from_dict(saved["preparation"])

        def field(name: str, kind: Any) -> Any:
            return msgspec.convert(saved.get(name), kind)

        schema = field("schema", Schema)
        model = cls(
            target=field("target", str),
            family=family_named(saved["family"], schema.target.transform),
            classes=field("classes", tuple[str, ...]),
            threshold=field("threshold", Threshold),
            aim=field("aim", Aim | None),
            verdict=field("verdict", Verdict | None),
            preparation=preparation,
            variants={
                name: Variant.from_dict(one, len(preparation.features))
                for name, one in saved["predictors"].items()
            },
            schema=schema,
            fingerprints=field("fingerprints", tuple[str, ...]),
            marks=field("marks", tuple[Annotated[str, Meta(pattern=MARK)], ...] | None) or (),
        )
        if not model.is_consistent():
            raise ValueError("The parts of the model do not fit together.")
        return model

    def is_consistent(self) -> bool:
        """Check the parts against each other, and predict the average sample with each variant."""
        family, target, preparation = self.family, self.schema.target, self.preparation
        covariates = np.zeros((1, sum(len(one.names) for one in self.schema.covariates)))
        average = np.zeros((1, len(preparation.features))), covariates
        shape = Outcome(self.target, family, np.zeros(1), self.classes, np.ones(1)).targets.shape
        modules = list((self.schema.modules or {}).items())
        names = list(zip(preparation.features.tolist(), preparation.blocks.tolist(), strict=True))
        return (
            {IEN, SIGNATURE} <= self.variants.keys()
            and (target.family, target.classes) == (family.name, self.classes)
            and (bool(target.event), bool(target.event_labels)) == (family.censored,) * 2
            and (len(self.classes) > 1, self.threshold is not None)
            == (family.categorical, family.binary)
            and [one[:2] for one in self.schema.features()] + modules == names
            and all(len(one.levels) != 1 for one in self.schema.covariates)
            and covariates.size == len(preparation.covariate_scaling.fill)
            and all(
                family.respond(one.predictor(*average)).shape == shape
                and (one.margin is not None) == family.numeric
                and (one.threshold is None or family.binary)
                and (one.risks.hazard is None or family.censored)
                and set(one.blocks) <= self.schema.blocks.keys()
                for one in self.variants.values()
            )
        )


def checksum(saved: dict[str, Any]) -> str:
    """Digest the content, however the file is laid out."""
    return hashlib.sha256(json.dumps(saved, sort_keys=True).encode()).hexdigest()
