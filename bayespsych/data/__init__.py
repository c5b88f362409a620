"""Reading, checking and holding data."""

from bayespsych.data.coding import Coding
from bayespsych.data.copies import copied_items
from bayespsych.data.readers import read_long, read_responses
from bayespsych.data.responses import Responses, require_responses
from bayespsych.data.sheet import Sheet
from bayespsych.data.survey import Survey
from bayespsych.data.table import Source, open_table, read_table
from bayespsych.data.weights import SurveyWeights
from bayespsych.keywords import check_exports

__all__ = [
    "Coding",
    "Responses",
    "Sheet",
    "Source",
    "Survey",
    "SurveyWeights",
    "copied_items",
    "open_table",
    "read_long",
    "read_responses",
    "read_table",
    "require_responses",
]

check_exports(__name__)
