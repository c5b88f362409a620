"""A fitted many-facet model."""
