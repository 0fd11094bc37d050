"""Studies with a flaw in their design."""

import numpy as np
import pandas as pd

from immucast.prepare.from_arrays import study_from_arrays


def frame(values, ids=None, prefix="f"):
    ids = [f"S{i:03}" for i in range(len(values))] if ids is None else ids
    return pd.DataFrame(values, ids).add_prefix(prefix)


def visits(rng, form=None, subjects=20, each=3, features=100, noise=0.7):
    """Return noise profiles that resemble each other within a subject, and a label per subject."""
    who, visit = np.divmod(rng.permutation(subjects * each), each)
    values = rng.normal(size=(subjects, features))[who]
    values += rng.normal(0, noise, values.shape)
    ids = form and [
        form.format(p=f"P{p:02}", i=p + 1, v=v + 1, n=n + 1)
        for n, (p, v) in enumerate(zip(who, visit, strict=True))
    ]
    X = frame(values, ids)
    return X, pd.Series(rng.permutation(subjects)[who] % 2, X.index), pd.Series(who, X.index)


def with_sheet(X, y, **columns):
    study = study_from_arrays(X, y)
    sheet = pd.DataFrame(columns, X.index).astype("str").loc[study.profiles.samples]
    return type(study)(study.profiles, study.outcome, sheet=sheet)
