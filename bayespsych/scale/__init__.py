"""Gaps, their pliability, and reporting scales."""

from bayespsych.keywords import check_exports
from bayespsych.scale.bending import bend
from bayespsych.scale.findings import Pliability, UnitPliability
from bayespsych.scale.gaps import gap, percent_above
from bayespsych.scale.ordering import Dominance, dominance
from bayespsych.scale.robustness import pliability
from bayespsych.scale.study import GapStudy, study_gap

__all__ = [
    "Dominance",
    "GapStudy",
    "Pliability",
    "UnitPliability",
    "bend",
    "dominance",
    "gap",
    "percent_above",
    "pliability",
    "study_gap",
]

check_exports(__name__)
