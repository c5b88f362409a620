"""Items that repeat one another, which inflate reliability and drive slopes without bound."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from bayespsych.data.responses import Responses

SKETCH = 256
SKETCHED_PEOPLE = 50_000
NEAR_KAPPA = 0.9
# Fewer people than this off the commonest answer, as with a rare symptom, may agree by chance.
FEWEST_UNUSUAL = 15


class Copy(NamedTuple):
    """Two items, in column order, on which ``differing`` of the ``people`` who answered both differ."""

    first: str
    second: str
    mirrored: bool
    differing: int
    people: int

    def __str__(self) -> str:
        share = f"all but {self.differing:,} of" if self.differing else "all"
        verb = "mirrors" if self.mirrored else "repeats"
        return f"{self.second!r} {verb} {self.first!r} for {share} {self.people:,} people"


def copied_items(data: "Responses") -> list[Copy]:
    """The pairs of items that agree, or mirror each other, exactly or nearly and beyond chance.

    Nearly means a kappa of at least .9. Each item is compared with its closest partner alone.

    Examples
    --------
    >>> import bayespsych as bp
    >>> scores = np.random.default_rng(0).integers(1, 6, (100, 2))
    >>> print(*copied_items(bp.Responses.from_array(np.column_stack([scores, 6 - scores[:, 0]]))))
    'item3' mirrors 'item1' for all 100 people
    """
    if len(data.people) <= FEWEST_UNUSUAL or len(data.items) < 2:
        return []
    found = (_compared(data, data.items[j], data.items[k]) for j, k in _closest_pairs(data))
    return [copy for copy in found if copy]


def _closest_pairs(data: "Responses") -> list[tuple[int, int]]:
    """Folding people into a few signed sums keeps high correlations, at one pass over the cells."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(data.people))[:SKETCHED_PEOPLE]
    signs, buckets = rng.choice([-1.0, 1.0], len(rows)), np.arange(len(rows)) % SKETCH
    sketch = np.zeros((len(data.items), SKETCH), np.float32)
    for position, (item, column) in enumerate(data.answers.items()):
        scores = data.answer_scores[item][column.codes[rows]]
        if (seen := ~np.isnan(scores)).any():
            sums = np.bincount(buckets[seen], (scores[seen] - scores[seen].mean()) * signs[seen], SKETCH)
            sketch[position] = sums / (np.linalg.norm(sums) or 1)
    pairs = set()
    for start in range(0, len(sketch), SKETCH):
        for j, alike in enumerate(np.abs(sketch[start : start + SKETCH] @ sketch.T), start):
            alike[j] = 0
            if alike[k := int(alike.argmax())] > 0.6:
                pairs.add((min(j, k), max(j, k)))
    return sorted(pairs)


def _compared(data: "Responses", first: str, second: str) -> Copy | None:
    x, y = (data.answer_scores[item][data.answers[item].codes] for item in (first, second))
    both = ~np.isnan(x + y)
    x, y = x[both], y[both]
    counts = np.unique(x, return_counts=True)[1]
    if len(x) - counts.max(initial=0) < FEWEST_UNUSUAL or not np.ptp(y):
        return None
    x, y = (x - x.min()) / np.ptp(x), (y - y.min()) / np.ptp(y)
    same, mirror = (int((np.abs(x - other) > 1e-9).sum()) for other in (y, 1 - y))
    differing, shares = min(same, mirror), counts / len(x)
    # Even at a latent correlation near .9, one item leaves a quarter of another's entropy to chance.
    surprise = -(counts @ np.log(shares)) / 4
    pairs = len(data.items) * (len(data.items) - 1) / 2
    if surprise < np.log(1000 * pairs) or differing > (1 - NEAR_KAPPA) * len(x) * (1 - shares @ shares):
        return None
    return Copy(first, second, mirror < same, differing, len(x))
