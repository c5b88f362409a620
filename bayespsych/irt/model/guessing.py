"""The lower asymptote, whose posterior is bound up with an item's slope and intercept."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import logit

from bayespsych.engine.priors import constant
from bayespsych.irt.choice import ItemChoice
from bayespsych.irt.model.pooling import ItemVariables
from bayespsych.irt.model.terms import Term
from bayespsych.irt.starting_values import Rough

# Beta(20/m + 1, 20 (1 - 1/m) + 1) is worth 20 guesses among m options.
GUESSES = 20


def rough_guessing(choice: ItemChoice) -> np.ndarray:
    """Each item's c at chance, or at a typical value where the number of options is unknown."""
    m = np.array(choice.n_options, float)
    return np.where(choice.layout.having("c"), np.where(m > 0, 1 / np.fmax(m, 1), 0.15), 0.0)


def guessing_terms(
    choice: ItemChoice, guesses: np.ndarray, rough: Rough, variables: ItemVariables
) -> Iterator[Term]:
    """One c in common, or each item's own: around chance if its options are counted, and otherwise pooled."""
    m, c, extra = np.array(choice.n_options, float), rough_guessing(choice), choice.layout.extras["c"]
    if choice.guessing == "common":
        prior = _beta(m[guesses].mean()) if (m[guesses] > 0).all() else extra.prior
        meaning = f"{extra.meaning}, in common"
        yield Term("c", guesses, variables.own("c", prior, meaning, "unit", None, c[guesses].mean()))
        return
    if (known := guesses if "c" in variables.priors else guesses & (m > 0)).any():
        m, dim = m[known], variables.dim("guessed", known)
        prior = _beta(m[0]) if (m == m[0]).all() else "Beta(right, wrong)"
        meaning = (
            f"{extra.meaning}; with m options the default is Beta({GUESSES}/m + 1, {GUESSES} (1 - 1/m) + 1)"
        )
        shape = {"right": GUESSES / m + 1, "wrong": GUESSES * (1 - 1 / m) + 1}
        yield Term("c", known, variables.own("c", prior, meaning, "unit", dim, c[known], **shape))
    if (unknown := guesses & ~known).any():
        dim, centre = variables.dim("pooled_c", unknown), logit(c[unknown])
        error = constant(rough.logit_c_error[unknown])
        value, *moments = variables.pooled("c", "logit_c", dim, centre, constant(centre), error)
        yield Term("c", unknown, pt.sigmoid(value), prior=pm.LogitNormal.dist(*moments))


def intercept_given(
    rough: Rough, a: TensorVariable, c: TensorVariable
) -> tuple[TensorVariable, TensorVariable]:
    """The d that keeps a 3PL item's proportion right, and its standard error.

    The data fix that proportion, which bends the posterior of c and d into a curve. Following it
    straightens the curve, on which the sampler would diverge.
    """
    right = rough.top_share
    error = constant(np.sqrt(right * (1 - right) / rough.responses))
    wrong, excess = constant(1 - right), constant(right) - c
    # Smoothly positive, since c may pass the observed proportion.
    known = (excess + pt.sqrt(excess**2 + 4 * error**2)) / 2
    # Averaging a logistic curve over a standard normal flattens it by about this much.
    flattening = pt.sqrt(1 + 0.35 * a**2)
    return flattening * pt.log(known / wrong), flattening * error * (1 / known + 1 / wrong)


def _beta(m: float) -> str:
    return f"Beta({GUESSES / m + 1:g}, {GUESSES * (1 - 1 / m) + 1:g})"
