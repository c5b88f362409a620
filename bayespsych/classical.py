"""Textbook estimators, which share no estimation code with the Bayesian models."""

from bayespsych.exports import exported

_PUBLIC = {
    "FactorAnalysis": "ctt.classical.factor_analysis:FactorAnalysis",
    "factor_analysis": "ctt.classical.factor_analysis:factor_analysis",
    "omega": "ctt.classical.factor_analysis:omega",
    "added_value": "ctt.classical.subscales:added_value",
    "invariance": "ctt.classical.subscales:invariance",
    "alpha": "ctt.classical.reliability:alpha",
    "alpha_interval": "ctt.classical.reliability:alpha_interval",
    "item_analysis": "ctt.classical.reliability:item_analysis",
    "random_splits": "ctt.classical.reliability:random_splits",
    "sem": "ctt.classical.reliability:sem",
    "split_half": "ctt.classical.reliability:split_half",
    "equate": "equating.classical:equate",
    "anova_components": "gtheory.classical:anova_components",
    "anova_dstudy": "gtheory.classical:anova_dstudy",
    "anova_table": "gtheory.classical:anova_table",
    "icc": "gtheory.classical:icc",
    "q3": "irt.classical.item_fit:q3",
    "s_x2": "irt.classical.item_fit:s_x2",
    "mantel_haenszel": "irt.classical.mantel_haenszel:mantel_haenszel",
    "logistic_dif": "irt.classical.logistic_dif:logistic_dif",
    "MarginalML": "irt.classical.marginal_ml:MarginalML",
    "marginal_ml": "irt.classical.marginal_ml:marginal_ml",
    "delta_plot": "linking.classical:delta_plot",
    "link": "linking.classical:link",
    "agreement": "raters.classical.coefficients:agreement",
    "gap": "scale.classical:gap",
    "mean_residuals": "scale.classical:mean_residuals",
}

__getattr__, __dir__ = exported(__name__, _PUBLIC)
