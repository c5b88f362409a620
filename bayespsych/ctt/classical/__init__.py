"""Textbook estimates of reliability."""
