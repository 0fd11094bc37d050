"""Print the table of docs/method.md on weighing sources of priors and blocks.

python -m benchmarks.weighing
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.paper_studies import load, markdown
from immucast.evaluate.settings import Settings
from immucast.models.ien.search import nested_search
from immucast.parallel import start_workers
from immucast.priors.load import load_priors
from immucast.study import Prior, Study

NOISE_FEATURES = 10_000


def with_noise_block(study: Study, rng: np.random.Generator) -> Study:
    old, noise = study.profiles, rng.normal(size=(len(study.outcome.values), NOISE_FEATURES))
    profiles = replace(
        old,
        features=np.append(old.features, [f"noise{j:05}" for j in range(NOISE_FEATURES)]),
        blocks=np.append(old.blocks, ["noise"] * NOISE_FEATURES),
        values=np.hstack([old.values, noise]),
    )
    neutral = np.full(NOISE_FEATURES, 0.5)
    priors = tuple(Prior(one.name, np.append(one.scores, neutral)) for one in study.priors)
    return replace(study, profiles=profiles, priors=priors)


def variants() -> Iterator[tuple[str, str, Study]]:
    rng = np.random.default_rng(0)
    for name in ("LTP", "Labour"):
        study = load(name)
        random = Prior("random", rng.uniform(size=len(study.profiles.features)))
        suggested = load_priors(["suggest"], study.profiles)[0]
        yield name, "Experts' priors", study
        yield name, "No priors", replace(study, priors=())
        yield name, "Suggested priors", replace(study, priors=suggested)
        yield name, "Experts' and random priors", replace(study, priors=(*study.priors, random))
        yield name, "Experts' priors, 10,000 noise features", with_noise_block(study, rng)
    study = load("Multi-omics")
    yield "Multi-omics", "All seven blocks", study
    for block in np.unique(study.profiles.blocks):
        yield "Multi-omics", block, study.select(np.flatnonzero(study.profiles.blocks == block))


if __name__ == "__main__":
    with start_workers() as workers:
        rows = [
            (name, what, f"{nested_search(one, Settings(), workers=workers).scores.rmse.ien:.2f}")
            for name, what, one in variants()
        ]
    print(markdown(["Study", "Inputs", "Held-out RMSE"], rows))
