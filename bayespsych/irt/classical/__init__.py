"""Textbook estimates for item responses."""
