"""Writing what a command or a recipe gives: `output` makes the files, and `folder` puts them in place."""
