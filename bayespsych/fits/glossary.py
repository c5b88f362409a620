"""The names of a posterior's variables, in the words of a reader who has not seen the code."""

import re
from collections.abc import Iterable

# In place of {} go the labels, such as items or groups.
WORDS = {
    "a": "the slope of {}",
    "log_a": "the slope of {}",
    "b": "the difficulty of {}",
    "c": "the guessing level of {}",
    "logit_c": "the guessing level of {}",
    "d": "the intercept of {}",
    "intercept": "the intercept of {}",
    "threshold": "the threshold of {}",
    "pivot": "the centre of {}",
    "distractor_slope": "the distractor's slope of {}",
    **dict.fromkeys(("gpcm_gap", "graded_gap", "nominal_gap"), "the threshold of {}"),
    **dict.fromkeys(("log_a_mean", "log_a_sd"), "the distribution of the items' slopes"),
    **dict.fromkeys(("d_mean", "d_sd"), "the distribution of the items' intercepts"),
    **dict.fromkeys(("logit_c_mean", "logit_c_sd"), "the distribution of the items' guessing levels"),
    "item_beta": "the effect on difficulty of {}",
    **dict.fromkeys(("b_mean", "item_intercept"), "the items' typical difficulty"),
    "item_residual": "the difficulty of {}",
    "item_residual_sd": "the SD of difficulty among like items",
    **dict.fromkeys(("theta", "theta_specific"), "people's scores"),
    "gain_sd": "the SD of true gains",
    "testlet_sd": "the testlet SD of {}",
    **dict.fromkeys(("a_specific", "specific_departure"), "the specific slope of {}"),
    "specific_mean": "the mean specific slope or loading of {}",
    "group_mean": "the mean of {}",
    "group_sd": "the SD of {}",
    "residual_sd": "the residual SD of {}",
    "skewness": "the skewness of {}",
    **dict.fromkeys(("shape", "shape_common"), "the population's shape"),
    **dict.fromkeys(("beta", "beta_local"), "the coefficient of {}"),
    "beta_scale": "the typical size of the coefficients",
    **dict.fromkeys(("group_beta", "group_beta_scale", "group_beta_local"), "the groups' own coefficients"),
    **dict.fromkeys(("covariate_error", "covariate_offset"), "the covariates' means"),
    "icc": "the intraclass correlation of {}",
    **dict.fromkeys(("cluster", "shared_cluster", "cluster_effect"), "the clusters' effects"),
    "cluster_correlation": "the correlation of clusters across groups",
    "drift": "the shift in difficulty of {}",
    "slope_drift": "the shift in slope of {}",
    "drift_scale": "the typical shift in difficulty",
    "slope_drift_scale": "the typical shift in slope",
    **dict.fromkeys(("loading", "standardized_loading"), "the loading of {}"),
    **dict.fromkeys(("loading_mean", "loading_spread"), "the distribution of the items' loadings"),
    **dict.fromkeys(("specific", "loading_specific"), "the specific loading of {}"),
    "specific_spread": "the distribution of the items' specific loadings",
    "omega_hierarchical": "omega hierarchical",
    "omega_specific": "the specific omega of {}",
    **dict.fromkeys(("intercept_shift", "loading_shift", "effect"), "the difference between groups of {}"),
    **dict.fromkeys(("gap", "gap_from_trait", "gap_from_items", "standardized_gap"), "the gap of {}"),
    "sd_ratio": "the ratio of SDs of {}",
    "ecv": "the explained common variance",
    "prmse_total": "the total's PRMSE of {}",
    "item_mean": "the mean of {}",
    "mean_std": "the mean of {}",
    "item_sd": "the SD of {}",
    "error_sd": "the error SD of {}",
    "item_rest": "the item-rest correlation of {}",
    "alpha": "alpha of {}",
    **dict.fromkeys(("omega", "omega_gaussian"), "omega of {}"),
    "sem": "the standard error of measurement",
    "correlation": "the correlation of {}",
    "observed_correlation": "the correlation of totals",
    "slope": "the slope of true scores",
    "observed_slope": "the slope of totals",
    **dict.fromkeys(("sd", "variance"), "the variance of {}"),
    "tau": "the step of {}",
    "step_gap": "the step of {}",
    "severity": "the severity of {}",
    "severity_raw": "the severities",
    "severity_sd": "the spread of severity of {}",
    "halo_sd": "the size of halo",
    "covariance": "the covariance of {}",
    **dict.fromkeys(("mean", "mean_offset"), "the grand mean"),
    "g": "g",
    "phi": "phi",
}
# What a model adds to the name of a variable that it samples on another scale, or once for each of two scales.
AFFIXES = re.compile(r"^[xy]_(?=\w+_)|_(raw|free|standard|z|other|\d+|(?<!mean_)std)$")


def in_words(parameters: Iterable[object], most: int = 5) -> str:
    """Parameters such as ``a[q1]`` as one phrase. A user's own variables keep their names.

    Examples
    --------
    >>> in_words(["log_a_raw[q1]", "a[q1]", "a[q2]", "loading_z[q3]", "mine"])
    "the slope of q1, q2; the loading of q3; 'mine'"
    >>> in_words(["correlation[A, B]", "correlation[A, C]"])
    'the correlation of (A, B), (A, C)'
    """
    labels: dict[str, list[str]] = {}
    named = list(dict.fromkeys(map(_worded, map(str, parameters))))
    for words, label in named[:most]:
        labels.setdefault(words, []).extend([label] * bool(label))
    phrases = [
        words.replace(" of {}", f" of {', '.join(some)}" if some else "") for words, some in labels.items()
    ]
    return "; ".join(phrases + [f"and {len(named) - most} more"] * (len(named) > most))


def _worded(parameter: str) -> tuple[str, str]:
    variable, _, label = parameter.partition("[")
    words = WORDS.get(variable) or WORDS.get(AFFIXES.sub("", variable), repr(parameter))
    if words == repr(parameter) and variable.endswith("_free"):
        # A parameter of a user's own family.
        words = f"{variable.removesuffix('_free')!r} of {{}}"
    # Commas part one element from the next, so an element with several labels goes in brackets.
    label = label.removesuffix("]")
    return words, (f"({label})" if ", " in label else label) * words.endswith("{}")
