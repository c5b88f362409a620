"""Parallel analysis, and the items that go together."""

import html
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Responses, require_responses
from bayespsych.data.weighting import population_weights
from bayespsych.dimensions.correlations import latent_correlations
from bayespsych.dimensions.rotation import oblimin, principal_axes
from bayespsych.errors import DataError, ModelError, listing, require_whole
from bayespsych.files import PathLike
from bayespsych.methods import Plot
from bayespsych.progress import counted

# The smallest loading that puts an item with a factor.
SALIENT = 0.3
SHUFFLES, CHANCE = 60, 0.95
FEWEST_SHARED, MOST_ITEMS = 10, 300
# Chance correlations shrink with the root of the sample's size, so more people than this need not be shuffled.
MOST_SHUFFLED = 5000


@dataclass(frozen=True, repr=False, eq=False)
class Dimensionality:
    """How many factors some items have, and which items go together. These are point estimates.

    Attributes
    ----------
    factors : int
        The suggested number: that of the leading `eigenvalues` that exceed `chance`.
    eigenvalues, chance : Series
        Those of `item_correlations`, and their 95th percentiles when each item's answers are shuffled.
    loadings : DataFrame
        By item, on the factors ``F1``, ``F2``, ..., after an oblimin rotation.
    correlations, item_correlations : DataFrame
        Of the factors, and of the normal variables behind the items.
    people : int
    remarks : tuple of str
        What was set aside or assumed.
    provenance : dict
    """

    factors: int
    eigenvalues: pd.Series
    chance: pd.Series
    loadings: pd.DataFrame
    correlations: pd.DataFrame
    item_correlations: pd.DataFrame
    people: int
    remarks: tuple[str, ...]
    provenance: dict[str, Any]

    @property
    def traits(self) -> dict[str, list[str]] | None:
        """Each factor's items, as ``traits=`` takes them. None unless two factors have two items each.

        An item goes with the factor of its largest loading, if that is at least 0.3 in size.
        """
        found = {name: list(own) for name, own in self._factor.groupby(self._factor).groups.items()}
        kept = {name: found[name] for name in self.loadings if len(found.get(name, ())) > 1}
        return kept if len(kept) > 1 else None

    @property
    def _factor(self) -> pd.Series:
        sizes = self.loadings.abs()
        return sizes.idxmax(axis=1).where(sizes.max(axis=1) >= SALIENT)

    def summary(self) -> pd.DataFrame:
        """By ``factor``: the ``eigenvalue``, what ``chance`` gives, and whether the factor is ``suggested``."""
        table = pd.DataFrame({"eigenvalue": self.eigenvalues, "chance": self.chance})
        return table.assign(suggested=table.index <= self.factors)

    def item_table(self) -> pd.DataFrame:
        """The `loadings`, sorted by each item's ``factor`` (blank if none), and the items' ``communality``."""
        shared = (self.loadings @ self.correlations * self.loadings).sum(axis=1)
        table = self.loadings.assign(communality=shared, factor=self._factor.fillna(""))
        place = self.loadings.columns.get_indexer(table["factor"]) % (self.loadings.shape[1] + 1)
        return table.iloc[np.lexsort([-self.loadings.abs().max(axis=1), place])]

    @property
    def title(self) -> str:
        return f"Dimensionality: {self.people:,} people, {len(self.loadings)} items"

    @property
    def verdict(self) -> str:
        """The suggestion, in words."""
        if not self.factors:
            return "No eigenvalue exceeds chance, so the items show nothing in common."
        return f"Parallel analysis suggests {self.factors} factor{'s' * (self.factors > 1)}."

    def notes(self) -> list[str]:
        """The items that need a look, and the `remarks`, in sentences."""
        loadings, salient = self.loadings, self.loadings.abs() >= SALIENT
        listed = [item for own in (self.traits or {}).values() for item in own]
        named = {
            "In none of the traits": ~loadings.index.isin(listed)
            if listed
            else np.zeros(len(loadings), bool),
            f"With no loading of {SALIENT} or more": ~salient.any(axis=1) & (not listed),
            "On more than one factor": salient.sum(axis=1) > 1,
            "Against their factor, so probably in need of reverse=": (
                -loadings.min(axis=1) >= loadings.max(axis=1).clip(SALIENT)
            ),
        }
        said = [f"{words}: {listing(loadings.index[own], 30)}." for words, own in named.items() if own.any()]
        return [*said, *self.remarks]

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML report; see `bayespsych.report.write_report`."""
        analysis = resolve_name("bayespsych.dimensions.report:analysis")
        return resolve_name("bayespsych.report:write_report")(analysis(self), path, **options)

    plot_scree = Plot("dimensions.plots:scree")
    plot_loadings = Plot("dimensions.plots:loadings")

    def __repr__(self) -> str:
        tables = self.summary().head(self.factors + 2), self.item_table()
        shown = [table.to_string(float_format="{:z.2f}".format) for table in tables]
        traits = [f"traits={self.traits}"] * bool(self.traits)
        return "\n".join([self.title, self.verdict, *shown, *traits, *self.notes()])

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore">{html.escape(repr(self))}</pre>'


def dimensionality(data: Responses, factors: int | None = None, *, seed: int | None = None) -> Dimensionality:
    """Suggest how many things the items measure, and which items go together.

    Horn's parallel analysis sets the eigenvalues of the items' correlations against those of shuffled answers.
    The correlations are polychoric for items with up to 11 scores, and use everyone who answered both items.

    Parameters
    ----------
    data : Responses
    factors : int, optional
        The number of factors to rotate, in place of the suggested one.
    seed : int, optional
        Of the shuffles. The default is a fixed one.

    Examples
    --------
    >>> data = bp.simulate.scale_pair(400, [0.8] * 3, [0.7] * 3, 0.3, thresholds=[-1, 0, 1], seed=1)
    >>> found = bp.dimensionality(data)
    >>> found.factors, found.traits
    (2, {'F1': ['x1', 'x2', 'x3'], 'F2': ['y1', 'y2', 'y3']})
    """
    require_responses(data)
    data, seed = data.scored(), require_whole(seed or 0, "seed", 0)
    scores, weights, remarks = _usable(data)
    items, x, rng = scores.columns, scores.to_numpy(), np.random.default_rng(seed)
    if factors is not None and require_whole(factors, "factors", 1) > len(items) // 2:
        raise ModelError(f"{len(items)} items can show {len(items) // 2} factors at most. Lower factors=.")
    observed = latent_correlations(x, weights)
    eigenvalues, chance = np.linalg.eigvalsh(observed)[::-1], _chance(x, weights, rng)
    if eigenvalues[-1] < -0.05:
        remarks.append("The pairs' correlations do not quite fit together, as happens with few people.")
    suggested = int(np.argmin(np.append(eigenvalues > chance, False)))
    loadings, correlations = oblimin(principal_axes(observed, factors or max(suggested, 1)), rng)
    names = pd.Index([f"F{k + 1}" for k in range(len(correlations))])
    order = pd.RangeIndex(1, len(items) + 1, name="factor")
    return Dimensionality(
        suggested,
        pd.Series(eigenvalues, order, name="eigenvalue"),
        pd.Series(chance, order, name="chance"),
        pd.DataFrame(loadings, items, names),
        pd.DataFrame(correlations, names.rename("factor"), names),
        pd.DataFrame(observed, items, items.rename(None)),
        len(x),
        tuple(remarks),
        {"data": data.provenance(), "model": {"factors": len(names), "shuffles": SHUFFLES, "seed": seed}},
    )


def _usable(data: Responses) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The scores that vary, of the people who count; those people's weights; and what should be said of that."""
    scores, remarks = data.scores.to_pandas(), []
    weights = scores.notna().any(axis=1).to_numpy() * population_weights(data)
    scores, weights = scores[weights > 0], weights[weights > 0]
    if not (varies := scores.max() > scores.min()).all():
        remarks.append(f"Set aside, since their scores do not vary: {listing(scores.columns[~varies])}.")
    scores = scores.loc[:, varies]
    if not 3 <= scores.shape[1] <= MOST_ITEMS:
        raise DataError(
            f"Dimensionality takes from 3 to {MOST_ITEMS} items whose scores vary, not {scores.shape[1]:,}. "
            "Choose them with items=."
        )
    seen = scores.notna().to_numpy(np.float32)
    if (shared := seen.T @ seen + np.diag(np.full(len(seen.T), np.inf))).min() < FEWEST_SHARED:
        pair = scores.columns[list(np.unravel_index(shared.argmin(), shared.shape))]
        raise DataError(
            f"Only {shared.min():.0f} people answered both of {listing(pair)}, and a correlation needs "
            f"{FEWEST_SHARED}. Choose items that were given together, such as one booklet's, with items=."
        )
    if data.survey:
        remarks.append("The correlations, and those by chance, use the survey's weights.")
    if data.group is not None:
        remarks.append("The groups are pooled, so items on which they differ most can pass for a factor.")
    if data.survey or data.cluster is not None:
        remarks.append(
            "Chance takes people as independent. In a clustered sample, doubt a factor just above it."
        )
    return scores, weights, remarks


def _chance(scores: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """High percentiles of the eigenvalues, with each item's answers shuffled among those who gave one."""
    seen, identity = ~np.isnan(scores), np.eye(scores.shape[1])
    fewest = float((seen.T.astype(np.float32) @ seen).min())
    share = min(max(MOST_SHUFFLED / len(scores), MOST_SHUFFLED / 10 / fewest), 1)
    found = []
    for _ in counted(range(SHUFFLES), "Shuffling"):
        rows = rng.random(len(scores)) < share
        shuffled = scores[rows]
        for column in shuffled.T:
            column[~np.isnan(column)] = rng.permutation(column[~np.isnan(column)])
        apart = latent_correlations(shuffled, weights[rows]) - identity
        found.append(np.linalg.eigvalsh(identity + np.sqrt(share) * apart)[::-1])
    return np.quantile(found, CHANCE, axis=0)
