"""Whether a scale means the same in different groups, and what it does to their gap where it does not."""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.bootstrap import Units
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.classical import subscales as classical
from bayespsych.ctt.factor import FactorPattern, unit_gradients
from bayespsych.ctt.fit import likelihoods, posterior
from bayespsych.ctt.groups import ALL_ITEMS, compared
from bayespsych.ctt.sandwich import Sandwich
from bayespsych.data import Responses
from bayespsych.draws import SAMPLE_DIMS, with_intervals
from bayespsych.errors import silenced, warn
from bayespsych.fits.base import warn_of_additions
from bayespsych.fits.diagnostics import Diagnostics, diagnose
from bayespsych.methods import Plot, remembered

if TYPE_CHECKING:
    from bayespsych.ctt.fit.one_scale import CTTFit

SHIFTS = ["intercept_shift", "loading_shift", "effect"]
GAPS = ["gap", "gap_from_trait", "gap_from_items", "standardized_gap", "sd_ratio"]
# A clear difference is flagged if it is also this large, in the item's SDs.
NOTABLE = 0.1
ASSUMPTION = (
    "The prior takes most items to be alike in the groups. A difference that all of a scale's items share cannot be "
    "told from a difference in the trait."
)


@dataclass(frozen=True, repr=False, eq=False)
class Invariance:
    """How each group differs from the reference group. Differences are in points, unless named otherwise.

    Attributes
    ----------
    draws : Dataset
        By ``group`` and ``item``: ``intercept_shift``, the difference in expected score at the reference group's
        mean; ``loading_shift``; and ``effect``, what both add to the group's mean score on the item.
        By ``group`` and ``trait``: the ``gap`` between the mean totals, and its parts ``gap_from_trait`` and
        ``gap_from_items``; ``standardized_gap``, the former in SDs of the reference group's true scores; and the
        true scores' ``sd_ratio``.
    steps : DataFrame
        `bayespsych.classical.invariance`, by ``trait`` and ``step``.
    variable, reference : str
    item_sd : Series
    remarks : tuple of str
    """

    draws: xr.Dataset
    steps: pd.DataFrame
    variable: str
    reference: str
    item_sd: pd.Series
    remarks: tuple[str, ...]
    _diagnostics: Diagnostics

    def diagnostics(self) -> Diagnostics:
        """Those of the model that was sampled for this."""
        return self._diagnostics

    def item_table(self, prob: float = 0.95) -> pd.DataFrame:
        """Each item's differences with intervals, ``flagged`` if a shift is clear and a tenth of the item's SD."""
        table = with_intervals(self.draws[SHIFTS], prob)
        size, flagged = self.item_sd[table.index.get_level_values("item")].to_numpy(), False
        for name in SHIFTS[:2]:
            clear = table[f"{name}_lower"] * table[f"{name}_upper"] > 0
            flagged |= clear & (table[name].abs() >= NOTABLE * size)
        return table.assign(flagged=flagged)

    def gap_table(self, prob: float = 0.95) -> pd.DataFrame:
        """Each scale's gap, and its parts, with intervals."""
        return with_intervals(self.draws[GAPS], prob)

    plot = Plot("ctt.plots:invariance")

    def __repr__(self) -> str:
        items = self.item_table()
        steps = self.steps[["chi2", "df", "cfi", "rmsea", "delta_chi2", "delta_df", "p", "delta_cfi"]]
        tables = [items[[*SHIFTS, "flagged"]], self.gap_table()[GAPS], steps]
        shown = [table.to_string(float_format="{:z.3f}".format, na_rep="") for table in tables]
        title = f"Invariance by {self.variable}: each group less {self.reference}"
        return "\n".join([title, *shown, *self.remarks, repr(self.diagnostics())])

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore">{html.escape(repr(self))}</pre>'


def invariance(fit: "CTTFit", by: str | None = None, *, reference: Any = None) -> Invariance:
    """Let each item's loading and intercept differ between groups, and say what that does to the groups' gap.

    This samples a further model, with the default priors, in which most differences are small and a few may be
    large. So no item has to be named as an anchor. Correlated traits are examined one at a time.

    Parameters
    ----------
    by : str, optional
        A background column, in place of the data's ``group``.
    reference : optional
        The group that the others are set against; by default the first.

    Examples
    --------
    >>> scores = bp.simulate.questionnaire(300, [0.7] * 4, seed=1).scores
    >>> fit = bp.fit_ctt(bp.Responses.from_array(scores, group=["f", "m"] * 150), seed=1, progress=False)
    >>> fit.invariance().item_table().shape
    (4, 10)
    """
    data = likelihoods.modelled(fit, "invariance")
    variable, levels, _ = compared(
        data, data.scores.to_pandas().iloc[posterior.answers(fit).rows], by, reference
    )
    return _estimated(fit, variable, levels.cat.categories[0])


