"""The model of a G study."""

# The engine loads PyMC in the quickest order.
import bayespsych.engine  # noqa: F401
