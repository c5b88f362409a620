"""People's scores and plausible values."""

import zlib
from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses, require_responses
from bayespsych.data.grouping import with_items
from bayespsych.data.weighting import of_survey, population_weights
from bayespsych.draws import SAMPLE_DIMS, point
from bayespsych.errors import ModelError
from bayespsych.fits.base import generator, people_of
from bayespsych.irt import ItemBank, posteriors, scoring
from bayespsych.irt.encoding import MISSING
from bayespsych.irt.fit.groups import as_seen, population_draws
from bayespsych.irt.plausible import draw_values, draw_within_levels
from bayespsych.irt.population import PersonPriors
from bayespsych.irt.population_model import cell_populations
from bayespsych.irt.reporting.conversion import scoring_bank, thetas
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


PEOPLE_BY_DRAWS = 2**22  # The most that is held at a time


def scores(
    fit: "IRTFit",
    data: Responses | None = None,
    method: str = "eap",
    *,
    prob: float = 0.95,
    conditional: bool = False,
    draws: int | None = None,
) -> pd.DataFrame:
    """Score the fit's own people, or new ones. A fit with a reporting scale takes its frozen prior and items.

    Parameters
    ----------
    data : Responses, optional
        Items are matched by name, and take the fit's key and reversals.
    method : {"eap", "map", "ml", "wle", "tcc", "sum-eap"}
        "eap" and "sum-eap" integrate over the item draws. The others use the posterior medians.
    prob : float
        The probability inside the interval.
    conditional : bool
        Whether "eap" and "map" take each person's prior from their group, covariates and cluster.
        By default everyone has one prior, so that equal answers get equal scores.
    draws : int, optional
        How many item draws to integrate over; see `ItemBank.score`.

    Returns
    -------
    DataFrame
        By person: ``theta``, ``sd``, ``lower``, ``upper``, the number of items ``answered``, and the
        ``reason`` why a score is NaN.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.scores(method="wle").shape
    (1000, 6)
    """
    method, (people, codes) = scoring.method_named(method), encoded(fit, data, "scoring them")
    if conditional:
        if method not in ("eap", "map"):
            raise ModelError(f"conditional=True goes with method='eap' or 'map', not with {method!r}.")
        fit, codes = as_seen(fit, people, codes)
        if method == "eap":
            positions = posteriors.chosen_draws(fit.bank, draws)
            bank = posteriors.representative(fit.bank, positions)
            population = posteriors.balanced(population_draws(fit), positions, SAMPLE_DIMS)
        else:
            bank, population = fit.bank.point(), point(population_draws(fit))
        chunks = priors_in_chunks(fit, people, population)
        table = pd.concat([scoring.score_codes(bank, codes[who], method, prob, own) for who, own in chunks])
    elif data is None:
        table = _own_scores(fit, method, prob, draws).copy()
    else:
        table = _unconditional(fit, codes, method, prob, draws)
    table.attrs["conditional"] = conditional
    return of_survey(table.set_axis(people.people), people)


def _unconditional(
    fit: "IRTFit", codes: np.ndarray, method: str, prob: float, draws: int | None
) -> pd.DataFrame:
    if rule := fit.scale_rule:
        counted = codes.compress(fit.bank.is_scored, axis=1)
        return thetas(scoring_bank(fit.bank, rule), rule, counted, method, prob, draws)
    return fit.bank.score_codes(codes, method, prob=prob, draws=draws)


@remembered
def _own_scores(fit: "IRTFit", method: str, prob: float, draws: int | None) -> pd.DataFrame:
    """A run wants them for a table, and again for each plot."""
    return _unconditional(fit, encoded(fit, None, "scoring them")[1], method, prob, draws)


def plausible_values(
    fit: "IRTFit", n: int = 10, data: Responses | None = None, *, seed: int | None = None
) -> pd.DataFrame:
    """Draw each person's theta from their posterior, given the population model.

    Each set comes from another draw of the items and the population. Analyse the sets one by one and
    combine the results with `bayespsych.pool`; never average them by person. They are valid for
    the variables in the population model, which ``attrs["conditioned_on"]`` lists, and shrink the effect
    of any other. Under a survey, analyse them by ``bp.read_scores(table, "pv*", survey=fit.data.survey)``.

    Parameters
    ----------
    n : int
        The number of sets.
    data : Responses, optional
        Other people than the fit's own, with the same group and covariates.
    seed : int, optional
        By default the values follow the fit's seed. Under any one seed, other people or responses get
        independent values.

    Returns
    -------
    DataFrame
        By person: ``pv1`` to ``pvN``. NaN for a person with no responses.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.plausible_values(n=5).shape
    (1000, 5)
    """
    people, codes = encoded(fit, data, "plausible values")
    bank, population, codes, rng = _sets(fit, n, people, codes, seed)
    chunks = priors_in_chunks(fit, people, population)
    values = np.concatenate([draw_values(bank, codes[who], priors, rng) for who, priors in chunks])
    table = pd.DataFrame(values, people.people, [f"pv{k + 1}" for k in range(n)])
    table.attrs = plausible_attrs(fit)
    return of_survey(table, people)


