# Rscript mirt.R DATA.csv 2pl|3pl OUT.csv: slopes with standard errors, at mirt's defaults.
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(mirt))
scores <- read.csv(args[1])[, -1]
items <- paste0("1-", ncol(scores))
model <- paste0("F = ", items)
if (args[2] == "3pl") model <- paste0(model, "\nPRIOR = (", items, ", g, norm, -1.4, 0.5)")
fit <- mirt(scores, mirt.model(model), itemtype = toupper(args[2]), SE = TRUE, verbose = FALSE)
slopes <- sapply(head(coef(fit, printSE = TRUE), -1), function(item) item[, "a1"])
write.csv(data.frame(a = slopes["par", ], se = slopes["SE", ]), args[3])
