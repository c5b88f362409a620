"""A module for each subcommand that is no analysis. Its docstring is its help, and its top imports are light."""
