# Writes edger.json: simulated counts, and what edgeR and limma make of them. Run it in this folder.
suppressMessages(library(edgeR))
set.seed(1)
genes <- 150
depth <- exp(rnorm(12, 0, 0.5))
means <- outer(exp(rnorm(genes, 5.5, 1)), depth)
means[1:15, 7:12] <- 8 * means[1:15, 7:12] # A change of composition, which TMM must see through.
counts <- matrix(rnbinom(length(means), mu = means, size = 10), genes)

# The first eight samples train. Their mean profile, at their mean depth, is the reference.
training <- counts[, 1:8]
reference <- rowMeans(prop.table(training, 2)) * mean(colSums(training))
factors <- calcNormFactors(cbind(reference, counts), refColumn = 1)
sizes <- colSums(counts) * factors[-1] / factors[1]

array <- function(x) paste0("[", paste(signif(x, 8), collapse = ","), "]")
rows <- function(x) paste0("[", paste(apply(x, 2, array), collapse = ",\n"), "]")
cat(
  '{"edgeR": "', format(packageVersion("edgeR")), '",\n"counts": ', rows(counts),
  ',\n"sizes": ', array(sizes),
  ',\n"voom": ', rows(round(voom(counts, lib.size = sizes)$E, 4)),
  ',\n"usual_sizes": ', array(colSums(counts) * calcNormFactors(counts)), "}\n",
  sep = "", file = "edger.json"
)
