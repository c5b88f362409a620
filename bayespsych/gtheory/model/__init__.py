"""The model of a G study."""

import bayespsych.engine.backend.preload  # noqa: F401
