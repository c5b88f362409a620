"""A calibration's pictures."""
