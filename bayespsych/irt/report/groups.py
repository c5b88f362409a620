"""What a report says about a calibration's populations."""

from typing import TYPE_CHECKING

import pandas as pd

from bayespsych.draws import summarize, with_intervals
from bayespsych.irt.fit.summaries import covariate_notes, own_coefficients, population_note, weighting_note
from bayespsych.report.content import (
    MINOR,
    Content,
    Element,
    Figure,
    Finding,
    Section,
    Table,
    clear,
    count,
    direction,
    estimate,
    series,
)

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

MOST_NAMED = 4


def distribution(fit: "IRTFit") -> str:
    """The population's kind, for a sentence."""
    return "a normal distribution" if fit.populations.normal else "a distribution of learned shape"


def differences(table: pd.DataFrame, reference: str, unit: str, digits: int = 2) -> list[str]:
    """One finding of the groups whose summarised difference from the reference is clear, if any is."""
    found = [f"{name} is {direction(row, unit, digits)}" for name, row in table.iterrows() if clear(row)]
    if not found:
        return []
    rest = f" Another {len(found) - MOST_NAMED} clearly differ from it." * (len(found) > MOST_NAMED)
    return [f"On average, {series(f'{each} {reference}' for each in found[:MOST_NAMED])}.{rest}"]


def populations(fit: "IRTFit") -> Content:
    """The groups, the latent regression and the clusters; nothing for a fit that has none."""
    posterior = fit.posterior
    groups = posterior.get_index("group")
    if len(groups) < 2 and not ({"beta", "icc", "shape"} & set(posterior) or fit.setup.versions):
        return Content()
    table = pd.DataFrame({"people": list(fit.setup.counts.groups)}, groups)
    named = {"mean": "group_mean", "SD": "group_sd", "skewness": "skewness", "ICC": "icc"}
    table = table.join(with_intervals({name: posterior[v] for name, v in named.items() if v in posterior}))
    blocks: list[Element] = [
        Table("Populations", table, f"{fit.setup.identification} {weighting_note(fit)}", 3)
    ]
    findings: list[str] = []
    method = f"Theta had {distribution(fit)}" + " in each group, with its own mean and SD" * (len(groups) > 1)
    if "shape" in posterior:
        skewness = estimate(posterior["skewness"].sel(group=fit.setup.reference, drop=True))
        where = f" in {fit.setup.reference}" * (len(groups) > 1)
        blocks.append(f"{population_note(fit)} The skewness is {skewness}{where}.")
    if len(groups) > 1 or "shape" in posterior:
        blocks.append(Figure("Distributions of theta", fit.plot_populations, "Bands are 95% intervals."))
    if "beta" in posterior:
        beta = summarize(posterior["beta"]).drop(columns="mean")
        note = (
            "The change in mean theta for one unit of a covariate, or against a text covariate's first level."
        )
        blocks.append(Table("Latent regression", beta, note, 3))
        if (own := own_coefficients(fit)) is not None:
            table = summarize(own).drop(columns="mean").reorder_levels(["covariate", "group"])
            table = table.loc[[name for name in beta.index if name in table.index]]
            blocks.append(Table("Each group's coefficients", table, "The table above has their averages.", 3))
        blocks += covariate_notes(fit)
        averaged = ", on average over the groups" * (own is not None)
        for sign, side in (("higher", beta["lower"] > 0), ("lower", beta["upper"] < 0)):
            if terms := [_term(fit, name) for name in beta.index[side]]:
                text = (
                    f"Other things being equal, {sign} scores go with {series(terms, MOST_NAMED)}{averaged}."
                )
                findings.append(Finding(text, MINOR))
        method += f", given a linear regression on {series(beta.index)}"
        method += " whose coefficients were partly pooled across the groups" * (own is not None)
    if "icc" in posterior:
        reference = fit.setup.reference
        beyond = ", beyond the covariates," * ("beta" in posterior)
        where = f" in {reference}" * (len(groups) > 1)
        share = estimate(posterior["icc"].sel(group=reference, drop=True), 0, percent=True)
        text = f"Of the variation in ability{where}{beyond or ','} {share} lies between clusters."
        findings.append(Finding(text, MINOR))
        method += f", with a normal effect for each of {count(posterior.sizes['cluster'], 'cluster')}"
    if "shape" in posterior:
        pooled = ", pooled across the groups" * (len(groups) > 1)
        method += f". The shape was a rising function of a normal variable, with four cosines in its log slope{pooled}"
    if fit.setup.covariates and (missing := fit.setup.covariates.missing):
        method += (
            f". Missing covariates, of {count(missing.people, 'person', 'people')}, were taken as missing at "
            "random and integrated out under a multivariate normal model, estimated by EM with the mean item "
            "score as an auxiliary variable"
        )
    return Content(
        findings=findings,
        sections=[Section("The population model", blocks, "relations")],
        methods=[
            f"{method}. Population figures come from this model, not from people's scores. {weighting_note(fit)}"
        ],
    )


def _term(fit: "IRTFit", name: str) -> str:
    coding = fit.setup.covariates
    assert coding is not None
    column, level = coding.terms[list(coding.names).index(name)]
    return f"higher {column}" if level is None else f"{column} {level} (against {coding.levels[column][0]})"
