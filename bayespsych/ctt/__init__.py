"""The mathematics of classical test theory: describing items, adding them up, and using a reliability."""

from bayespsych.ctt.composites import composite
from bayespsych.ctt.formulas import (
    disattenuate,
    disattenuate_slope,
    kelley,
    length_needed,
    reliability_in_population,
    sem,
    spearman_brown,
)
from bayespsych.ctt.items import describe, distractors, missingness
from bayespsych.ctt.repeats import parallel_forms_reliability, retest_reliability
from bayespsych.keywords import check_exports

__all__ = [
    "composite",
    "describe",
    "disattenuate",
    "disattenuate_slope",
    "distractors",
    "kelley",
    "length_needed",
    "missingness",
    "parallel_forms_reliability",
    "reliability_in_population",
    "retest_reliability",
    "sem",
    "spearman_brown",
]

check_exports(__name__)
