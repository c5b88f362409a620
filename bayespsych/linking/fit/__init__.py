"""A fitted link."""
