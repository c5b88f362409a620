"""Checks of a calibration against its data and its priors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayespsych.data import Responses
from bayespsych.data.weighting import SUBSAMPLE, self_weighting
from bayespsych.draws import SAMPLE_DIMS, thin
from bayespsych.errors import ModelError
from bayespsych.fits import sensitivity
from bayespsych.fits.base import generator, model_again, people_of
from bayespsych.irt.checks import results
from bayespsych.irt.checks.replication import Respondents
from bayespsych.irt.checks.residuals import Residuals
from bayespsych.irt.checks.results import Checks
from bayespsych.irt.classical import item_fit
from bayespsych.irt.encoding import encode
from bayespsych.irt.fit import prior_checks
from bayespsych.irt.fit.groups import by_version, population_draws
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


def check(
    fit: "IRTFit", *, replicates: int = 200, most_people: int = 10_000, seed: int | None = None
) -> Checks:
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
    return _check(by_version(fit), replicates, most_people, seed)


def checks_of(
    fit: "IRTFit",
    residuals: Callable[[Respondents], Residuals],
    sets: Iterable[Sequence[str]],
    replicates: int,
    most_people: int,
    seed: int | None,
) -> tuple[Checks, Responses]:
    """The checks but for the classical ones, and whom they are of. An item runs with the others of its set."""
    from bayespsych.ctt import distractors

    if replicates < 100 or most_people < 100:
        raise ModelError("The checks need replicates= and most_people= of at least 100.")
    data = self_weighting(people_of(fit, "a check").select(items=fit.layout.items))
    codes = encode(data, fit.layout) if fit.data.survey else fit.codes
    sample = Respondents.of(data, codes, thin(population_draws(fit), replicates))
    people, parts = (
        data.people[(codes >= 0).any(axis=1)],
        [data.select(items=items) for items in sets] or [data],
    )
    options = pd.concat([distractors(part) for part in parts], ignore_index=True)
    against = [item for part in parts for item in part.probably_reversed()]
    bank, rng = fit.bank.thin(replicates), generator(fit, seed)
    found = results.check(bank, residuals(sample), sample, people, options, against, most_people, rng)
    notes = (f"The checks are of {len(people):,} people, {SUBSAMPLE}",) * bool(fit.data.survey)
    return replace(found, notes=found.notes + notes), data


@remembered
def _check(fit: "IRTFit", replicates: int, most_people: int, seed: int | None) -> Checks:
    bank = fit.bank
    found, data = checks_of(fit, partial(Residuals, bank), (), replicates, most_people, seed)
    people = found.people
    q3 = item_fit.q3(data, bank).to_numpy()
    first, second = (found.items.index.get_indexer(found.pairs.index.get_level_values(k)) for k in (0, 1))
    s_x2 = pd.DataFrame(np.nan, found.items.index, ["statistic", "df", "p"])
    complete, notes = int((people["n"] == len(bank.items)).sum()), found.notes
    if complete:
        s_x2 = item_fit.s_x2(data, bank, fixed_slopes=(bank.a == 1).all(SAMPLE_DIMS).to_numpy())
    if complete < len(people):
        notes += (f"S-X2 needs whole patterns, which {complete:,} of the {len(people):,} people have.",)
    items = found.items.assign(s_x2=s_x2["statistic"], s_x2_df=s_x2["df"], s_x2_p=s_x2["p"])
    return replace(found, items=items, pairs=found.pairs.assign(q3=q3[first, second]), notes=notes)


def prior_predictive(
    fit: "IRTFit", *, priors: Mapping[str, Any] | None = None, draws: int = 200, seed: int | None = None
) -> prior_checks.PriorPredictive:
    """The data that this model's priors expect, beside the real data.

    `priors` replaces some of the fit's own. Give again any that were PyMC objects, since a fit keeps only
    their description. See `bayespsych.prior_predictive`, which needs no fit.
    """
    if fit.construct != "irt":
        raise ModelError("Prior predictive checks are for fit_irt's models. Check each form's own fit.")
    used = "normal" if fit.populations.normal else "learned"
    model = model_again(
        fit, people_of(fit, "a prior predictive check"), priors=priors, marginal=True, population=used
    )
    return prior_checks.prior_predictive(model, draws=draws, seed=generator(fit, seed))


def prior_sensitivity(fit: "IRTFit", names: str | Sequence[str] | None = None) -> pd.DataFrame:
    """How much the priors matter for each parameter; by default, for those of the summary.

    See `bayespsych.fits.sensitivity.prior_sensitivity`.
    """
    return _sensitivity(fit).copy() if names is None else sensitivity.prior_sensitivity(fit, names)


@remembered
def _sensitivity(fit: "IRTFit") -> pd.DataFrame:
    parameters = [row for row in fit.summary().index if not row.startswith("trend[")]
    return sensitivity.prior_sensitivity(fit, parameters)
