"""The many-facet model in PyMC."""

import bayespsych.engine.backend.preload  # noqa: F401
