"""What a report says about a G study."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.draws import summarize, with_intervals
from bayespsych.errors import DataError, ModelError
from bayespsych.gtheory.composites import CompositeWeights
from bayespsych.gtheory.decisions import planned_design
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.fit.levels import normal_estimates
from bayespsych.gtheory.fit.multivariate import named_weights, pairs_of
from bayespsych.gtheory.fit.study import GStudyFit
from bayespsych.gtheory.planning import Cost, Plan, usual_grid
from bayespsych.gtheory.plots import TITLES, can_plot
from bayespsych.report import bounded
from bayespsych.report.content import Content, Element, Figure, Section, Table, count, estimate, series

MOST_ROWS = 60
REFERENCES = [
    "Brennan, R. L. (2001). Generalizability theory. Springer.",
    "Henderson, C. R. (1953). Estimation of variance and covariance components. Biometrics, 9(2), 226–252.",
]
SHROUT_FLEISS = (
    "Shrout, P. E., & Fleiss, J. L. (1979). Intraclass correlations: Uses in assessing rater reliability. "
    "Psychological Bulletin, 86(2), 420–428."
)


def content(
    fit: GStudyFit,
    n: Mapping[str, Any] | None = None,
    fixed: str | Sequence[str] = (),
    design: Design | str | None = None,
    cut: float | None = None,
    cost: Cost = None,
    g: float | None = None,
    phi: float | None = None,
    assurance: float = 0.9,
    severity: bool = True,
    weights: CompositeWeights = None,
) -> Content:
    """The components, a D study, and each level's estimate.

    `n`, `fixed`, `design`, `cut` and `weights` are those of `GStudyFit.dstudy`. Given `g` or `phi`, the report
    also names the cheapest design that reaches it, as `GStudyFit.cheapest` does. ``severity=False``
    leaves out the plots that name raters and tasks.
    """
    fixed = [fixed] if isinstance(fixed, str) else list(fixed)
    n = usual_grid(fit.sizes, fixed) if n is None else n
    plans = [Design(design)] if design else [*_as_sparse(fit), planned_design(fit.design, None, fit.target)]
    weights = named_weights(fit, weights)
    whole = _components(fit, fixed, cut, weights) + Content(attention=fit.cautions())
    variables = _variables(fit, fixed, weights) if weights else Content()
    whole += replace(variables, methods=[])
    unit = "target and variable" if weights else "target"
    for plan in plans:
        whole += _dstudy(fit, n, fixed, plan, cut, phi or g, weights)
        # Giving each target its own raters changes g, but leaves phi as it is.
        if g is not None or (phi is not None and plan is plans[0]):
            found = fit.cheapest(
                n, cost, g=g, phi=phi, assurance=assurance, fixed=fixed, design=plan, weights=weights
            )
            whole += _cheapest(found, plan, unit if cost is None else None)
    if len(fit.design.facets) == 2:
        whole += _intraclass(fit)
    whole += Content(methods=[*_methods(fit, fixed), *variables.methods], references=REFERENCES)
    if fit.record.people:
        whole += _levels(fit, fit.rated_facets() if severity else [], fixed, weights)
        if normal_estimates(fit, fixed, weights).bounded:
            whole += bounded.content(partial(fit.plot_conditional_sem, fixed=fixed, weights=weights))
    return whole


def _as_sparse(fit: GStudyFit) -> list[Design]:
    """The design that keeps giving each target its own levels of the sparse facets, if there are any."""
    with suppress(ModelError):
        return (
            [fit.design.nested([*sparse, *fit.design.single_facets], fit.target)]
            if (sparse := fit.sparse_facets())
            else []
        )
    return []


def _components(fit: GStudyFit, fixed: list[str], cut: float | None, weights: CompositeWeights) -> Content:
    observed, shares = fit.dstudy(fixed=fixed, cut=cut, weights=weights), fit.shares(weights)
    sizes = _levels_of(fit.sizes) + ("" if fit.setup.balanced else " on average")
    held = f", with {series(fixed)} fixed" if fixed else ""
    own, measured = fit.design.position(fit.design.write([fit.target])), fit.design.measured(fit.target)
    terms = map(fit.design.as_written, fit.design.terms)
    errors = [name for name, term in zip(fit.design.effects, terms, strict=True) if term - measured]
    largest = summarize(shares)["median"][errors].idxmax()
    kind, unit = ("Composite", f"{fit.target} and variable") if weights else ("Mean", fit.target)
    findings = [
        f"{kind} scores as collected (for each {unit}, {sizes}{held}) have a reliability of "
        f"{estimate(observed['g'])} for ranking, which is the coefficient g, and of "
        f"{estimate(observed['phi'])} for judging against a standard, which is phi.",
        f"True differences from one {fit.target} to another make up "
        f"{estimate(shares.isel(effect=own), 0, percent=True)} of the variance of a single "
        f"{'composite' if weights else 'score'}. The "
        f"largest other source is {'the residual' if largest == 'residual' else largest}, with "
        f"{estimate(shares.sel(effect=largest), 0, percent=True)}.",
    ]
    if single := fit.design.single_facets:
        findings[0] += f" Both are upper bounds, since each {fit.target} had one level of {series(single)}."
    if cut is not None:
        findings.append(f"Decisions at a cut of {cut:g} have dependability {estimate(observed['phi_cut'])}.")
    table = pd.concat(
        [with_intervals(fit.components()), with_intervals(100 * fit.shares().rename("percent"))], axis=1
    )
    table.insert(0, "levels", np.repeat(fit.setup.levels, len(fit.variables) or 1))
    digits, average = _digits(fit), "The average numbers of levels are harmonic means."
    collected = summarize(observed)[["median", "lower", "upper"]].rename(
        TITLES | {"phi_cut": "phi at the cut"}
    )
    blocks: list[Element] = [
        Table(
            "Variance components",
            table,
            "Medians with 95% intervals. The residual is the highest interaction, with all other error.",
            {"variance": 2 * digits - 1, "percent": 0},
        ),
        Figure("Sources of score variance", fit.plot_components),
        Table("The scores as collected", collected, average * (not fit.setup.balanced), digits + 1),
    ]
    with suppress(DataError):  # there are no scores, or too few for the textbook estimator
        note = (
            "Henderson's Method 1, which is the usual ANOVA for balanced data. An estimate can be negative."
        )
        if not fit.setup.balanced:
            note += " With many gaps it is noisy, and can lie outside the interval of a sound fit."
        blocks.append(Table("Analysis of variance", fit.anova(), note, 2 * digits - 1))
    return Content(findings=findings, sections=[Section("Where the variance comes from", blocks)])


def _variables(fit: GStudyFit, fixed: list[str], weights: Mapping[str, float]) -> Content:
    correlations, ends = fit.correlations(), ["median", "lower", "upper"]
    table, composite = (
        summarize(correlations)[ends],
        series(f"{w:.3g} for {v}" for v, w in weights.items() if w),
    )
    if len(set(weights.values())) == 1:
        composite = f"{weights[fit.variables[0]]:.3g} for each"
    findings = [f"The composite sums the variables' mean scores, with weights of {composite}."]
    for pair in dict.fromkeys([table["median"].idxmax(), table["median"].idxmin()]):
        rank = (
            "" if len(table) == 1 else f", the {'highest' if len(findings) == 1 else 'lowest'} of all pairs"
        )
        findings.append(
            f"The universe scores of {pair} correlate {estimate(correlations.sel(pair=pair))}{rank}."
        )
    covariances = summarize(pairs_of(fit.posterior["covariance"]))[ends].query("lower < upper")
    note, digits = "Medians with 95% intervals.", _digits(fit)
    alone = with_intervals(fit.by_variable(fixed=fixed).drop_vars("universe_variance"))
    blocks: list[Element] = [
        findings[0],
        Table(
            "Each variable as collected", alone, note, dict.fromkeys(["relative_sem", "absolute_sem"], digits)
        ),
        Figure(
            "How the variables go together", fit.plot_correlations, "Every facet is taken as random here."
        ),
        Table(
            "Correlations of universe scores", table, f"{note} They are free of error, also of shared error."
        ),
        Table("Covariance components", covariances, f"{note} Any other is zero by design.", 2 * digits - 1),
    ]
    methods = (
        f"The study was multivariate, with the variables {series(fit.variables, 30)}. Each had its own mean and "
        "components, and an effect's values for the variables that shared its levels were correlated. Coefficients "
        f"are for a composite with weights of {composite}."
    )
    return Content(findings=findings, sections=[Section("The variables", blocks)], methods=[methods])


def _levels_of(sizes: Mapping[str, float]) -> str:
    return series(f"{round(n, 2):g} level{'' if n == 1 else 's'} of {facet}" for facet, n in sizes.items())


def _digits(fit: GStudyFit) -> int:
    """Decimal places that suit an error in the scores' units."""
    residual = float(fit.posterior["sd"].isel(effect=-1).median())
    return 2 + sum(residual < bound for bound in (0.2, 0.02, 0.002, 0.0002))


