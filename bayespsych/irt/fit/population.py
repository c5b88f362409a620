"""Plausible values, group differences and DIF."""

import zlib
from collections.abc import Collection, Mapping
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.errors import ModelError, listing, silenced, warn
from bayespsych.irt import ItemBank
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.fit.calibration import Calibration
from bayespsych.irt.population_model import person_priors

if TYPE_CHECKING:
    from bayespsych.linking.fit.link import LinkFit


class PopulationMethods(Calibration):
    """Plausible values, group differences and DIF."""

    def person_priors(self, data: Responses | None = None, *, draws: xr.Dataset | None = None) -> xr.Dataset:
        """Each person's prior under the population model, given their group, covariates and cluster.

        Parameters
        ----------
        data : Responses, optional
            Other people than the fit's own. A cluster that the fit has not seen adds its variance to the SD.
        draws : Dataset, optional
            Part of the posterior, such as ``thin(fit.posterior, 100)``, or its point value.

        Returns
        -------
        Dataset
            ``mean`` and ``sd`` along the draws' dims and ``cell``, and the integer ``person_cell`` along
            ``person``. People with one prior share a cell: ``found["mean"].isel(cell=found["person_cell"])``.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "rasch", seed=1, progress=False)
        >>> fit.person_priors().sizes["cell"]
        1
        """
        data = self._people("the population's priors") if data is None else data
        return person_priors(self.posterior if draws is None else draws, data, self.options.get("covariates"))

    def plausible_values(
        self, n: int = 10, data: Responses | None = None, *, seed: int | None = None
    ) -> pd.DataFrame:
        """Draw each person's theta from their posterior, given the population model.

        Each set comes from another draw of the items and the population. Analyse the sets one by one and
        combine the results with `bayespsych.pool`; never average them by person. They are valid for
        the variables in the population model, which ``attrs["conditioned_on"]`` lists, and shrink the effect
        of any other.

        Parameters
        ----------
        n : int
            The number of sets.
        data : Responses, optional
            Other people than the fit's own, with the same group and covariates.
        seed : int, optional
            By default the values follow the fit's seed. Under any one seed, other people or responses get
            independent values.

        Returns
        -------
        DataFrame
            By person: ``pv1`` to ``pvN``. NaN for a person with no responses.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
        >>> fit.plausible_values(n=5).shape
        (1000, 5)
        """
        total = self.posterior.sizes["chain"] * self.posterior.sizes["draw"]
        if not isinstance(n, Integral) or not 1 <= n <= total:
            raise ModelError(f"n must be a whole number from 1 to the fit's {total:,} draws; it is {n!r}.")
        people = self._people("plausible values") if data is None else data
        codes = self.codes if data is None else self.bank.encode(self._without_set_aside(data))
        # Under one seed, two tests' values would otherwise share their errors, and correlate too highly.
        content = zlib.crc32(codes.tobytes() + "\n".join(people.people).encode())
        generator = self._generator(seed, content)
        positions = ((np.arange(n) + generator.random()) * total / n).astype(int)
        values = self._plausible(people, codes, positions, generator)
        table = pd.DataFrame(values, people.people, [f"pv{k + 1}" for k in range(n)])
        roles = [self.data.group, self.data.cluster, *(column for _, column in self.data.covariates.items())]
        variables = [str(column.name) for column in roles if column is not None]
        table.attrs = {"method": "plausible values", "conditioned_on": variables}
        return table

    def _plausible(
        self, data: Responses, codes: np.ndarray, positions: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        from bayespsych.irt.plausible import draw_values

        chain, draw = np.divmod(positions, self.posterior.sizes["draw"])

        def chosen(draws: xr.Dataset) -> xr.Dataset:
            index = {"chain": xr.DataArray(chain, dims="set"), "draw": xr.DataArray(draw, dims="set")}
            return draws.isel(index).drop_vars(SAMPLE_DIMS, errors="ignore").rename(set="draw")

        bank = ItemBank.from_parameters(self.layout, chosen(self.bank.parameters))
        chunks = self._priors(data, chosen(self._population()))
        return np.concatenate([draw_values(bank, codes[who], priors, generator) for who, priors in chunks])

    def dif(self, prob: float = 0.95) -> pd.DataFrame:
        """Each item's shift in difficulty between groups and what it does, beside Mantel-Haenszel.

        The first call samples `dif_fit`, in which every item may shift. The shifts are taken to centre on
        zero, so a shift common to all items cannot be told from a true gap.

        Returns
        -------
        DataFrame
            By item, clearest first, with a row for each ``group`` that is compared ``against`` the reference.
            ``shift`` is how much harder the item is for that group, in units of theta, and ``p_harder`` the
            probability that it is harder at all. ``score_effect`` is the mean number of points that the group
            gains by the shift, and ``gap_effect`` what it adds to the group's mean in a model that ignores
            DIF. Each has an interval. ``unshrunk`` is the shift from the item's own responses alone. An item
            is ``flagged`` if that is at least one ETS delta, 0.43 logits, and is clear: the interval leaves
            out zero, or the unshrunk shift passes a Bonferroni bound. ``mh_odds_ratio``, ``mh_delta``,
            ``mh_chi2``, ``mh_p`` and ``ets`` are from `bayespsych.classical.mantel_haenszel`.

        Examples
        --------
        >>> import bayespsych as bp
        >>> data = bp.linking.join(bp.simulate.linked_forms(1000, outlier=0.8, seed=1).forms)
        >>> bp.fit_irt(data, "2pl", seed=1, progress=False).dif().index[0]
        'anchor01'
        """
        from bayespsych.irt.fit.dif import dif_table

        return dif_table(self.dif_fit, prob)

    @cached_property
    def dif_fit(self) -> "LinkFit":
        """The same model with every item free to shift between groups, sampled on first use."""
        from bayespsych.irt.fit.dif import SCALE_PRIOR
        from bayespsych.linking.fit.link import fit_link

        if self.options.get("drift"):
            return self  # type: ignore[return-value]
        if "bank" in self.options:
            raise ModelError("DIF against a stored bank needs a fit with drift=True.")
        if self.posterior.sizes["group"] < 2:
            raise ModelError("DIF compares groups, and this fit has one. Read the data with group=.")
        data = self._people("DIF")
        settings = self._settings(data.items)
        settings["priors"]["drift_scale"] = SCALE_PRIOR
        # The data's own concerns were raised by this fit.
        with silenced():
            fit = fit_link(data, reference=self.options["reference"], **settings)
        if not fit.diagnostics().ok:
            warn(f"In the model of DIF: {fit.diagnostics()!r}")
        return fit

    def plot_dif(self, **options: Any) -> Any:
        """Each item's shift beside Mantel-Haenszel's; see `bayespsych.linking.plots.dif`."""
        from bayespsych.linking.plots import dif

        return dif(self, **options)

    def plot_populations(self, **options: Any) -> Any:
        """Each group's distribution of theta; see `bayespsych.linking.plots.populations`."""
        from bayespsych.linking.plots import populations

        return populations(self, **options)

    def _settings(self, items: Collection[str], seed_offset: int = 0) -> dict[str, Any]:
        """The keywords that fit this model again, to some of its items."""
        if added := self.provenance.get("additions"):
            warn(f"This refits the factory's model, without the {listing(added)} that you added to it.")
        model, options = (
            {item: value for item, value in choice.items() if item in items}
            if isinstance(choice, Mapping)
            else choice
            for choice in (self.options["model"], self.options["options"])
        )
        families = {
            family
            for item, family in zip(self.layout.items, self.layout.families, strict=True)
            if item in items
        }
        guessed = any("c" in FAMILIES[family].extras for family in families)
        unused = {f"{family}_gap" for family in set(self.layout.families) - families}
        for name in set(self.layout.extras).difference(*(FAMILIES[family].extras for family in families)):
            unused |= {name, f"logit_{name}_mean", f"logit_{name}_sd"}
        sampler = self.provenance["sampler"]
        return {
            "model": model,
            "guessing": self.options["guessing"] if guessed else "item",
            "options": options if guessed else None,
            "priors": {
                row["parameter"]: row["prior"]
                for row in self.provenance["priors"]
                if row["source"] == "user" and row["parameter"] not in unused
            },
            "seed": sampler.get("seed", 0) + seed_offset,
            "draws": sampler["draws"],
            "chains": sampler["chains"],
            "progress": False,
        }
