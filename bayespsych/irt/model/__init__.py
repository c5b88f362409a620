"""The item response model."""

# The engine loads PyMC in the quickest order.
import bayespsych.engine  # noqa: F401
