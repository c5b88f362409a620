"""Seeded simulated data from each construct."""

from bayespsych.ctt.simulate import questionnaire, questionnaire_covariance, scale_pair
from bayespsych.gtheory.simulate import gstudy
from bayespsych.irt.simulate import irt, item_bank
from bayespsych.keywords import check_exports
from bayespsych.linking.simulate import linked_forms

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
