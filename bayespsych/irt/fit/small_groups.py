"""Withholding small groups from a calibration, whose population model has them."""

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from bayespsych.data import Responses
from bayespsych.data.covariates import Missing, Regressors
from bayespsych.data.grouping import answered, given, group_positions
from bayespsych.errors import DataError
from bayespsych.fits.small_groups import FEWEST, LEFT_OUT, in_small_group, levels_of, noted, with_posterior
from bayespsych.irt.options import Counts

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


def without_populations[F: IRTFit](fit: F) -> F:
    """The fit without the names, draws and rows of groups so small that their figures are people's."""
    data, coding, responses = fit.data, fit.setup.covariates, np.array(fit.setup.counts.responses)
    groups, sizes = fit.posterior.get_index("group"), np.array(fit.setup.counts.groups)
    small = in_small_group(levels_of(data), answered(data))
    if small.any():
        counted = answered(data) & ~small
        sizes = np.bincount(group_positions(data, fit.groups)[counted], minlength=len(groups))
        responses -= [given(data, item)[small].sum() for item in fit.layout.items]
    elif len(groups) == 1 or (sizes >= FEWEST).all():
        return fit
    kept = sizes >= FEWEST
    gone = list(groups[~kept])
    if fit.setup.versions:
        raise _inseparable("a link's anchors are tied to all of its groups")
    if fit.setup.reference in gone:
        raise _inseparable("the reference group, against which all else is measured, is one of them")
    data = data.select(people=~small)
    posterior = fit.idata["posterior"].to_dataset()
    for dim in [dim for dim in posterior.dims if str(dim).endswith("group")]:
        posterior = posterior.drop_sel({dim: gone}, errors="ignore")
    if "cluster" in posterior.dims:
        prefixes = tuple(f"{name.replace(':', '::')}: " for name in gone)
        posterior = posterior.isel(cluster=~posterior.get_index("cluster").str.startswith(prefixes))
    if coding:
        coding = _coding_of(coding, data, kept)
        posterior = (
            posterior.sel(covariate=coding.names) if coding.terms else posterior.drop_dims("covariate")
        )
        data = replace(data, covariates=data.covariates[list(dict(coding.terms))])
    counts = Counts(int(sizes[kept].sum()), tuple(sizes[kept].tolist()), tuple(responses.tolist()))
    counts = replace(counts, weights=tuple(compress(fit.setup.counts.weights, kept)))
    setup = replace(fit.setup, covariates=coding if coding and coding.terms else None, counts=counts)
    options = replace(fit.options, groups=fit.options.groups and tuple(groups[kept]))
    shown = replace(fit, idata=with_posterior(fit.idata, posterior), data=data, options=options, setup=setup)
    note = f"{LEFT_OUT}. Their answers went into the items' estimates, but no count or population holds them."
    return noted(fit, shown, note, gone)


def _coding_of(coding: Regressors, data: Responses, groups: np.ndarray) -> Regressors:
    """The terms that the people who remain still have."""
    kept, levels = np.ones(len(coding.terms), bool), dict(coding.levels)
    for place, (column, level) in enumerate(coding.terms if len(data.people) else ()):
        present = set(data.covariates[column].dropna().astype(str))
        if level is not None:
            levels[column] = [name for name in coding.levels[column] if name in present]
            if len(present) > 1 and coding.levels[column][0] not in present:
                raise _inseparable(f"the first level of {column!r}, its baseline, is one of them")
        kept[place] = len(present) > 1 and (level is None or level in present)
    terms = [term for term, keep in zip(coding.terms, kept, strict=True) if keep]
    levels = {column: names for column, names in levels.items() if column in dict(terms)}
    coding = replace(
        coding, terms=terms, levels=levels, centres=np.array(coding.centres)[groups][:, kept].tolist()
    )
    if coding.covariances:
        covariances = np.array(coding.covariances)[np.ix_(groups, kept, kept)].tolist()
        coding = replace(coding, covariances=covariances, sizes=np.array(coding.sizes)[groups].tolist())
    if len(data.people):
        shown = replace(data, covariates=data.covariates[list(dict(terms))])
        coding = replace(coding, missing=Missing.of(shown))
    return coding


def _inseparable(why: str) -> DataError:
    return DataError(
        f"{LEFT_OUT} from output without people, but here {why}. Fit again with those people merged into "
        "another group or left out (data.select), or give people=True for output that you will not share."
    )
