"""Prior predictive checks: the data that an IRT model expects before it has seen any."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.weighting import self_weighting
from bayespsych.engine.specification import specification_of
from bayespsych.errors import ModelError
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.checks.predictive import against
from bayespsych.irt.checks.replication import Respondents, replicates
from bayespsych.irt.checks.statistics import Statistics
from bayespsych.irt.encoding import encode
from bayespsych.irt.population import Population
from bayespsych.methods import Plot

# The priors vary far more than samples of this many people do.
MOST_PEOPLE = 2000

STATISTICS: dict[str, tuple[str, Any]] = {
    "mean item mean": ("item_mean", np.mean),
    "lowest item mean": ("item_mean", np.min),
    "highest item mean": ("item_mean", np.max),
    "mean item-rest correlation": ("item_rest", np.mean),
    "lowest item-rest correlation": ("item_rest", np.min),
    "highest item-rest correlation": ("item_rest", np.max),
}


@dataclass(frozen=True, repr=False, eq=False)
class PriorPredictive:
    """Data drawn from the priors, beside the real data.

    Attributes
    ----------
    bank : ItemBank
        Item parameters drawn from the priors.
    observed, replicated : Dataset
        Each item's ``item_mean``, as a share of its range, and ``item_rest`` correlation.
    sum_scores : DataFrame
        The ``observed`` and ``predicted`` number of people at each sum score, with an interval.
    """

    bank: ItemBank
    observed: xr.Dataset
    replicated: xr.Dataset
    sum_scores: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """The data's statistics, the priors' median and 95% interval, and whether they lie ``inside``."""
        observed, replicated = (
            np.stack([over(source[name].to_numpy(), axis=-1) for name, over in STATISTICS.values()], axis=-1)
            for source in (self.observed, self.replicated)
        )
        table = against(observed, replicated, pd.Index(STATISTICS, name="statistic"))
        return table.assign(inside=table["observed"].between(table["lower"], table["upper"]))

    plot = Plot("irt.plots.checks:prior_predictive")

    def __repr__(self) -> str:
        return f"Prior predictive check\n{self.summary().to_string(float_format='{:.3f}'.format)}"


def prior_predictive(
    model: Any, *, draws: int = 200, seed: int | np.random.Generator | None = None
) -> PriorPredictive:
    """Simulate tests from an IRT model's priors, with the real data's groups and gaps. It needs no fit.

    Parameters
    ----------
    model : pm.Model
        From `bayespsych.models.irt`.
    draws : int
        The number of simulated tests, each taken by at most 2,000 people.
    seed : int, optional

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.irt(bp.datasets.load("lsat7"), "2pl", priors={"d": "Normal(-3, 0.1)"})
    >>> bool(bp.prior_predictive(model, seed=1).summary().loc["mean item mean", "inside"])
    False
    """
    from bayespsych.engine.prior_draws import prior_draws

    if draws < 20:
        raise ModelError(f"An interval needs at least 20 simulated tests; draws= is {draws!r}.")
    specification = specification_of(model, "irt")
    if specification.options.traits:
        raise ModelError(
            "This check is for one trait. With traits=, use pm.sample_prior_predictive(model=model)."
        )
    data, layout = self_weighting(specification.data), specification.setup.choice.layout
    rng = np.random.default_rng(seed)
    drawn = prior_draws(
        model,
        [
            *layout.parameter_dims,
            *(
                name
                for name in ("group_mean", "group_sd", "residual_sd", "shape")
                if name in model.named_vars
            ),
        ],
        draws,
        rng,
    )
    reference = Population.of_groups(drawn).sel(group=specification.setup.reference)
    bank = ItemBank.from_parameters(layout, drawn, reference, labels=data.labels)
    codes = encode(data.select(items=layout.items), layout)
    sample = Respondents.of(data, codes, drawn).at_most(MOST_PEOPLE, rng)

    statistics = Statistics(layout, sample.codes)
    seen = statistics.n > 0
    lowest, highest = layout.score_range
    counts, by_item = [], []
    for codes in (sample.codes, *replicates(bank, sample, rng)):
        scores = statistics.scores(codes)
        share = (scores.sum(axis=0) / np.maximum(statistics.n, 1) - lowest) / (highest - lowest)
        counts.append(statistics.sum_score_counts(scores))
        by_item.append([share[seen], statistics.item_rest(scores)[seen]])
    coords = {"name": ["item_mean", "item_rest"], "item": np.array(layout.items)[seen]}
    found = xr.DataArray(by_item, coords, ["draw", *coords]).to_dataset("name")
    sum_scores = against(counts[0], np.array(counts[1:]), pd.Index(statistics.sum_scores, name="sum_score"))
    return PriorPredictive(bank, found.isel(draw=0), found.isel(draw=slice(1, None)), sum_scores)
