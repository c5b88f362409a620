"""People's scores, plausible values and likelihoods under several traits."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.weighting import of_survey
from bayespsych.draws import tails
from bayespsych.errors import ModelError
from bayespsych.fits.base import generator, people_of
from bayespsych.irt import scoring
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.fit.scores import encoded, plausible_attrs, plausible_draws
from bayespsych.irt.fit.trait_draws import Draws, as_one_trait, mean_draw, position_of, traits_of
from bayespsych.irt.population import normalised
from bayespsych.irt.traits import marginals
from bayespsych.irt.traits.correlated import Correlated
from bayespsych.methods import remembered
from bayespsych.progress import counted

if TYPE_CHECKING:
    from bayespsych.irt.fit.traits import TraitsFit

type Wanted = str | Sequence[str] | None

SCORING_DRAWS, LOO_DRAWS, POINTS_A_DRAW = 48, 400, 64
# Reliability is that of this many simulated people, under each of this many draws.
SIMULATED, RELIABILITY_DRAWS = 1000, 100


def scores(
    fit: "TraitsFit",
    data: Responses | None = None,
    method: str = "eap",
    *,
    trait: Wanted = None,
    prob: float = 0.95,
    conditional: bool = False,
    draws: int | None = None,
) -> pd.DataFrame:
    """Score the fit's own people, or new ones, on a trait. All of their answers count, to any trait's items.

    Parameters
    ----------
    data, prob, conditional, draws
        As in `bayespsych.IRTFit.scores`.
    method : {"eap"}
    trait : str or list of str, optional
        By default the general trait, if there is one. A specific trait or a testlet's effect is in its own SDs.

    Returns
    -------
    DataFrame
        By person: ``theta``, ``sd``, ``lower``, ``upper``, the number of the trait's own items ``answered``, and
        the ``reason`` why a score is NaN. For a list of traits the columns are ``A_theta``, ``A_sd`` and so on.

    Examples
    --------
    >>> fit = bp.fit_irt(bp.simulate.traits(300, seed=1), traits={"A": "A*", "B": "B*"}, progress=False)
    >>> fit.scores(trait="A").shape
    (300, 6)
    """
    if (method := scoring.method_named(method)) != "eap":
        raise ModelError(
            f"Several traits are scored by method='eap', and method={method!r} is for one trait."
        )
    names, positions = _named(fit, trait)
    people, codes = encoded(as_one_trait(fit), data, "scoring them")
    some = Draws.spaced(fit, SCORING_DRAWS if draws is None else draws, balanced=True)
    structure, levels, parts = some.laid(1.2), tails(prob), [np.empty((len(positions), 0, 4))]
    for answers, each in some.chunks(people, codes, conditional, "Scoring"):
        totals: list[Any] = [0.0] * len(positions)
        for parameters, prior in each:
            found = structure.marginals(parameters, answers, prior, positions)
            totals = [total + x for total, x in zip(totals, found, strict=True)]
        parts.append(
            np.array(
                [_summary(x, structure.nodes(k), levels) for x, k in zip(totals, positions, strict=True)]
            )
        )
    silent, tables = (codes < 0).all(axis=1), {}
    for name, k, values in zip(names, positions, np.concatenate(parts, axis=1), strict=True):
        own = codes if k < 0 else codes[:, structure.trait == k]
        tables[name] = pd.DataFrame(np.where(silent[:, None], np.nan, values), people.people, scoring.COLUMNS)
        tables[name]["answered"] = np.count_nonzero(own >= 0, axis=1)
    table = _side_by_side(tables, trait).assign(
        reason=pd.array(np.where(silent, "no responses", ""), dtype="str")
    )
    table.attrs = {"method": method, "prob": prob, "conditional": conditional, "traits": names}
    return of_survey(table, people)


def plausible_values(
    fit: "TraitsFit",
    n: int = 10,
    data: Responses | None = None,
    *,
    trait: Wanted = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Draw each person's traits together from their posterior, given the population model.

    The k-th values of all the traits are one joint draw, also across calls with the same `n` and `seed`, so they
    correlate as the traits do. The other arguments are those of `bayespsych.IRTFit.plausible_values`.

    Parameters
    ----------
    trait : str or list of str, optional
        By default the general trait, if there is one.

    Returns
    -------
    DataFrame
        By person: ``pv1`` to ``pvN``, or for a list of traits ``A_pv1`` and so on. NaN without responses.

    Examples
    --------
    >>> fit = bp.fit_irt(bp.simulate.traits(300, seed=1), traits={"A": "A*", "B": "B*"}, progress=False)
    >>> list(fit.plausible_values(2, trait=["A", "B"]))
    ['A_pv1', 'A_pv2', 'B_pv1', 'B_pv2']
    """
    names, positions = _named(fit, trait)
    people, codes = encoded(as_one_trait(fit), data, "plausible values")
    chosen, rng = plausible_draws(fit, n, people, codes, seed)
    some = Draws.at(fit, chosen)
    # Nested traits are drawn at their nodes, which must then be close.
    structure, parts = some.laid(3.0 if traits_of(fit).general else 1.2), [np.empty((0, len(names), n))]
    for answers, each in some.chunks(people, codes, True, "Drawing plausible values"):
        parts.append(
            np.stack([structure.draw(x, answers, prior, rng)[:, positions] for x, prior in each], axis=-1)
        )
    values = np.where((codes < 0).all(axis=1)[:, None, None], np.nan, np.concatenate(parts))
    columns = [f"pv{k + 1}" for k in range(n)]
    tables = {name: pd.DataFrame(values[:, k], people.people, columns) for k, name in enumerate(names)}
    table = _side_by_side(tables, trait)
    table.attrs = plausible_attrs(fit) | {"traits": names}
    return of_survey(table, people)


