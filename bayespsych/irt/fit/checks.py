"""Checks of a calibration against its data and its priors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayespsych.draws import SAMPLE_DIMS, summarize, thin
from bayespsych.errors import ModelError
from bayespsych.fits.sensitivity import prior_sensitivity
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.fit.calibration import Calibration

if TYPE_CHECKING:
    from bayespsych.irt.checks.results import Checks
    from bayespsych.irt.fit.prior_checks import PriorPredictive


class CheckMethods(Calibration):
    """Checks of a calibration against its data and its priors."""

    def check(self, *, replicates: int = 200, most_people: int = 10_000, seed: int | None = None) -> "Checks":
        """Check item fit, local dependence, the sum scores and person fit, and list what deserves a look.

        Parameters
        ----------
        replicates : int
            Data sets to draw from the posterior, each with new people and the real data's groups and gaps.
        most_people : int
            Beyond this, the predictive checks use a random sample. Item and person fit use everyone.
        seed : int, optional
            By default it follows the fit's own, so that the result is the same each time.

        Returns
        -------
        Checks
            Its repr is the short list, ``.flags``. The tables are ``.items``, ``.pairs``, ``.sum_scores``,
            ``.people``, ``.distractors`` and ``.overall``.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_irt(bp.datasets.load("lsat6"), "2pl", seed=1, progress=False)
        >>> fit.check().flagged_items
        []
        """
        if replicates < 100 or most_people < 100:
            raise ModelError("The checks need replicates= and most_people= of at least 100.")
        if (key := (replicates, most_people, seed)) not in self._checks:
            self._checks[key] = self._check(*key)
        return self._checks[key]

    @cached_property
    def _checks(self) -> dict[tuple[int, int, int | None], "Checks"]:
        return {}

    def _check(self, replicates: int, most_people: int, seed: int | None) -> "Checks":
        from bayespsych import classical, ctt
        from bayespsych.irt.checks.results import check
        from bayespsych.irt.fit.prior_checks import sample_of

        data = self._people("a check").select(items=self.layout.items)
        sample = sample_of(data, self.codes, thin(self._population(), replicates))
        people = data.people[(self.codes >= 0).any(axis=1)]
        bank = self.bank
        found = check(
            bank.thin(replicates),
            bank.point(),
            sample,
            people,
            ctt.distractors(data),
            data.probably_reversed(),
            most_people,
            self._generator(seed),
        )

        q3 = classical.q3(data, bank).to_numpy()
        first, second = (found.items.index.get_indexer(found.pairs.index.get_level_values(k)) for k in (0, 1))
        s_x2 = pd.DataFrame(np.nan, found.items.index, ["statistic", "df", "p"])
        complete, notes = int((self.codes >= 0).all(axis=1).sum()), found.notes
        if complete:
            s_x2 = classical.s_x2(data, bank, fixed_slopes=(bank.a == 1).all(SAMPLE_DIMS).to_numpy())
        if complete < len(people):
            notes += (f"S-X2 needs whole patterns, which {complete:,} of the {len(people):,} people have.",)
        items = found.items.assign(s_x2=s_x2["statistic"], s_x2_df=s_x2["df"], s_x2_p=s_x2["p"])
        return replace(found, items=items, pairs=found.pairs.assign(q3=q3[first, second]), notes=notes)

    def prior_predictive(
        self, *, priors: Mapping[str, Any] | None = None, draws: int = 200, seed: int | None = None
    ) -> "PriorPredictive":
        """The data that this model's priors expect, beside the real data.

        `priors` replaces some of the fit's own. Give again any that were PyMC objects, since a fit keeps only
        their description. See `bayespsych.prior_predictive`, which needs no fit.
        """
        from bayespsych import models
        from bayespsych.irt.fit.prior_checks import prior_predictive

        if self.construct != "irt":
            raise ModelError("Prior predictive checks are for fit_irt's models. Check each form's own fit.")
        own = {row["parameter"]: row["prior"] for row in self.provenance["priors"] if row["source"] == "user"}
        choices = {name: self.options[name] for name in ("model", "guessing", "options", "reference")}
        model = models.irt(
            self._people("a prior predictive check"), priors=own | dict(priors or {}), **choices
        )
        return prior_predictive(model, draws=draws, seed=self._generator(seed))

    def prior_sensitivity(self, names: str | Sequence[str] | None = None) -> pd.DataFrame:
        """How much the priors matter for each parameter; by default, those of the items and population.

        See `bayespsych.fits.sensitivity.prior_sensitivity`.
        """
        return prior_sensitivity(self, list(summarize(self._headline()).index) if names is None else names)

    def _nested_in(self, other: Calibration) -> bool:
        """Whether `other` becomes this model when some of its parameters are fixed or made equal."""
        kinds = zip(self.layout.families, other.layout.families, self.layout.n_categories, strict=True)
        # With two categories, every family without extras is the logistic item that the others extend.
        families = all(
            own == theirs or (size == 2 and not FAMILIES[own].extras) for own, theirs, size in kinds
        )
        slopes = set(other.options["shares_slope"]) <= set(self.options["shares_slope"])
        own_c = "c" in self.layout.extras and self.options["guessing"] == "item"
        guessing = not (own_c and other.options["guessing"] == "common")
        groups = self.data.group is None or self.data.group.equals(other.data.group)
        return families and slopes and guessing and groups

    def plot_item_fit(self, items: Sequence[str] | None = None, **options: Any) -> Any:
        """Observed against fitted curves; see `bayespsych.irt.plots.checks.item_fit`."""
        from bayespsych.irt.plots.checks import item_fit

        return item_fit(self.check(), self.bank.labels, items, **options)

    def plot_sum_scores(self, **options: Any) -> Any:
        """Sum scores against their replicates; see `bayespsych.irt.plots.checks.sum_scores`."""
        from bayespsych.irt.plots.checks import sum_scores

        return sum_scores(self.check(), **options)

    def plot_item_rest(self, **options: Any) -> Any:
        """Item-rest correlations against their replicates; see `bayespsych.irt.plots.checks.item_rest`."""
        from bayespsych.irt.plots.checks import item_rest

        return item_rest(self.check(), self.bank.labels, **options)

    def plot_dependence(self, **options: Any) -> Any:
        """Item pairs' odds ratios against their replicates; see `bayespsych.irt.plots.checks.dependence`."""
        from bayespsych.irt.plots.checks import dependence

        return dependence(self.check(), self.bank.labels, **options)

    def plot_person_fit(self, **options: Any) -> Any:
        """The distribution of person fit; see `bayespsych.irt.plots.checks.person_fit`."""
        from bayespsych.irt.plots.checks import person_fit

        return person_fit(self.check(), **options)

    def plot_sensitivity(self, **options: Any) -> Any:
        """The parameters that depend most on the priors; see `bayespsych.irt.plots.checks.sensitivity`."""
        from bayespsych.irt.plots.checks import sensitivity

        return sensitivity(self.prior_sensitivity(), **options)
