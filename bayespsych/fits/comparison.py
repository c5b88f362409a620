"""Comparing fits of the same people by how well they predict a new person."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data.patterns import distinct
from bayespsych.data.responses import require_no_survey
from bayespsych.errors import DataError, ModelError, listing, warn
from bayespsych.fits.base import people_of
from bayespsych.progress import counted

# Importance ratios that span less than this, on the log scale, have no tail for PSIS to smooth.
NARROW = 0.5
HIGH_K = 0.7


class Comparison(pd.DataFrame):
    """The table that `compare` returns, best model first."""

    @property
    def best(self) -> Any:
        """The name of the model with the highest elpd."""
        return self["elpd"].idxmax()

    @property
    def recommendation(self) -> Any:
        """The name of the simplest model within two standard errors of the best."""
        return self["recommended"].idxmax()

    @property
    def verdict(self) -> str:
        """The recommendation and its reason, in words."""
        row = self.loc[self.recommendation]
        if self.recommendation == self.best:
            return (
                f"Recommended: {self.best}. It predicts best, and no simpler model is within two SEs of it."
            )
        return (
            f"Recommended: {self.recommendation}. It is the simplest model within two SEs of the best, "
            f"{self.best} (elpd difference {row['elpd_diff']:.1f}, SE {row['se_diff']:.1f})."
        )

    def __repr__(self) -> str:
        return f"{self.to_string(float_format='{:.2f}'.format, formatters=_FORMATS)}\n{self.verdict}"

    def _repr_html_(self) -> str:
        table = self.to_html(float_format="{:.2f}".format, formatters=_FORMATS, border=0)
        return f'<div class="tex2jax_ignore">{table}<p>{html.escape(self.verdict)}</p></div>'


_FORMATS: Any = {"lr_p": "{:.3g}".format, "lr_df": "{:.0f}".format}


@dataclass(frozen=True)
class _Pointwise:
    """Leave-one-out results for each distinct response pattern."""

    elpd: np.ndarray
    p_loo: np.ndarray
    pareto_k: np.ndarray
    counts: np.ndarray

    def total(self, values: np.ndarray) -> tuple[float, float]:
        """The sum over people, and its standard error."""
        total = self.counts @ values
        return total, np.sqrt(self.counts @ (values - total / self.counts.sum()) ** 2)


def compare(fits: Mapping[Any, Any]) -> Comparison:
    """Compare fits of the same responses by leave-one-person-out cross-validation.

    Each person's likelihood has their theta or true score integrated out, so a model is judged by how well
    it predicts the whole pattern of someone new. The estimate is ArviZ's Pareto-smoothed importance sampling.

    Parameters
    ----------
    fits : mapping of name to fit
        Two or more IRT fits, or two or more CTT fits.

    Returns
    -------
    DataFrame
        By model, best first: ``elpd`` and its ``se``; ``elpd_diff`` from the best and ``se_diff``; ``p_loo``;
        ``high_k``, the number of people whose Pareto k exceeds 0.7; and ``recommended``, true for the model
        with the fewest parameters within two ``se_diff`` of the best. From maximum likelihood come
        ``n_parameters``, ``loglik``, ``aic`` and ``bic``, and the likelihood-ratio test (``lr``, ``lr_df``,
        ``lr_p``) ``against`` the largest model nested in this one. The table's ``.recommendation`` is the
        recommended name, and its ``.verdict`` says why. Beside a testlet or bifactor fit, ``score_sd`` is the
        typical posterior SD of a person's general score, in SDs of the population.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.datasets.load("lsat6")
    >>> fits = {name: bp.fit_irt(data, name, seed=1, progress=False) for name in ("1pl", "2pl")}
    >>> bp.compare(fits).recommendation
    '1pl'
    """
    _require_comparable(fits)
    if failed := [name for name, fit in fits.items() if not fit.diagnostics().ok]:
        warn(f"The diagnostics of {listing(failed)} fail, so the comparison may be wrong.")
    loo = {name: _leave_one_out(fits[name]) for name in counted(fits, "Cross-validating")}
    best = max(loo.values(), key=lambda one: one.counts @ one.elpd)
    rows = []
    for one in loo.values():
        high_k = int(one.counts[one.pareto_k > HIGH_K].sum())
        elpd, difference = one.total(one.elpd), one.total(one.elpd - best.elpd)
        rows.append((*elpd, *difference, one.counts @ one.p_loo, high_k))
    names = pd.Index(list(fits), name="model", tupleize_cols=False)
    table = pd.DataFrame(rows, names, ["elpd", "se", "elpd_diff", "se_diff", "p_loo", "high_k"])
    for name, people in table["high_k"][table["high_k"] > 0].items():
        warn(
            f"Under {name!r}, {people} of {best.counts.sum():,.0f} people sway the fit so much (Pareto k "
            f"above {HIGH_K}) that its elpd is probably too high. Look at their responses, or weigh AIC and "
            "BIC."
        )
    table = table.join(_classical(fits, names, best.counts.sum()))
    for columns in dict.fromkeys(fit.comparer.columns for fit in fits.values()):
        table = table.assign(**columns(fits))
    table = table.sort_values("elpd", ascending=False)
    close = table[table["elpd_diff"] >= -2 * table["se_diff"]]
    table.insert(6, "recommended", table.index.isin([close["n_parameters"].idxmin()]))
    return Comparison(table)


def _require_comparable(fits: Mapping[Any, Any]) -> None:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise ModelError("compare takes two or more fits by name, such as {'1pl': fit1, '2pl': fit2}.")
    if others := [name for name, fit in fits.items() if not getattr(fit, "comparer", None)]:
        raise ModelError(f"compare takes IRT fits or CTT fits, which {listing(others)} is not.")
    for fit in fits.values():
        require_no_survey(fit.data, "compare")
    (first_name, first), *rest = fits.items()
    for name, fit in rest:
        pair = f"{first_name!r} and {name!r}"
        if fit.construct != first.construct:
            raise ModelError(
                f"{pair} are different kinds of fit ({first.construct} and {fit.construct}), whose "
                "likelihoods are not on one scale."
            )
        if difference := _difference(first, fit):
            raise DataError(
                f"{pair} were fitted to different data: {difference}. Fit every model to one Responses."
            )


def _difference(first: Any, second: Any) -> str:
    """How the responses that two fits predict differ, if they do."""
    one, other = (people_of(fit, "a comparison") for fit in (first, second))
    if len({getattr(fit.options, "same_people", False) for fit in (first, second)}) > 1:
        return "only one takes the waves for the same people"
    if unshared := set(one.items) ^ set(other.items):
        return f"only one has {listing(sorted(unshared), 5)}"
    if len(one.people) != len(other.people):
        return f"they have {len(one.people):,} and {len(other.people):,} people"
    if one.items != other.items or not one.people.equals(other.people):
        return "the people differ, or the people or items are in another order"
    alike = ((one.scores == other.scores) | (one.scores.isnull() & other.scores.isnull())).all("person")
    if not alike.all():
        return f"the scores differ on {listing(alike['item'][~alike].values, 5)}"
    if by_option := first.comparer.by_option(first) ^ second.comparer.by_option(second):
        return (
            f"one predicts the options chosen on {listing(sorted(by_option), 5)}, and the other only scores"
        )
    return ""


def _leave_one_out(fit: Any) -> _Pointwise:
    parts = []
    for chunk, counts in fit.comparer.log_likelihoods(fit):
        loglik = chunk.transpose("pattern", ...).to_numpy().reshape(len(counts), -1)
        parts.append(np.vstack([_importance_sampling(loglik), counts]))
    return _Pointwise(*np.hstack(parts))


def _importance_sampling(loglik: np.ndarray) -> np.ndarray:
    """The elpd, p_loo and Pareto k of each row of draws."""
    from arviz_stats.base import array_stats

    found = np.zeros((3, len(loglik)))
    # ArviZ takes a millisecond for a row, and in a large sample nearly all are narrow.
    wide = np.ptp(loglik, axis=1) > NARROW
    if wide.any():
        patterns, pattern, _ = distinct(loglik[wide])
        elpd, pareto_k, p_loo = array_stats.loo(patterns[:, None])
        found[:, wide] = np.array([elpd, p_loo, pareto_k])[:, pattern]
    narrow = loglik[~wide] if wide.any() else loglik
    level = narrow[:, 0]
    ratios = np.exp(level[:, None] - narrow)
    inverse = np.log(ratios.mean(axis=1))
    found[:2, ~wide] = level - inverse, np.log((1 / ratios).mean(axis=1)) + inverse
    return found


def _classical(fits: Mapping[Any, Any], names: pd.Index, people: float) -> pd.DataFrame:
    from scipy.special import chdtrc

    maxima = {name: fit.comparer.maximum_likelihood(fit) for name, fit in fits.items()}
    rows = []
    for name, (loglik, size) in maxima.items():
        row = {"n_parameters": size, "loglik": loglik}
        row |= {"aic": 2 * size - 2 * loglik, "bic": np.log(people) * size - 2 * loglik}
        nested = [n for n in fits if maxima[n][1] < size and fits[n].comparer.nested_in(fits[n], fits[name])]
        if nested:
            against = max(nested, key=lambda n: maxima[n][1])
            ratio, df = max(2 * (loglik - maxima[against][0]), 0.0), size - maxima[against][1]
            row |= {"against": against, "lr": ratio, "lr_df": df, "lr_p": chdtrc(df, ratio)}
        rows.append(row)
    columns = ["n_parameters", "loglik", "aic", "bic", "against", "lr", "lr_df", "lr_p"]
    return pd.DataFrame(rows, names, columns)
