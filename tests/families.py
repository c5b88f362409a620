"""An item family as a user would define it."""

import bayespsych as bp


def slipping(xp, theta, a, intercept, slip):
    odds = xp.exp(xp.clip(a * theta + intercept, -500.0, 500.0))
    return xp.concatenate([xp.log1p(slip * odds), xp.log((1 - slip) * odds)], axis=-2) - xp.log1p(odds)


SLIP = bp.irt.Parameter("chance of a wrong answer at the highest theta", "Beta(2, 12)", support="unit")
EQUATION = "P(right) = (1 - slip) logistic(a (theta - b))"
SLIPPING = bp.irt.Family("slip", "slipping", EQUATION, slipping, {"slip": SLIP})
