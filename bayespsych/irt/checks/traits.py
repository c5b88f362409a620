"""Residuals and replicates under several traits."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayespsych.irt.bank import ItemBank
from bayespsych.irt.checks.item_fit import rest_predictions, squared_residuals
from bayespsych.irt.checks.person_fit import lz_star
from bayespsych.irt.checks.replication import Respondents
from bayespsych.irt.checks.residuals import Residuals
from bayespsych.irt.curves import Arrays
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.traits.structure import Normals, Part, Structure
from bayespsych.progress import counted

# The parameters, and the groups' populations.
type Draw = tuple[Arrays, Normals]


class TraitResiduals(Residuals):
    """An item is set against what its own set measures, given a person's answers to every set."""

    def __init__(self, bank: ItemBank, structure: Structure, point: Draw, draws: Sequence[Draw]) -> None:
        self.bank, self._structure, self._draws = bank.point(), structure, draws
        self._parameters, self._groups = point
        self.trait = structure.trait if "correlation" in self._parameters else None

    def replicates(
        self, bank: ItemBank, sample: Respondents, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        for parameters, groups in counted(self._draws, "Replicating the data"):
            values = self._structure.newcomers(groups._replace(cell=sample.group), rng)
            yield np.where(sample.codes < 0, -1, self._structure.simulate(parameters, values, rng))

    def predictions(self, sample: Respondents) -> np.ndarray:
        curves, points = self._curves()
        found = np.empty((3, *sample.codes.shape[::-1]), dtype=np.float32)
        for who, (items, theta, posterior) in self._parts(sample.codes, sample.group):
            own = rest_predictions(curves[items], points[items], sample.codes[who, items], posterior, theta)
            found[:, items, who] = own.transpose(0, 2, 1)
        return found

    def people(self, codes: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Each set's lz*, at the person's EAP of what it measures, joined in one z by the sets' lengths."""
        structure, (total, weight) = self._structure, np.zeros((2, len(codes)))
        fine, step = np.linspace(
            structure.theta[0], structure.theta[-1], 4 * len(structure.theta), retstep=True
        )
        curves = structure.probabilities(self._parameters, structure.scales(self._parameters)[:, None] * fine)
        for who, (items, theta, posterior) in self._parts(codes, group):
            node = np.rint((posterior @ theta - fine[0]) / step).astype(int).clip(0, len(fine) - 1)
            lz = lz_star(curves[items], fine, codes[who, items], node)
            length = np.count_nonzero(codes[who, items] >= 0, axis=1) * ~np.isnan(lz)
            total[who] += np.nan_to_num(lz) * np.sqrt(length)
            weight[who] += length
        return total / np.sqrt(np.where(weight > 0, weight, np.nan))

    def slopes(self) -> np.ndarray:
        sd = self._groups.sd.mean(axis=0)
        own = sd[self._structure.trait] if len(sd) > 1 else sd
        return super().slopes() * own / float(self.bank.sd)

    def _summed_squares(self, sample: Respondents) -> np.ndarray:
        curves, points = self._curves()
        found = np.zeros((3, len(points)))
        for who, (items, _, posterior) in self._parts(sample.codes, sample.group):
            own = squared_residuals(curves[items], points[items], sample.codes[who, items], posterior)
            found[:, items] += own.sum(axis=1)
        return found

    def _curves(self) -> tuple[np.ndarray, np.ndarray]:
        """The category probabilities over the structure's grid, and the categories' points."""
        curves = self._structure.probabilities(self._parameters, self._structure.grid(self._parameters))
        return curves, padded_points(self.bank.layout, 0.0)

    def _parts(self, codes: np.ndarray, group: np.ndarray) -> Iterator[tuple[slice, Part]]:
        structure = self._structure
        for who in structure.chunks(len(codes)):
            prior = self._groups._replace(cell=group[who])
            for part in structure.parts(self._parameters, structure.answers(codes[who]), prior):
                yield who, part
