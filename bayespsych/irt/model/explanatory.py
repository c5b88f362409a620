"""Difficulty as a regression on item covariates: the linear logistic test model, with or without a residual."""

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from bayespsych.engine.parameters import Law, parameter
from bayespsych.irt.item_covariates import ItemCovariates
from bayespsych.irt.model.pooling import ItemVariables


def explained_difficulty(
    covariates: ItemCovariates,
    variables: ItemVariables,
    rough: np.ndarray,
    evidence: tuple[TensorVariable, TensorVariable] | None,
) -> tuple[TensorVariable, list[Law] | None]:
    """Each item's b, and its law. It has a residual if given `evidence`: the data's own estimate, and its error."""
    priors, start = variables.priors, variables.start
    x = covariates.separable(variables.labels["item"].tolist(), evidence is not None)
    centre, spread = x.mean(axis=0), x.std(axis=0)
    pm.modelcontext(None).add_coord("item_covariate", covariates.names)
    mean = priors.variable("b_mean", "Normal(0, 2)", "mean difficulty of items like these")
    meaning = "effect of one SD of an item covariate on difficulty"
    standard = priors.variable(
        "item_beta", "Normal(0, 1.5)", meaning, dims="item_covariate", variable="item_beta_standard"
    )
    z = (x - centre) / spread
    start |= {"b_mean": rough.mean(), "item_beta_standard": np.linalg.lstsq(z, rough - rough.mean())[0]}
    laws = [Law(np.ones(len(spread), bool), standard, spread)]
    beta = parameter("item_beta", standard / spread, "item_covariate", laws, alone=True)
    predicted = pm.Deterministic("item_intercept", mean - centre @ beta) + x @ beta
    if evidence is None:
        return predicted, None
    meaning = "SD of difficulty among items with the same covariates"
    sd = priors.variable("item_residual_sd", "HalfNormal(1)", meaning, support="positive")
    priors.fixed("item_residual", "Normal(0, item_residual_sd)", "an item's difficulty less its prediction")
    start["item_residual_sd"] = 0.4
    # As for other coordinates, from the effects before they are named.
    residual = variables.shrunken("item_residual", "item", sd, evidence[0] - mean - z @ standard, evidence[1])
    return predicted + residual, [Law(np.ones(len(x), bool), pm.Normal.dist(predicted, sd))]
