"""A fitted G study."""
