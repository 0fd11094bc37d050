"""A fit's coefficients as tables from which a reader can recompute its predictions."""

from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.models.ien.linear import Linear
from immucast.models.ien.signature import Signature
from immucast.prepare.pipeline import Preparation
from immucast.study import Study


def by_class(name: str, values: Floats, study: Study) -> dict[str, Any]:
    """Give a column per class. `name` itself then holds the value that is largest in size."""
    if not study.outcome.family.per_class:
        return {name: values[:, 0]}
    largest = values[np.arange(len(values)), np.abs(values).argmax(axis=1)]
    each = {f"{name}_{label}": values[:, k] for k, label in enumerate(study.outcome.classes)}
    return {name: largest, **each}


def feature_table(
    study: Study, preparation: Preparation, model: Linear, frequency: Floats
) -> pd.DataFrame:
    """Return a row per feature, indexed by column, the weightiest first."""
    natural, prior = model.in_own_units(preparation), study.consensus_prior
    coefficients = by_class("coefficient", natural.features, study)
    logged = np.isin(preparation.transform, ("log", "asinh"))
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
            "transform_constant": np.where(logged, preparation.transform_constant, np.nan),
            "lower": np.where(np.isfinite(preparation.lower), preparation.lower, np.nan),
            "upper": np.where(np.isfinite(preparation.upper), preparation.upper, np.nan),
            "fill": preparation.fill,
        }
    )
    for name, value in by_class("intercept", natural.intercept[None], study).items():
        if name != "intercept" or not study.outcome.family.per_class:
            table[name] = value[0]
    return table.iloc[np.argsort(-model.importance, kind="stable")]


def coefficient_table(
    study: Study, preparation: Preparation, model: Linear, signature: Signature
) -> pd.DataFrame:
    table = feature_table(study, preparation, model, signature.frequency)
    return table[preparation.usable[table.index]].reset_index(drop=True)


def signature_table(study: Study, preparation: Preparation, signature: Signature) -> pd.DataFrame:
    names = study.profiles.features
    table = feature_table(study, preparation, signature.model, signature.frequency)
    table = table.loc[signature.columns].reset_index(drop=True)
    stand_ins = [
        "; ".join(f"{names[other]} (r = {r:.2f})" for other, r in signature.stand_ins[column])
        for column in signature.columns.tolist()
    ]
    table.insert(4, "stand_ins", pd.Series(stand_ins, dtype=str))
    return table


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
