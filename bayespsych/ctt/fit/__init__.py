"""Fitted true-score models."""
