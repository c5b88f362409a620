"""Priors, the likelihood Op, the warm start and the sampler."""

from importlib import import_module

from bayespsych.errors import ModelError
from bayespsych.startup import collection_paused, deferred

with collection_paused():
    import_module("bayespsych.compile_cache")
    try:
        import_module("pytensor.link.numba.cache")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"PyTensor cannot start: {error} It needs a folder for compiled code, by default in your home. "
            "Name a writable one in the environment: PYTENSOR_FLAGS=base_compiledir=FOLDER."
        ) from None

# arviz_base looks through every loaded module, so it goes first. nutpie imports all of ArviZ, and with it
# matplotlib, for a conversion that is not used here.
with collection_paused(), deferred("arviz"):
    for library in ("arviz_base", "arviz_stats", "nutpie", "pymc"):
        import_module(library)
