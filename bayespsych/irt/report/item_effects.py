"""What a report says about item covariates."""

import pandas as pd

from bayespsych.draws import summarize
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.fit.item_effects import explained
from bayespsych.report.content import Content, Element, Figure, Section, Table, estimate, series

REFERENCES = [
    "Fischer, G. H. (1973). The linear logistic test model as an instrument in educational research. "
    "Acta Psychologica, 37(6), 359–374."
]


def content(fit: IRTFit) -> Content:
    """The effects on difficulty, and the predictions for any items that have not been given."""
    if (covariates := fit.options.item_covariates) is None:
        return Content()
    posterior, names = fit.posterior, series(covariates.columns)
    if residual := fit.options.item_residual:
        finding = (
            f"The share of the variation in items' difficulty that is explained by {names} is "
            f"{estimate(explained(fit))}."
        )
        more = (
            f"Items that are alike in these differ with an SD of {estimate(posterior['item_residual_sd'])}."
        )
    else:
        finding = f"Items' difficulties were taken to follow exactly from {names}."
        more = "If items that are alike in these differ, the intervals are too narrow."
    note = "The rise in difficulty for one unit of a number"
    baselines = [f"{name}={levels[0]}" for name, levels in covariates.levels.items()]
    note += f", or against {series(baselines)}." if baselines else "."
    blocks: list[Element] = [
        f"{finding} {more}",
        Figure("Effects of item covariates", fit.plot_item_effects, "Lines are 95% intervals."),
        Table("Effects on difficulty", _estimates(summarize(posterior["item_beta"]), "effect"), note),
    ]
    if new := [item for item in covariates.items if item not in fit.layout.items]:
        table = _estimates(summarize(fit.predicted_difficulty().sel(item=new)), "difficulty")
        note = "From the covariates alone." + " The intervals include an item's own residual." * residual
        blocks.append(Table("Predicted difficulty of items not calibrated", table, note))
    methods = (
        f"Difficulty was a linear function of {names}, as in the linear logistic test model (Fischer, 1973), "
        f"{'plus a normal residual for each item' if residual else 'with no residual'}."
    )
    section = Section("Item covariates", blocks, "structure")
    return Content("", [finding], [], [section], [methods], REFERENCES)


def _estimates(summary: pd.DataFrame, name: str) -> pd.DataFrame:
    return summary[["median", "lower", "upper"]].set_axis([name, f"{name}_lower", f"{name}_upper"], axis=1)
