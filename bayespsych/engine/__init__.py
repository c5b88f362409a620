"""Priors, the likelihood Op, the warm start and the sampler. Scoring imports this, so it imports nothing."""
