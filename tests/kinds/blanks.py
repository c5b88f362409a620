"""The only places where a result may be NaN or empty, each with the condition that explains it."""

import re

import numpy as np


def _has_a_reason(table):
    return table["reason"].fillna("").astype(bool) if "reason" in getattr(table, "columns", ()) else False


def _answered_nothing(table, fit):
    return table.index.isin(fit.data.people[fit.data.scores.isnull().all("item").to_numpy()])


def _answered_one(table, fit):
    return table.index.isin(fit.data.people[fit.data.scores.count("item").to_numpy() == 1])


def _constant_items(fit):
    scores = fit.data.scores.to_pandas()
    return scores.columns[scores.nunique() < 2]


def _steps(table, fit):
    """How many steps each row's item has."""
    steps = fit.posterior["step_item"].to_series().value_counts()
    return steps.reindex(table.get("item", table.index)).to_numpy()


def _has_a_pair(fit):
    """One item that is left of a subscale has no alpha."""
    return any(len(items) == 2 for items in (getattr(fit.options, "traits", None) or {}).values())


def _no_maximum_likelihood(fit):
    """Maximum likelihood has no covariates, clusters, drift or stored bank."""
    return bool({"beta", "icc", "drift", "item_beta"} & set(fit.posterior)) or bool(
        getattr(fit.options, "bank", None) or getattr(fit.options, "traits", None)
    )


# The method, the column or variable ("rows" for an empty table), and where in the result x it may be blank.
BLANKS = [
    (".*", ".*", lambda x, part, fit: _has_a_reason(x)),
    ("item_table|to_frame", r"b\d.*", lambda x, part, fit: _steps(x, fit) < max(int(part[1]), 2)),
    ("to_frame", "b", lambda x, part, fit: _steps(x, fit) > 1),
    ("true_scores", "total", lambda x, part, fit: fit.data.scores.isnull().any("item").sel(person=x.index)),
    ("item_table|item_statistics", "alpha_if_dropped.*", lambda x, part, fit: _has_a_pair(fit)),
    ("steps", "delta_.*", lambda x, part, fit: x.index.get_level_values("step") == "configural"),
    ("steps", "p", lambda x, part, fit: ~(x["delta_df"] > 0)),
    ("true_scores|plausible_values", ".*", lambda x, part, fit: _answered_nothing(x, fit)),
    ("level_probabilities|people", ".*", lambda x, part, fit: _answered_one(x, fit)),
    ("dif", "(mh|logistic)_.*", lambda x, part, fit: x.index.isin(_constant_items(fit))),
    ("distractors", "rows", lambda x, part, fit: not fit.data.coding.key),
    ("items", "s_x2.*", lambda x, part, fit: fit.data.scores.isnull().any("item").all()),
    # So few responses do not fill two bins.
    ("items", "rmsd|chi2|df|tilt|p|p_adjusted", lambda x, part, fit: x["n"] < 50),
    ("items", "s_x2_p", lambda x, part, fit: x["s_x2_df"] < 1),
    (
        "rater_fit",
        "dis.*",
        lambda x, part, fit: any("Nobody has two raters" in s for s in fit.notes()),
    ),
    ("universe_scores", "observed", lambda x, part, fit: bool(fit.variables)),
    ("crosscheck", "classical", lambda x, part, fit: bool(x.attrs.get("notes"))),
    ("az.summary", "r_hat|mcse_sd", lambda x, part, fit: x["sd"] < 1e-12),
    ("bp.compare", "against|lr.*", lambda x, part, fit: x["against"].isna()),
    ("bp.compare", "loglik|aic|bic", lambda x, part, fit: _no_maximum_likelihood(fit)),
]


def explained(name, part, value, fit):
    """True where `part` of the `value` that the method `name` returned may be blank."""
    allowed = np.False_
    for method, parts, where in BLANKS:
        if re.search(rf"(^|\.)({method})$", name) and re.fullmatch(parts, part):
            allowed = allowed | np.asarray(where(value, part, fit))
    return allowed
