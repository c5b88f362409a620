"""Concurrent calibration of several groups, with anchors that may drift."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bayespsych.data import Responses
from bayespsych.data.responses import require_no_survey
from bayespsych.engine.priors import PriorChoices
from bayespsych.errors import DataError, ModelError
from bayespsych.irt import ItemBank
from bayespsych.irt.choice import ModelChoice, OptionCounts, model_keys
from bayespsych.irt.model.factory import calibration
from bayespsych.linking.fixed import join_to_bank
from bayespsych.linking.joining import (
    Anchors,
    Forms,
    common_items,
    group_names,
    join,
    models_by_column,
    require_said,
)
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
    same_people: bool | None = None,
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
    `item_covariates`, `item_residual`, `traits` and `structure` are refused.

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
    require_said(data, same_people)
    if bank is None:
        names = group_names(data)
        if len(names) < 2:
            raise DataError(f"A link needs two groups, or a bank=, and there is only {names[0]!r}.")
        joined = join(data, anchors, reference, same_people=bool(same_people))
    else:
        joined, names = join_to_bank(data, bank, anchors, reference)
        stored = stored or StoredBank.of(bank, joined.items)
    if same_people:
        _require_growth(joined, bank, population)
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
        same_people=bool(same_people),
    )
    return calibration("link", joined, chosen, priors, stored.anchors if stored else None)


def _require_growth(data: Responses, bank: ItemBank | None, population: str) -> None:
    """Refuse what the model of growth does not have."""
    instead = "Link the waves as separate samples, with same_people=False, for a trend without people's gains"
    require_no_survey(data, "same_people=True", f"{instead}.")
    asked = {
        "cluster=": data.cluster is not None,
        "covariates=": len(data.covariates.columns),
        "bank=": bank is not None,
        "population='learned'": population == "learned",
    }
    if given := " or ".join(name for name, present in asked.items() if present):
        raise ModelError(f"same_people=True cannot go with {given}. {instead}; or leave that out.")
