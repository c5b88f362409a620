"""Population figures from the scores or plausible values that come with a survey's file."""

from bayespsych.keywords import check_exports
from bayespsych.surveys.reader import read_scores
from bayespsych.surveys.scores import Scores

__all__ = ["Scores", "read_scores"]

check_exports(__name__)
