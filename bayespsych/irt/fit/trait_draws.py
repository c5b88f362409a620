"""A fit of several traits as the mathematics takes it: a structure, draws of its parameters, and people's priors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.grouping import group_positions
from bayespsych.data.traits import GENERAL, Traits
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.errors import ModelError, listing, require_known, require_whole
from bayespsych.irt import posteriors
from bayespsych.irt.curves import Arrays
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.population_model import VARIABLES, cell_populations
from bayespsych.irt.traits.correlated import Correlated
from bayespsych.irt.traits.nested import Nested
from bayespsych.irt.traits.structure import Normals, Structure, TraitAnswers
from bayespsych.methods import remembered
from bayespsych.progress import counted

if TYPE_CHECKING:
    from bayespsych.irt.fit.traits import TraitsFit

OWN = ("correlation", "testlet_sd", "a_specific")
REACH = 6.5


def traits_of(fit: IRTFit) -> Traits:
    return Traits(fit.options.traits or {}, fit.options.structure)


def position_of(fit: "TraitsFit", trait: str | None) -> int:
    """A trait's place in the structure. Without a name it is the general trait, if there is one."""
    traits = traits_of(fit)
    if trait is None and not traits.general:
        raise ModelError(f"These traits have no general one. Name one of {listing(traits.names)} as trait=.")
    require_known(name := GENERAL if trait is None else str(trait), fit.traits, "trait")
    return traits.names.index(name) if name in traits.names else -1


@remembered
def as_one_trait(fit: "TraitsFit", position: int = 0) -> IRTFit:
    """The same draws as a one-trait fit, with the general trait's population or that at `position`.

    It serves for what is said of single items and of that population, and never for anyone's likelihood.
    """
    idata, options = fit.idata.copy(), replace(fit.options, traits=None, structure="correlated")
    idata["posterior"] = xr.DataTree(idata["posterior"].to_dataset().isel(trait=position, drop=True))
    return IRTFit(idata, fit.data, options, fit.setup, fit.record)


class Draws(NamedTuple):
    """Some of a fit's draws: each one's `parameters`, and the `population` along ``draw``."""

    fit: "TraitsFit"
    parameters: list[Arrays]
    population: xr.Dataset

    @classmethod
    def at(cls, fit: "TraitsFit", positions: np.ndarray, balanced: bool = False) -> "Draws":
        """Those at flat `positions`. If `balanced`, they are moved together to have the mean of all the draws."""
        own = [name for name in (*fit.layout.parameter_dims, *OWN) if name in fit.posterior]
        people = [name for name in VARIABLES if name in fit.posterior]
        every = fit.posterior[own + people]
        index = [xr.DataArray(k, dims="chosen") for k in np.divmod(positions, every.sizes["draw"])]
        plain = every.isel(dict(zip(SAMPLE_DIMS, index, strict=True)))
        plain = plain.drop_vars(SAMPLE_DIMS, errors="ignore").rename(chosen="draw").transpose("draw", ...)
        moved = posteriors.balanced(every, positions, SAMPLE_DIMS) if balanced else plain
        arrays = [zip(*(each[name].to_numpy() for name in own), strict=True) for each in (moved, plain)]
        pairs = [[dict(zip(own, x, strict=True)) for x in pair] for pair in zip(*arrays, strict=True)]
        structure = _structure(fit)
        return cls(
            fit, [new if balanced and structure.admits(new) else old for new, old in pairs], moved[people]
        )

    @classmethod
    def spaced(cls, fit: "TraitsFit", count: int, balanced: bool = False) -> "Draws":
        require_whole(count, "draws", 1)
        count = min(count, total := fit.posterior.sizes["chain"] * fit.posterior.sizes["draw"])
        return cls.at(fit, ((np.arange(count) + 0.5) * total / count).astype(int), balanced)

    def by_group(self, group: np.ndarray) -> list[Normals]:
        """Under each draw, the whole groups' populations, for people in these positions among them."""
        mean, sd = (
            self.population[name].transpose("draw", "group", ...) for name in ("group_mean", "group_sd")
        )
        return self._normals(mean, sd, group)

    def shared(self, people: int) -> list[Normals]:
        """Under each draw, one prior for everyone."""
        sizes = np.array(self.fit.setup.counts.weights or self.fit.setup.counts.groups)
        return [each.pooled(sizes / sizes.sum(), people) for each in self.by_group(np.zeros(0, int))]

    def conditional(self, data: Responses) -> list[Normals]:
        """Under each draw, people's priors given their group, covariates and cluster."""
        if not traits_of(self.fit).general:
            return self.by_group(group_positions(data, self.fit.groups))
        cells, cell = cell_populations(self.population, data, self.fit.setup.covariates)
        return self._normals(cells.mean.transpose("draw", ...), cells.sd.transpose("draw", ...), cell)

    def laid(self, fineness: float = 1.0) -> Structure:
        """The structure, with nodes that follow from the fit alone, and so are the same whoever is scored."""
        return _laid(self.fit, fineness)

    def chunks(
        self, data: Responses, codes: np.ndarray, conditional: bool, doing: str
    ) -> Iterator[tuple[TraitAnswers, Sequence[tuple[Arrays, Normals]]]]:
        """Some people at a time: their answers, and each draw's parameters and priors."""
        structure = _structure(self.fit)
        for who in counted(structure.chunks(len(codes)), doing):
            priors = (
                self.conditional(data.select(people=who)) if conditional else self.shared(len(codes[who]))
            )
            yield structure.answers(codes[who]), list(zip(self.parameters, priors, strict=True))

    def _normals(self, mean: xr.DataArray, sd: xr.DataArray, cell: np.ndarray) -> list[Normals]:
        draws = zip(mean.to_numpy(), sd.to_numpy(), self.parameters, strict=True)
        return [Normals.of(*draw, cell) for draw in draws]


def mean_draw(fit: "TraitsFit") -> Draws:
    """One draw at the posterior mean, which unlike the medians is always a possible set of parameters."""
    return Draws.spaced(fit, 1, balanced=True)


@remembered
def _structure(fit: "TraitsFit") -> Structure:
    traits = traits_of(fit)
    return (Nested if traits.general else Correlated)(
        fit.layout, traits.position(fit.layout.items), len(traits.names)
    )


@remembered
def _laid(fit: "TraitsFit", fineness: float) -> Structure:
    typical, whole = mean_draw(fit), np.ones((1, len(fit.layout.items)))
    prior = typical.by_group(np.zeros(0, int))[0]
    if "residual_sd" in fit.posterior:
        # Covariates and clusters narrow a person's prior, and the nodes must resolve that too.
        narrow = np.square(typical.population["residual_sd"].to_numpy()).reshape(-1, 1, 1)
        prior = Normals(np.tile(prior.mean, (2, 1)), np.concatenate([prior.covariance, narrow]), prior.cell)
    return _structure(fit).laid(typical.parameters[0], prior, REACH, whole, fineness)
