"""A calibration of several traits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bayespsych.data.traits import GENERAL
from bayespsych.draws import summarize
from bayespsych.engine.matrices import by_pair
from bayespsych.errors import ModelError, listing
from bayespsych.fits.base import Comparer
from bayespsych.irt.fit import checks, likelihoods, summaries, trait_scores
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.fit.refusals import inheriting_only, refusal
from bayespsych.irt.fit.trait_draws import Draws, as_one_trait, mean_draw, position_of, traits_of
from bayespsych.methods import Plot, remembered

if TYPE_CHECKING:
    from bayespsych.irt.checks.results import Checks

STRUCTURES = {"correlated": "correlated trait", "bifactor": "specific trait", "testlet": "testlet"}
# Past this, two traits are hardly worth telling apart.
ALIKE = 0.95


def _size(fit: "TraitsFit") -> tuple[float, int]:
    """No maximum is found, but `compare` still needs the number of parameters."""
    traits, count = traits_of(fit), likelihoods.maximum_likelihood(as_one_trait(fit))[1]
    k, groups, choice = len(traits.names), len(fit.groups), fit.setup.choice
    more: dict[str, Any] = {
        "testlet": k,
        "bifactor": np.count_nonzero(traits.position(fit.layout.items) >= 0),
        "correlated": (k - 1) * (k + 4 * (groups - 1)) // 2
        + max(_shared(traits.position(fit.layout.items), choice) - 1, 0),
    }
    return np.nan, count + int(more[traits.structure])


def _shared(position: np.ndarray, choice: Any) -> int:
    """How many traits have a shared slope, or an SD in its place."""
    return len(set(position[np.array(choice.shares_slope)]))


@inheriting_only(
    "construct layout groups codes posterior scale_rule trend without_small_groups prior_sensitivity "
    "plot_sensitivity plot_item_fit plot_sum_scores plot_item_rest plot_dependence plot_person_fit",
    "is for one trait, and this fit has several. Fit the items of one trait by themselves, without traits=.",
)
@dataclass(frozen=True, repr=False, eq=False)
class TraitsFit(IRTFit):
    """What `fit_irt` gives with ``traits=``. It refuses by name any method of `IRTFit` that needs a single trait.

    ``posterior`` adds ``correlation`` by ``trait`` and ``other_trait``, ``a_specific`` by item, or ``testlet_sd`` by
    ``trait``. ``a`` and ``b`` are on the general trait if there is one, and so are ``group_mean`` and ``group_sd``.
    Otherwise the first two are on the item's own trait, and the last two have the dim ``trait``.
    """

    comparer = Comparer(
        trait_scores.log_likelihoods,
        _size,
        lambda *_: False,
        likelihoods.by_option,
        trait_scores.score_errors,
    )

    @classmethod
    def kind_for(cls, options: Any) -> Any:
        return cls if options.traits else IRTFit

    @property
    def traits(self) -> list[str]:
        """The names that ``trait=`` takes: "general" first, if there is a general trait."""
        return [GENERAL] * traits_of(self).general + traits_of(self).names

    @property
    def title(self) -> str:
        count = len(traits_of(self).names)
        return f"{super().title}, with {count} {STRUCTURES[self.options.structure]}{'s' * (count > 1)}"

    def notes(self) -> list[str]:
        view, traits = as_one_trait(self), traits_of(self)
        which = "The general trait" if traits.general else "Each trait"
        found = [
            f"{self.setup.identification.replace('Theta', which, 1)} The traits are taken as jointly normal."
        ]
        if traits.structure == "correlated":
            pairs = summarize(relations(self))["median"]
            if alike := "; ".join(pairs.index[pairs.abs() > ALIKE]):
                found.append(f"Traits that correlate above {ALIKE} may be one: {alike}.")
        elif traits.structure == "bifactor" and (
            short := [k for k, own in traits.items.items() if len(own) < 3]
        ):
            found.append(
                f"With two items, only the product of the specific slopes is learned: {listing(short)}."
            )
        clustered = (traits.position(self.layout.items) >= 0).all()
        if (
            traits.general
            and len(traits.names) == 2
            and clustered
            and not all(self.setup.choice.shares_slope)
        ):
            found.append(
                "Two sets of items cannot show which is closer to the general trait, so the general slopes and "
                "scores lean on the priors, and the chains may mix slowly. Correlated traits need no such assumption."
            )
        found += [summaries.weighting_note(self)] * ("survey" in self.record.data)
        return [*found, *summaries.covariate_notes(view), *summaries.item_notes(view)]

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """What relates the traits, the items, and the estimated parts of the population."""
        moments = [] if traits_of(self).general else ["group_mean", "group_sd"]
        others = summaries.headline(as_one_trait(self)).drop_vars(moments, errors="ignore")
        tables = [summarize(relations(self).to_dataset(), prob), summarize(others, prob)]
        if moments:
            tables.append(summarize(self.posterior[moments], prob).query("sd > 1e-12"))
        return pd.concat(tables).rename_axis("quantity")

    def item_table(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each item: its trait and model, and each parameter's median, SD and interval, with D = 1."""
        table, traits = as_one_trait(self).item_table(prob), traits_of(self)
        table.insert(0, "trait", np.array([*traits.names, GENERAL])[traits.position(self.layout.items)])
        if "a_specific" in self.posterior:
            own = summaries.columns("a_specific", self.posterior["a_specific"], prob)
            place = list(table).index("a_upper") + 1
            table = pd.concat([table.iloc[:, :place], own, table.iloc[:, place:]], axis=1)
        return table

    def check(self, *, replicates: int = 200, most_people: int = 10_000, seed: int | None = None) -> "Checks":
        """As `IRTFit.check`, without the classical S-X2 and Q3. A rest score is within a correlated trait."""
        return _check(self, replicates, most_people, seed)

    def gap(self, a: str, b: str, *, trait: str | None = None) -> xr.Dataset:
        """The gap between two groups on a trait, by default the general one; see `IRTFit.gap`."""
        return population_of(self, trait).gap(a, b)

    def percent_above(
        self, a: str, b: str, cuts: ArrayLike | None = None, *, trait: str | None = None
    ) -> xr.Dataset:
        """Two groups' percent above each cut on a trait, by default the general one; see `IRTFit.percent_above`."""
        return population_of(self, trait).percent_above(a, b, cuts)

    crosscheck = refusal("The cross-check by maximum likelihood is for one trait, and this fit has several.")
    added_value = refusal("fit.added_value() is about sum scores. Use bp.fit_ctt with the same traits=.")
    invariance = refusal(
        "fit.invariance() is of a linear model. Use bp.fit_ctt with the same traits=, or dif() of one trait's fit."
    )
    plausible_values = trait_scores.plausible_values
    reliability = marginal_reliability = trait_scores.reliability
    scores = trait_scores.scores

    plot_traits = Plot("irt.plots.traits:relations")
    plot_scores = Plot("irt.plots.traits:distributions")
    plot_reliability = Plot("irt.plots.traits:reliability")
    plot_populations = Plot("irt.plots.traits:populations")
    plot_items = Plot("irt.plots.curves:item_curves", of=lambda fit: as_one_trait(fit).bank)
    plot_proportions = Plot("irt.plots.scores:proportions", of=as_one_trait)


