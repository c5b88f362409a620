"""Whether the sampler's draws can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import xarray as xr

from bayespsych.draws import MAX_RHAT, MIN_ESS, convergence
from bayespsych.fits.glossary import in_words

# A cluster's label may be a person's ID.
PERSONAL_DIMS = {"person", "cluster", "shared_cluster"}


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics:
    """The sampler's diagnostics.

    Attributes
    ----------
    ok : bool
        No divergences, every R-hat at most 1.01, every bulk ESS at least 400, and no other problem.
    rhat, ess_bulk, ess_tail : float
        The worst value over all parameters.
    divergences : int
    advice : tuple of str
        What failed and what to do about it. Empty when `ok`.
    table : DataFrame
        ``rhat``, ``ess_bulk`` and ``ess_tail`` of each parameter.
    """

    rhat: float
    ess_bulk: float
    divergences: int
    advice: tuple[str, ...]
    _posterior: xr.Dataset
    _judged: pd.DataFrame

    @cached_property
    def table(self) -> pd.DataFrame:
        # The verdict does not need the tails, which take as long again.
        return self._judged.join(convergence(self._posterior, ("ess_tail",))).droplevel("variable")

    @property
    def ess_tail(self) -> float:
        return float(self.table["ess_tail"].min())

    @property
    def ok(self) -> bool:
        return not self.advice

    def __repr__(self) -> str:
        verdict = "Diagnostics pass" if self.ok else "DIAGNOSTICS FAIL"
        figures = (
            f"largest R-hat {self.rhat:.3f}, smallest bulk ESS {self.ess_bulk:.0f}, "
            f"{self.divergences} divergence{'' if self.divergences == 1 else 's'}"
        )
        return "\n".join([f"{verdict}: {figures}.", *(f"- {line}" for line in self.advice)])


def diagnose(idata: xr.DataTree, problems: Sequence[str] = ()) -> Diagnostics:
    """Check the draws with ArviZ. `problems` are a construct's own failed checks, in words."""
    posterior = idata["posterior"].to_dataset()
    found = convergence(posterior)
    # The advice goes into reports, which name nobody.
    personal = {name for name, array in posterior.data_vars.items() if PERSONAL_DIMS & set(array.dims)}
    public = [variable if variable in personal else element for variable, element in found.index]
    stats = idata["sample_stats"].to_dataset() if "sample_stats" in idata.children else {}
    divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
    advice = (*_advice(found.set_axis(public), divergences, posterior.sizes["draw"]), *problems)
    rhat, ess = found["rhat"].max(skipna=False), found["ess_bulk"].min(skipna=False)
    return Diagnostics(float(rhat), float(ess), divergences, advice, posterior, found)


def _advice(table: pd.DataFrame, divergences: int, draws: int) -> list[str]:
    advice = []
    if table.empty:
        advice.append("No parameter varies across the draws, so the sampler did not move.")
    if divergences:
        advice.append(
            f"{divergences} transitions diverged, so the draws may miss part of the posterior. "
            "Try a simpler model, or tighter priors (priors=)."
        )
    # Written so that NaN fails.
    if len(unmixed := table.index[~(table["rhat"] <= MAX_RHAT)].unique()):
        advice.append(
            f"The chains disagree (R-hat above {MAX_RHAT}) on {in_words(unmixed)}. Refit with "
            f"draws={4 * draws}; if that does not help, the data do not settle these parameters."
        )
    if len(few := table.index[~(table["ess_bulk"] >= MIN_ESS)].unique()):
        advice.append(
            f"Fewer than {MIN_ESS} effective draws of {in_words(few)}, so their intervals are noisy. "
            f"Refit with draws={4 * draws}."
        )
    return advice
