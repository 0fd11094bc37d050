# R's results on simulated inputs: Rscript stats.R > stats.json
set.seed(1)
draw <- function(n, digits, mean = 0) round(rnorm(n, mean), digits)  # Few digits make ties.
tails <- function(test, ...) {
  sides <- c(two_sided = "two.sided", less = "less", greater = "greater")
  lapply(sides, function(side) suppressWarnings(test(..., alternative = side))$p.value)
}

correlation <- function(n, digits, slope) {
  x <- draw(n, digits)
  y <- draw(n, digits, slope * x)
  list(x = x, y = y, pearson = list(r = cor(x, y), p = tails(cor.test, x, y)), spearman = list(
    rho = cor(x, y, method = "spearman"),
    p_default = tails(cor.test, x, y, method = "spearman"),
    p_t = tails(cor.test, x, y, method = "spearman", exact = FALSE)
  ))
}

rank_sum <- function(m, n, digits) {
  x <- draw(m, digits, 0.6)
  y <- draw(n, digits)
  u <- suppressWarnings(wilcox.test(x, y))$statistic
  list(x = x, y = y, U = u, p_default = tails(wilcox.test, x, y))
}

auroc <- function(n, digits, shift) {
  y <- rep_len(c(0, 0, 1), n)
  scores <- list(a = draw(n, digits, shift * y), b = draw(n, digits, y / 2))
  curves <- lapply(scores, function(score) pROC::roc(y, score, direction = "<", quiet = TRUE))
  areas <- lapply(curves, function(curve) list(
    auc = c(curve$auc), variance = pROC::var(curve), ci95 = c(pROC::ci.auc(curve))[-2]
  ))
  test <- pROC::roc.test(curves$a, curves$b)
  c(areas, list(y = y, score_a = scores$a, score_b = scores$b, z = test$statistic, p = test$p.value))
}

concordance <- function(n, digits) {
  risk <- draw(n, digits)
  time <- round(rexp(n, exp(risk)), digits) + 1
  event <- rbinom(n, 1, 0.7)
  fit <- survival::concordance(survival::Surv(time, event) ~ risk, reverse = TRUE)
  list(time = time, event = event, risk = risk, c_index = fit$concordance)
}

adjusted <- function(p) list(p = p, bh = p.adjust(p, "BH"))

cat(jsonlite::toJSON(auto_unbox = TRUE, digits = NA, na = "null", list(
  versions = list(R = R.version.string, pROC = format(packageVersion("pROC")),
                  survival = format(packageVersion("survival"))),
  correlation = Map(correlation, c(5, 9, 10, 40, 8, 30), c(4, 4, 4, 4, 0, 0), c(1, -0.5)),
  rank_sum = Map(rank_sum, c(3, 12, 49, 50, 15), c(4, 9, 20, 20, 11), c(5, 5, 5, 5, 0)),
  auroc = Map(auroc, c(15, 40, 30), c(3, 0, 3), c(2, 1, -1)),
  concordance = Map(concordance, c(20, 40), c(3, 0)),
  p_adjust = Map(adjusted, list(0.03, round(runif(20)^3, 4), c(0.01, NA, 0.04, 0.04, 1, 0)))
)), "\n", sep = "")
