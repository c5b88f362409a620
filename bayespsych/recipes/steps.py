"""Each kind of analysis in a recipe.

A function here reads the data and builds the model, so that what is wrong is refused at once, and returns
the work that samples it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych import models
from bayespsych.ctt.fit.one_scale import fit_ctt
from bayespsych.ctt.fit.two_scales import fit_two_scales
from bayespsych.ctt.formulas import require_goal
from bayespsych.data.ratings import read_ratings
from bayespsych.data.table import matching, several
from bayespsych.draws import summarize
from bayespsych.errors import ModelError, listing, require_whole
from bayespsych.fits import small_groups
from bayespsych.fits.base import Fit
from bayespsych.fits.comparison import compare
from bayespsych.gtheory import Design, decisions, planning
from bayespsych.gtheory.fit.study import fit_gstudy
from bayespsych.irt.fit.irt import fit_irt
from bayespsych.irt.report.checks import comparison_content
from bayespsych.irt.reporting.rule import define
from bayespsych.linking.fit.link import fit_link
from bayespsych.publishing.output import Output, scores_of, severity_of
from bayespsych.recipes import schema
from bayespsych.recipes.inputs import Inputs, chosen
from bayespsych.recipes.recipe import Step
from bayespsych.report import Analysis, Content
from bayespsych.scale import report as gaps
from bayespsych.scale import study_gap

ITEM_MODEL = ["model", "guessing", "options", "reference", "priors"]


@dataclass(frozen=True)
class Done:
    """A finished analysis."""

    analysis: Analysis
    summary: pd.DataFrame


type Work = Callable[[Output], Done]


def _ctt(step: Step, inputs: Inputs, progress: bool) -> Work:
    data, sampler = inputs.responses(step), _sampler(step, inputs, progress)
    keywords = chosen(step.settings, ["model", "priors"])
    models.true_score(data, **keywords)
    rivals = _rivals(step, "congeneric", partial(models.true_score, data))
    require_goal(step.settings.get("goal", 0.8))

    def work(output: Output) -> Done:
        fit = output.fit(fit_ctt(data, **keywords, **sampler), step.stem)
        output.scores(f"{step.stem}-scores", fit.true_scores, fit.provenance)
        refits = {name: partial(fit_ctt, data, name, **sampler) for name in rivals}
        options = chosen(step.settings, ["goal"])
        return _compared(step, inputs, output, fit, _own_name(step, "congeneric"), refits, options)

    return work


def _two_scales(step: Step, inputs: Inputs, progress: bool) -> Work:
    data, sampler = inputs.responses(step), _sampler(step, inputs, progress)
    scales = {name: matching(items, data.items, "item") for name, items in step.settings["scales"].items()}
    data = data.select(items=[item for items in scales.values() for item in items])
    keywords = chosen(step.settings, ["model", "priors"])
    models.two_scales(data, scales, **keywords)

    def work(output: Output) -> Done:
        fit = output.fit(fit_two_scales(data, scales, **keywords, **sampler), step.stem)
        return _done(inputs, output, fit)

    return work


def _gstudy(step: Step, inputs: Inputs, progress: bool) -> Work:
    reading, plan = inputs.recipe.reading, step.settings.get("dstudy", {})
    design, target = Design(step.settings["design"]), step.settings.get("target", "person")
    score = reading.get("score", "score")
    if step.settings.get("wide"):
        source: Any = inputs.responses(step)
    elif recoding := chosen(reading, set(schema.CODING) - {"missing", "labels"} | {"items"}):
        raise ModelError(
            f"A G study reads its scores as they stand, and would ignore {listing(recoding)} in [data]. "
            "For responses to items, add wide = true, with the design 'person x item'."
        )
    else:
        source = read_ratings(
            inputs.tables[""], design.facets, score, **chosen(reading, ["missing", "trust"])
        )
    keywords = {"score": score, "target": target, **chosen(step.settings, ["priors"])}
    _check_plan(plan, design, target, models.gstudy(source, design, **keywords))
    sampler = _sampler(step, inputs, progress)

    def work(output: Output) -> Done:
        fit = output.fit(fit_gstudy(source, design, **keywords, **sampler), step.stem)
        output.scores(f"{step.stem}-scores", fit.universe_scores, fit.provenance)
        output.scores(f"{step.stem}-severity", partial(severity_of, fit), fit.provenance)
        return _done(inputs, output, fit, severity=output.people or inputs.recipe.name_people, **plan)

    return work


def _check_plan(plan: Mapping[str, Any], design: Design, target: str, model: Any) -> None:
    """Run a D study on made-up components, which refuses what the real one would."""
    design = design.with_single(model.specification.setup.single)
    effects, sizes = list(model.coords["effect"]), model.specification.setup.sizes
    ones = xr.DataArray(np.ones((1, 1, len(effects))), {"effect": effects}, ("chain", "draw", "effect"))
    n = decisions.with_sizes(plan.get("n"), sizes)
    planned = {"target": target, "fixed": plan.get("fixed", ()), "design": plan.get("design")}
    decisions.dstudy(ones, design, n, **planned)
    if goal := chosen(plan, ["g", "phi"]):
        cost = planning.pricing(plan.get("cost"), list(plan.get("n", sizes)), list(sizes))
        planning.cheapest(
            ones, design, n, cost=cost, goal=goal, assurance=plan.get("assurance", 0.9), **planned
        )
    elif idle := chosen(plan, ["cost", "assurance"]):
        raise ModelError(f"{listing(idle)} needs a coefficient to reach: give g or phi.")


def _irt(step: Step, inputs: Inputs, progress: bool) -> Work:
    data, sampler = _shareable(inputs.responses(step), inputs), _sampler(step, inputs, progress)
    keywords, scale = _item_model(step, data.items), _scale(step)
    models.irt(data, **keywords)
    population = chosen(keywords, ["reference"])

    def like(name: str) -> dict[str, Any]:
        return population | (chosen(keywords, ["guessing", "options"]) if name.lower() == "3pl" else {})

    rivals = _rivals(step, "2pl", lambda name: models.irt(data, name, **like(name)))
    dif = step.settings.get("dif", False)
    if dif and (data.group is None or data.group.nunique() < 2):
        raise ModelError("dif = true needs two or more groups to compare. Name their column with group.")
    if not 0 < step.settings.get("rp", 0.7) < 1:
        raise ModelError("rp must be a probability between 0 and 1.")

    def work(output: Output) -> Done:
        fit = output.fit(fit_irt(data, **keywords, **sampler), step.stem, scale)
        output.scores(f"{step.stem}-scores", partial(scores_of, fit), fit.provenance)
        refits = {name: partial(fit_irt, data, name, **like(name), **sampler) for name in rivals}
        options = chosen(step.settings, ["checks", "rp", "dif"])
        return _compared(step, inputs, output, fit, _own_name(step, "2pl"), refits, options)

    return work


def _link(step: Step, inputs: Inputs, progress: bool) -> Work:
    if forms := step.settings.get("forms"):
        ungrouped = replace(step, settings={"group": "", **step.settings})
        data: Any = {form: inputs.responses(ungrouped, (step.stem, form)) for form in forms}
        items = tuple(dict.fromkeys(item for form in data.values() for item in form.items))
    else:
        data = inputs.responses(step)
        items = data.items
    keywords = _item_model(step, items) | chosen(step.settings, ["anchors", "drift"])
    sampler, scale = _sampler(step, inputs, progress), _scale(step)
    data = _shareable(data, inputs)
    models.linking(data, **keywords)

    def work(output: Output) -> Done:
        fit = output.fit(fit_link(data, **keywords, **sampler), step.stem, scale)
        output.scores(f"{step.stem}-scores", partial(scores_of, fit), fit.provenance)
        return _done(inputs, output, fit, **chosen(step.settings, ["methods", "equating", "dif"]))

    return work


def _gap(step: Step, inputs: Inputs, progress: bool) -> Work:
    keywords = chosen(inputs.recipe.reading, ["group", "cluster"]) | dict(step.settings)
    keywords = {key: value for key, value in keywords.items() if value or key not in schema.ROLES}
    if "group" not in keywords:
        raise ModelError("A gap needs group, the column of each person's group.")
    if "missing" not in keywords and (codes := inputs.recipe.reading.get("missing")):
        raise ModelError(
            f"[data] has missing = {codes!r}, which may be real values of a score. Give the gap its own "
            "missing, or missing = [] if every value is a score."
        )
    # The bootstrap is quick, and is its own check.
    study = study_gap(inputs.tables[""], **keywords, seed=inputs.recipe.seed)
    if not inputs.recipe.save_people and min(map(len, study.scores or ())) < small_groups.FEWEST:
        note = f"Groups {small_groups.WITHHELD}, and with them this gap."
        return lambda _: Done(Analysis(Content("Gap", attention=[note])), pd.DataFrame())
    return lambda _: Done(gaps.analysis(study), summarize(study.gap))


def _shareable(data: Any, inputs: Inputs) -> Any:
    return data if inputs.recipe.save_people else small_groups.leave_out(data)


def _done(inputs: Inputs, output: Output, fit: Fit, **options: Any) -> Done:
    return Done(output.analysis(fit, named=inputs.recipe.name_people, **options), fit.summary())


def _sampler(step: Step, inputs: Inputs, progress: bool) -> dict[str, Any]:
    given = {**inputs.recipe.sampler, **chosen(step.settings, schema.SAMPLER)}
    sizes = {key: require_whole(value, key, 4 if key == "draws" else 1) for key, value in given.items()}
    return {"seed": require_whole(inputs.recipe.seed, "seed", 0), "progress": progress, **sizes}


def _item_model(step: Step, items: tuple[str, ...]) -> dict[str, Any]:
    """The keywords of an item model. In a table by item, keys may be patterns, and later ones win."""
    keywords = chosen(step.settings, ITEM_MODEL)
    for key in ("model", "options"):
        if isinstance(rules := keywords.get(key), dict):
            keywords[key] = {
                item: rule for names, rule in rules.items() for item in matching(names, items, "item")
            }
    if "reference" in keywords:
        keywords["reference"] = str(keywords["reference"])
    return keywords


def _scale(step: Step) -> dict[str, Any]:
    if "scale" not in step.settings:
        return {}
    scale = dict(step.settings["scale"])
    if "points" in scale:
        if [len(pair) for pair in scale["points"]] != [2, 2]:
            raise ModelError("points is two pairs of theta and score, such as [[-1, 200], [1, 300]].")
        scale["points"] = dict(scale["points"])
    define(**scale)
    return scale


def _own_name(step: Step, default: str) -> str:
    model = step.settings.get("model", default)
    return model if isinstance(model, str) else "mixed"


def _rivals(step: Step, default: str, build: Callable[[str], Any]) -> list[str]:
    """The other models that a step is compared with, each built once to check it."""
    names = [
        name
        for name in dict.fromkeys(several(step.settings.get("compare")))
        if name != _own_name(step, default)
    ]
    for name in names:
        build(name)
    return names


def _compared(
    step: Step,
    inputs: Inputs,
    output: Output,
    fit: Fit,
    own: str,
    refits: Mapping[str, Callable[[], Fit]],
    options: Mapping[str, Any],
) -> Done:
    """A finished analysis, with its model set against each of `refits` that can be fitted."""
    others = {
        name: other for name, refit in refits.items() if (other := output.attempt(f"the {name} model", refit))
    }
    fits = {own: fit, **others}
    extra = output.attempt("the comparison", partial(_comparison, step, own, fits)) if others else None
    return _done(inputs, output, fit, extra=extra, others=others, **options)


def _comparison(step: Step, own: str, fits: Mapping[str, Any]) -> Content:
    table = compare(fits)
    found = comparison_content(table, fits if step.kind == "irt" else None)
    if table.recommendation == own:
        return found
    return found + Content(
        attention=[f"This report uses {own}, but the comparison recommends {table.recommendation}."]
    )


PREPARE: dict[str, Callable[[Step, Inputs, bool], Work]] = {
    "ctt": _ctt,
    "two_scales": _two_scales,
    "gstudy": _gstudy,
    "irt": _irt,
    "link": _link,
    "gap": _gap,
}
