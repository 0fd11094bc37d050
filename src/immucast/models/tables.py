"""A fit's coefficients as tables from which a reader can recompute its predictions."""

from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.families import Outcome
from immucast.models.ien.linear import Linear
from immucast.models.ien.signature import Signature
from immucast.prepare.pipeline import Preparation
from immucast.prepare.steps.limits import DetectionLimits
from immucast.study import Study


def by_class(name: str, values: Floats, study: Study) -> dict[str, Any]:
    """Give a column per class. `name` itself then holds the value that is largest in size."""
    if not study.outcome.family.per_class:
        return {name: values[:, 0]}
    largest = values[np.arange(len(values)), np.abs(values).argmax(axis=1)]
    each = {f"{name}_{label}": values[:, k] for k, label in enumerate(study.outcome.classes)}
    return {name: largest, **each}


def intercepts(outcome: Outcome, values: Floats) -> dict[str, float]:
    """Name the one intercept, each class's, or that of being above each level but the last."""
    names = ["intercept"]
    if outcome.family.per_class:
        names = [f"intercept_{label}" for label in outcome.classes]
    if outcome.family.ordered:
        names = [f"intercept_above_{label}" for label in outcome.classes[:-1]]
    return dict(zip(names, values.tolist(), strict=True))


def with_names(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Put the annotated names, if there are any, beside a table's features."""
    if names := study.annotations.names:
        table = table.copy()
        shown = [names.get(one, one) for one in table["feature"]]
        table.insert(list(table).index("feature") + 1, "name", shown)
    return table


def feature_table(
    study: Study, preparation: Preparation, model: Linear, frequency: Floats
) -> pd.DataFrame:
    """Return a row per feature, indexed by column, the weightiest first."""
    natural, prior = model.in_own_units(preparation), study.consensus_prior
    coefficients = by_class("coefficient", natural.features, study)
    table = pd.DataFrame(
        {
            "feature": study.profiles.features,
            "coefficient": coefficients["coefficient"],
            "prior": np.nan if prior is None else prior,
            "selection_frequency": frequency,
            "standardised": by_class("standardised", model.features, study)["standardised"],
            "block": study.profiles.blocks,
            **coefficients,
            "transform": preparation.transform,
            "transform_constant": preparation.stated_constant,
            "lower": np.where(np.isfinite(preparation.lower), preparation.lower, np.nan),
            "upper": np.where(np.isfinite(preparation.upper), preparation.upper, np.nan),
            "fill": preparation.fill,
        }
    )
    table = table.assign(**intercepts(study.outcome, natural.intercept))
    if limits := preparation.step(DetectionLimits):
        if limits.n_limits or limits.n_zeros:
            table["under_limit"], table["over_limit"] = limits.low, limits.high
        if limits.zero_is_low.any():
            table["zero_is_under_limit"] = limits.zero_is_low
    if study.outcome.family.on_scale:
        table["target_transform"] = study.outcome.family.transform
    return with_names(table, study).iloc[np.argsort(-model.importance, kind="stable")]


def coefficient_table(
    study: Study, preparation: Preparation, model: Linear, signature: Signature
) -> pd.DataFrame:
    table = feature_table(study, preparation, model, signature.frequency)
    return table[preparation.usable[table.index]].reset_index(drop=True)


def signature_table(study: Study, preparation: Preparation, signature: Signature) -> pd.DataFrame:
    names = study.labels
    table = feature_table(study, preparation, signature.model, signature.frequency)
    table = table.loc[signature.columns].reset_index(drop=True)
    stand_ins = [
        "; ".join(f"{names[other]} (r = {r:.2f})" for other, r in signature.stand_ins[column])
        for column in signature.columns.tolist()
    ]
    table.insert(list(table).index("standardised"), "stand_ins", pd.Series(stand_ins, dtype=str))
    return table.assign(exploratory=signature.exploratory) if signature.requested else table


def covariate_table(
    study: Study, preparation: Preparation, model: Linear, signature: Signature
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "covariate": study.profiles.covariate_names,
            **by_class("coefficient", model.in_own_units(preparation).covariates, study),
            **by_class("in_signature", signature.model.in_own_units(preparation).covariates, study),
            "fill": preparation.covariate_scaling.fill,
        }
    )
