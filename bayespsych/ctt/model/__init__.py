"""The true-score models."""

# The engine loads PyMC in the quickest order.
import bayespsych.engine  # noqa: F401
