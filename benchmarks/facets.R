# Rscript facets.R DATA.csv OUT.csv: the rating-scale model with raters, at TAM's defaults. It has no halo.
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(TAM))
sheets <- read.csv(args[1])
fit <- tam.mml.mfr(
  sheets[, -(1:2)], facets = sheets["rater"], formulaA = ~ item + rater + step, pid = sheets$person, verbose = FALSE
)
write.csv(fit$xsi.facets, args[2])
