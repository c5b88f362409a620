"""A calibration's methods, written from the model that was fitted."""

import re
from collections import Counter
from itertools import compress

from bayespsych.fits.glossary import in_words
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.report.groups import distribution
from bayespsych.report.content import Content, count, series

REFERENCES = [
    "Bock, R. D., & Mislevy, R. J. (1982). Adaptive EAP estimation of ability in a microcomputer "
    "environment. Applied Psychological Measurement, 6(4), 431–444.",
    "Lord, F. M., & Wingersky, M. S. (1984). Comparison of IRT true-score and equipercentile observed-score "
    '"equatings". Applied Psychological Measurement, 8(4), 453–461.',
]


def content(fit: IRTFit) -> Content:
    """The model, its priors and the scores, as paragraphs."""
    scores = (
        "Person scores are posterior means (EAP; Bock & Mislevy, 1982) that integrate over the draws of "
        "the item parameters, under one prior for everyone. The scoring table comes from the recursion of "
        "Lord and Wingersky (1984). Marginal reliability is the population's mean of I / (I + 1 / "
        "variance), where I is test information."
    )
    return Content(methods=[f"{item_models(fit)} {_people(fit)}", priors(fit), scores], references=REFERENCES)


def item_models(fit: IRTFit) -> str:
    choice, kinds = fit.setup.choice, Counter(fit.layout.families)
    models = ", and ".join(
        f"{count(n, 'item')} by the {FAMILIES[name].title} model, {_equation(name)}"
        for name, n in kinds.items()
    )
    people = count(fit.setup.counts.people, "person", "people")
    text = f"From the responses of {people}, we calibrated {models}."
    text += " Slopes are on the logistic metric (D = 1)."
    if shared := list(compress(fit.layout.items, choice.shares_slope)):
        which = "All items" if len(shared) == len(fit.layout.items) else f"The items {series(shared)}"
        fixed = (fit.bank.a.sel(item=shared[0]) == 1).all()
        text += f" {which} {'had a slope of 1' if fixed else 'shared one slope'}."
    if "c" in fit.layout.extras:
        text += " One c was common to those that allow guessing." * (choice.guessing == "common")
    if sum(fit.setup.counts.responses) < fit.setup.counts.people * len(fit.layout.items):
        text += " Missing responses were left out of the likelihood, which takes them as missing at random."
    return text


def _equation(family: str) -> str:
    """With ``slope_k`` written as ``slope(k)``."""
    return re.sub(r"_([a-z])\b", r"(\1)", FAMILIES[family].equation).replace("_", " ")


def _people(fit: IRTFit) -> str:
    handled = "integrated out by quadrature" if fit.options.marginal else "sampled for each person"
    return f"Theta had {distribution(fit)} and was {handled}. {fit.setup.identification}"


def priors(fit: IRTFit) -> str:
    chosen = list(fit.priors.index[fit.priors["source"] == "user"])
    return "The priors were the software's defaults" + f", except for {in_words(chosen)}" * bool(chosen) + "."