def plausible_within(fit: "IRTFit", n: int, labels: pd.Series) -> np.ndarray:
    """The fit's own people's plausible values ``(person, set)``, made valid for one more variable."""
    people, codes = encoded(fit, None, "plausible values")
    bank, draws, codes, rng = _sets(fit, n, people, codes, None)
    population, cell = cell_populations(draws, people, fit.setup.covariates)
    priors, level = PersonPriors(population.flat("cell"), cell), labels.factorize(use_na_sentinel=False)[0]
    return draw_within_levels(bank, codes, priors, level, population_weights(people), rng)


def _sets(
    fit: "IRTFit", n: int, people: Responses, codes: np.ndarray, seed: int | None
) -> tuple[ItemBank, xr.Dataset, np.ndarray, np.random.Generator]:
    """The items and the population behind `n` sets, the responses to those items, and the values' generator."""
    positions, rng = plausible_draws(fit, n, people, codes, seed)
    chain, draw = (xr.DataArray(k, dims="set") for k in np.divmod(positions, fit.posterior.sizes["draw"]))

    def chosen(draws: xr.Dataset) -> xr.Dataset:
        return draws.isel(chain=chain, draw=draw).drop_vars(SAMPLE_DIMS, errors="ignore").rename(set="draw")

    seen, codes = as_seen(fit, people, codes)
    return seen.bank.map(chosen), chosen(population_draws(fit)), codes, rng


def plausible_draws(
    fit: "IRTFit", n: int, people: Responses, codes: np.ndarray, seed: int | None
) -> tuple[np.ndarray, np.random.Generator]:
    """The flat position of the draw behind each of `n` sets of plausible values, and the generator of the values."""
    total = fit.posterior.sizes["chain"] * fit.posterior.sizes["draw"]
    if not isinstance(n, Integral) or not 1 <= n <= total:
        raise ModelError(f"n must be a whole number from 1 to the fit's {total:,} draws; it is {n!r}.")
    # Under one seed, two tests' values would otherwise share their errors, and correlate too highly.
    rng = generator(fit, seed, zlib.crc32(codes.tobytes() + "\n".join(people.people).encode()))
    return ((np.arange(n) + rng.random()) * total / n).astype(int), rng


def plausible_attrs(fit: "IRTFit") -> dict[Any, Any]:
    """What a table of plausible values says of itself, by which a gap on another variable is refused."""
    roles = [fit.data.group, fit.data.cluster, *(column for _, column in fit.data.covariates.items())]
    variables = [str(column.name) for column in roles if column is not None]
    return {"method": "plausible values", "conditioned_on": variables}


def person_priors(
    fit: "IRTFit", data: Responses | None = None, *, draws: xr.Dataset | None = None
) -> xr.Dataset:
    """Each person's prior under the population model, given their group, covariates and cluster.

    Parameters
    ----------
    data : Responses, optional
        Other people than the fit's own. A cluster that the fit has not seen adds its variance to the SD.
    draws : Dataset, optional
        Part of the posterior, such as ``thin(fit.posterior, 100)``, or its point value.

    Returns
    -------
    Dataset
        ``mean`` and ``sd`` along the draws' dims and ``cell``, and the integer ``person_cell`` along
        ``person``. People with one prior share a cell: ``found["mean"].isel(cell=found["person_cell"])``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "rasch", seed=1, progress=False)
    >>> fit.person_priors().sizes["cell"]
    1
    """
    data = people_of(fit, "the population's priors") if data is None else data
    population, cell = cell_populations(fit.posterior if draws is None else draws, data, fit.setup.covariates)
    return (
        population.parameters[["mean", "sd"]]
        .reset_coords(drop=True)
        .assign(person_cell=xr.DataArray(cell, {"person": data.people.to_numpy()}))
    )


def priors_in_chunks(
    fit: "IRTFit", data: Responses, draws: xr.Dataset
) -> Iterator[tuple[slice, PersonPriors]]:
    """People's own priors under some `draws` of the population, some people at a time."""
    each = max(PEOPLE_BY_DRAWS // draws["group_sd"].isel(group=0).size, 1)
    for start in range(0, max(len(data.people), 1), each):
        who = slice(start, start + each)
        population, cell = cell_populations(draws, data.select(people=who), fit.setup.covariates)
        yield who, PersonPriors(population.flat("cell"), cell)


def encoded(fit: "IRTFit", data: Responses | None, purpose: str) -> tuple[Responses, np.ndarray]:
    """The fit's own people or new ones, and their scored responses as category numbers."""
    if data is None:
        data, codes = people_of(fit, purpose), fit.codes
    else:
        codes = fit.bank.encode(calibrated(fit, data).scored())
    return data, np.where(fit.bank.is_scored, codes, MISSING)


def scored_codes(fit: "IRTFit") -> np.ndarray:
    """The fit's own responses to the items of ``fit.bank.scored``."""
    return np.ascontiguousarray(fit.codes[:, fit.bank.is_scored])


def calibrated(fit: "IRTFit", data: Responses) -> Responses:
    """New data without the items that the calibration set aside, as its notes say."""
    require_responses(data)
    aside = set(fit.data.items) - set(fit.layout.items)
    return with_items(data, [item for item in data.items if item not in aside] or data.items)
