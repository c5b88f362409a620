"""People's posteriors of theta, integrated over the draws of the items.

Every choice made here follows from the bank and the person's own answers, so a result is the same to the
last bit alone or in a batch. Everyone starts on one grid, and moves to a finer or wider one if they need it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr

from bayespsych.cores import in_threads
from bayespsych.errors import ModelError
from bayespsych.irt import curves
from bayespsych.irt.construction import in_order
from bayespsych.irt.likelihood import indicators
from bayespsych.irt.nodes import node_spacing, spaced
from bayespsych.irt.parameters import ItemParameters
from bayespsych.irt.population import PersonPriors, Population

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Tabulation = Callable[[np.ndarray], np.ndarray]  # nodes -> log-probabilities (draw, row, node)

FEWEST_DRAWS, MOST_DRAWS = 32, 512
SD_ERROR = 0.002  # The Monte Carlo error that the number of draws aims at, as a share of a score's SD
MOST_NODES = 20_000
CHUNK = 2**23  # Responses times draws handled at a time


class Posteriors(NamedTuple):
    """Summaries ``(person, ...)``. `between` is the part of the variance that comes from the items' draws."""

    mean: np.ndarray
    sd: np.ndarray
    between: np.ndarray
    quantiles: np.ndarray
    below: np.ndarray


def summarise(
    bank: ItemParameters,
    codes: np.ndarray,
    levels: Sequence[float] = (),
    cuts: Sequence[float] = (),
    priors: PersonPriors | None = None,
) -> Posteriors:
    """Each person's posterior, pooled over every draw of `bank`; see `representative` for fewer draws.

    `levels` are the quantiles wanted, and `cuts` the values of theta whose lower tails are wanted.
    """
    return summarise_rows(
        bank,
        table_of(bank),
        lambda who: indicators(bank.layout, codes[who]),
        len(codes),
        levels,
        cuts,
        priors,
    )


def summarise_rows(
    bank: ItemParameters,
    table: Tabulation,
    rows: Callable[[np.ndarray], "csr_array"],
    people: int,
    levels: Sequence[float] = (),
    cuts: Sequence[float] = (),
    priors: PersonPriors | None = None,
) -> Posteriors:
    """`summarise` for any evidence whose log-likelihood is a sum of some `rows` of a `table`."""
    priors = priors or PersonPriors.shared(bank.prior, people)
    found = _integrate(bank, table, rows, priors, levels, cuts, False, _first_grid(bank))
    split = 3 + len(levels)
    return Posteriors(found[:, 0], np.sqrt(found[:, 1]), found[:, 2], found[:, 3:split], found[:, split:])


def log_marginal(bank: ItemParameters, codes: np.ndarray, priors: PersonPriors | None = None) -> np.ndarray:
    """Each person's log-likelihood with theta integrated out, ``(..., person)``, under every draw."""
    priors = priors or PersonPriors.shared(bank.prior, len(codes))
    given, grid = indicators(bank.layout, codes), _first_grid(bank)

    def under(start: int) -> np.ndarray:
        some = slice(start, start + FEWEST_DRAWS)
        own = PersonPriors(priors.population.isel(draw=some), priors.cell)
        return _integrate(bank, table_of(bank, some), given.__getitem__, own, (), (), True, grid).T

    parts = in_threads(under, range(0, priors.population.mean.sizes["draw"], FEWEST_DRAWS))
    return np.concatenate(parts).reshape(*bank.a.shape[:-1], len(codes))


def table_of(bank: ItemParameters, draws: slice = slice(None)) -> Tabulation:
    """The function that gives the bank's table on any nodes, with its draws along one axis."""
    flat = {name: values[draws] for name, values in bank.flat_arrays.items()}
    return lambda nodes: curves.log_probs(bank.layout, flat, nodes)


def representative[T: ItemParameters](bank: T, positions: np.ndarray) -> T:
    """A bank with few draws that scores people as all the draws would.

    The draws at `positions`, as from `chosen_draws`, are moved together so that their mean is that of all
    the draws. That removes the Monte Carlo error of the first order, which is nearly all of it.
    """
    moved = balanced(bank.parameters, positions, bank.draw_dims)
    kept = bank.flat_arrays["intercept"][positions]
    ordered = in_order(bank.layout, moved["intercept"].to_numpy())[bank.layout.step_item]
    moved["intercept"] = moved["intercept"].copy(data=np.where(ordered, moved["intercept"], kept))
    population = bank.population.map(lambda draws: balanced(draws, positions, bank.draw_dims))
    return bank.replace(parameters=moved, population=population)


def balanced(draws: xr.Dataset, positions: np.ndarray, dims: Sequence[str]) -> xr.Dataset:
    """The draws at flat `positions` along one dim ``draw``, with the mean and in the range of them all."""
    moved = {}
    for name, array in draws.items():
        array = array.transpose(*dims, ...)
        values = array.to_numpy().reshape(-1, *array.shape[len(dims) :])
        some = values[positions]
        some = np.clip(
            some + (values.mean(axis=0) - some.mean(axis=0)), values.min(axis=0), values.max(axis=0)
        )
        moved[name] = (("draw", *array.dims[len(dims) :]), some)
    return xr.Dataset(moved, draws.drop_dims(dims).coords)


