"""Observed-score equating without IRT."""

from bayespsych.equating.conversion import conversion_table, equate
from bayespsych.keywords import check_exports

__all__ = ["conversion_table", "equate"]

check_exports(__name__)
