# Time glmnet on the paths that solver_glmnet.py lists. Usage: Rscript solver_glmnet.R FOLDER FAMILY
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
family <- arguments[2]

rows <- read.csv("rows.csv")
paths <- read.csv("paths.csv")
read_doubles <- function(name) readBin(name, "double", file.size(name) / 8)
X <- matrix(read_doubles("X.bin"), nrow(rows))
scales <- matrix(read_doubles("scales.bin"), ncol(X))

prepared <- NULL
for (k in c(1, seq_len(nrow(paths)))) {  # The first call also loads code, so it is made twice.
  path <- paths[k, ]
  key <- c(path$outer, path$inner, path$scale)
  if (!identical(key, prepared)) {
    scaled <- X * rep(scales[, path$scale + 1], each = nrow(X))
    training <- !rows$fold %in% c(path$outer, path$inner)
    x <- scaled[training, ]
    new <- scaled[rows$fold == path$inner, , drop = FALSE]
    y <- rows$y[training]
    if (family == "cox") y <- cbind(time = y, status = rows$event[training])
    prepared <- key
  }
  start <- Sys.time()
  fit <- suppressWarnings(
    glmnet(x, y, family, alpha = path$ratio, nlambda = path$n_lambdas,
           lambda.min.ratio = 0.01, standardize = FALSE)
  )
  if (nrow(new) > 0) predict(fit, new)
  paths$seconds[k] <- as.numeric(Sys.time() - start, units = "secs")
}
writeBin(paths$seconds, "seconds.bin")

# The last fit, for its error: lambdas, then each class's intercepts and coefficients.
betas <- if (is.list(fit$beta)) fit$beta else list(fit$beta)
intercepts <- matrix(if (is.null(fit$a0)) 0 else fit$a0, length(betas), length(fit$lambda))
classes <- lapply(seq_along(betas), function(k) rbind(intercepts[k, ], as.matrix(betas[[k]])))
writeBin(fit$lambda, "lambdas.bin")
writeBin(unlist(classes), "fit.bin")
