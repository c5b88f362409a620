"""Item and person fit, at the point values of the item parameters."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from bayespsych.irt import likelihood
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.checks.item_fit import item_fit, rest_predictions, squared_residuals
from bayespsych.irt.checks.person_fit import lz_star
from bayespsych.irt.checks.replication import Respondents, replicates
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.nodes import spaced
from bayespsych.irt.population import normalised

CHUNK_CELLS = 2**18


class Residuals:
    """Responses set against the point bank, each person's prior being their group's population."""

    # Each item's trait, where there are correlated ones.
    trait: np.ndarray | None = None

    def __init__(self, bank: ItemBank, sample: Respondents) -> None:
        self.bank = bank.point()
        self.population = sample.population.point()
        spacing = min(np.ptp(self.bank.grid()[:2]), self.population.narrowest())
        self.theta = spaced(self.population, 6, spacing)

    def predictions(self, sample: Respondents) -> np.ndarray:
        """The `rest_predictions` of every response, ``(3, item, person)``."""
        points = padded_points(self.bank.layout, 0.0)
        curves = self.bank.probabilities(self.theta).to_numpy()
        predictions = np.empty((3, *sample.codes.shape[::-1]), dtype=np.float32)
        for rows, posterior in self._posteriors(sample.codes, sample.group):
            found = rest_predictions(curves, points, sample.codes[rows], posterior, self.theta)
            predictions[..., rows] = found.transpose(0, 2, 1)
        return predictions

    def items(self, sample: Respondents) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each item's fit, and the bins of people behind it."""
        points, predictions = padded_points(self.bank.layout, 0.0), self.predictions(sample)
        fits, bins = {}, {}
        for position, item in enumerate(self.bank.items):
            codes, values = sample.codes[:, position], np.unique(self.bank.layout.points[position])
            predicted = predictions[:, position, codes >= 0].astype(float)
            score = points[position, codes[codes >= 0]]
            fits[item], bins[item] = item_fit(score, predicted, np.diff(values).min(), np.ptp(values))
        columns = ["n", "rmsd", "chi2", "df", "tilt", "p"]
        table = pd.DataFrame(fits.values(), pd.Index(fits, name="item"), columns)
        lowest, highest = self.bank.layout.score_range
        return table.assign(lowest=lowest, highest=highest), pd.concat(bins, names=["item", "bin"])

    def people(self, codes: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Each person's lz*, at their EAP."""
        fine = np.linspace(self.theta[0], self.theta[-1], 4 * len(self.theta))
        curves = self.bank.probabilities(fine).to_numpy()
        found = np.empty(len(codes))
        for rows, posterior in self._posteriors(codes, group):
            node = np.rint((posterior @ self.theta - fine[0]) / (fine[1] - fine[0])).astype(int)
            found[rows] = lz_star(curves, fine, codes[rows], node)
        return found

    def lower_tail(
        self, values: np.ndarray, replicates: Iterable[np.ndarray], group: np.ndarray
    ) -> np.ndarray:
        """The share of replicated people whose lz* is as low. It is too skewed for normal tables."""
        codes = list(replicates)
        null = self.people(np.concatenate(codes), np.tile(group, len(codes)))
        null = np.sort(null[~np.isnan(null)])
        share = (1 + np.searchsorted(null, values + 1e-9, side="right")) / (1 + len(null))
        return np.where(np.isnan(values), np.nan, share)

    def replicates(
        self, bank: ItemBank, sample: Respondents, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        return replicates(bank, sample, rng)

    def slopes(self) -> np.ndarray:
        """The slope, per SD of the population, of a logistic item with each item's peak information."""
        sd = float(self.bank.sd)
        theta = float(self.bank.mean) + sd * np.linspace(-10, 10, 401)
        return 2 * sd * np.sqrt(self.bank.information(theta).max("theta").to_numpy())

    def mean_squares(self, sample: Respondents) -> dict[str, np.ndarray]:
        """Each item's infit and outfit."""
        squares, variance, ratios = self._summed_squares(sample)
        with np.errstate(invalid="ignore"):
            return {"infit": squares / variance, "outfit": ratios / (sample.codes >= 0).sum(axis=0)}

    def _summed_squares(self, sample: Respondents) -> np.ndarray:
        curves, points = self.bank.probabilities(self.theta).to_numpy(), padded_points(self.bank.layout, 0.0)
        chunks = self._posteriors(sample.codes, sample.group)
        return np.sum(
            [squared_residuals(curves, points, sample.codes[who], own).sum(1) for who, own in chunks], 0
        )

    def _posteriors(self, codes: np.ndarray, group: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        log_prior = self.population.log_density(self.theta)
        table = self.bank.log_probs(self.theta)
        each = max(CHUNK_CELLS // codes.shape[1], 1)
        for start in range(0, len(codes), each):
            rows = slice(start, start + each)
            log_likelihood = likelihood.log_likelihood(self.bank.layout, table, codes[rows])
            yield rows, normalised(log_likelihood + log_prior[group[rows]])
