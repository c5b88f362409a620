"""Lets ``bayespsych.plots.gaps`` be imported as a module."""

import sys

sys.modules[__name__] = sys.modules["bayespsych.plots"].gaps
