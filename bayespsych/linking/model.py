"""Concurrent calibration of several groups, with anchors that may drift."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bayespsych.engine.priors import PriorChoices
from bayespsych.errors import DataError, ModelError
from bayespsych.irt import ItemBank
from bayespsych.irt.choice import ModelChoice, OptionCounts, model_keys
from bayespsych.irt.model.factory import calibration
from bayespsych.linking.fixed import join_to_bank
from bayespsych.linking.joining import Anchors, Forms, common_items, group_names, join, models_by_column
from bayespsych.linking.options import LinkOptions, StoredBank

if TYPE_CHECKING:
    import pymc as pm


def linking(
    data: Forms,
    model: ModelChoice = "2pl",
    *,
    reference: str | None = None,
    anchors: Anchors = None,
    drift: bool = True,
    bank: ItemBank | StoredBank | None = None,
    guessing: str = "item",
    options: OptionCounts = None,
    population: str = "auto",
    priors: PriorChoices = None,
    groups: Sequence[str] | None = None,
    marginal: bool = True,
    item_covariates: None = None,
    item_residual: bool = True,
    traits: None = None,
    structure: str = "correlated",
) -> "pm.Model":
    """Build one model of every group's responses.

    The arguments are those of `bayespsych.fit_link`, with `groups` and `marginal` as in `bayespsych.models.irt`.
    `item_covariates` and `item_residual` are refused.

    Returns
    -------
    pm.Model
        Unsampled, with the variables of `bayespsych.models.irt`, and ``drift`` and ``slope_drift`` by version,
        with their ``drift_scale`` and ``slope_drift_scale``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.linking(bp.simulate.linked_forms(200, seed=1).forms, "2pl")
    >>> model.coords["version"][0]
    'anchor01 in 2013'
    """
    if traits is not None or structure != "correlated":
        raise ModelError(
            "A link is of one trait, and takes no traits= or structure=. Link each trait by itself."
        )
    if item_covariates is not None or item_residual is not True:
        raise ModelError(
            "A link takes no item_covariates=. Read the forms with group=, and give them to fit_irt."
        )
    stored, bank = (bank, bank.anchors) if isinstance(bank, StoredBank) else (None, bank)
    if bank is None:
        names = group_names(data)
        if len(names) < 2:
            raise DataError(f"A link needs two groups, or a bank=, and there is only {names[0]!r}.")
        joined = join(data, anchors, reference)
    else:
        joined, names = join_to_bank(data, bank, anchors, reference)
        stored = stored or StoredBank.of(bank, joined.items)
    chosen = LinkOptions(
        model=models_by_column(model_keys(model), joined, names),
        guessing=guessing,
        options=models_by_column(options, joined, names),
        reference=reference,
        population=population,
        groups=tuple(map(str, groups or names)),
        marginal=marginal,
        drift=drift,
        anchors=common_items(joined, names, stored.layout.items if stored else ()),
        bank=stored,
    )
    return calibration("link", joined, chosen, priors, stored.anchors if stored else None)
