# Rscript traits.R DATA.csv STRUCTURE FIT.rds. An item's trait is the part of its name before the dot.
suppressMessages(library(mirt))
args <- commandArgs(TRUE)
x <- read.csv(args[1], row.names = 1)
trait <- factor(sub("\\..*", "", names(x)))
set.seed(1)
if (args[2] == "testlet") {
  specific <- paste0("S", seq_along(levels(trait)))
  model <- mirt.model(paste0(
    "G = 1-", ncol(x),
    "\nCONSTRAIN = ", paste0("(", seq_along(x), ", a1, a", as.integer(trait) + 1, ")", collapse = ", "),
    "\nCOV = ", paste0(specific, "*", specific, collapse = ", ")
  ))
  fit <- bfactor(x, as.integer(trait), model, itemtype = "graded", SE = TRUE, verbose = FALSE)
} else {
  pattern <- 1 * outer(trait, levels(trait), "==")
  colnames(pattern) <- levels(trait)
  model <- mirt.model(pattern, COV = !diag(ncol(pattern)))
  fit <- mirt(x, model, itemtype = "graded", method = "MHRM", SE = TRUE, verbose = FALSE)
}
saveRDS(fit, args[3])