def _dstudy(
    fit: GStudyFit,
    n: Mapping[str, Any],
    fixed: list[str],
    plan: Design,
    cut: float | None,
    goal: float | None,
    weights: CompositeWeights,
) -> Content:
    result = fit.dstudy(n, fixed, plan, cut=cut, weights=weights).drop_vars("universe_variance")
    table = with_intervals(result)
    held = _levels_of({facet: float(result[facet]) for facet in fit.sizes if facet not in result.dims})
    text = f"What the {'composite' if weights else 'mean score'} would give under the design {plan}" + (
        f", with {held}." if held else "."
    )
    text += f" Fixed: {series(fixed)}." if fixed else " Every facet is random."
    note = "Medians with 95% intervals. Standard errors of measurement (SEM) are in the scores' units."
    if len(table) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS} of {len(table):,} designs."
    digits = dict.fromkeys(["relative_sem", "absolute_sem"], _digits(fit))
    blocks: list[Element] = [text, Table(f"Planned sizes of {plan}", table.head(MOST_ROWS), note, digits)]
    if can_plot(result):
        draw = partial(fit.plot_dstudy, n, fixed=fixed, design=plan, goal=goal, weights=weights)
        blocks.insert(1, Figure(f"Coefficients by the size of {plan}", draw, "Bands are 95% intervals."))
    return Content(sections=[Section(f"D study of {plan}", blocks)])


