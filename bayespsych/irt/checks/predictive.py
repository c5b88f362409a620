"""Predictive checks: the data against replicates, on sum scores, item-rest correlations and item pairs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from bayespsych.cores import each_in_threads
from bayespsych.draws import summarize
from bayespsych.irt.checks.statistics import LEAST_TOGETHER, Statistics
from bayespsych.irt.layout import Layout


class Predictive(NamedTuple):
    """The tables of `predictive_checks`; see `Checks` for their columns."""

    sum_scores: pd.DataFrame
    item_rest: pd.DataFrame
    pairs: pd.DataFrame
    overall: pd.DataFrame


def predictive_checks(
    layout: Layout, codes: np.ndarray, replicates: Iterable[np.ndarray], trait: np.ndarray | None = None
) -> Predictive:
    """Compare `codes` with replicates of them. With correlated traits, `trait` has each item's."""
    statistics, count = Statistics(layout, codes, trait), 1 if trait is None else trait.max() + 1
    first, second = np.nonzero(np.triu(statistics.together >= LEAST_TOGETHER, 1))

    def measure(responses: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        scores = statistics.scores(responses)
        correlations = statistics.correlations(scores)
        pairs = np.stack([statistics.log_odds_ratios(scores)[first, second], correlations[first, second]])
        eigenvalue = np.linalg.eigvalsh(correlations)[-count - 1 :][0]
        return pairs, [statistics.sum_score_counts(scores), statistics.item_rest(scores), eigenvalue]

    pairs, (counts, item_rest, eigenvalue) = measure(codes)
    # A long test has too many pairs to keep, so they are summed as they come.
    total, squares, kept = np.zeros(pairs.shape), np.zeros(pairs.shape), []
    for replicated_pairs, others in each_in_threads(measure, replicates):
        total += pairs - replicated_pairs
        squares += (pairs - replicated_pairs) ** 2
        kept.append(others)
    all_counts, all_item_rest, eigenvalues = map(np.array, zip(*kept, strict=True))

    excess = total / len(kept)
    spread = np.sqrt(np.maximum(squares - len(kept) * excess**2, 1e-12) / (len(kept) - 1))
    # An empty cell exaggerates an odds ratio, and a crowded rare cell a correlation, so the weaker counts.
    z = np.sign(excess[0]) * np.abs(excess / spread).min(axis=0) * (excess[0] * excess[1] > 0)
    items = np.array(layout.items, dtype=object)
    pair_table = pd.DataFrame(
        {
            "n": statistics.together[first, second].astype(int),
            "odds_ratio": np.exp(pairs[0].astype(float)),
            "predicted": np.exp(pairs[0] - excess[0]),
            "ratio": np.exp(excess[0]),
            "residual_r": excess[1],
            "z": z,
            "p": 2 * stdtr(len(kept) - 1, -np.abs(z) / np.sqrt(1 + 1 / len(kept))),
        },
        pd.MultiIndex.from_arrays([items[first], items[second]], names=["first", "second"]),
    )

    # The data count as one more replicate in the centre, so that all lie equally far from it.
    shares = np.vstack([counts, all_counts]).cumsum(axis=1) / len(codes)
    distance = np.abs(shares - shares.mean(axis=0)).max(axis=1)
    observed, replicated = np.array([distance[0], eigenvalue]), np.column_stack([distance[1:], eigenvalues])
    names = pd.Index(
        ["sum-score distance", "second eigenvalue" if count == 1 else "next eigenvalue"], name="statistic"
    )
    overall = against(observed, replicated, names)
    return Predictive(
        against(counts, all_counts, pd.Index(statistics.sum_scores, name="sum_score")),
        against(item_rest, all_item_rest, pd.Index(layout.items, name="item")),
        pair_table,
        overall.assign(p=(1 + (replicated >= observed).sum(axis=0)) / (1 + len(kept))),
    )


def against(observed: np.ndarray, replicated: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """Observed values beside the median and 95% interval of their replicates."""
    table = summarize(replicated)[["median", "lower", "upper"]].set_axis(index).rename_axis(columns=None)
    table.insert(0, "observed", observed if observed.dtype.kind == "i" else observed.astype(float))
    return table.rename(columns={"median": "predicted"})
