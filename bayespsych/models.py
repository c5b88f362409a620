"""PyMC model factories: each takes data and priors and returns an unsampled ``pm.Model``."""

from bayespsych.exports import exported
from bayespsych.fits.constructs import public

# A run imports the kernels of its own construct only.
__getattr__, __dir__ = exported(__name__, public("factory"))
