"""Item response theory: from responses to a calibration."""

from collections.abc import Mapping
from typing import Any

from bayespsych.data import Responses
from bayespsych.irt.fit.checks import CheckMethods
from bayespsych.irt.fit.plot_methods import PlotMethods
from bayespsych.irt.fit.population import PopulationMethods
from bayespsych.irt.fit.scale import ScaleMethods


class IRTFit(CheckMethods, PlotMethods, PopulationMethods, ScaleMethods):
    """A calibration: draws of the items and the population, and all that follows from them.

    ``posterior`` holds ``a``, ``b``, ``c`` and ``d`` by item, ``threshold`` by step, and ``group_mean`` and
    ``group_sd`` by group, with D = 1 and ``d = -a * b``. Make one with `fit_irt`, or with `from_draws`.
    """

    construct = "irt"


def fit_irt(
    data: Responses,
    model: str | Mapping[str, str] = "2pl",
    *,
    guessing: str = "item",
    options: int | Mapping[str, int] | None = None,
    reference: str | None = None,
    marginal: bool = True,
    priors: Mapping[str, Any] | None = None,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    **sampler: Any,
) -> IRTFit:
    """Calibrate items.

    Parameters
    ----------
    data : Responses
        With a group, each group gets its own mean and SD; with covariates, theta is regressed on them.
    model : str or mapping
        "rasch", "1pl", "2pl", "3pl", "pcm", "gpcm" or "graded", or one of them for each item. A
        right-or-wrong model gives items with more categories the matching partial-credit model.
    guessing : {"item", "common"}
        Whether each 3PL item has its own c.
    options : int or mapping, optional
        The number of options of multiple-choice items, which centres the prior of c; 0 for short answer.
    reference : str, optional
        The group that sets the scale; the first by default.
    marginal : bool
        False samples one theta for each person, which is far slower.
    priors : mapping, optional
        Priors by name, such as ``{"a": "LogNormal(0, 0.5)"}``. ``fit.priors`` lists the names.
    seed, draws, chains, progress, **sampler
        As in `bayespsych.sample`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.posterior["a"].dims
    ('chain', 'draw', 'item')
    """
    from bayespsych import models
    from bayespsych.engine.sampling import sample

    built = models.irt(
        data, model, guessing=guessing, options=options, reference=reference, marginal=marginal, priors=priors
    )
    idata = sample(built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)
    return IRTFit.from_draws(idata, built)
