"""The blocks of an unbalanced G study, and their cross-products laid out for the kernel.

`reduction.Unbalanced` describes the arrays.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

# Blocks are eliminated this many at a time, which stay in the processor's cache.
PANEL_BLOCKS = 64
# A panel gives all of its blocks the same inner levels, at most this many times as many as any has.
MOST_PADDING = 1.5
# Loops over fewer blocks than this gain nothing from vectors, so each gets a panel to itself, for LAPACK.
FEW_BLOCKS = 4


@dataclass(frozen=True)
class BlockRows:
    """Each row's block, cell, inner levels (the lead first) and scores.

    `weight` multiplies the row's cell, and `count` is the number of blocks that its block stands for.
    """

    block: np.ndarray
    cell: np.ndarray
    inner: np.ndarray
    scores: np.ndarray
    weight: np.ndarray
    count: np.ndarray

    def members(self) -> list[np.ndarray]:
        """The rows of each block, in the order of their cells."""
        order = np.lexsort([*self.inner, self.cell, self.block])
        return np.split(order, np.flatnonzero(np.diff(self.block[order])) + 1)

    def within(self) -> np.ndarray:
        """The inner levels, renumbered from 0 inside each block."""
        within = np.empty_like(self.inner)
        for codes, out in zip(self.inner, within, strict=True):
            _, ranks = np.unique(self.block * (codes.max() + 1) + codes, return_inverse=True)
            lowest = np.full(self.block.max() + 1, len(ranks))
            np.minimum.at(lowest, self.block, ranks)
            out[:] = ranks - lowest[self.block]
        return within

    def pooled(self) -> "BlockRows":
        """Rotate the blocks that share a pattern into as few as keep every cross-product."""
        shape = np.column_stack([self.cell, *self.within()])
        patterns = defaultdict(list)
        for rows in self.members():
            patterns[shape[rows].tobytes()].append(rows)
        scores, weight, count = self.scores.copy(), self.weight.copy(), self.count.copy()
        kept = np.ones(len(scores), bool)
        for alike in map(np.array, patterns.values()):
            needed = 1 + scores[alike[0]].size
            if len(alike) > needed:
                table = np.column_stack([np.ones(len(alike)), scores[alike].reshape(len(alike), -1)])
                triangle, carriers = np.linalg.qr(table, mode="r"), alike[:needed]
                weight[carriers] = triangle[:, :1]
                scores[carriers] = triangle[:, 1:].reshape(*carriers.shape, -1)
                count[carriers], count[alike[0]] = 0, len(alike)
                kept[alike[needed:]] = False
        inner = np.array([np.unique(codes, return_inverse=True)[1] for codes in self.inner[:, kept]])
        return BlockRows(self.block[kept], self.cell[kept], inner, scores[kept], weight[kept], count[kept])


@dataclass(frozen=True)
class PanelPlaces:
    """Where each cross-product lies in the kernel's flat array; see `Unbalanced`.

    `inner` is the design matrix of every block's inner effects, and `owners` has each one's panel, its
    number in its block, and its block's number in the panel.
    """

    n_cells: int
    width: int
    panels: np.ndarray
    counts: np.ndarray
    columns: np.ndarray
    inner_loadings: np.ndarray
    inner: Any
    owners: np.ndarray

    @property
    def size(self) -> int:
        return int(self.panels[-1, 0])

    @classmethod
    def of(
        cls, rows: BlockRows, others: list[int], root: int, n_terms: int, n_cells: int, width: int
    ) -> "PanelPlaces":
        # The blocks' own term needs no level if it can join the mean of another term's levels.
        joined = root in others and len(others) > 1
        kept = [k for k, term in enumerate(others) if not (joined and term == root)]
        local = rows.within()[1:][kept]
        effects = cache(partial(_inner_effects, [others[k] for k in kept], root if joined else None, n_terms))
        panels, counts, columns = [(width**2, 0, 0, 0)], list[int](), list[int]()
        loadings, owners = [np.empty((0, n_terms))], [np.empty((0, 3), int)]
        entries, first = [np.empty((3, 0), int)], 0
        for cells, blocks, shape in _panels(rows, local, n_cells, width) if others else []:
            n, lanes = shape.sum(), len(blocks)
            basis, loading = effects(tuple(shape))
            members, lane = np.concatenate(blocks), np.repeat(np.arange(lanes), list(map(len, blocks)))
            for levels in local[:, members] + (np.cumsum(shape) - shape)[:, None]:
                part = basis[levels].tocoo()
                effect = first + part.col * lanes + lane[part.row]
                entries.append(np.array([members[part.row], effect, part.data]))
            first += n * lanes
            owners.append(np.indices((1, n, lanes)).reshape(3, -1).T + np.array([len(panels) - 1, 0, 0]))
            loadings.append(loading)
            counts += [rows.count[block[0]] for block in blocks]
            columns += [*cells, *range(n_cells, width)]
            place, _, level, start = panels[-1]
            size = (n + len(columns) - start) * n * lanes
            panels.append((place + size, len(counts), level + n, len(columns)))
        row, effect, sign = np.hstack(entries)
        inner = sparse.csr_array((sign.astype(float), (row, effect)), (len(rows.block), first))
        arrays = np.array(panels), np.array(counts, float), np.array(columns, int), np.vstack(loadings)
        return cls(n_cells, width, *arrays, inner, np.vstack(owners))

    def places(self, product: Any) -> tuple[np.ndarray, np.ndarray]:
        """The place and value of each needed entry of a cross-product of cells, scores and inner effects."""
        entries = product.tocoo()
        i, j = entries.row.astype(int), entries.col.astype(int)
        place = np.full(len(i), -1)
        # Different score columns are independent, so their products are never used.
        gram = (np.maximum(i, j) < self.width) & ((np.minimum(i, j) < self.n_cells) | (i == j))
        place[gram] = (i * self.width + j)[gram]

        inner = np.flatnonzero((i >= self.width) & (j <= i))
        (panel, level, lane), column = self.owners[i[inner] - self.width].T, j[inner]
        _, lanes, heights, widths = np.diff(self.panels, axis=0).T
        keys = np.repeat(np.arange(len(widths)), widths) * self.width + self.columns
        in_links = heights[panel] + np.searchsorted(keys, panel * self.width + column) - self.panels[panel, 3]
        in_block = self.owners[np.maximum(column - self.width, 0), 1]
        row = np.where(column < self.width, in_links, in_block)
        place[inner] = self.panels[panel, 0] + (row * heights[panel] + level) * lanes[panel] + lane
        return place[place >= 0], entries.data[place >= 0]


def _panels(
    rows: BlockRows, local: np.ndarray, n_cells: int, width: int
) -> Iterator[tuple[tuple[int, ...], list[np.ndarray], np.ndarray]]:
    """Each panel's cells, the rows of its blocks, and its number of levels of each term of `local`."""
    members = rows.members()
    touched = [np.unique(rows.cell[block]) for block in members]
    # Full-width panels make large matrix products, and win unless most of their entries would be zero.
    full = sum((len(cells) + width - n_cells + 12) ** 2 for cells in touched) * 8 > len(touched) * width**2
    alike = defaultdict(list)
    for block, cells in zip(members, touched, strict=True):
        alike[tuple(range(n_cells) if full else cells)].append((block, local[:, block].max(axis=1) + 1))
    for shared, group in alike.items():
        group.sort(key=lambda member: member[1].sum())
        start = 0
        while start < len(group):
            blocks, shapes = zip(*group[start : start + PANEL_BLOCKS], strict=True)
            padded = np.maximum.accumulate(shapes)
            lanes = int((padded.sum(axis=1) <= MOST_PADDING * shapes[0].sum()).sum())
            lanes = lanes if lanes >= FEW_BLOCKS else 1
            yield shared, list(blocks[:lanes]), padded[lanes - 1]
            start += lanes


