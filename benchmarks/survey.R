# Means by country with R's survey package, the quickest way that it offers: one design, whose degrees of freedom
# are given, and one call for all the plausible values. Only that is timed, and not the reading of the table.
suppressMessages(library(survey))
args <- commandArgs(TRUE)
people <- as.integer(args[2])
file <- file(args[1], "rb")
columns <- c("country", "weight", paste0("pv", 1:10), paste0("rep", 1:80))
data <- as.data.frame(sapply(columns, function(name) readBin(file, "double", people), simplify = FALSE))
close(file)
seconds <- system.time({
  design <- svrepdesign(
    data = data[1:12], weights = ~weight, repweights = data[13:92], type = "Fay", rho = 0.5, mse = TRUE, degf = 79
  )
  means <- svyby(reformulate(paste0("pv", 1:10)), ~country, design, svymean)
  estimates <- as.matrix(means[2:11])
  se <- sqrt(rowMeans(as.matrix(SE(means))^2) + 1.1 * apply(estimates, 1, var))
})
cat(format(packageVersion("survey")), sum(seconds[1:2]), format(c(rowMeans(estimates), se), digits = 12))
