"""Lets ``bayespsych.plots.ctt`` be imported as a module."""

import sys

sys.modules[__name__] = sys.modules["bayespsych.plots"].ctt
