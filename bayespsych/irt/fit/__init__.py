"""A calibration, and what follows from it."""