@remembered
def _estimated(fit: "CTTFit", variable: str, reference: str) -> Invariance:
    data, answers = likelihoods.modelled(fit), posterior.answers(fit)
    _, levels, left_out = compared(data, data.scores.to_pandas().iloc[answers.rows], variable, reference)
    remarks = list(left_out)
    warn_of_additions(fit)
    group, parts, steps, sampled = levels.cat.codes.to_numpy(), [], {}, []
    for names, own, pattern in _scales(fit):
        idata, draws = _sampled(fit, answers.on(own), group, pattern)
        sampled.append(idata)
        parts.append(draws.assign_coords(trait=names))
        steps[names[-1]] = _steps(fit, data.select(items=np.array(answers.items)[own]), variable, remarks)
    by_item = xr.concat([part[SHIFTS] for part in parts], "item").sel(item=list(answers.items))
    draws = by_item.assign(xr.concat([part[GAPS] for part in parts], "trait").data_vars)
    draws = posterior.labelled(fit, draws).assign_coords(group=list(levels.cat.categories[1:]))
    diverging = xr.concat([each["sample_stats"]["diverging"] for each in sampled], "scale")
    checked = xr.DataTree.from_dict({"posterior": draws, "sample_stats": diverging.to_dataset()})
    remarks += [
        ASSUMPTION,
        *["The fit's check rejects its model, on which these figures rest too."] * bool(fit.misfit),
    ]
    if fit.setup.clusters:
        remarks.append("The intervals allow for the clusters. The classical steps do not.")
    table, item_sd = pd.concat(steps, names=["trait"]), pd.Series(answers.spread, list(answers.items))
    found = Invariance(draws, table, variable, reference, item_sd, tuple(remarks), diagnose(checked))
    fit.refits[f"the model of invariance by {variable}"] = found  # type: ignore[assignment]
    for doubt in [
        *left_out,
        *[f"In the model of invariance: {found.diagnostics()!r}"] * (not found.diagnostics().ok),
    ]:
        warn(doubt)
    return found


def _scales(fit: "CTTFit") -> Iterator[tuple[list[str], np.ndarray, FactorPattern]]:
    """What is modelled at once: the names of its totals, its items, and their pattern."""
    pattern, names = posterior.pattern(fit), list(fit.options.traits or [ALL_ITEMS])
    if pattern.general:
        yield [*names, ALL_ITEMS], np.ones(pattern.members.shape[1], bool), pattern
    else:
        for name, own in zip(names, pattern.members, strict=True):
            yield [name], own, FactorPattern(np.ones((1, own.sum()), bool))


def _steps(fit: "CTTFit", data: Responses, variable: str, remarks: list[str]) -> pd.DataFrame:
    options, model = fit.options, fit.options.model
    if model == "congeneric" and len(data.items) == 2:
        model = "tau-equivalent"
        remarks.append(
            f"The classical steps give {' and '.join(data.items)} one loading, since they are only two."
        )
    general = options.layout and options.layout.general
    with silenced("Invariance leaves out"):
        return classical.invariance(data, variable, model, **likelihoods.layout_of(fit) if general else {})


def _sampled(
    fit: "CTTFit", answers: Answers, group: np.ndarray, pattern: FactorPattern
) -> tuple[Any, xr.Dataset]:
    """The sampler's draws for some items, and what they imply in the items' own units."""
    from bayespsych.ctt.model.invariance import invariance as model_of
    from bayespsych.engine.sampling import sample

    members = [group == g for g in range(group.max() + 1)]
    model = model_of(answers.among(group >= 0), [*map(answers.among, members)], pattern, fit.options.model)
    idata = sample(model, **fit.record.sampler.settings)
    intercept, loading, error, level, spread = (
        idata["posterior"][name].to_numpy() for name in ("intercept", "loading", "error", "level", "spread")
    )
    mean = intercept + np.sum(level[..., None] * loading, axis=-2)
    points = np.concatenate(
        [mean[..., None, :], spread[..., None] * loading, np.log(error)[..., None, :]], axis=-2
    )
    bootstrap, middle = posterior.bootstrap(fit), np.median(points, axis=(0, 1))
    gradients = [
        unit_gradients(Units(bootstrap.units.unit[own], bootstrap.units.count).totals, answers.z[own], point)
        for own, point in zip(members, middle, strict=True)
    ]
    sandwich = Sandwich(np.concatenate(points).reshape(-1, middle.size), np.hstack(gradients), bootstrap)

    intercept, loading = intercept * answers.spread, loading * answers.spread
    intercept_shift, loading_shift = (x[:, :, 1:] - x[:, :, :1] for x in (intercept, loading))
    effect = intercept_shift + np.sum(level[:, :, 1:, :, None] * loading_shift, axis=-2)
    totals = np.vstack([pattern.members, np.ones(len(answers.items))]) if pattern.general else pattern.members
    sums = loading[:, :, :1] @ totals.T
    from_trait, from_items = np.sum(level[:, :, 1:, :, None] * sums, axis=-2), effect @ totals.T
    sd = np.linalg.norm(spread[..., None] * sums, axis=-2)
    by_item = [intercept_shift, loading_shift[..., 0, :], effect]
    by_trait = [
        from_trait + from_items,
        from_trait,
        from_items,
        from_trait / sd[:, :, :1],
        np.log(sd[:, :, 1:] / sd[:, :, :1]),
    ]
    found = {
        name: ((*SAMPLE_DIMS, "group", dim), sandwich.widen(values))
        for dim, names, draws in (("item", SHIFTS, by_item), ("trait", GAPS, by_trait))
        for name, values in zip(names, draws, strict=True)
    }
    draws = xr.Dataset(found, {"item": list(answers.items)})
    return idata, draws.assign(sd_ratio=np.exp(draws["sd_ratio"]))
