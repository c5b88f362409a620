"""The forms that a link equates, named by a group or by their items."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from bayespsych.data.table import matching
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.irt import ItemBank
from bayespsych.irt.versions import BANK
from bayespsych.linking.fit.anchors import other_group

if TYPE_CHECKING:
    from bayespsych.linking.fit.link import LinkFit

type Form = str | Sequence[str] | None


class Named(NamedTuple):
    """The group that took a form, and the form's items unless they are all of that group's."""

    group: str
    items: tuple[str, ...] | None = None


def named(fit: "LinkFit", new: Form, base: Form) -> tuple[Named, Named]:
    """The two forms of ``fit.equate``."""
    groups = list(fit.versions.groups)
    onto = _named(fit, fit.versions.reference if base is None else base, groups, "base")
    own = other_group(fit, None, onto.group, "new") if new is None else new
    form = _named(fit, own, sorted(groups, key=lambda name: name == onto.group), "new")
    if form == onto:
        raise ModelError(f"new= and base= are both the form of {form.group!r}. Name two forms.")
    if base is None and fit.versions.banked:
        held, given = (len(bank_of(fit, each).scored.items) for each in (onto, form))
        if held > given:
            raise ModelError(
                f"The stored bank has {held} scored items and the new form {given}, so the bank may be a pool "
                f"of forms. List one form's items as base=, or give base={BANK!r} if they are all one."
            )
    return form, onto


def bank_of(fit: "LinkFit", form: Named) -> ItemBank:
    """A form's items as its group saw them, with that group's population."""
    stored = fit.options.bank
    if stored is None or form.group != BANK:
        bank = fit.bank_for(form.group)
    elif stored.held is None and form.items is None:
        raise ModelError(
            "This fit holds only the anchors of the stored bank. Equate to its whole form with "
            "bp.linking.true_score_equating(fit.bank_for(group), bank), or link again."
        )
    else:
        return stored.whole.select(form.items or [i for i in stored.layout.items if i not in stored.resting])
    return bank if form.items is None else bank.select(form.items)


def _named(fit: "LinkFit", form: str | Sequence[str], groups: list[str], argument: str) -> Named:
    """Listed items are taken as the first of `groups` that has them all saw them."""
    if not isinstance(form, list | tuple):
        require_known(str(form), groups, "group")
        return Named(str(form))
    stored, versions = fit.options.bank, fit.versions
    held = {
        name: [item for item, saw in zip(versions.items, seen, strict=True) if saw]
        for name, seen in zip(versions.groups, versions.seen, strict=True)
    } | ({BANK: list(stored.layout.items)} if stored else {})
    every = list(dict.fromkeys(item for items in held.values() for item in items))
    items = matching(form, every, f"item in {argument}=")
    for name in groups:
        if set(items) <= set(held[name]):
            return Named(name, tuple(items))
    raise ModelError(f"No one group took all of {listing(items)}, so {argument}= is not one form.")
