"""What a report says about a comparison of models."""

from bayespsych.fits.comparison import Comparison
from bayespsych.report.content import Content, Element, Figure, Section, Table, number, series

LOO_REFERENCE = (
    "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out "
    "cross-validation and WAIC. Statistics and Computing, 27(5), 1413–1432."
)


def comparison_content(table: Comparison, *figures: Figure) -> Content:
    """The result of `bayespsych.compare`, and any `figures` that set the models side by side."""
    loo = table[["elpd", "se", "elpd_diff", "se_diff", "p_loo", "high_k", "recommended"]]
    classical = table[["n_parameters", "loglik", "aic", "bic", "against", "lr", "lr_df", "lr_p"]]
    names = {"aic": "AIC", "bic": "BIC", "lr": "likelihood_ratio", "lr_df": "df", "lr_p": "p"}
    note = "A higher elpd is a better prediction of a new person's whole pattern."
    blocks: list[Element] = [
        table.verdict,
        Table("Leave-one-person-out", loo, note, 1, [table.recommendation]),
        Table(
            "Maximum likelihood",
            classical.rename(columns=names).dropna(axis=1, how="all"),
            "A likelihood ratio is against the largest model nested in the row's.",
            {"loglik": 1, "AIC": 1, "BIC": 1, "likelihood_ratio": 1, "df": 0, "p": 3},
        ),
        *figures,
    ]
    said = []
    if "score_sd" in table and len(errors := table["score_sd"].dropna()) > 1:
        each = series(f"{number(sd, 3)} under {name}" for name, sd in errors.items())
        said = [
            f"A person's general score typically has an error of {each}, in SDs of the population. A model that "
            "ignores what clusters of items share understates it."
        ]
    blocks[1:1] = said
    methods = (
        f"The models ({series(table.index)}) were compared by leave-one-person-out cross-validation of the "
        "marginal likelihood, with Pareto-smoothed importance sampling (Vehtari et al., 2017). The "
        "recommended one has the fewest parameters among those within two standard errors of the best."
    )
    unsure = list(table.index[table["high_k"] > 0])
    attention = [f"Some people sway the fit of {series(unsure)} so much that the elpd is probably too high."]
    sections = [Section("Model comparison", blocks)]
    finding = f"Of the models compared ({series(table.index)}), the one to use is {table.recommendation}."
    return Content("", [finding, *said], attention * bool(unsure), sections, [methods], [LOO_REFERENCE])