@remembered
def _check(fit: TraitsFit, replicates: int, most_people: int, seed: int | None) -> "Checks":
    from bayespsych.irt.checks.traits import TraitResiduals

    def residuals(_: Any) -> TraitResiduals:
        some = mean_draw(fit), Draws.spaced(fit, len(view.bank.thin(replicates).flat_arrays["a"]))
        (point,), draws = (list(zip(x.parameters, x.by_group(np.zeros(0, int)), strict=True)) for x in some)
        return TraitResiduals(view.bank, structure, point, draws)

    view, structure = as_one_trait(fit), mean_draw(fit).laid()
    sets = [[fit.layout.items[k] for k in own] for own in structure.sets] * (not traits_of(fit).general)
    return checks.checks_of(view, residuals, sets, replicates, most_people, seed)[0]


def relations(fit: TraitsFit) -> xr.DataArray:
    """Draws of each pair's correlation, each testlet's SD, or each specific slope."""
    traits = traits_of(fit)
    if traits.structure == "bifactor":
        return fit.posterior["a_specific"].isel(item=traits.position(fit.layout.items) >= 0)
    return fit.posterior["testlet_sd"] if traits.general else by_pair(fit.posterior["correlation"])


def population_of(fit: TraitsFit, trait: str | None) -> IRTFit:
    """A one-trait fit whose groups are this trait's."""
    position = position_of(fit, trait)
    if traits_of(fit).general and position >= 0:
        raise ModelError(
            f"Groups differ on the general trait only, and {trait!r} is the same in all of them."
        )
    return as_one_trait(fit, max(position, 0))