def _inner_effects(
    terms: list[int], root: int | None, n_terms: int, shape: tuple[int, ...]
) -> tuple[Any, np.ndarray]:
    """The matrix from a block's independent effects to its levels of `terms`, and the effects' loadings.

    With a `root`, the first term's levels become their mean, which carries that term too, and contrasts.
    """
    basis = sparse.eye_array(sum(shape), dtype=int, format="csr")
    if root is not None:
        basis = sparse.block_diag([_haar(shape[0]), basis[shape[0] :, shape[0] :]], format="csr")
    loadings = np.eye(n_terms)[np.repeat(terms, shape)] / (basis**2).sum(axis=0)[:, None]
    if root is not None:
        loadings[0, root] = 1
    return basis, loadings


def _haar(n: int) -> np.ndarray:
    """Orthogonal columns: ones, then contrasts of halves. They are sparse, and integers cancel exactly."""
    basis, spans = np.zeros((n, n), int), [(0, n)]
    basis[:, 0] = 1
    for column in basis.T[1:]:
        low, high = spans.pop()
        middle = (low + high) // 2
        column[low:middle], column[middle:high] = high - middle, low - middle
        spans += [(a, b) for a, b in [(low, middle), (middle, high)] if b - a > 1]
    return basis


def cross_products(rows: BlockRows, frame: PanelPlaces, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """``base``, ``runs``, ``places`` and ``products`` of `Unbalanced`."""
    n, each = len(rows.block), np.arange(len(rows.block))
    cells = sparse.csr_array((rows.weight, (each, rows.cell)), (n, frame.n_cells))
    matrix = sparse.hstack([cells, sparse.csr_array(rows.scores), frame.inner], format="csr")
    base = np.bincount(*frame.places(matrix.T @ matrix), minlength=frame.size)

    totals = sparse.csr_array((np.ones(n), (rows.inner[0], each))) @ matrix
    size_of = np.bincount(rows.inner[0])
    found = [frame.places(part.T @ part) for part in (totals[size_of == size] for size in sizes)]
    places, products = map(np.concatenate, zip(*found, strict=True))
    starts = np.append(0, frame.panels[:-1, 0])
    region = np.searchsorted(starts, places, side="right") - 1
    run = region * len(sizes) + np.repeat(np.arange(len(sizes)), [len(at) for at, _ in found])
    # In order of place, so that memory is read forwards.
    order = np.lexsort([places, run])
    runs = np.searchsorted(run[order], np.arange(len(starts) * len(sizes) + 1))
    return base, runs.astype(np.uint64), (places - starts[region])[order].astype(np.uint32), products[order]
