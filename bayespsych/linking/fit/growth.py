"""Growth: the same people in several waves."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from bayespsych.data.grouping import UNGROUPED
from bayespsych.draws import summarize, tails
from bayespsych.engine.matrices import by_pair
from bayespsych.errors import ModelError, require_known
from bayespsych.fits import change
from bayespsych.fits.base import Comparer, people_of
from bayespsych.irt.fit import likelihoods, trait_scores
from bayespsych.irt.fit.groups import by_version
from bayespsych.irt.fit.refusals import inheriting_only
from bayespsych.irt.fit.traits import TraitsFit
from bayespsych.irt.options import Counts, IRTOptions
from bayespsych.irt.scoring import COLUMNS
from bayespsych.irt.traits.waves import rows_by_wave
from bayespsych.linking.fit.link import LinkFit
from bayespsych.methods import Plot, remembered

if TYPE_CHECKING:
    from bayespsych.irt.checks.results import Checks


def _log_likelihoods(fit: "GrowthFit") -> Any:
    return trait_scores.log_likelihoods(as_traits(fit))


def _size(fit: "GrowthFit") -> tuple[float, int]:
    return np.nan, likelihoods.maximum_likelihood(fit)[1] + fit.posterior.sizes["pair"]


@inheriting_only(
    "construct layout groups codes posterior populations versions completed without_small_groups scale_rule "
    "bank bank_for item_table score_table information sem marginal_reliability item_map unit_loading short_form "
    "trend gap percent_above pliability anchors cautions equate crosscheck prior_sensitivity "
    "plot_items plot_information plot_test plot_item_map plot_proportions plot_populations plot_sensitivity "
    "plot_trend plot_anchors plot_delta plot_equating "
    "plot_item_fit plot_sum_scores plot_item_rest plot_dependence plot_person_fit",
    "would take each wave for a sample of other people. To have that, link the waves with same_people=False.",
)
@dataclass(frozen=True, repr=False, eq=False)
class GrowthFit(LinkFit):
    """What `fit_link` gives with ``same_people=True``. It refuses any method that takes the waves for strangers.

    The waves are the groups. ``posterior`` adds their ``correlation``, and ``gain_sd``, the SD of people's true
    gains, both by the waves ``trait`` and ``other_trait``.
    """

    comparer = Comparer(
        _log_likelihoods,
        _size,
        lambda *_: False,
        likelihoods.by_option,
    )

    @classmethod
    def kind_for(cls, options: Any) -> Any:
        return cls if options.same_people else LinkFit

    @property
    def title(self) -> str:
        return f"Growth over {len(self.groups)} waves: {super().title.replace(' people in', ' sittings in')}"

    def notes(self) -> list[str]:
        return [
            *super().notes(),
            "The waves are of the same people, whose thetas are jointly normal. Given those, a person's answers to "
            "one item in two waves are taken as independent; the checks of local dependence show if they are not.",
        ]

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The trend, the populations, the scales of drift, and each pair of waves' correlation and SD of gains."""
        pairs = xr.Dataset({name: by_pair(self.posterior[name]) for name in ("correlation", "gain_sd")})
        return pd.concat([super().summary(prob), summarize(pairs, prob)]).rename_axis("quantity")

    def gains(
        self, before: str | None = None, after: str | None = None, *, prob: float = 0.95
    ) -> pd.DataFrame:
        """Each person's change in theta between two waves, given their answers in every wave.

        Gains are shrunk towards the mean gain, so they spread less than true gains do; see `true_gains`.

        Parameters
        ----------
        before, after : str, optional
            By default the first wave and the last.
        prob : float
            The probability inside the interval.

        Returns
        -------
        DataFrame
            By person: the EAPs ``before`` and ``after``; the posterior mean of the ``change``, with its ``sd``,
            ``lower`` and ``upper``; ``p_rose`` and ``p_fell``; the ``verdict``, which is "rose" or "fell" if the
            interval leaves out zero; and the ``reason`` for a NaN, for someone who missed either wave.

        Examples
        --------
        >>> waves = bp.simulate.linked_forms(300, correlation=0.8, seed=1).forms
        >>> bp.fit_link(waves, same_people=True, seed=1, progress=False).gains().shape
        (300, 10)
        """
        return _gains(self, *self._pair(before, after), prob).copy()

    def true_gains(self, before: str | None = None, after: str | None = None) -> xr.Dataset:
        """Draws of the ``mean`` and ``sd`` of the population's gains, the ``share_fell``, and the ``correlation``.

        These are free of measurement error. The waves are by default the first and the last.

        Examples
        --------
        >>> waves = bp.simulate.linked_forms(300, correlation=0.8, seed=1).forms
        >>> list(bp.fit_link(waves, same_people=True, seed=1, progress=False).true_gains())
        ['mean', 'sd', 'share_fell', 'correlation']
        """
        before, after = self._pair(before, after)
        pair = self.posterior[["gain_sd", "correlation"]].sel(trait=before, other_trait=after, drop=True)
        mean, sd = self.trend(before).sel(group=after, drop=True), pair["gain_sd"]
        return xr.Dataset(
            {"mean": mean, "sd": sd, "share_fell": ndtr(-mean / sd), "correlation": pair["correlation"]}
        )

    def scores(
        self,
        data: Any = None,
        method: str = "eap",
        *,
        prob: float = 0.95,
        conditional: bool = True,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """Each person's EAP in each of their waves, given all of those, as in `IRTFit.scores`.

        The prior is the growth model's.
        """
        _require_own(data)
        if not conditional:
            raise ModelError(
                "Scores of growth are conditional. For one prior for everyone, use fit.bank.score(data)."
            )
        wide = as_traits(self).scores(method=method, trait=self.groups, prob=prob, draws=draws)
        table = self._by_row(wide, [*COLUMNS, "answered"])
        table.loc[silent := table["answered"] == 0, list(COLUMNS)] = np.nan
        table["reason"] = pd.array(np.where(silent, "no responses", ""), dtype="str")
        table.attrs = {"method": "eap", "prob": prob, "conditional": True}
        return table

    def plausible_values(self, n: int = 10, data: Any = None, *, seed: int | None = None) -> pd.DataFrame:
        """As `IRTFit.plausible_values`, with a row for each person in each wave. A person's rows are one joint draw."""
        _require_own(data)
        wide = as_traits(self).plausible_values(n, trait=self.groups, seed=seed)
        table = self._by_row(wide, [f"pv{k + 1}" for k in range(n)])
        table.attrs = {"method": "plausible values", "conditioned_on": ["group"]}
        return table

    def check(self, *, replicates: int = 200, most_people: int = 10_000, seed: int | None = None) -> "Checks":
        """As `TraitsFit.check`, with each wave's version of an item as an item. Pairs across waves are checked too."""
        return as_traits(self).check(replicates=replicates, most_people=most_people, seed=seed)

    plot_gains = Plot("linking.plots:gains")

    def _pair(self, before: str | None, after: str | None) -> tuple[str, str]:
        pair = (
            self.groups[0] if before is None else str(before),
            self.groups[-1] if after is None else str(after),
        )
        for name in pair:
            require_known(name, self.groups, "wave")
        if pair[0] == pair[1]:
            raise ModelError(f"A gain is between two waves, and before= and after= are both {pair[0]!r}.")
        return pair

    def _by_row(self, wide: pd.DataFrame, ends: list[str]) -> pd.DataFrame:
        """From columns named by wave and one of the `ends`, a table with the rows of the joined data."""
        rows, parts = rows_by_wave(self.data, self.groups)[1], []
        for wave, own in zip(self.groups, rows.T, strict=True):
            part = wide.loc[own >= 0, [f"{wave}_{end}" for end in ends]]
            parts.append(part.set_axis(ends, axis=1).set_axis(self.data.people[own[own >= 0]]))
        return pd.concat(parts).loc[self.data.people]


@remembered
def as_traits(fit: GrowthFit) -> TraitsFit:
    """The same draws with a row for each person, and a trait for each wave that has its own versions of the items."""
    ids, rows = rows_by_wave(people_of(fit, "this"), fit.groups)
    long = by_version(fit)
    wave = [int(np.argmax([(own[row[row >= 0]] >= 0).any() for row in rows.T])) for own in long.codes.T]
    owner = dict(zip(long.layout.items, wave, strict=True))
    answers = {item: long.data.answers[item].take(rows[:, k], allow_fill=True) for item, k in owner.items()}
    data = replace(long.data, answers=answers, people=ids, group=None, background=pd.DataFrame())
    idata, posterior = long.idata.copy(), long.idata["posterior"].to_dataset()
    moments = (
        posterior[["group_mean", "group_sd"]].rename(group="trait").expand_dims(group=[UNGROUPED], axis=2)
    )
    idata["posterior"] = xr.DataTree(posterior.drop_dims("group").assign(moments))
    traits = {name: tuple(item for item in owner if owner[item] == k) for k, name in enumerate(fit.groups)}
    people = int(((rows >= 0) & (long.codes >= 0).any(axis=1)[rows]).any(axis=1).sum())
    setup = replace(
        long.setup, reference=UNGROUPED, counts=Counts(people, (people,), long.setup.counts.responses)
    )
    return TraitsFit(idata, data, IRTOptions(traits=traits), setup, fit.record)


@remembered
def _gains(fit: GrowthFit, before: str, after: str, prob: float) -> pd.DataFrame:
    wide, pair = as_traits(fit), [before, after]
    scores = wide.scores(trait=pair)
    table = change.paired(*(scores[f"{name}_theta"].where(scores[f"{name}_answered"] > 0) for name in pair))
    found = trait_scores.differences(wide, before, after, tails(prob))
    table[["change", "sd", "lower", "upper", "p_rose"]] = np.where((table[["reason"]] == ""), found, np.nan)
    return change.with_verdict(table, prob)


def _require_own(data: Any) -> None:
    if data is not None:
        raise ModelError(
            "A fit of growth scores its own people. Score one new sitting by fit.bank.score(data)."
        )
