"""The mathematics of linking and equating."""

from bayespsych.keywords import check_exports
from bayespsych.linking.equating import observed_score_equating, true_score_equating
from bayespsych.linking.joining import join

__all__ = ["join", "observed_score_equating", "true_score_equating"]

check_exports(__name__)
