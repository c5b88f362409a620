"""The record of what made a fit, apart from its construct's own options."""

import platform
from dataclasses import dataclass, fields
from importlib.metadata import version
from typing import Any, Self

import xarray as xr

from bayespsych.engine.specification import Prior, Specification
from bayespsych.version import __version__

LIBRARIES = ("pymc", "pytensor", "nutpie", "numba", "arviz", "numpy", "scipy", "pandas", "xarray")


@dataclass(frozen=True)
class Sampler:
    """How the draws were made. Of those from another sampler than ours, little may be known."""

    chains: int
    draws: int
    inference_library: str | None = None
    seed: int | None = None
    tuning_steps: int | None = None
    target_accept: float | None = None
    attempts: int | None = None
    thinning: int | None = None
    # The size of the stand-in, in people or for a G study in fitted points, and the SD of its error.
    stand_in: int | None = None
    stand_in_error: float | None = None
    # Under a survey: the parameters' typical variance over that which the weighted posterior gave them, and any
    # part of that by which the weights were divided beforehand.
    design_effect: float | None = None
    discount: float | None = None
    asked_stand_in: int | None = None
    asked_tune: int | None = None
    asked_target_accept: float | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords of `bayespsych.sample` that run it again."""
        asked = {"tune": self.asked_tune, "target_accept": self.asked_target_accept}
        asked |= {"stand_in": self.asked_stand_in != 0}
        return {"seed": self.seed or 0, "draws": self.draws, "chains": self.chains, **asked}


@dataclass(frozen=True)
class Record:
    """With the options, enough to make a fit's numbers again."""

    # The source, checksum and shape, and in "recodes" each recode and exclusion with its count.
    data: dict[str, Any]
    priors: tuple[Prior, ...]
    sampler: Sampler
    software: dict[str, str]
    # What looks wrong in the data, and what fails the diagnostics apart from the draws.
    concerns: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    # The variables that a user added to the factory's model.
    additions: tuple[str, ...] = ()
    # False once the fit has been saved without them.
    people: bool = True

    @classmethod
    def of(cls, posterior: xr.Dataset, specification: Specification, model: Any) -> Self:
        from bayespsych.engine.target import integration_problems

        known = {each.name for each in fields(Sampler)}
        settings: dict[Any, Any] = {key: value for key, value in posterior.attrs.items() if key in known}
        settings |= {"chains": posterior.sizes["chain"], "draws": posterior.sizes["draw"]}
        return cls(
            specification.data.provenance(),
            tuple(specification.priors),
            Sampler(**settings),
            software(),
            tuple(specification.concerns),
            tuple(integration_problems(model, posterior)),
            tuple(specification.additions(model)),
        )


def software() -> dict[str, str]:
    """The versions that the numbers depend on."""
    ours = {"bayespsych": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}
