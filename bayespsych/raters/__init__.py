"""Raters and rubrics: agreement, and the many-facet model."""
