"""What a report says about reliability."""
