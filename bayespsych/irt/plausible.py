"""Plausible values, and Rubin's rules for an analysis of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayespsych import bootstrap
from bayespsych.cores import in_threads
from bayespsych.data.traits import require_one_trait
from bayespsych.draws import tails
from bayespsych.errors import DataError, ModelError, warn
from bayespsych.irt import curves
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.likelihood import indicators
from bayespsych.irt.nodes import fullest_forms, node_spacing, spaced
from bayespsych.irt.population import PersonPriors

REACH = 7.0  # Prior SDs covered beyond every prior mean
# Each round leaves about one less the reliability of a level's distance from its own mean.
ROUNDS = 8
PRIOR_FREEDOM = 8


def draw_values(
    bank: ItemBank, codes: np.ndarray, priors: PersonPriors, generator: np.random.Generator
) -> np.ndarray:
    """One theta for each person under each of the bank's draws, ``(person, draw)``; NaN without responses."""
    from bayespsych.irt.scoring_loops import draw_thetas, rows_of

    starts, rows = rows_of(indicators(bank.layout, codes))
    flat, population, cell = bank.flat_arrays, priors.population, priors.cell.astype(np.int64)
    nodes = spaced(population, REACH, node_spacing(bank.layout, flat, population, fullest_forms(codes)) / 2)
    values, order = np.empty((len(flat["a"]), len(codes))), np.argsort(cell, kind="stable")
    # The first draw finds the nodes that matter to each person, and the others start from those.
    windows = np.tile([0, len(nodes)], (len(codes), 1))

    def fill(piece: tuple[int, np.ndarray]) -> None:
        draw, chance = piece
        table = curves.log_probs(bank.layout, {name: x[draw] for name, x in flat.items()}, nodes)
        prior, own = population.isel(draw=[draw]).packed(), windows.copy() if draw else windows
        values[draw] = draw_thetas(table, starts, rows, nodes, prior, cell, order, chance, own)

    pieces = ((draw, generator.random(len(codes))) for draw in range(len(values)))
    fill(next(pieces))
    in_threads(fill, pieces, "Plausible values", len(values) - 1)
    return np.where(np.diff(starts) > 0, values, np.nan).T


def draw_within_levels(
    bank: ItemBank,
    codes: np.ndarray,
    priors: PersonPriors,
    level: np.ndarray,
    weight: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """`draw_values` that also know each person's `level` of a variable which their priors lack.

    Under each draw a Gibbs sampler moves and stretches the priors of each level. Its own prior is that they
    need neither, and is worth one person for the move.
    """
    pairs, cell = np.unique(np.column_stack([priors.cell, level]), axis=0, return_inverse=True)
    model, own = priors.population.isel(cell=pairs[:, 0]), pairs[:, 1]
    weight = weight * (codes >= 0).any(axis=1)
    n = np.bincount(level, weight > 0)[:, None]
    members = bootstrap.indicators(level, len(n)).T * weight
    members = members * (n / np.bincount(level, weight)[:, None].clip(1e-300))
    values = draw_values(bank, codes, priors, rng)
    for _ in range(ROUNDS):
        z = np.nan_to_num((values - model.mean.to_numpy()[cell]) / model.sd.to_numpy()[cell])
        centre = members @ z / (n + 1)
        squares = PRIOR_FREEDOM + members @ z**2 - (n + 1) * centre**2
        stretch = np.sqrt(squares / rng.chisquare(PRIOR_FREEDOM + n, squares.shape))
        move = rng.normal(centre, stretch / np.sqrt(n + 1))
        moved = model.placed(model.mean + model.sd * move[own], model.sd * stretch[own])
        values = draw_values(bank, codes, PersonPriors(moved, cell), rng)
    return values


def pool(
    values: pd.DataFrame, analysis: Callable[[pd.Series], Any], *, prob: float = 0.95, df: float = np.inf
) -> pd.DataFrame:
    """Run an analysis on each set of plausible values, and pool the results by Rubin's rules.

    Parameters
    ----------
    values : DataFrame
        From ``fit.plausible_values()``. The analysis should use only the population model's variables.
    analysis : callable
        Takes one column. Returns ``(estimate, standard_error)``, as numbers or Series, or a fitted model
        with ``.params`` and ``.bse``.
    prob : float
    df : float
        The analysis's own degrees of freedom, for Barnard and Rubin's correction in small samples.

    Returns
    -------
    DataFrame
        For each quantity: ``estimate``, ``se``, ``lower``, ``upper``, ``df``, and ``measurement``, the share
        of the variance that lies between the sets.

    Examples
    --------
    >>> import pandas as pd
    >>> values = pd.DataFrame({"pv1": [0.0, 2.0], "pv2": [1.0, 3.0]})
    >>> pooled = pool(values, lambda theta: (theta.mean(), theta.sem()))
    >>> pooled.loc["value", ["estimate", "se"]].round(3).tolist()
    [1.5, 1.323]
    """
    if not isinstance(values, pd.DataFrame) or values.shape[1] < 2:
        raise DataError("Pooling needs a table with at least two sets of plausible values, one to a column.")
    require_one_trait(values.columns)
    if "theta" in values and "sd" in values:
        raise DataError("This is a table of people's scores. Pool fit.plausible_values() instead.")
    if values.attrs.get("survey"):
        warn(
            "These values come from a survey, and pool applies neither its weights nor its design. Your analysis "
            "must, as bp.read_scores(values, 'pv*', survey=fit.data.survey) does."
        )
    results = [_estimate(analysis(column)) for _, column in values.items()]
    estimates, errors = (pd.DataFrame([result[part] for result in results]) for part in (0, 1))
    sets = len(results)
    between = (1 + 1 / sets) * estimates.var(skipna=False)
    total = (errors**2).mean(skipna=False) + between
    share = (between / total).where(total != 0, 0.0)
    own = 0.0 if np.isinf(df) else (df + 3) / ((df + 1) * df * (1 - share))
    freedom = 1 / (share**2 / (sets - 1) + own)
    estimate, se = estimates.mean(skipna=False), np.sqrt(total)
    reach = stdtrit(freedom, tails(prob)[1]) * se
    columns = {"estimate": estimate, "se": se, "lower": estimate - reach, "upper": estimate + reach}
    return pd.DataFrame(columns | {"df": freedom, "measurement": share})


def _estimate(result: Any) -> tuple[pd.Series, pd.Series]:
    if hasattr(result, "params") and hasattr(result, "bse"):
        result = (result.params, result.bse)
    if not isinstance(result, tuple) or len(result) != 2:
        raise ModelError(
            "The analysis must return (estimate, standard_error), or a model with .params and .bse."
        )
    estimate = pd.Series(result[0], None if np.ndim(result[0]) else ["value"], dtype=float)
    return estimate, pd.Series(result[1], estimate.index, dtype=float)
