"""The compiled likelihoods of item responses."""
