"""Simulated item responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Responses
from bayespsych.data.traits import GENERAL
from bayespsych.errors import ModelError
from bayespsych.irt import ItemBank, curves
from bayespsych.irt.construction import family_named
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.family import Family

type Models = str | Family | Sequence[str | Family] | Mapping[str, str | Family]


@dataclass(frozen=True, repr=False, eq=False)
class SimulatedResponses(Responses):
    """Responses that know the truth: the `bank` and each person's `theta`."""

    bank: ItemBank = field(kw_only=True)
    theta: pd.Series = field(kw_only=True)


def item_bank(
    items: int | Sequence[str] = 20,
    model: Models = "2pl",
    *,
    categories: int | Sequence[int] = 5,
    c: float | Sequence[float] = 0.2,
    seed: Any = None,
) -> ItemBank:
    """Draw items, with ``log a ~ Normal(0.25, 0.3)`` and ``b ~ Normal(-0.5, 0.9)``.

    Parameters
    ----------
    items : int or list of str
    model : str, list or mapping
        One model, or one for each item. "rasch" and "pcm" have slopes of 1, and "1pl" one shared slope.
    categories : int or list of int
        Of graded and partial-credit items, whose thresholds lie around b, 0.5 to 1.1 apart.
    c : float or list of float
        The lower asymptote of 3PL items.
    seed : int or Generator, optional

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.simulate.item_bank(3, ["3pl", "2pl", "graded"], seed=1).layout.n_categories.tolist()
    [2, 2, 5]
    """
    generator = np.random.default_rng(seed)
    if isinstance(model, Mapping):
        items, model = list(model), list(model.values())
    names = [f"item{k + 1}" for k in range(items)] if isinstance(items, int | np.integer) else list(items)
    models = np.char.lower(
        [str(model)] * len(names) if isinstance(model, str | Family) else [*map(str, model)]
    )
    if len(models) != len(names):
        raise ModelError(f"There are {len(names)} items, but {len(models)} models.")
    if any(np.ndim(each) and len(np.ravel(each)) != len(names) for each in (categories, c)):
        raise ModelError(
            f"categories= and c= each take one value, or one for each of the {len(names)} items."
        )
    families = [FAMILIES[family_named(name)] for name in models]
    a = np.exp(generator.normal(0.25, 0.3, len(names)))
    a = np.select([np.isin(models, ["rasch", "pcm"]), models == "1pl"], [1.0, a[0]], a)
    b = generator.normal(-0.5, 0.9, len(names))
    thresholds = []
    for family, centre, count in zip(families, b, np.broadcast_to(categories, len(names)), strict=True):
        steps = generator.uniform(0.5, 1.1, 1 if family.gap_prior is None else count - 1).cumsum()
        thresholds.append(centre + steps - steps.mean())
    floors = np.where(["c" in family.extras for family in families], c, 0.0)
    return ItemBank(a, thresholds, floors, names, D=1, model=list(models))


