"""Stochastic dominance: when no monotone transformation can reverse a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespsych.scale.gaps import at_or_above, bins, two_groups
from bayespsych.scale.reweighting import DRAWS, bootstrap, seeded

# Shares that differ by less than this differ only by rounding.
TIE = 1e-10


@dataclass(frozen=True, repr=False)
class Dominance:
    """Whether one group is at least as likely as the other to reach every cut.

    Attributes
    ----------
    higher, lower : str
        The names of the group that leads at most people's scores, and of the other.
    holds : bool
        Whether `higher` leads somewhere and trails nowhere in the data. No increasing transformation of
        these scores can then reverse the gap in means.
    probability : float
        The posterior probability of that, over the range of the observed scores.
    shortfall, cut : float
        The most by which `higher` trails, in percentage points, and where: 0 and NaN if it never does.
    """

    higher: str
    lower: str
    holds: bool
    probability: float
    shortfall: float
    cut: float

    def __bool__(self) -> bool:
        return self.holds

    @property
    def sentence(self) -> str:
        """The finding, in words that a paper could quote."""
        extremes = {0.0: "below 0.01", 1.0: "above 0.99"}
        chance = extremes.get(round(self.probability, 2), f"{self.probability:.2f}")
        posterior = f"(posterior probability of dominance {chance})"
        if self.holds:
            return (
                f"In these data {self.higher} is at least as likely as {self.lower} to reach every cut, "
                f"so no monotone transformation of the scale can reverse the gap {posterior}."
            )
        if not self.shortfall:
            return f"In these data {self.higher} and {self.lower} have the same distribution of scores."
        return (
            f"The distributions cross: {self.higher} mostly leads, but trails {self.lower} by up to "
            f"{self.shortfall:.2g} percentage points (at a cut of {self.cut:.4g}), so some monotone "
            f"transformation, however extreme, would reverse the gap {posterior}."
        )

    def __repr__(self) -> str:
        return self.sentence


def dominance(
    scores_a: Any,
    scores_b: Any,
    *,
    names: tuple[str, str] = ("the first group", "the second group"),
    cluster: Any = None,
    missing: Sequence[float] | None = None,
    plausible: bool = False,
    draws: int = DRAWS,
    seed: int | None = None,
) -> Dominance:
    """Check first-order stochastic dominance at every observed score.

    Parameters
    ----------
    names : pair of str
        What the result calls the groups.
    scores_a, scores_b, cluster, missing, plausible, draws, seed
        As in `gap`.

    Examples
    --------
    >>> result = dominance(range(5, 45), range(40), seed=1)
    >>> result.holds, result.higher
    (True, 'the first group')
    """
    samples = two_groups(scores_a, scores_b, cluster, missing, plausible)
    a, b = (sample.columns[0].ravel() for sample in samples)
    cuts, counts = (part[1:] for part in np.unique(np.concatenate([a, b]), return_counts=True))
    lead = at_or_above(bins(a, cuts).mean(axis=0) - bins(b, cuts).mean(axis=0))
    sign = 1 if lead @ counts >= 0 else -1
    dominant = bootstrap(
        samples,
        lambda x, y: [bins(scores, np.union1d(x, y)[1:]) for scores in (x, y)],
        lambda shares, _: _leads(sign * at_or_above(shares[0] - shares[1])),
        draws=draws,
        seed=seeded(seed),
    )
    lead *= sign
    trails = lead.min() < -TIE
    higher, lower = names[::sign]
    return Dominance(
        higher,
        lower,
        holds=bool(_leads(lead)),
        probability=float(dominant.mean()),
        shortfall=float(-100 * lead.min()) if trails else 0.0,
        cut=float(cuts[lead.argmin()]) if trails else np.nan,
    )


def _leads(lead: np.ndarray) -> np.ndarray:
    return (lead.min(axis=-1) >= -TIE) & (lead.max(axis=-1) > TIE)
