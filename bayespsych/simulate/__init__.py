"""Seeded simulated data from each construct."""

from bayespsych.keywords import check_exports
from bayespsych.simulate.forms import linked_forms
from bayespsych.simulate.item_responses import irt, item_bank
from bayespsych.simulate.ratings import gstudy
from bayespsych.simulate.true_scores import questionnaire, questionnaire_covariance, scale_pair

__all__ = [
    "gstudy",
    "irt",
    "item_bank",
    "linked_forms",
    "questionnaire",
    "questionnaire_covariance",
    "scale_pair",
]

check_exports(__name__)
