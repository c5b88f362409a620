# Rscript tam.R DATA.csv 2pl OUT.csv: slopes with standard errors, at TAM's defaults.
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(TAM))
fit <- tam.mml.2pl(read.csv(args[1])[, -1], verbose = FALSE)
write.csv(data.frame(a = fit$B[, 2, 1], se = fit$se.B[, 2, 1]), args[3])
