"""From a model's name to each item's family, slope and guessing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from bayespsych.data import Responses, copied_items, require_responses
from bayespsych.errors import DataError, ModelError, listing, require_known
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.family import Family
from bayespsych.irt.layout import Layout

type ModelChoice = str | Family | Mapping[str, str | Family]
type OptionCounts = int | Mapping[str, int] | None

BINARY, POLYTOMOUS = "2pl", "gpcm"
# A family that declares another c keeps its own prior for it.
GUESSING = FAMILIES["3pl"].extras["c"]
# Names that tie the slopes together, and leave the family to the number of categories.
SHARED_SLOPE = ("rasch", "1pl", "pcm")
# Fewer parameters than this many items have cannot all be learned from their patterns.
FEWEST_ITEMS = {"shared": 2, "own": 3}


@dataclass(frozen=True)
class ItemChoice:
    """What is estimated for each item.

    Attributes
    ----------
    layout : Layout
    shares_slope : tuple of bool
        The items with one slope between them.
    copied : tuple of bool
        The items that copy or mirror another, exactly or nearly.
    unit_slope : bool
        Whether that slope is 1, so that the SD of theta is estimated.
    guessing : {"item", "common"}
    n_options : tuple of int or None
        Each item's number of options, where known.
    notes : tuple of str
    """

    layout: Layout
    shares_slope: tuple[bool, ...]
    copied: tuple[bool, ...]
    unit_slope: bool
    guessing: str
    n_options: tuple[int | None, ...]
    notes: tuple[str, ...]

    def take(self, positions: Sequence[int] | np.ndarray, layout: Layout) -> Self:
        """The choice for some of the items, which have this `layout`."""
        taken: dict[str, Any] = {
            name: tuple(getattr(self, name)[k] for k in positions)
            for name in ("shares_slope", "copied", "n_options")
        }
        return replace(self, layout=layout, **taken)


def model_names() -> list[str]:
    """Every name that `choose_items` takes."""
    return [*SHARED_SLOPE, *FAMILIES]


def model_keys(model: ModelChoice) -> str | dict[str, str]:
    """A choice of models as a fit keeps it, with each family as its key."""
    if not isinstance(model, Mapping):
        return str(model).lower()
    # To find a user's family's key is to try it, which is done once.
    keys = {number: str(each).lower() for number, each in {id(each): each for each in model.values()}.items()}
    return {str(item): keys[id(each)] for item, each in model.items()}


def choose_items(
    data: Responses, model: ModelChoice, *, guessing: str = "item", options: OptionCounts = None
) -> ItemChoice:
    """Give each item of `data` its family under `model`; see `bayespsych.models.irt` for the arguments."""
    require_responses(data)
    names = _names(data, model)
    require_known(guessing, ("item", "common"), "guessing")
    n_options = _option_counts(data, options)
    values = data.category_values()
    families, points, notes = {}, {}, []
    for item, name in names.items():
        family = FAMILIES.with_own([name]).get(name)
        if family and family.options and item in data.coding.key:
            families[item], points[item] = name, _option_points(data, item)
        elif family and family.options and (isinstance(model, Mapping) or name not in FAMILIES):
            raise ModelError(
                f"The {name} model needs the options chosen on {item!r}. Read the data with key=."
            )
        elif len(values[item]) < 2:
            notes.append(
                f"Item {item!r} was set aside: it has {'one value only' if values[item] else 'no responses'}."
            )
        else:
            families[item], points[item] = _family(name, len(values[item]), n_options[item]), values[item]

    unchosen = [
        f"{value:g} on {item}"
        for item, family in families.items()
        if len(points[item]) > 2 and not FAMILIES[family].options
        for value in points[item]
        if value not in data.score_counts[item].index
    ]
    if unchosen:
        notes.append(
            f"Nobody scored {listing(unchosen, 6)}. Such a category is kept, as like items have it, and its "
            "threshold rests on the priors. If the item has no such category, list its own in categories=."
        )
    copies = {item for copy in copied_items(data) for item in (copy.first, copy.second)}
    if bounded := [item for item in families if item in copies and names[item] not in SHARED_SLOPE]:
        notes.append(
            f"The items {listing(bounded)} are copies, whose slopes can rise without end, so the default "
            "prior holds them below 4. They still count twice: leave out one of each pair."
        )
    shares = tuple(names[item] in SHARED_SLOPE for item in families)
    _require_identified(data, list(families), all(shares))
    guessed = any(FAMILIES[family].extras.get("c") == GUESSING for family in families.values())
    if not guessed and (options is not None or guessing != "item"):
        raise ModelError(
            "guessing= and options= describe the 3PL, but no item has a guessing parameter here."
        )
    if stepped := [
        i for i, family in families.items() if family == POLYTOMOUS and names[i] not in ("pcm", family)
    ]:
        kind = "partial credit" if names[stepped[0]] in SHARED_SLOPE else "generalised partial credit"
        notes.append(f"Items with more than two categories are {kind} items: {listing(stepped)}.")
    if (
        isinstance(model, str)
        and model in FAMILIES
        and FAMILIES[model].options
        and model not in families.values()
    ):
        raise ModelError(f"The {model} model needs the options that people chose. Read the data with key=.")
    return ItemChoice(
        layout=Layout(
            tuple(families), tuple(families.values()), tuple(tuple(map(float, p)) for p in points.values())
        ),
        shares_slope=shares,
        copied=tuple(item in copies for item in families),
        unit_slope=any(shares) and "1pl" not in names.values(),
        guessing=guessing,
        n_options=tuple(n_options[item] for item in families),
        notes=tuple(notes),
    )


def _names(data: Responses, model: ModelChoice) -> dict[str, str]:
    if isinstance(model, Mapping):
        for item in model:
            require_known(item, data.items, "item")
        if lacking := [item for item in data.items if item not in model]:
            raise ModelError(f"The mapping of items to models lacks {listing(lacking)}. Name every item.")
    keys = model_keys(model)
    names = {item: keys[item] if isinstance(keys, dict) else keys for item in data.items}
    known = FAMILIES.with_own(chosen := set(names.values()))
    for key in chosen.difference(known):
        require_known(key, model_names(), "model")
    used = [known[key].name.lower() for key in chosen.intersection(known)]
    if twice := [name for name in used if used.count(name) > 1]:
        raise ModelError(f"Two different families are named {twice[0]!r}. Give one of them another name.")
    return names


def _option_counts(data: Responses, options: OptionCounts) -> dict[str, int | None]:
    given = (
        options
        if isinstance(options, Mapping)
        else {}
        if options is None
        else dict.fromkeys(data.items, options)
    )
    for item, count in given.items():
        require_known(item, data.items, "item")
        if not isinstance(count, Integral) or count < 0 or count == 1:
            raise ModelError(
                f"options= gives {count!r} for {item!r}. Give the number of options, or 0 for a short answer."
            )
    counted = {item: len(listed) for item, listed in data.coding.options.items() if len(listed) > 1}
    return {item: int(given[item]) if item in given else counted.get(item) for item in data.items}


def _family(name: str, categories: int, n_options: int | None) -> str:
    family = FAMILIES.with_own([name]).get(name)
    for_steps = family is not None and family.gap_prior is not None and not family.options
    # With two categories the package's polytomous families are the logistic one, which a user's need not be.
    if for_steps and name not in FAMILIES:
        return name
    if categories > 2:
        return name if for_steps else POLYTOMOUS
    return name if family and family.gap_prior is None and not family.options and n_options != 0 else BINARY


def _option_points(data: Responses, item: str) -> tuple[float, ...]:
    """A category for each distractor, one for answers coded as wrong if there are any, and last the key."""
    distractors = [option for option in data.coding.options[item] if option not in data.coding.key[item]]
    answers = data.answers[item]
    omitted = data.coding.kinds(item, answers.categories)[1][answers.codes].any()
    return (*[0.0] * (len(distractors) + int(omitted)), 1.0)


def _require_identified(data: Responses, items: list[str], shared: bool) -> None:
    fewest = FEWEST_ITEMS["shared" if shared else "own"]
    if len(items) < fewest:
        mend = " With two items, use 'rasch' or '1pl'." if len(items) == 2 else ""
        raise ModelError(
            f"This model needs at least {fewest} items that vary, and there are {len(items)}.{mend}"
        )
    if all(len(data.score_counts[item]) < 2 for item in items):
        raise DataError(
            "Everyone gave the same responses, so the items cannot be calibrated. "
            "To score one person, use a bank: bank.score(data)."
        )
