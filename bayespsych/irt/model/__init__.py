"""The item response model."""

import bayespsych.engine.backend.preload  # noqa: F401
