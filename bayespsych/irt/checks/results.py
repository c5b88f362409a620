"""All the checks of one calibration, and the short list that they give."""

import html
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from bayespsych.errors import listing
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.checks import flags
from bayespsych.irt.checks.predictive import predictive_checks
from bayespsych.irt.checks.replication import Respondents
from bayespsych.irt.checks.residuals import Residuals

# Enough replicated people to place the lowest 1% of lz*.
NULL_PEOPLE = 20_000


@dataclass(frozen=True, repr=False, eq=False)
class Checks:
    """What ``fit.check()`` found. Its repr is the short list.

    Attributes
    ----------
    flags : DataFrame
        The short list: each entry's ``kind``, the items that it ``involves`` and its ``reason``.
    items : DataFrame
        By item: the size of misfit ``rmsd``, as a share of the item's range; its tests ``chi2``, ``df`` and
        ``tilt`` (a z, positive if the item is steeper than fitted), joined in ``p`` and ``p_adjusted``;
        the mean squares ``infit`` and ``outfit``, which flag nothing; ``slope``; ``item_rest`` with its
        predicted value and interval; ``flagged``; and the classical ``s_x2``, ``s_x2_df`` and ``s_x2_p``.
        ``lowest`` and ``highest`` are its possible scores.
    bins : DataFrame
        By item and bin of people: ``theta`` from their other responses, and the ``observed`` and
        ``predicted`` mean score with its ``se``.
    pairs : DataFrame
        By pair, most dependent first: ``odds_ratio``, its ``predicted`` value, their ``ratio``, the excess
        correlation ``residual_r``, ``z``, ``p``, ``p_adjusted``, ``flagged`` and the classical ``q3``.
    sum_scores : DataFrame
        The ``observed`` and ``predicted`` number of people at each sum score, with an interval.
    people : DataFrame
        By person: the number of items ``n``, ``lz`` (Snijders's lz*), ``p`` and ``flagged`` (p below 0.01).
    distractors : DataFrame
        Each wrong option's correlation with the rest score, beside the key's. Empty without ``key=``.
    overall : DataFrame
        The sum scores' distance from prediction, the second eigenvalue, and the share of aberrant people.
    notes : tuple of str
        What the checks were made on.
    labels : mapping
        The items' stems.
    """

    flags: pd.DataFrame
    items: pd.DataFrame
    bins: pd.DataFrame
    pairs: pd.DataFrame
    sum_scores: pd.DataFrame
    people: pd.DataFrame
    distractors: pd.DataFrame
    overall: pd.DataFrame
    notes: tuple[str, ...]
    labels: Mapping[str, str]

    @property
    def ok(self) -> bool:
        """Whether the short list is empty."""
        return self.flags.empty

    @property
    def flagged_items(self) -> list[str]:
        """The items that the short list names."""
        return list(self.items.index[self.items["flagged"]])

    @property
    def _headline(self) -> str:
        if self.ok:
            return "The checks found nothing that deserves a look."
        return f"Worth a look ({len(self.flagged_items)} of {len(self.items)} items):"

    def __repr__(self) -> str:
        return "\n".join([self._headline, *(f"- {reason}" for reason in self.flags["reason"]), *self.notes])

    def _repr_html_(self) -> str:
        entries = "".join(f"<li>{html.escape(reason)}</li>" for reason in self.flags["reason"])
        notes = html.escape(" ".join(self.notes))
        body = f"<p><b>{self._headline}</b></p><ul>{entries}</ul><p>{notes}</p>"
        return f'<div class="tex2jax_ignore">{body}</div>'


def check(
    bank: ItemBank,
    residuals: Residuals,
    sample: Respondents,
    people: pd.Index,
    distractors: pd.DataFrame,
    against: Collection[str],
    most_people: int,
    rng: np.random.Generator,
) -> Checks:
    """Run every check: a replicate for each of `bank`'s draws, and the `residuals` at their point value."""
    items, bins = residuals.items(sample)
    some = sample.at_most(most_people, rng)
    predictive = predictive_checks(
        bank.layout, some.codes, residuals.replicates(bank, some, rng), residuals.trait
    )
    person_table, aberrant = _person_fit(residuals, bank, sample, some, rng)

    item_rest = predictive.item_rest.add_prefix("item_rest_").rename(
        columns={"item_rest_observed": "item_rest"}
    )
    items = items.assign(p_adjusted=flags.adjusted(items["p"]), slope=residuals.slopes()).join(item_rest)
    items = items.assign(**residuals.mean_squares(sample))
    slopes, misfits = list(flags.slope_flags(items, against)), list(flags.misfit_flags(items, bins))
    pairs = flags.mark_pairs(predictive.pairs, [item for flag in slopes + misfits for item in flag.involves])
    overall = pd.concat([predictive.overall, aberrant])
    found = [
        *flags.distractor_flags(distractors),
        *slopes,
        *flags.dependence_flags(pairs, items["tilt"]),
        *misfits,
        *flags.overall_flags(overall),
    ]
    notes = [f"Predictive checks used {len(bank.flat_arrays['a'])} replicates"]
    notes[0] += "." if some is sample else f" of a random {len(some.codes):,} of the {len(people):,} people."
    if (sample.codes < 0).any():
        notes.append("Gaps are taken as unrelated to the responses; routing or omissions can raise flags.")
    if milder := ((pairs["p_adjusted"] < flags.FALSE_DISCOVERIES) & ~pairs["flagged"]).sum():
        notes.append(
            f"Pairs that depart from the model, but too mildly to be listed: {milder:,} of {len(pairs):,}."
        )
    if len(untested := items.index[items["p"].isna()]):
        notes.append(f"Too few responses vary to test the curve of {listing(untested, 5)}.")
    return Checks(
        flags=pd.DataFrame(found, columns=flags.Flag._fields),
        items=items.assign(flagged=items.index.isin([item for flag in found for item in flag.involves])),
        bins=bins,
        pairs=pairs,
        sum_scores=predictive.sum_scores,
        people=person_table.set_axis(people),
        distractors=distractors,
        overall=overall,
        notes=tuple(notes),
        labels=bank.labels,
    )


def _person_fit(
    residuals: Residuals, bank: ItemBank, sample: Respondents, some: Respondents, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each person's fit, and the row of `Checks.overall` for the share who are aberrant."""
    from scipy.stats import binom

    lz = residuals.people(sample.codes, sample.group)
    null = islice(residuals.replicates(bank, some, rng), -(-NULL_PEOPLE // len(some.codes)))
    p = residuals.lower_tail(lz, null, some.group)
    answered = (sample.codes >= 0).sum(axis=1)
    table = pd.DataFrame({"n": answered, "lz": lz, "p": p, "flagged": p < flags.ABERRANT})
    count, n = table["flagged"].sum(), max(table["p"].count(), 1)
    lower, upper = binom.interval(0.95, n, flags.ABERRANT)
    row = {"observed": count / n, "predicted": flags.ABERRANT, "lower": lower / n, "upper": upper / n}
    row["p"] = binom.sf(count - 1, n, flags.ABERRANT)
    return table, pd.DataFrame([row], pd.Index(["share of aberrant people"], name="statistic"))
