"""The true-score models."""

import bayespsych.engine.backend.preload  # noqa: F401
