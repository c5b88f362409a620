"""The mathematics of generalizability theory."""

from bayespsych.data.ratings import Ratings, read_ratings
from bayespsych.gtheory.decisions import dstudy
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.planning import Plan
from bayespsych.keywords import check_exports

__all__ = ["Design", "Plan", "Ratings", "dstudy", "read_ratings"]

check_exports(__name__)
