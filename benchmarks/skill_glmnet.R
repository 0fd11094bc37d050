# cv.glmnet at lambda.min on each fold that skill_peers.py has written. Prints its CPU seconds.
# Usage: Rscript skill_glmnet.R FOLDER FAMILY ALPHA FOLDS
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
family <- arguments[2]
read_doubles <- function(name) readBin(name, "double", file.size(name) / 8)

# On tall data the default path runs down to 1e-4, where logistic fits take minutes to converge.
# So all but gaussian paths stop at 0.01, the default for wide data.
seconds <- 0
for (fold in seq_len(as.integer(arguments[4])) - 1) {
  rows <- read.csv(paste0(fold, ".csv"))
  x <- matrix(read_doubles(paste0(fold, ".x")), nrow(rows))
  new <- matrix(read_doubles(paste0(fold, ".new")), ncol = ncol(x))
  y <- if (family == "cox") cbind(time = pmax(rows$y, 1e-6), status = rows$event) else rows$y
  spent <- system.time(gcFirst = FALSE, {
    fit <- cv.glmnet(x, y, family = family, alpha = as.numeric(arguments[3]), foldid = rows$inner,
                     lambda.min.ratio = if (family == "gaussian" && nrow(x) > ncol(x)) 1e-4 else 0.01)
    type <- if (family == "cox") "link" else "response"
    predicted <- predict(fit, new, s = "lambda.min", type = type)
  })
  seconds <- seconds + spent[["user.self"]] + spent[["sys.self"]]
  writeBin(as.vector(predicted), paste0(fold, ".predicted"))
}
cat(seconds)
