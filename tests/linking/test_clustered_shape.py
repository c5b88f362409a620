"""Schools and a short test, on which heavy tails once gained by shrinking every school's effect."""

import numpy as np
import pytest

import bayespsych as bp
from bayespsych.engine.target import Target
from bayespsych.engine.warm_start import normal_frame


@pytest.fixture(scope="module")
def forms():
    """Both years are normal, with an SD of 1."""
    return bp.simulate.linked_forms(800, anchors=8, unique=1, icc=0.2, school_size=20, seed=3150516493).forms


def test_schools_are_no_evidence_for_a_shape(forms):
    model = bp.models.linking(forms, priors={"icc": "Beta(2, 6)"})
    assert model.specification.setup.shape_evidence < np.log(3)
    assert "icc" in model.named_vars and "shape" not in model.named_vars


def test_a_learned_shapes_mode_keeps_the_spread(forms):
    model = bp.models.linking(forms, population="learned")
    target = Target(model, model.specification.start)
    mode = normal_frame(target.exact(), target.near, target.start, target.size, None).centre
    assert target.values_at(mode)["group_sd_free"] == pytest.approx(1, abs=0.2)
