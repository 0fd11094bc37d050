"""The iEN paper's pregnancy cohort, from the file in its authors' R package."""

from pathlib import Path

import numpy as np
import pandas as pd
import rdata

COMMIT = "1e8896134b26871b765a3a9f4fd1658056b125ec"
URL = f"https://raw.githubusercontent.com/Teculos/immunological-EN/{COMMIT}/data/test_data.rda"
SHA256 = "257bff5dfd1cb7fae11a1cebadbedebc26cf8df39f8952c235f8f86547d18c24"
CREDIT = "The data are from github.com/Teculos/immunological-EN (MIT licence, Anthony Culos)."


def ltp_tables(path: Path) -> dict[str, pd.DataFrame]:
    """Return the features in their measured units, the outcome and the experts' priors."""
    parsed = rdata.parser.parse_file(path, extension=".rda")
    objects = rdata.conversion.convert(parsed)
    # The matrix is standardised. R keeps its centre and scale in attributes that rdata drops.
    attributes = rdata.conversion.convert(parsed.object.value[0].attributes)
    scale, centre = (np.asarray(attributes[f"scaled:{name}"]) for name in ("scale", "center"))
    features = (objects["X"].to_pandas() * scale + centre).rename_axis(index="sample", columns=None)
    samples = features.index
    return {
        "features.csv": features.reset_index(),
        "outcome.csv": pd.DataFrame(
            {
                "sample": samples,
                "subject": [sample.partition("_")[0] for sample in samples],
                "gestational_age": objects["Y"],
            }
        ),
        "priors.csv": objects["priors"]
        .to_series()
        .rename_axis("feature")
        .reset_index(name="prior"),
    }