def differences(fit: "TraitsFit", first: str, second: str, levels: Sequence[float]) -> np.ndarray:
    """Of each person's `second` correlated trait less their `first`: the mean, SD, quantiles, and chance of over 0."""
    people, codes = encoded(as_one_trait(fit), None, "this")
    some, (one, other), parts = (
        Draws.spaced(fit, SCORING_DRAWS, balanced=True),
        _named(fit, [first, second])[1],
        [],
    )
    structure: Any = some.laid(1.2)
    for answers, each in some.chunks(people, codes, True, "Finding gains"):
        values, weights = [], []
        for k, (parameters, prior) in enumerate(each):
            # Everyone takes the same points, so that equal answers get equal results.
            found = structure.weighted(parameters, answers, prior, POINTS_A_DRAW, np.full(len(prior.cell), k))
            spread = (found.root[:, other] - found.root[:, one]) @ found.offsets[k]
            values.append((found.centre[:, other] - found.centre[:, one])[:, None] + spread)
            weights.append(normalised(found.log_weights) / len(each))
        x, w = np.hstack(values), np.hstack(weights)
        mean = (w * x).sum(axis=1)
        ends = np.quantile(x, levels, axis=1, weights=w, method="inverted_cdf")
        sd = np.sqrt((w * x**2).sum(axis=1) - mean**2)
        parts.append(np.column_stack([mean, sd, *ends, (w * (x > 0)).sum(axis=1).clip(max=1)]))
    return np.concatenate(parts)


def reliability(fit: "TraitsFit", trait: Wanted = None) -> xr.DataArray:
    """Draws of the share of a trait's variance that its score holds, among people who answer every item.

    That is one less the mean posterior variance over the population's, found by simulation.

    Parameters
    ----------
    trait : str or list of str, optional
        By default the general trait if there is one, and otherwise all of them along ``trait``.

    Examples
    --------
    >>> fit = bp.fit_irt(bp.simulate.traits(300, seed=1), traits={"A": "A*", "B": "B*"}, progress=False)
    >>> bp.summarize(fit.reliability()).index.tolist()
    ['A', 'B']
    """
    trait = fit.traits if trait is None and not traits_of(fit).general else trait
    names = _named(fit, trait)[0]
    return _reliabilities(fit).sel(trait=names if _is_list(trait) else names[0], drop=True).copy()


