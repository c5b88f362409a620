"""People's likelihoods and posteriors when the items measure several traits."""
