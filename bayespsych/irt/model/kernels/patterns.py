"""People's answers, packed once so that each gradient costs a few table look-ups a person.

Items are cut into blocks. The answers given within a block are a path in a tree, each node of which adds
one answer to its parent's. A person is then one node of each block that they answered anything in, and
people with the same nodes are counted once.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Patterns:
    """Distinct answer patterns, in the order of the key that they were packed by.

    Attributes
    ----------
    parent, answer : int32 (node,)
        Each node's parent, and the answer that it adds, as a position among all items' categories.
        Node 0 is the root. Parents come before their children.
    leaves : int32 (row,)
        The nodes that people end on. Kernels keep a table row for each.
    offsets, rows : int64 (pattern + 1,), uint32 (entry,)
        Pattern p has the rows ``rows[offsets[p]:offsets[p + 1]]``.
    key : int32 (pattern,)
    pattern : int (person,)
        One past the last for someone with no answers.
    """

    parent: np.ndarray
    answer: np.ndarray
    leaves: np.ndarray
    offsets: np.ndarray
    rows: np.ndarray
    key: np.ndarray
    pattern: np.ndarray

    def count(self, weights: np.ndarray) -> np.ndarray:
        """The weight of the people with each pattern."""
        return np.bincount(self.pattern, weights, len(self.key) + 1)[:-1]

    def uses(self, count: np.ndarray) -> np.ndarray:
        """The weight of the people who end on each leaf."""
        return np.bincount(self.rows, np.repeat(count, np.diff(self.offsets)), len(self.leaves))


def pack(codes: np.ndarray, first_answer: np.ndarray, key: np.ndarray, most_leaves: int) -> Patterns:
    """Pack category numbers ``(person, item)``, -1 for missing.

    `first_answer` is the position of each item's category 0, and people who differ in `key` are kept apart.
    A block grows while its people have at most `most_leaves` different paths.
    """
    parents, answers = [np.zeros(1, int)], [np.zeros(1, int)]
    occupied = np.array([len(codes)])  # people at each node of the open block, its root first
    nodes, n_nodes = np.zeros(1, int), 1  # those nodes' numbers in the whole tree
    at = np.zeros(len(codes), np.int32)
    blocks = []

    for item, column in enumerate(np.ascontiguousarray(codes.T)):
        people = np.flatnonzero(column >= 0)
        given = column[people]
        width = int(given.max(initial=0)) + 1
        while True:
            moves = at[people] * width + given
            arrivals = np.bincount(moves, minlength=len(nodes) * width)
            staying = occupied - arrivals.reshape(-1, width).sum(axis=1)
            taken = np.flatnonzero(arrivals)
            if len(nodes) == 1 or len(taken) + np.count_nonzero(staying[1:]) <= most_leaves:
                break
            blocks.append(_ends(at, nodes))
            occupied, nodes, at = np.array([len(codes)]), nodes[:1], np.zeros_like(at)
        at[people] = (len(nodes) - 1 + np.cumsum(arrivals > 0))[moves]
        parents.append(nodes[taken // width])
        answers.append(first_answer[item] + taken % width)
        occupied = np.concatenate([staying, arrivals[taken]])
        nodes, n_nodes = np.concatenate([nodes, n_nodes + np.arange(len(taken))]), n_nodes + len(taken)
    blocks.append(_ends(at, nodes))

    lengths = np.zeros(len(codes), np.int64)
    for people, _ in blocks:
        lengths[people] += 1
    paths = np.zeros((len(codes), 1 + lengths.max()), ">u4")
    paths[:, 0], lengths[:] = key, 0
    for people, ends in blocks:
        lengths[people] += 1
        paths[people, lengths[people]] = ends
    # Big-endian bytes sort as numbers do, so patterns come out by key, and neighbours share rows.
    distinct, which = np.unique(as_records(paths[lengths > 0]), return_inverse=True)
    pattern = np.full(len(codes), len(distinct))
    pattern[lengths > 0] = which
    paths = distinct.view(">u4").reshape(len(distinct), -1).astype(np.int32)
    entries = paths[:, 1:][paths[:, 1:] > 0]
    lengths = np.count_nonzero(paths[:, 1:], axis=1)
    is_leaf = np.bincount(entries, minlength=n_nodes) > 0
    return Patterns(
        parent=np.concatenate(parents).astype(np.int32),
        answer=np.concatenate(answers).astype(np.int32),
        leaves=np.flatnonzero(is_leaf).astype(np.int32),
        offsets=np.concatenate([[0], np.cumsum(lengths)]),
        rows=(np.cumsum(is_leaf) - 1).astype(np.uint32)[entries],
        key=paths[:, 0].copy(),
        pattern=pattern,
    )


def _ends(at: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    people = np.flatnonzero(at).astype(np.int32)
    return people, nodes.astype(np.int32)[at[people]]


def as_records(table: np.ndarray) -> np.ndarray:
    """Each row as one opaque value, which `np.unique` sorts far faster than it does rows."""
    table = np.ascontiguousarray(table)
    return table.view(f"V{table.shape[1] * table.itemsize}").ravel()