def chosen_draws(bank: ItemParameters, count: int | None = None) -> np.ndarray:
    """The flat positions of `count` draws, spread evenly over the test's overall difficulty.

    By default there are enough that a score's SD has a Monte Carlo error near `SD_ERROR`. The less the items'
    uncertainty adds to a score's variance, the fewer that takes.
    """
    arrays, mean = bank.arrays, bank.population.mean.to_numpy()
    location = -arrays["intercept"].sum(axis=-1) / arrays["a"][..., bank.layout.step_item].sum(axis=-1) - mean
    order = np.argsort(location.ravel(), kind="stable")
    if count is None:
        count = FEWEST_DRAWS
        if len(order) > count:
            pilot = representative(bank, chosen_draws(bank, count))
            found = summarise(pilot, _pilot_answers(pilot))
            share = np.max(found.between / found.sd**2)
            # A variance from n draws has relative error sqrt(2 / n), and its root has half that.
            wanted = 2 * (share / (2 * SD_ERROR)) ** 2
            room = min(MOST_DRAWS, 100_000 / curves.first_row(bank.layout)[-1])
            count = max(8 * round(min(wanted, room) / 8), count)
    if count < 1:
        raise ModelError(f"draws must be at least 1; it is {count!r}.")
    count = min(count, len(order))
    return np.sort(order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])


def _pilot_answers(bank: ItemParameters) -> np.ndarray:
    """The answers of 25 people spread across the population, and of 25 who answer at random.

    The items' uncertainty matters most to an unusual pattern, whose score must be as accurate as any.
    """
    first = {name: values[0] for name, values in bank.arrays.items()}
    chances = curves.probabilities(bank.layout, first, bank.population.at(np.linspace(-2, 2, 25))[0])
    at_random = (chances > 0) / (chances > 0).sum(axis=1, keepdims=True)
    return curves.draw_categories(np.concatenate([chances, at_random], axis=-1), np.random.default_rng(0))


def _first_grid(bank: ItemParameters) -> tuple[Population, float]:
    """Its population and spacing. The items alone set them, so that they are the same whoever is scored."""
    everyone = bank.population.flat("cell").map(lambda draws: draws.mean(["cell", "draw"]))
    spacing = node_spacing(bank.layout, bank.arrays, everyone, np.zeros((1, len(bank.items))))
    return everyone, min(spacing, everyone.narrowest(), float(everyone.sd) / 5)


def _integrate(
    bank: ItemParameters,
    table: Tabulation,
    rows: Callable[[np.ndarray], "csr_array"],
    priors: PersonPriors,
    levels: Sequence[float],
    cuts: Sequence[float],
    marginal: bool,
    first_grid: tuple[Population, float],
) -> np.ndarray:
    from bayespsych.irt import scoring_loops as kernels

    everyone, spacing = first_grid
    packed, central_prior = (
        population.packed()
        for population in (
            priors.population,
            priors.population.map(lambda draws: draws.mean("draw", keepdims=True)),
        )
    )
    wanted, bounds = (np.array(x, dtype=float) for x in (levels, cuts))
    found = np.empty((len(priors.cell), packed.mean.shape[1] if marginal else 3 + len(wanted) + len(bounds)))

    def fill(flat: np.ndarray, central: np.ndarray, nodes: np.ndarray, who: np.ndarray) -> np.ndarray:
        verdict, own = np.empty(len(who), np.int8), np.zeros((len(who), found.shape[1]))
        people = *kernels.rows_of(rows(who)), packed, central_prior, priors.cell[who].astype(np.int64)
        kernels.integrate(flat, central, *people, nodes, wanted, bounds, marginal, verdict, own)
        found[who] = own
        return verdict

    # A grid is its reach in SDs and its fineness. The queue is taken in an order that visits each once.
    queue = {(8, 1): np.arange(len(priors.cell))}
    while queue:
        reach, fineness = min(queue)
        waiting = queue.pop((reach, fineness))
        if np.ptp(everyone.span(reach)) * fineness > MOST_NODES * spacing:
            raise ModelError(
                f"These items are too steep or too far out for a mean of {float(everyone.mean):g} and an SD of "
                f"{float(everyone.sd):g}. Give the bank the mean= and sd= of the scale that its parameters are on."
            )
        nodes = spaced(everyone, reach, spacing / fineness)
        laid = _node_major(table, nodes)
        each = max(CHUNK // (len(bank.items) * max(laid.shape[2], FEWEST_DRAWS)), 1)
        chunks = [waiting[start : start + each] for start in range(0, len(waiting), each)]
        on_grid = partial(fill, laid.reshape(len(laid), -1), laid.mean(axis=2), nodes)
        verdict = np.concatenate([np.empty(0, np.int8), *in_threads(on_grid, chunks, "Scoring")])
        for fault, grid in (
            (kernels.COARSE, (reach, 2 * fineness)),
            (kernels.NARROW, (reach * 3 // 2, fineness)),
        ):
            if (verdict == fault).any():
                queue[grid] = np.concatenate([queue.get(grid, waiting[:0]), waiting[verdict == fault]])
    return found


def _node_major(table: Tabulation, nodes: np.ndarray) -> np.ndarray:
    """The table as ``(row, node, draw)``, built a few nodes at a time to spare memory."""
    draws, rows, _ = table(nodes[:1]).shape
    laid, each = np.empty((rows, len(nodes), draws)), max(2**20 // (rows * draws), 1)
    for start in range(0, len(nodes), each):
        laid[:, start : start + each] = np.maximum(table(nodes[start : start + each]), -1e6).transpose(
            1, 2, 0
        )
    if np.isnan(laid).any():
        raise ModelError(
            "Some of the bank's parameters are not numbers, or not in the order that their model needs."
        )
    return laid
