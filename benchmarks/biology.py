"""The false-positive rates of docs/biology.md: `python -m benchmarks.biology`."""

import numpy as np

from immucast.evaluate.stats import p_adjust
from immucast.interpret.group_test import group_tests
from tests.interpret.test_group_test import DESIGNS, null_study

STUDIES = 1000

if __name__ == "__main__":
    print("| Design | p ≤ 0.05 | p ≤ 0.01 | Studies with any FDR < 0.05 |")
    for design in DESIGNS:
        rng = np.random.default_rng(1)
        found = np.array(
            [group_tests(*null_study(design, rng), seed=at, draws=999)[1] for at in range(STUDIES)]
        )
        anything = np.mean([(p_adjust(one) < 0.05).any() for one in found])
        rates = np.mean(found <= 0.05), np.mean(found <= 0.01), anything
        print("", design, *(f"{one:.1%}" for one in rates), "", sep=" | ")
