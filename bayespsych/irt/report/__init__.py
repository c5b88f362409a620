"""What a report says about a calibration."""
