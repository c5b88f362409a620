"""Textbook estimates of agreement and of the many-facet model."""
