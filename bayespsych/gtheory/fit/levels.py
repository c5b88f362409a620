"""What a fitted G study says about single people and raters."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, summarize, thin
from bayespsych.errors import ModelError, require_known
from bayespsych.fits.base import Fit
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.design import Design, Effect
from bayespsych.gtheory.effects import draw_effects

# Each draw of the components costs a factorisation, which then serves several pairs of draws of effects.
COMPONENT_DRAWS = 200
MOST_PAIRS = 10
SCORES_AT_ONCE = 500_000
LEVELS_AT_ONCE = 2000


class LevelMethods(Fit):
    """The effects of single levels, recovered after sampling."""

    @cached_property
    def design(self) -> Design:
        """The G study's design."""
        return Design(self.options["design"]).with_single(self.options.get("single", {}))

    @property
    def target(self) -> str:
        """The facet that is measured."""
        return str(self.options["target"])

    @cached_property
    def _allocation(self) -> Allocation:
        return Allocation(self._people("an estimate for each level"), self.design)

    def effects(self, effect: str, *, seed: int | None = None) -> xr.DataArray:
        """Draws of one effect at each of its levels that has a score, along ``level``.

        Effects are deviations from the mean of the universe, in the scores' units.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
        >>> fit.effects("rater").sizes["level"]
        4
        """
        term = self.design.terms[self.design.position(effect)]
        return (
            self._draws([term], seed)
            .assign_coords(level=self._allocation.labels(term).to_numpy())
            .rename("effect")
        )

    def universe_scores(self, prob: float = 0.95, *, seed: int | None = None) -> pd.DataFrame:
        """Each target's expected score over all levels of every facet, with an interval.

        It is adjusted for the raters and tasks that the target happened to get, and shrunk to the mean.

        Returns
        -------
        DataFrame
            By target: ``n`` scores, their ``observed`` mean, and ``mean, sd, median, lower, upper``.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
        >>> fit.universe_scores()["median"].idxmax()
        '5'
        """
        measured = self.design.measured(self.target)
        if (prob, seed) not in self._scores:
            terms = [term for term in self.design.terms if self.design.as_written(term) <= measured]
            self._scores[prob, seed] = self._table(self._draws(terms, seed, with_mean=True), measured, prob)
        return self._scores[prob, seed].copy()

    @cached_property
    def _scores(self) -> dict[tuple[float, int | None], pd.DataFrame]:
        """Tables already made, since a command writes, plots and reports the same one."""
        return {}

    def severity(self, facet: str = "rater", prob: float = 0.95, *, seed: int | None = None) -> pd.DataFrame:
        """How far below the average rater of the study each rater scores, in the scores' units.

        Positive is severe, and negative is lenient. For tasks or items it is their difficulty.

        Returns
        -------
        DataFrame
            By level: ``n`` scores, their ``observed`` mean, and ``mean, sd, median, lower, upper``.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
        >>> fit.severity("rater")["median"].idxmax()
        '2'
        """
        if not self.rated_facets():
            raise ModelError(
                f"In {str(self.design)!r} each {self.target!r} has its own levels of every facet, so none has "
                "a severity. If the same raters recur, cross them with the target in the design."
            )
        require_known(facet, self.rated_facets(), "facet with an effect of its own:")
        term = self.design.closure([facet])
        draws = self._draws([term], seed)
        return self._table(draws.mean("level") - draws, term, prob)

    def rated_facets(self) -> list[str]:
        """The facets that `severity` takes: those that are not the target, nor nested in it."""
        measured = self.design.measured(self.target)
        return [facet for facet in self.design.facets if not self.design.closure([facet]) & measured]

    def _draws(self, terms: Sequence[Effect], seed: int | None, *, with_mean: bool = False) -> xr.DataArray:
        kept = thin(self.posterior[["variance", "mean"]], COMPONENT_DRAWS).transpose(*SAMPLE_DIMS, ...)
        means = kept["mean"].to_numpy().ravel()
        variances = kept["variance"].to_numpy().reshape(len(means), -1)
        pairs = int(np.clip(SCORES_AT_ONCE // len(self._allocation.scores), 2, MOST_PAIRS))
        draws = draw_effects(self._allocation, terms, variances, means, pairs, self._generator(seed))
        if with_mean:
            draws += means[:, None, None]
        return xr.DataArray(
            draws.reshape(kept.sizes["chain"], -1, draws.shape[-1]), dims=[*SAMPLE_DIMS, "level"]
        )

    def _table(self, draws: xr.DataArray, term: Effect, prob: float) -> pd.DataFrame:
        starts = range(0, draws.sizes["level"], LEVELS_AT_ONCE)
        table = pd.concat([summarize(draws.isel(level=slice(k, k + LEVELS_AT_ONCE)), prob) for k in starts])
        codes = self._allocation.codes(term)
        table.insert(0, "n", np.bincount(codes))
        table.insert(1, "observed", np.bincount(codes, self._allocation.scores) / np.bincount(codes))
        return table.set_axis(self._allocation.labels(term))
