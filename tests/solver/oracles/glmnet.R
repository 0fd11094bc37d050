# Simulate two small designs and fit every family with glmnet. Usage: Rscript glmnet.R
# It writes glmnet.json, which also records glmnet's version.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-12, mxitnr = 1000)  # No early stop.
set.seed(1)

simulate <- function(n, p) {
  X <- round(matrix(rnorm(n * p), n) + rnorm(n), 2)
  signal <- drop(X[, 1:3] %*% c(0.8, -0.6, 0.4))
  noisy <- function() signal + rnorm(n)
  list(
    X = X,
    y = list(
      gaussian = round(noisy(), 2),
      binomial = as.integer(noisy() > 0),
      multinomial = (3 * (rank(noisy()) - 1)) %/% n,
      poisson = rpois(n, exp(signal / 2)),
      cox = list(time = ceiling(rank(-noisy()) / 2), event = rbinom(n, 1, 0.75))  # Tied in pairs.
    ),
    weights = round(runif(n, 0.5, 2), 2),
    factors = c(0, round(runif(p - 1, 0.5, 2), 2)),
    z = sample(c(0, 0.5, 1), p, replace = TRUE)
  )
}
datasets <- list(tall = simulate(40, 5), wide = simulate(24, 28))

settings <- list(
  list(data = "tall", alpha = 1, standardize = TRUE, weighted = FALSE, phi = 0),
  list(data = "tall", alpha = 0.5, standardize = FALSE, weighted = TRUE, phi = 0,
       penalty_factor = "factors"),
  list(data = "tall", alpha = 0, standardize = FALSE, weighted = FALSE, phi = 0),
  list(data = "wide", alpha = 0.9, standardize = FALSE, weighted = FALSE, phi = 1),
  list(data = "wide", alpha = 0.05, standardize = TRUE, weighted = TRUE, phi = 0)
)

fit_case <- function(case, family) {
  data <- datasets[[case$data]]
  X <- sweep(data$X, 2, exp(-case$phi * (1 - data$z)), "*")
  y <- data$y[[family]]
  if (family == "cox") y <- cbind(time = y$time, status = y$event)
  fit <- suppressWarnings(glmnet(
    X, y, family, alpha = case$alpha, standardize = case$standardize,
    weights = if (case$weighted) data$weights else rep(1, nrow(X)),
    penalty.factor = if (is.null(case$penalty_factor)) rep(1, ncol(X)) else data$factors,
    nlambda = 6, lambda.min.ratio = 0.05, thresh = 1e-24, maxit = 1e8
  ))
  # glmnet fits the first point at an infinite lambda, which a ridge tells from the one it reports.
  fit <- suppressWarnings(update(fit, lambda = fit$lambda))
  by_lambda <- function(beta) t(as.matrix(beta))
  several <- family == "multinomial"
  c(case, list(
    family = family, fit_intercept = TRUE, unique_coef = TRUE,
    lambda = fit$lambda, lambda_min_ratio = 0.05,
    intercept = if (several) unname(t(fit$a0)) else unname(fit$a0),
    coef = unname(if (several) simplify2array(lapply(fit$beta, by_lambda)) else by_lambda(fit$beta))
  ))
}

families <- names(datasets$tall$y)
cases <- unlist(lapply(settings, function(case) lapply(families, fit_case, case = case)), FALSE)
oracle <- list(glmnet = format(packageVersion("glmnet")), datasets = datasets, cases = cases)
jsonlite::write_json(oracle, "glmnet.json", auto_unbox = TRUE, digits = I(9))
