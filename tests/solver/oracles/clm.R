# Simulate five grades and fit them without a penalty, by ordinal::clm. Usage: Rscript clm.R
# It writes clm.json, which also records the version of ordinal.
library(ordinal)
set.seed(1)
n <- 80
X <- round(matrix(rnorm(n * 4), n) + rnorm(n), 2)
y <- findInterval(X %*% c(1, -0.7, 0.3, 0) + rlogis(n), c(-1.5, -0.2, 0.1, 2))
weights <- round(runif(n, 0.5, 2), 2)
fit <- clm(factor(y, ordered = TRUE) ~ X, weights = weights, control = list(gradTol = 1e-11))
oracle <- list(
  ordinal = format(packageVersion("ordinal")), X = X, y = y, weights = weights,
  thresholds = unname(fit$alpha), coef = unname(fit$beta), likelihoods = fitted(fit)
)
jsonlite::write_json(oracle, "clm.json", auto_unbox = TRUE, digits = I(11))
