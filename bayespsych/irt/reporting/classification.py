"""How often reported performance levels are right, and how often they would repeat.

Everything follows from the chance of each reported level at each theta. Answers are simulated and scored
once, under the point bank, and then reweighted to each draw of the items. That serves every family, scoring
method and pattern of missing answers, and keeps simulation noise out of the intervals.
"""

import numpy as np
import xarray as xr

from bayespsych.cores import in_threads
from bayespsych.data.patterns import distinct
from bayespsych.irt import ItemBank, curves
from bayespsych.irt.encoding import MISSING
from bayespsych.irt.likelihood import indicators
from bayespsych.irt.population import Population, normalised
from bayespsych.irt.reporting.conversion import signed_theta
from bayespsych.irt.reporting.rule import Scale

SIMULATED_ANSWERS = 8_000_000
FEWEST_PEOPLE, MOST_PEOPLE = 30_000, 200_000
FEWEST_PER_NODE = 100
PEOPLE_PER_DRAW = 4000
MOST_FORMS = 100
FEW_PATTERNS = 2000
# A draw that leaves less than this effective share of the simulated people gets its own simulation.
LEAST_OVERLAP = 0.05


def level_tables(
    bank: ItemBank,
    scale: Scale,
    population: Population,
    answered: np.ndarray,
    rng: np.random.Generator,
    weight: np.ndarray | None = None,
) -> np.ndarray:
    """A population's true level by reported level, and its reported level by that on a retest.

    Parameters
    ----------
    bank : ItemBank
        With draws or without. Its own population is the prior of the scores.
    population : Population
        That of the people, with the bank's draws.
    answered : bool array (person, item)
        The sets of items that people take. A retest is on another of these, at random.
    weight : array (person,), optional
        The share of everyone that each stands for. Their sum sets this population's share of the simulation.

    Returns
    -------
    array (draw, table, level, level)
    """
    weight = np.full(len(answered), 1 / len(answered)) if weight is None else weight
    edges = _edges(bank.point(), scale, population.point())
    nodes = (edges[:-1] + edges[1:]) / 2
    mass = np.diff(population.flat("cell").cdf(edges[1:-1])[0], prepend=0, append=1)
    people = max(min(SIMULATED_ANSWERS / len(bank.items), MOST_PEOPLE) * weight.sum(), FEWEST_PEOPLE)
    counts = np.maximum(people * mass.mean(axis=0), FEWEST_PER_NODE).astype(int)
    first, second = _reported_levels(bank, scale, nodes, counts, _forms(answered, weight), rng)
    true = np.eye(len(scale.levels))[np.searchsorted(scale.theta_cuts, nodes)]
    truth = true.T @ (mass[..., None] * (first + second) / 2)
    retest = first.swapaxes(1, 2) @ (mass[..., None] * second)
    return np.stack([truth, (retest + retest.swapaxes(1, 2)) / 2], axis=1)


def agreement(tables: xr.DataArray, scale: Scale) -> xr.Dataset:
    """Accuracy, consistency and kappa, and the errors at each cut, from `level_tables`.

    `tables` ends in the dims ``table``, ``first`` and ``second``.
    """
    truth, retest = (tables.isel(table=k) for k in (0, 1))
    first, second = (xr.DataArray(np.arange(len(scale.levels)), dims=dim) for dim in ("first", "second"))
    cut = xr.DataArray(np.arange(1, len(scale.levels)), {"cut": list(scale.cuts)})

    def share(table: xr.DataArray, cells: xr.DataArray) -> xr.DataArray:
        return (table * cells).sum(["first", "second"])

    consistency = share(retest, first == second)
    chance = (retest.sum("second") ** 2).sum("first")
    return xr.Dataset(
        {
            "accuracy": share(truth, first == second),
            "consistency": consistency,
            "kappa": (consistency - chance) / (1 - chance),
            "false_positive": share(truth, (first < cut) & (second >= cut)),
            "false_negative": share(truth, (first >= cut) & (second < cut)),
        }
    )


def _edges(bank: ItemBank, scale: Scale, population: Population) -> np.ndarray:
    """Cells of theta that no cut passes through, and that are narrow beside the SEM at the cuts."""
    sd, (low, high) = float(population.sd), population.span(4.5)
    width = np.clip(float(bank.sem(scale.theta_cuts).min()) / 4, sd / 40, sd / 8)
    return np.union1d(np.arange(low, high + width, width), scale.theta_cuts)


def _forms(answered: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The sets of items of people spread evenly from those who answered least to those who answered most."""
    forms, form, _ = distinct(answered)
    counts = np.bincount(form, weight) * forms.any(axis=1)
    order = np.argsort(forms.sum(axis=1), kind="stable")
    positions = (np.arange(MOST_FORMS) + 0.5) * counts.sum() / MOST_FORMS
    return forms[order[np.searchsorted(counts[order].cumsum(), positions)]]


def _reported_levels(
    bank: ItemBank,
    scale: Scale,
    nodes: np.ndarray,
    counts: np.ndarray,
    forms: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The chance of each reported level, ``(draw, node, level)``, from each half of a node's `counts` people.

    The halves stand for two sittings: the square of one noisy estimate would overstate consistency.
    """
    centre, draws = bank.point(), bank.flat_arrays

    def simulated(parameters: curves.Arrays, counts: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        chances = curves.probabilities(bank.layout, parameters, nodes)
        parts = [curves.draw_categories(chances[..., [k] * n], rng) for k, n in enumerate(counts)]
        codes = np.concatenate(parts)
        codes[~forms[rng.integers(len(forms), size=len(codes))]] = MISSING
        # On a short test one pattern is many people's, so it is placed exactly as in the scores reported.
        scorer = bank if scale.prior is None and len(distinct(codes)[0]) <= FEW_PATTERNS else centre
        level = scale.level(signed_theta(scorer.score_codes(codes, scale.method))).codes
        placed = level[:, None] == np.arange(len(scale.levels))
        halves = np.column_stack([counts // 2, counts - counts // 2]).cumsum()[:-1]
        return list(zip(np.split(codes, halves), np.split(placed, halves), strict=True))

    at_centre = centre.log_probs(nodes)

    def reweighted(k: int) -> tuple[list[np.ndarray], np.ndarray]:
        change = curves.log_probs(bank.layout, draws, nodes[k, None])[..., 0] - at_centre[:, k]
        found = [
            normalised(change @ indicators(bank.layout, codes).toarray().T) @ placed
            for codes, placed in halves[2 * k : 2 * k + 2]
        ]
        # The log of the weights' mean square, exactly: the sample's own misleads when it is large.
        squares = curves.by_item(bank.layout, np.exp(2 * change + at_centre[:, k])[..., None])[..., 0]
        return found, np.log(squares) @ forms.mean(axis=0) * counts[k] / counts.sum()

    halves = simulated(centre.arrays, counts)
    found, spreads = zip(*in_threads(reweighted, range(len(nodes)), "Classification"), strict=True)
    chances, spread = np.stack([half for pair in found for half in pair], axis=1), sum(spreads)
    far = np.flatnonzero(spread > -np.log(LEAST_OVERLAP))
    for draw in far:
        each = np.maximum(counts * max(1 / len(far), PEOPLE_PER_DRAW / counts.sum()), 10).astype(int)
        at = simulated({name: values[draw] for name, values in draws.items()}, each)
        chances[draw] = [placed.mean(axis=0) for _, placed in at]
    chances /= chances.sum(axis=-1, keepdims=True)
    return chances[:, ::2], chances[:, 1::2]
