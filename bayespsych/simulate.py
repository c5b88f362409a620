"""Seeded simulated data from each construct."""

from bayespsych.exports import exported

_PUBLIC = {
    "questionnaire": "ctt.simulate:questionnaire",
    "questionnaire_covariance": "ctt.simulate:questionnaire_covariance",
    "scale_pair": "ctt.simulate:scale_pair",
    "survey": "surveys.simulate:survey",
    "subscales": "ctt.simulate:subscales",
    "gstudy": "gtheory.simulate:gstudy",
    "irt": "irt.simulate:irt",
    "item_bank": "irt.simulate:item_bank",
    "traits": "irt.simulate:traits",
    "ratings": "raters.simulate:ratings",
    "linked_forms": "linking.simulate:linked_forms",
}

__getattr__, __dir__ = exported(__name__, _PUBLIC)
