"""Textbook estimators, which share no estimation code with the Bayesian models."""

from bayespsych.ctt.classical.factor_analysis import FactorAnalysis, factor_analysis, omega
from bayespsych.ctt.classical.reliability import (
    alpha,
    alpha_interval,
    item_analysis,
    random_splits,
    sem,
    split_half,
)
from bayespsych.gtheory.classical import anova_components, anova_dstudy, anova_table, icc
from bayespsych.irt.classical.item_fit import q3, s_x2
from bayespsych.irt.classical.mantel_haenszel import mantel_haenszel
from bayespsych.irt.classical.marginal_ml import MarginalML, marginal_ml
from bayespsych.keywords import check_exports
from bayespsych.linking.classical import delta_plot, link
from bayespsych.scale.classical import gap, mean_residuals

__all__ = [
    "FactorAnalysis",
    "MarginalML",
    "alpha",
    "alpha_interval",
    "anova_components",
    "anova_dstudy",
    "anova_table",
    "delta_plot",
    "factor_analysis",
    "gap",
    "icc",
    "item_analysis",
    "link",
    "mantel_haenszel",
    "marginal_ml",
    "mean_residuals",
    "omega",
    "q3",
    "random_splits",
    "s_x2",
    "sem",
    "split_half",
]

check_exports(__name__)
