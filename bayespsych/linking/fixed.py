"""Fixed-parameter calibration: new data on the scale of a stored bank."""

from collections.abc import Mapping

import numpy as np

from bayespsych.data import Responses
from bayespsych.errors import DataError, ModelError
from bayespsych.irt import ItemBank
from bayespsych.irt.versions import BANK
from bayespsych.linking.codings import under_bank_coding
from bayespsych.linking.joining import Anchors, Forms, group_names, join

# The name of new data that come without one.
NEW = "new"


def join_to_bank(
    forms: Forms, bank: ItemBank, anchors: Anchors, reference: str | None
) -> tuple[Responses, list[str]]:
    """The joined data, in which just the anchors keep the names of the bank's items; and the groups."""
    if not isinstance(bank, ItemBank):
        raise ModelError("bank= takes an ItemBank, such as fit.bank or bp.ItemBank.read(path).")
    if reference is not None:
        raise ModelError("The bank sets the scale, so leave out reference=.")
    mean, sd = float(np.median(bank.mean)), float(np.median(bank.sd))
    if abs(mean) > 3 or not 0.2 < sd < 5:
        raise ModelError(
            f"The bank's population has mean {mean:g} and SD {sd:g}, and the priors suit a scale near 0 and "
            f"1. Link onto bank.rescaled({1 / sd:g}, {-mean / sd:g})."
        )
    if isinstance(forms, Responses) and forms.group is None:
        forms = {NEW: forms}
    groups = group_names(forms)
    if BANK in groups:
        raise DataError(f"The name {BANK!r} stands for the stored bank. Give that group another.")
    named = None if anchors is None or (isinstance(anchors, str) and anchors == "all") else np.ravel(anchors)

    pool, each = bank.pool, forms.values() if isinstance(forms, Mapping) else [forms]
    # Only the resting items that return count as shared, so that last year's headings, used again, are refused.
    stored = [i for i in pool.items if i in bank.items or any(i in form.items for form in each)]

    def recoded(data: Responses) -> Responses:
        held = [item for item in data.items if item in stored and (named is None or item in named)]
        return under_bank_coding(data, pool.coding, held)

    forms = {n: recoded(form) for n, form in forms.items()} if isinstance(forms, Mapping) else recoded(forms)
    return join(forms, anchors, stored=stored), groups
