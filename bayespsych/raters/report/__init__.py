"""What a report says about raters."""
