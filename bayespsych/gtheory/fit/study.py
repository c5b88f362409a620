"""A fitted G study, and the D studies that follow from it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.ratings import Ratings, RatingsSource
from bayespsych.data.readers import LAYOUT
from bayespsych.draws import summarize
from bayespsych.fits.base import Fit, fitted
from bayespsych.fits.sensitivity import prior_driven
from bayespsych.gtheory import decisions, planning
from bayespsych.gtheory.allocation import Weights
from bayespsych.gtheory.composites import MODEL_PAIR, PAIR, CompositeWeights
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.fit import levels, multivariate, textbook
from bayespsych.gtheory.fit.multivariate import study_of
from bayespsych.gtheory.options import GStudyOptions, GStudySetup
from bayespsych.methods import Plot


class GStudyFit(Fit):
    """The posterior of a G study's variance components; see `fit_gstudy`."""

    data: Ratings
    options: GStudyOptions
    setup: GStudySetup

    construct = "gstudy"

    @cached_property
    def design(self) -> Design:
        """The G study's design."""
        return Design(self.options.design).with_single(self.setup.single)

    @property
    def posterior(self) -> xr.Dataset:
        """The draws. The dims ``variable`` and ``other_variable`` say ``variate`` in `idata`, as ArviZ needs."""
        return super().posterior.rename(dict(zip(MODEL_PAIR, PAIR, strict=True)) if self.variables else {})

    @property
    def target(self) -> str:
        """The facet that is measured."""
        return self.options.target

    @property
    def title(self) -> str:
        levels, design = self.setup.levels, self.design
        count = levels[design.position(design.write([self.target]))]
        balance = "balanced" if self.setup.balanced else "unbalanced"
        scores, several = (
            self.record.data["scores"],
            f" for {len(self.variables)} variables" * bool(self.variables),
        )
        return (
            f"G study of {design}{several}: {scores:,} scores, {count:,} levels of {self.target}, {balance}"
        )

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of a multivariate study's variables. Any other has none."""
        return self.setup.variables.names if self.setup.variables else ()

    @property
    def sizes(self) -> dict[str, float]:
        """The effective number of levels of each facet behind one target's mean score in the G study."""
        return dict(self.setup.sizes)

    def components(self, weights: CompositeWeights = None) -> xr.DataArray:
        """Draws of each effect's variance, along ``effect``. The last effect is "residual".

        In a multivariate study they also run along ``variable``, unless `weights` ask for those of a composite.
        """
        return self.posterior["variance"] if weights is None else study_of(self).composite(weights)

    def shares(self, weights: CompositeWeights = None) -> xr.DataArray:
        """Draws of each effect's share of the variance of a single score; see `components`."""
        return (self.components(weights) / self.components(weights).sum("effect")).rename("share")

    def dstudy(
        self,
        n: Mapping[str, Any] | None = None,
        fixed: str | Sequence[str] = (),
        design: Design | str | None = None,
        *,
        cut: Any = None,
        weights: CompositeWeights = None,
    ) -> xr.Dataset:
        """Draws of what a planned design would give for a target's mean score.

        Parameters
        ----------
        n : mapping, optional
            The levels of each facet: a number, which may be fractional, or a list, which becomes a dim.
            A nested facet counts within each level of what it is nested in. Facets left out keep `sizes`.
            With neither `n` nor `design`, the result is for the scores as they were collected, gaps and all.
            A facet of which each variable has its own levels may have a mapping from variables to numbers.
        fixed : sequence of str
            Facets whose levels are the whole universe.
        design : str or Design, optional
            The planned design, which may nest facets that the G study crossed. In a crossed design every
            target gets the same levels. A facet of which each target had one level is nested by default.
        cut : float or list, optional
            Adds ``phi_cut``, the dependability of decisions at this cut on the mean score.
        weights : mapping or str, optional
            In a multivariate study, the score is the sum of each variable's mean score times its weight. The
            default is their mean, and a variable's name gives that one alone.

        Returns
        -------
        Dataset
            ``universe_variance``, ``relative_sem``, ``absolute_sem``, ``g`` and ``phi``.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
        >>> fit.dstudy(n={"rater": [1, 2, 4]})["phi"].dims
        ('chain', 'draw', 'rater')
        """
        study = study_of(self)
        result = study.dstudy(n, fixed, design, weights)
        if cut is not None:
            mean = self.posterior["mean"]
            mean = mean @ xr.DataArray(study.vector(weights), dims="variable") if self.variables else mean
            result["phi_cut"] = decisions.phi_at_cut(result, mean, cut)
        return result

    def cheapest(
        self,
        n: Mapping[str, Any],
        cost: planning.Cost = None,
        *,
        g: float | None = None,
        phi: float | None = None,
        assurance: float = 0.9,
        fixed: str | Sequence[str] = (),
        design: Design | str | None = None,
        weights: CompositeWeights = None,
    ) -> planning.Plan:
        """The least costly design that reaches a coefficient with a given probability.

        Parameters
        ----------
        n, fixed, design, weights
            The designs to try, and any composite, as for `dstudy`.
        cost : function or mapping, optional
            A function of the facets' sizes, by name, or a price for each unit, such as
            ``{"lesson": 40, "lesson x rater": 15}``. The default is the number of scores for one target and
            variable.
        g, phi : float
            The value to reach. Given both, a design must reach both.
        assurance : float
            The posterior probability with which it must.

        Returns
        -------
        Plan
            With ``n``, ``cost``, ``probability`` and the ``table`` of all designs. If none qualifies it is
            false, ``n`` is None, and it names the design that came closest.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
        >>> fit.cheapest(n={"rater": [1, 2]}, cost=lambda rater: 20 * rater, phi=0.9).found
        False
        """
        return planning.cheapest(
            *study_of(self).planned(n, design, weights),
            cost=planning.pricing(cost, list(n or ()), list(self.sizes)),
            goal={name: value for name, value in (("g", g), ("phi", phi)) if value is not None},
            assurance=assurance,
            target=self.target,
            fixed=fixed,
            design=design,
        )

    def icc(self) -> xr.Dataset:
        """Draws of the intraclass correlations of a design with the target and one facet.

        ``ICC1`` is the one-way coefficient, ``ICC2`` absolute agreement and ``ICC3`` consistency, each for
        one rater; ``ICC1k``, ``ICC2k`` and ``ICC3k`` are for the mean of the study's raters. With raters
        nested in the target, only the one-way pair exists.
        """
        weights = self.setup.weights
        if found := self.setup.variables:
            diagonals = (np.diagonal(each, 0, 1, 2) for each in (found.own, found.shared))
            weights = Weights(*([*xr.DataArray(each, dims=["effect", "variable"])] for each in diagonals))
        return decisions.intraclass(self.components(), self.design, weights, self.target)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The variance components, then the SEMs and coefficients of the scores as they were collected.

        A multivariate study has those of the variables' mean, after the correlations and each one's coefficients.
        """
        tables = [summarize(xr.Dataset({"variance": self.components()}), prob)]
        if self.variables:
            tables += [
                summarize(self.correlations().to_dataset(), prob),
                summarize(self.by_variable()[["g", "phi"]], prob),
            ]
        coefficients = summarize(self.dstudy().drop_vars("universe_variance"), prob)
        return pd.concat([*tables, coefficients]).rename_axis("quantity")

    def sparse_facets(self) -> list[str]:
        """The crossed facets of which targets mostly got different levels."""
        design = self.design
        crossed = [facet for facet in self.rated_facets() if facet not in design.single_facets]
        return [f for f in crossed if self.setup.weights.is_sparse(design.terms.index(design.closure([f])))]

    def notes(self) -> list[str]:
        return [*self.data.recodes, *self.cautions()]

    def cautions(self) -> list[str]:
        """What about the design limits the coefficients, in sentences."""
        design, notes = self.design, self._prior_notes() + multivariate.sharing(self)
        for facet in self.setup.relabelled:
            owner = design.write(design.written.nesting[facet])
            notes.append(
                f"A label of {facet!r} that recurs in another {owner!r} is taken as another {facet!r}."
            )
        for facet in design.single_facets:
            notes.append(
                f"Each {self.target!r} has one level of {facet!r}, whose differences count as error in g. "
                f"{design.write([self.target, facet])} stays in the {self.target} component, so g, phi and "
                f"the universe scores' precision are upper bounds. Severity assumes that each {self.target!r} "
                f"got its {facet!r} at random. If the levels are groups, such as schools, and no source of "
                "error, nest the target in them."
            )
        for facet in self.sparse_facets():
            notes.append(
                f"Each {self.target!r} got its own few levels of {facet!r}, whose differences count as error "
                "in g. A crossed D study gives everyone the same levels; to plan for different ones, use a "
                f"design that nests {facet!r} in {self.target!r}."
            )
        if outer := design.written.nesting[self.target]:
            notes.append(
                f"Differences between levels of {design.write(outer)!r} count as universe variance, since "
                f"{self.target!r} is nested in them. If they are a source of error, g and phi are too high."
            )
        return notes

    def _prior_notes(self) -> list[str]:
        """The effects whose SD the prior settles more than the data do, as measured on the draws."""
        design, notes = self.design, []
        driven = prior_driven(self.idata, self.posterior["sd"]).transpose("effect", ...).to_numpy()
        for k in np.unique(driven.nonzero()[0]).tolist():
            relative = self.setup.weights.is_sparse(k)
            notes.append(
                f"{design.effects[k]!r} has only {self.setup.levels[k]:,} levels, too few for the data to "
                f"outweigh the prior on its variance, which enters {'g and phi' if relative else 'phi'}."
            )
        return notes

    anova = textbook.anova
    crosscheck = textbook.crosscheck
    correlations = multivariate.correlations
    by_variable = multivariate.by_variable
    effects = levels.effects
    universe_scores = levels.universe_scores
    conditional_sem = levels.conditional_sem
    severity = levels.severity
    rated_facets = levels.rated_facets

    plot_components = Plot("gtheory.plots:components")
    plot_correlations = Plot("gtheory.plots:correlations")
    plot_dstudy = Plot("gtheory.plots:dstudy")
    plot_severity = Plot("gtheory.plots:severity")
    plot_conditional_sem = Plot("gtheory.plots:conditional_sem")
    plot_universe_scores = Plot("gtheory.plots:universe_scores")


def fit_gstudy(
    source: RatingsSource,
    design: Design | str,
    score: str | Sequence[str] = "score",
    target: str = "person",
    *,
    variable: str | None = None,
    missing: Any = (),
    trust: Any = (),
    priors: Mapping[str, Any] | None = None,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    **options: Any,
) -> GStudyFit:
    """Split the variance of scores among the effects of a design.

    Parameters
    ----------
    source : path, DataFrame or Responses
        One score to a row, with a column for each facet. Any scores may be absent.
    design : str or Design
        Such as ``"person x (rater : task)"``: ``x`` crosses facets, and ``a : b`` nests a in b.
    score : str or list of str
        The column of scores. Several, or a pattern, are the levels of the one facet or `variable` that is no column.
    target : str
        The facet that is measured.
    variable : str, optional
        For a multivariate study, the column that says what each score is of, such as a subscale. It is no facet of
        the design. Each effect then has a covariance matrix, which is diagonal if no level recurs between variables.
    missing : sequence
        Codes of the score column that mean no score.
    trust : sequence of str
        Columns whose values are real, although they look like such codes.
    priors : mapping, optional
        Priors on SDs, in the scores' units: ``"sd"`` for every effect, or an effect's name for one.
    seed, draws, chains, progress
        As for `bayespsych.sample`.
    **options
        ``sheet``, ``header``, ``sep``, ``decimal`` and ``encoding``, where the file does not settle them,
        ``categories`` for scores that are words, ``survey=False`` to ignore a survey's weights, and the other
        keywords of `bayespsych.sample`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("brennan3"), "person x item x occasion", seed=1, progress=False)
    >>> fit.components().sizes["effect"]
    7
    """
    from bayespsych.gtheory.model.factory import gstudy

    layout = {name: options.pop(name) for name in (*LAYOUT, "categories", "survey") if name in options}
    model = gstudy(
        source,
        design,
        score,
        target,
        variable=variable,
        priors=priors,
        missing=missing,
        trust=trust,
        **layout,
    )
    return fitted(GStudyFit, model, seed=seed, draws=draws, chains=chains, progress=progress, **options)
