# Rscript lme4.R DATA.csv: prints the CPU seconds of lmer at its defaults, and then each effect's SD.
suppressMessages(library(lme4))
scores <- read.csv(commandArgs(trailingOnly = TRUE)[1])
effects <- c("person", "task", "rater", "person:task", "person:rater", "task:rater")
model <- reformulate(paste0("(1 | ", effects, ")"), "score")
used <- system.time(fit <- suppressMessages(lmer(model, scores)))
cat(used[["user.self"]] + used[["sys.self"]], sqrt(unlist(VarCorr(fit))[effects]), sigma(fit))