def _cheapest(found: Plan, plan: Design, unit: str | None) -> Content:
    best = found.outcomes.index[found.outcomes["qualifies"]][:1].tolist()
    first = max(best[0] - MOST_ROWS // 2, 0) if best and best[0] >= MOST_ROWS else 0
    shown = found.table[first : first + MOST_ROWS]
    note = f"{len(shown)} of {count(len(found.table), 'design')}, cheapest first."
    note += f" Cost is the number of scores for one {unit}." if unit else ""
    sentence = f"{found!r} This is for the design {plan}."
    table = Table(f"Sizes of {plan}, by cost", shown, note, {"probability": 3}, best)
    return Content(findings=[sentence], sections=[Section(f"The cheapest size of {plan}", [sentence, table])])


def _intraclass(fit: GStudyFit) -> Content:
    note = (
        "ICC1 is from a one-way analysis, ICC2 is absolute agreement and ICC3 is consistency (Shrout & "
        "Fleiss, 1979). Those ending in k are for the mean score."
    )
    table = Table("Intraclass correlations", summarize(fit.icc())[["median", "lower", "upper"]], note)
    return Content(
        sections=[Section("The design as intraclass correlations", [table])], references=[SHROUT_FLEISS]
    )


def _levels(fit: GStudyFit, facets: list[str], fixed: list[str], weights: CompositeWeights) -> Content:
    columns, digits = ["n", "observed", "median", "lower", "upper", "conditional_sem"], _digits(fit)
    blocks: list[Element] = []
    for facet in facets:
        note = f"Positive means lower scores than the average {facet} gives: more severe, or more difficult."
        draw = partial(fit.plot_severity, facet)
        blocks.append(Figure(f"Severity of each {facet}", draw, note, people=facet == "person"))
    note = "Universe scores are adjusted for the levels that each target got, and shrunk towards the mean."
    note += " They are those of the composite." * bool(weights)
    note += f" They are means over this study's levels of {series(fixed)}." if fixed else ""
    table = fit.universe_scores(fixed=fixed, weights=weights)[columns]
    draw = partial(fit.plot_universe_scores, fixed=fixed, weights=weights)
    blocks.append(Figure("Universe scores against observed means", draw, note))
    blocks.append(Table("Universe scores", table, note, digits, people=True))
    return Content(sections=[Section("Severity and universe scores", blocks)])


def _methods(fit: GStudyFit, fixed: list[str]) -> list[str]:
    design, levels = fit.design, fit.setup.levels
    sizes = series(
        f"{count(levels[design.terms.index(design.closure([facet]))], 'level')} of {facet}"
        for facet in design.facets
    )
    gaps = "The design was balanced."
    if not fit.setup.balanced:
        gaps = "The design was unbalanced, and absent scores were taken as missing at random."
    for facet in design.single_facets:
        gaps += (
            f" Each {fit.target} had one level of {facet}, taken as assigned at random, so their interaction "
            f"is part of the {fit.target} component."
        )
    treated = f"{series(fixed)} as fixed" if fixed else "every facet as random"
    return [
        f"We analysed {count(fit.record.data['scores'], 'score')} in a generalizability study (Brennan, 2001) with the "
        f"design {design}, {sizes}, and {fit.target} as the object of measurement. {gaps} Each score was a "
        f"grand mean plus independent normal random effects of {series(design.effects[:-1], 30)}, and a "
        "residual. The effects were integrated out of the likelihood.",
        "Error variances and coefficients were computed from each posterior draw of the components, treating "
        f"{treated}. We compared them with estimates from expected mean squares (Henderson, 1953).",
    ]
