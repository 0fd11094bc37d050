"""The R page's examples, run in R. They skip where R or its package is absent."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import immucast

PAGE = (Path(__file__).parents[1] / "docs/from-r.md").read_text(encoding="utf-8")
ABSENT = 77


def example(language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", PAGE)[1]


def run_r(package, code, folder):
    if not shutil.which("Rscript"):
        pytest.skip("R is absent")
    start = f"if (!requireNamespace('{package}', quietly = TRUE)) quit(status = {ABSENT})\n"
    (folder / "script.R").write_text(start + code, encoding="utf-8")
    env = os.environ | {"RETICULATE_PYTHON": sys.executable}
    done = subprocess.run(
        ["Rscript", "script.R"], cwd=folder, env=env, capture_output=True, text=True
    )
    if done.returncode == ABSENT:
        pytest.skip(f"R's {package} is absent")
    assert done.returncode == 0, done.stderr
    return done.stdout


GAPS = """
write.csv(predicted, "predicted.csv", row.names = FALSE)
write.csv(tables$coefficients, "coefficients.csv", row.names = FALSE)
stopifnot(is.data.frame(tables$scores), is.numeric(tables$scores$low))

sheet$age <- c(NA, 21:59)
sheet$smoker <- c(NA, rep(c(TRUE, FALSE, FALSE), 13))
sheet$arm <- factor(c(NA, rep(c("a", "b"), length.out = 39)))
sheet$outcome[2] <- NA
checked <- immucast$check(
  list(one = as.matrix(X[1:3]), two = X[40:1, 4:6]), sheet, "outcome", repeats = 1,
  covariates = c("age", "smoker", "arm"), priors = c(g0 = 1, g1 = 0)
)
profiles <- checked$study$profiles
flat <- function(values) unlist(reticulate::py_to_r(values$T$tolist()))
stopifnot(which(is.nan(flat(profiles$covariates))) == c(1, 40, 79))
stopifnot(identical(flat(profiles$values), unlist(X[-2, ], use.names = FALSE)))

classes <- factor(ifelse(X$g0 > 0, "high", "low"))
print(immucast$check(unname(as.matrix(X[-1])), classes, repeats = 1))
refusal <- tryCatch(immucast$check(X, sheet, "outcom"), error = conditionMessage)
stopifnot(grepl("Did you mean 'outcome'", refusal))
"""


def test_data_frames_go_in_and_come_out(tmp_path):
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{n:02}" for n in range(40)], name="sample")
    X = pd.DataFrame(rng.normal(size=(40, 6)), ids).add_prefix("g")
    sheet = pd.DataFrame({"outcome": X.g0 + rng.normal(0, 0.3, 40), "subject": np.arange(40) // 2})
    X.to_csv(tmp_path / "features.csv")
    sheet.to_csv(tmp_path / "outcome.csv")
    assert len(example("r").splitlines()) <= 10
    code = example("r").replace('save("model")', 'save("model", report = FALSE)') + GAPS

    printed = run_r("reticulate", code, tmp_path)

    assert "40 samples from 20 subjects" in printed and "y (binomial)" in printed
    saved = immucast.load(tmp_path / "model")
    in_r, ours = pd.read_csv(tmp_path / "coefficients.csv"), saved.tables["coefficients"]
    assert list(in_r) == list(ours) and in_r["feature"][0] == "g0"
    assert_allclose(in_r["coefficient"], ours["coefficient"])
    predicted = immucast.predict(saved, X[:5]).table["predicted"]
    assert_allclose(pd.read_csv(tmp_path / "predicted.csv")["predicted"], predicted)


GLMNET = """
table <- as.matrix(read.table("table.txt"))
for (weighted in 0:1) for (intercept in 0:1) {
  fit <- glmnet::glmnet(
    table[, -(1:2)], table[, 1], alpha = 0.5, lambda = c(0.5, 0.1), thresh = 1e-20, maxit = 1e7,
    weights = table[, 2]^weighted, intercept = intercept == 1
  )
  cat(format(as.matrix(glmnet::coef.glmnet(fit)), digits = 15), "\\n")
}
"""


def test_the_recipe_gives_the_coefficients_of_glmnet(tmp_path):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(1, rng.uniform(0.5, 3, 50), (30, 50)), rng.uniform(0.2, 3, 30)
    y = 5 + X[:, 0] - X[:, 1] + rng.normal(size=30)
    np.savetxt(tmp_path / "table.txt", np.column_stack([y, weights, X]))
    oracles = iter(np.loadtxt(run_r("glmnet", GLMNET, tmp_path).splitlines()))
    exec(example("python"), names := {})
    for given in (None, weights):
        for intercept in (False, True):
            found = np.column_stack(names["like_glmnet"](X, y, 0.5, [0.5, 0.1], given, intercept))
            assert np.count_nonzero(found) > 10
            assert_allclose(found.ravel(), next(oracles), atol=1e-6)
