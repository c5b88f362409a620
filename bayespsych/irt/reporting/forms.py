"""How many items each person was given, which a table of answers does not say: a blank may be by design."""

from collections.abc import Sequence

import numpy as np

from bayespsych.data.patterns import distinct

FEWEST_PEOPLE = 30  # Fewer show no design, and are taken to have sat the calibration's forms.
FEWEST_ON_A_FORM, MOST_FORMS = 5, 500
NEARLY_ALL = 0.75


def form_lengths(answered: np.ndarray, offered: int, known: Sequence[int] = ()) -> np.ndarray:
    """The number of items on each person's form.

    Parameters
    ----------
    answered : bool array (person, item)
    offered : int
        How many of the items the data have a column for. No form is longer.
    known : list of int
        The lengths of the calibration's forms, in rising order.

    Examples
    --------
    >>> booklets = np.repeat([[1, 1, 1, 0], [0, 0, 1, 1], [1, 0, 0, 0]], [20, 20, 1], axis=0) > 0
    >>> form_lengths(booklets, 4)[[0, 20, 40]].tolist()
    [3, 2, 3]
    """
    count = answered.sum(axis=1)
    if known and (count > 0).sum() < FEWEST_PEOPLE:
        return _known_length(count, offered, known)
    used = int(answered.any(axis=0).sum())
    lengths = _shown_lengths(answered, used, known) if used else count
    # Where everyone left the same items blank, only the calibration can say whether they were on the form.
    return (
        np.where(lengths == used, _known_length(np.array(used), offered, known), lengths)
        if known
        else lengths
    )


def _known_length(count: np.ndarray, offered: int, known: Sequence[int]) -> np.ndarray:
    shortest = np.take(known, np.searchsorted(known, count), mode="clip")
    return np.clip(shortest, count, offered)


def _shown_lengths(answered: np.ndarray, used: int, known: Sequence[int]) -> np.ndarray:
    """A person's form is the shortest that holds their answers, among the sets that many people answered."""
    sets, person, people = distinct(answered)
    size, whole = sets.sum(axis=1), sets.astype(np.float32)
    common = np.argsort(-people, kind="stable")[:MOST_FORMS]
    common = common[(people[common] >= FEWEST_ON_A_FORM) & (size[common] > 0)]
    shared = whole[common] @ whole.T
    within = (shared == size[common, None]) & (size > size[common, None])
    # Those who gave up at one place are few beside those who went on, or else lack little of a longer form.
    distinctive = 4 * people[common] >= within @ people
    if known:
        # A class that is stopped part-way is not few, but the calibration had no form of that length.
        distinctive &= np.isin(size[common], known) | ~within[:, common].any(axis=1)
    longer = within[:, common] & distinctive & (size[common, None] >= NEARLY_ALL * size[common])
    forms = distinctive & ~longer.any(axis=1)
    lengths = np.where(shared[forms] == size, size[common[forms], None], used + 1).min(
        axis=0, initial=used + 1
    )

    # The rest have one form with scattered blanks, or an adaptive test, where the shortest tenth set the length.
    count, unplaced = size[person], (lengths > used)[person]
    some = count[count > 0]
    usual = used if np.quantile(some, 0.9) >= NEARLY_ALL * used else int(np.quantile(some, 0.1))
    return np.where(unplaced, np.maximum(usual, count), lengths[person])