def irt(
    people: int | None = None,
    items: int | Sequence[str] | ItemBank = 20,
    model: Models = "2pl",
    *,
    seed: Any = None,
    bank: ItemBank | None = None,
    theta: Any = None,
    categories: int | Sequence[int] = 5,
    c: float | Sequence[float] = 0.2,
    missing: float = 0.0,
    seen: int | None = None,
    **columns: Any,
) -> SimulatedResponses:
    """Simulate people's responses to items.

    Parameters
    ----------
    people : int, optional
        1,000 by default, or as many as `theta` has.
    items, model, categories, c
        As in `item_bank`. `items` may also be a bank.
    seed : int or Generator, optional
    bank : ItemBank, optional
        The true items, in place of random ones.
    theta : array, optional
        The true scores; by default drawn from the bank's population.
    missing : float
        The chance that a response is missing.
    seen : int, optional
        Each person is given this many items, chosen at random.
    **columns
        ``group``, ``cluster`` and ``covariates``, with one row for each person.

    Returns
    -------
    Responses
        With the true ``.bank`` and ``.theta``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.simulate.irt(500, 10, "2pl", seed=1)
    >>> data.scores.shape, data.theta.shape, data.bank.a.shape
    ((500, 10), (500,), (10,))
    """
    generator = np.random.default_rng(seed)
    source = items if bank is None else bank
    if not isinstance(source, ItemBank):
        source = item_bank(source, model, categories=categories, c=c, seed=generator)
    bank = source.point()
    if theta is None:
        theta = bank.population.at(generator.standard_normal(1000 if people is None else people))
    theta = np.asarray(theta, dtype=float)
    if theta.ndim != 1 or people not in (None, len(theta)) or not np.isfinite(theta).all():
        raise ModelError("theta needs one finite value for each person.")
    if not 0 <= missing < 1:
        raise ModelError(
            f"missing is the chance of a missing response, from 0 to below 1; it is {missing!r}."
        )
    size = len(bank.items)
    if seen is not None and not 0 < seen <= size:
        raise ModelError(f"seen must lie between 1 and the number of items, {size}; it is {seen!r}.")

    scores, points = np.empty((len(theta), size)), padded_points(bank.layout, np.nan)
    each = max(2**18 // size, 1)
    for start in range(0, len(theta), each):
        chances = curves.probabilities(bank.layout, bank.arrays, theta[start : start + each])
        scores[start : start + each] = points[np.arange(size), curves.draw_categories(chances, generator)]
    # Gaps are drawn last, so that one seed gives the same answers with and without them.
    for start in range(0, len(theta), each):
        part = scores[start : start + each]
        if missing:
            part[generator.random(part.shape) < missing] = np.nan
        if seen is not None:
            unseen = generator.random(part.shape).argpartition(seen - 1)[:, seen:]
            np.put_along_axis(part, unseen, np.nan, axis=1)
    data = Responses.from_array(scores, items=bank.items, **columns)
    held = {part.name: getattr(data, part.name) for part in fields(data)}
    return SimulatedResponses(**held, bank=bank, theta=pd.Series(theta, data.people, name="theta"))


@dataclass(frozen=True, repr=False, eq=False)
class SimulatedTraits(Responses):
    """Responses, with the `traits` as ``traits=`` takes them, the true `bank`, and people's `theta` by trait."""

    traits: dict[str, list[str]] = field(kw_only=True)
    bank: ItemBank = field(kw_only=True)
    theta: pd.DataFrame = field(kw_only=True)


def traits(
    people: int = 1000,
    items: Mapping[str, int] | None = None,
    model: str = "2pl",
    *,
    correlation: Any = 0.5,
    testlet_sd: Any = None,
    categories: int = 5,
    seed: Any = None,
    **columns: Any,
) -> SimulatedTraits:
    """Simulate responses to items that measure several traits.

    Parameters
    ----------
    people : int
    items : mapping of name to int, optional
        Each trait's number of items, which are named ``A1``, ``A2`` and so on. By default A and B have five each.
    model, categories, seed, **columns
        As in `irt`.
    correlation : float or matrix
        That of the traits, which are standard normal.
    testlet_sd : float or one for each trait, optional
        With it the traits are independent testlet effects, which are added to a general trait.

    Examples
    --------
    >>> data = bp.simulate.traits(200, {"A": 3, "B": 4}, testlet_sd=0.7, seed=1)
    >>> data.traits["A"], list(data.theta)
    (['A1', 'A2', 'A3'], ['general', 'A', 'B'])
    """
    generator, sizes = np.random.default_rng(seed), items or {"A": 5, "B": 5}
    named = {name: [f"{name}{k + 1}" for k in range(size)] for name, size in sizes.items()}
    bank = item_bank(
        [item for own in named.values() for item in own], model, categories=categories, seed=generator
    )
    matrix = np.where(np.eye(len(named)), 1.0, correlation if testlet_sd is None else 0.0)
    if not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix).min() < 0:
        raise ModelError(
            "correlation= must be a possible correlation matrix, or one value for every pair of it."
        )
    values = generator.multivariate_normal(np.zeros(len(named)), matrix, people)
    theta = pd.DataFrame(values, columns=list(named))
    if testlet_sd is not None:
        theta.insert(0, GENERAL, general := generator.standard_normal(people))
        values = general[:, None] + values * testlet_sd
    parts = [
        irt(bank=bank.select(own), theta=x, seed=generator)
        for own, x in zip(named.values(), values.T, strict=True)
    ]
    data = Responses.from_array(
        np.hstack([part.score_array() for part in parts]), items=bank.items, **columns
    )
    held = {part.name: getattr(data, part.name) for part in fields(data)}
    return SimulatedTraits(**held, traits=named, bank=bank, theta=theta.set_axis(data.people))
