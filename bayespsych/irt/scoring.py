"""Tables of scores, by every method."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from bayespsych.data.patterns import distinct
from bayespsych.draws import tails
from bayespsych.errors import ModelError, require_known
from bayespsych.irt import posteriors
from bayespsych.irt.curves import first_row
from bayespsych.irt.estimates import estimate
from bayespsych.irt.likelihood import incidence, indicators, sum_score_likelihood
from bayespsych.irt.nodes import node_spacing, spaced
from bayespsych.irt.parameters import ItemParameters
from bayespsych.irt.population import PersonPriors
from bayespsych.irt.posteriors import Posteriors

METHODS = ("eap", "map", "ml", "wle", "tcc", "sum-eap")
COLUMNS = ["theta", "sd", "lower", "upper"]


def method_named(method: str) -> str:
    """A scoring method's name in lower case. Refuses an unknown one."""
    name = str(method).lower().replace("_", "-")
    require_known(name, METHODS, "scoring method")
    return name


def score_codes(
    bank: ItemParameters,
    codes: np.ndarray,
    method: str = "eap",
    prob: float = 0.95,
    priors: PersonPriors | None = None,
) -> pd.DataFrame:
    """Score encoded responses. EAPs pool every draw of `bank`, and the other methods need a point bank."""
    levels = tails(prob)
    # People with the same answers and the same prior are scored once.
    patterns, person = (codes, np.arange(len(codes))) if priors else distinct(codes)[:2]
    answered = np.count_nonzero(patterns >= 0, axis=1)
    some = np.flatnonzero(answered) if not answered.all() else slice(None)
    values = np.full((len(patterns), len(COLUMNS)), np.nan)
    reason = np.where(answered == 0, "no responses", "").astype(object)
    priors = priors.among(some) if priors else None
    if method == "eap":
        values[some] = _columns(posteriors.summarise(bank, patterns[some], levels, priors=priors))
    elif method == "sum-eap":
        values[some] = _sum_score_eaps(bank, patterns[some], levels)
    else:
        theta, se, reason[some] = estimate(bank, patterns[some], method, priors)
        margin = NormalDist().inv_cdf(levels[1]) * se
        values[some] = np.column_stack([theta, se, theta - margin, theta + margin])
    table = pd.DataFrame(values[person], columns=COLUMNS)
    table = table.assign(answered=answered[person], reason=pd.array(reason[person], dtype="str"))
    table.attrs = {"method": method, "prob": prob}
    return table


def sum_score_posteriors(
    bank: ItemParameters,
    levels: tuple[float, ...] = (),
    cuts: tuple[float, ...] = (),
    only: np.ndarray | None = None,
) -> tuple[np.ndarray, Posteriors]:
    """The possible sum scores, or `only` some, and the posterior given each, pooled over every draw."""
    scores = sum_score_likelihood(bank.layout, np.zeros((first_row(bank.layout)[-1], 1)))[0]
    wanted = np.arange(len(scores)) if only is None else np.searchsorted(scores, only - 1e-9)
    by_item = posteriors.table_of(bank)
    highest = np.zeros(len(wanted))

    def table(nodes: np.ndarray) -> np.ndarray:
        chances = sum_score_likelihood(bank.layout, by_item(nodes))[1][:, wanted]
        np.maximum(highest, chances.max(axis=(0, 2)), out=highest)
        return np.log(np.maximum(chances, 1e-300))

    rows = incidence(np.eye(len(wanted), dtype=bool))
    found = posteriors.summarise_rows(bank, table, rows.__getitem__, len(wanted), levels, cuts)
    if (lost := highest < 1e-250).any():
        raise ModelError(
            f"A sum score of {scores[wanted][lost][0]:g} is too improbable on this test to compute with. "
            "Score people with method='eap'."
        )
    return scores[wanted], found


def score_table(bank: ItemParameters, prob: float) -> pd.DataFrame:
    """The EAP of each sum score on the whole test."""
    scores, found = sum_score_posteriors(bank, tails(prob))
    whole = (scores == scores.round()).all()
    table = pd.DataFrame(
        _columns(found), pd.Index(scores.astype(int) if whole else scores, name="sum_score"), COLUMNS
    )
    table.attrs = {"method": "sum-eap", "prob": prob}
    return table


def sum_score_shares(bank: ItemParameters) -> np.ndarray:
    """The share of the population that is expected to get each sum score."""
    nodes = spaced(bank.prior, 7, node_spacing(bank.layout, bank.arrays, bank.prior))
    chances = sum_score_likelihood(bank.layout, posteriors.table_of(bank)(nodes))[1]
    return (chances @ bank.prior.weights(nodes).reshape(-1, len(nodes), 1)).mean(axis=0)[:, 0]


def _sum_score_eaps(bank: ItemParameters, codes: np.ndarray, levels: tuple[float, float]) -> np.ndarray:
    """A sum score is over the items that a person answered, so each set of items has its own table."""
    totals = indicators(bank.layout, codes) @ np.concatenate(bank.layout.points)
    forms, form, counts = distinct(codes >= 0)
    values = np.empty((len(codes), len(COLUMNS)))
    for seen, who in zip(forms, np.split(np.argsort(form, kind="stable"), counts.cumsum()), strict=False):
        scores, row = np.unique(totals[who], return_inverse=True)
        taken = bank.select([bank.items[position] for position in np.flatnonzero(seen)])
        values[who] = _columns(sum_score_posteriors(taken, levels, only=scores)[1])[row]
    return values


def _columns(found: Posteriors) -> np.ndarray:
    return np.column_stack([found.mean, found.sd, found.quantiles])