@remembered
def _reliabilities(fit: "TraitsFit") -> xr.DataArray:
    some, rng, positions = Draws.spaced(fit, RELIABILITY_DRAWS), generator(fit), _named(fit, fit.traits)[1]
    structure, scored, found = some.laid(), as_one_trait(fit).bank.is_scored, []
    for parameters, prior in zip(
        counted(some.parameters, "Finding reliability"), some.shared(SIMULATED), strict=True
    ):
        codes = structure.simulate(parameters, structure.newcomers(prior, rng), rng)
        chances = structure.marginals(
            parameters, structure.answers(np.where(scored, codes, -1)), prior, positions
        )
        errors = [
            marginals.moments(x, structure.nodes(k))[1].mean()
            for x, k in zip(chances, positions, strict=True)
        ]
        found.append(1 - errors / np.append(prior.sd[0] ** 2, np.ones(len(errors) - prior.sd.shape[1])))
    return xr.DataArray(np.clip(found, 0, 1), {"trait": fit.traits}, ("draw", "trait"), name="reliability")


def log_likelihoods(fit: "TraitsFit") -> Iterator[tuple[xr.DataArray, np.ndarray]]:
    """Of each person who answered. Over correlated traits it has the exact integral's level at the posterior mean."""
    answered = (fit.codes >= 0).any(axis=1)
    people = (
        people_of(fit, "a comparison").select(people=answered),
        fit.codes[answered],
        True,
        "Cross-validating",
    )
    some, structure = Draws.spaced(fit, LOO_DRAWS), mean_draw(fit).laid()
    for (answers, each), (_, [(mean, prior)]) in zip(
        some.chunks(*people), mean_draw(fit).chunks(*people), strict=True
    ):
        found = np.array([structure.log_likelihood(parameters, answers, own) for parameters, own in each])
        if isinstance(structure, Correlated):
            found += structure.exact(mean, answers, prior, 2048, 0) - structure.log_likelihood(
                mean, answers, prior
            )
        yield xr.DataArray(found, dims=("draw", "pattern")), np.ones(found.shape[1])


def score_errors(fits: Mapping[Any, IRTFit]) -> dict[str, list[float]]:
    """Where a fit has a general trait, each fit's typical posterior SD of a score, in SDs of the population."""
    if not any(traits_of(fit).general for fit in fits.values()):
        return {}
    return {"score_sd": [score_error(fit) for fit in fits.values()]}


@remembered
def score_error(fit: Any) -> float:
    if fit.options.traits and not traits_of(fit).general:
        return np.nan
    spread = (as_one_trait(fit) if fit.options.traits else fit).bank.sd
    return float(np.sqrt((fit.scores()["sd"] ** 2).mean()) / np.median(spread))


def _is_list(trait: Wanted) -> bool:
    return isinstance(trait, list | tuple | pd.Index | np.ndarray)


def _named(fit: "TraitsFit", trait: Any) -> tuple[list[str], list[int]]:
    positions = list(
        dict.fromkeys(position_of(fit, name) for name in (trait if _is_list(trait) else [trait]))
    )
    if not positions:
        raise ModelError("trait= is empty. Name a trait, or give fit.traits for all of them.")
    return [fit.traits[k + traits_of(fit).general] for k in positions], positions


def _summary(chances: np.ndarray, nodes: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    chances = chances / chances.sum(axis=1, keepdims=True, dtype=float)
    mean, variance = marginals.moments(chances, nodes)
    return np.column_stack([mean, np.sqrt(variance), marginals.quantiles(chances, nodes, levels)])


def _side_by_side(tables: Mapping[str, pd.DataFrame], trait: Wanted) -> pd.DataFrame:
    if not _is_list(trait):
        return next(iter(tables.values()))
    return pd.concat([table.add_prefix(f"{name}_") for name, table in tables.items()], axis=1)
