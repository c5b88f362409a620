"""Reporting scales and performance levels."""
